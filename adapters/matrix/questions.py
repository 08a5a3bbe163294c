"""The questions for a Matrix account."""

from pathlib import Path

from threadwise.adapters.matrix.settings import MatrixSettings
from threadwise.adapters.questions import GATHERING, MENTIONS, ask_ca_file, with_scheme
from threadwise.domain.inputs.draft import Table
from threadwise.ports.interview import Interview, as_setting, ask_allow

FLAGS = {
    "--user-id ID": "the bot, such as @bot:example.org",
    "--url URL": "the homeserver; found from the user id",
}


def ask(interview: Interview, table: Table) -> None:
    """threadwise init matrix --user-id @bot:example.org --allow '*:example.org'

    The secret is in MATRIX_PASSWORD or MATRIX_TOKEN.
    """
    from threadwise.adapters.matrix.checks import discover

    table.next_step = "Then invite the bot to a room, and mention it."
    question = "The bot's user id (such as @bot:example.org)"
    user_id = interview.ask("--user-id", question, as_setting(MatrixSettings, "user_id"))
    ca_file = ask_ca_file(interview)
    server_name = user_id.partition(":")[2]
    judge = as_setting(MatrixSettings, "homeserver", with_scheme)
    usual = f"https://{server_name}"
    if interview.connects and "--url" not in interview.given and not judge(usual):
        ca_path = Path(ca_file) if ca_file else None
        usual = interview.attempt(lambda *_: discover(server_name, ca_path))
    table.set("homeserver", with_scheme(interview.ask("--url", "Homeserver", judge, usual)))
    table.set("user_id", user_id)
    has_own_device = _ask_login(interview, table)
    table.set("ca_file", ca_file)
    allow = ask_allow(interview, MatrixSettings, f"@ann:{server_name} or *:{server_name}")
    table.set(
        "allow", allow, 'Who may use and invite the bot: "@ann:example.org", "*:example.org".'
    )
    if has_own_device and not as_setting(MatrixSettings, "encryption")("true"):
        table.set("encryption", True, "Most clients encrypt direct chats.")
    else:
        comment = 'For encrypted rooms. It needs the "e2ee" extra, and a device of the bot\'s own.'
        table.suggest("encryption", True, comment)
        table.next_step = "Then invite the bot to a room that is not encrypted, and mention it."
    table.set("gather_seconds", 1.5, GATHERING)
    table.suggest("require_mention", False, MENTIONS)


def _ask_login(interview: Interview, table: Table) -> bool:
    """Returns whether it is by password."""
    by_token = bool(interview.environment.get("MATRIX_TOKEN"))
    if not by_token:
        can_ask = interview.has_terminal and interview.connects
        question = "The bot's password" + ", or nothing to give a token" * can_ask
        password = interview.secret("MATRIX_PASSWORD", question, optional=can_ask)
        if password:
            comment = "Used once. The token and the device are then kept in the state."
            table.set_secret("password", password, comment)
            return True
    judge = as_setting(MatrixSettings, "access_token")
    table.set_secret("access_token", interview.secret("MATRIX_TOKEN", "Access token", judge))
    return False
