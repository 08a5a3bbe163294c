"""The questions for a Matrix or a Mattermost account."""

from pathlib import Path

from threadwise.adapters.matrix.account import MatrixAccount
from threadwise.adapters.matrix.checks import discover
from threadwise.adapters.mattermost.account import MattermostAccount
from threadwise.adapters.questions import ask_allow, ask_ca_file, with_scheme
from threadwise.app.cli.interview import Interview, anything, as_setting
from threadwise.app.operations.check import wait_for
from threadwise.domain.inputs.draft import Table

_MENTIONS = "In a channel it answers when it is mentioned; false answers every message."


def ask_matrix(interview: Interview) -> Table:
    table = Table("matrix", "Then invite the bot to a room, and mention it.")
    question = "The bot's user id (such as @bot:example.org)"
    user_id = interview.ask("--user-id", question, as_setting(MatrixAccount, "user_id"))
    ca_file = ask_ca_file(interview)
    server_name = user_id.partition(":")[2]
    judge = as_setting(MatrixAccount, "homeserver", with_scheme)
    usual = f"https://{server_name}"
    if interview.connects and "--url" not in interview.given and not judge(usual):
        usual = wait_for(discover(server_name, Path(ca_file) if ca_file else None))
    table.set("homeserver", with_scheme(interview.ask("--url", "Homeserver", judge, usual)))
    table.set("user_id", user_id)
    has_own_device = _ask_matrix_login(interview, table)
    table.set("ca_file", ca_file)
    allow = ask_allow(interview, MatrixAccount, f"@ann:{server_name} or *:{server_name}")
    table.set(
        "allow", allow, 'Who may use and invite the bot: "@ann:example.org", "*:example.org".'
    )
    if has_own_device and not as_setting(MatrixAccount, "encryption")("true"):
        table.set("encryption", True, "Most clients encrypt direct chats.")
    else:
        comment = 'For encrypted rooms. It needs the "e2ee" extra, and a device of the bot\'s own.'
        table.suggest("encryption", True, comment)
        table.next_step = "Then invite the bot to a room that is not encrypted, and mention it."
    table.suggest("require_mention", False, _MENTIONS)
    return table


def _ask_matrix_login(interview: Interview, table: Table) -> bool:
    """Returns whether it is by password."""
    by_token = bool(interview.environment.get("MATRIX_TOKEN"))
    if not by_token:
        can_ask = interview.has_terminal and interview.connects
        question = "The bot's password" + ", or nothing to give a token" * can_ask
        password = interview.secret("MATRIX_PASSWORD", question, anything, optional=can_ask)
        if password:
            comment = "Used once. The token and the device are then kept in the state."
            table.set_secret("password", password, comment)
            return True
    judge = as_setting(MatrixAccount, "access_token")
    table.set_secret("access_token", interview.secret("MATRIX_TOKEN", "Access token", judge))
    return False


def ask_mattermost(interview: Interview) -> Table:
    table = Table("mattermost", "Then add the bot to the team, and send it a direct message.")
    judge = as_setting(MattermostAccount, "url", with_scheme)
    question = "The server's address (such as chat.example.org)"
    table.set("url", with_scheme(interview.ask("--url", question, judge)))
    question = "The bot's token, from Integrations > Bot Accounts"
    judge = as_setting(MattermostAccount, "token")
    table.set_secret("token", interview.secret("MATTERMOST_TOKEN", question, judge))
    table.set("ca_file", ask_ca_file(interview))
    allow = ask_allow(interview, MattermostAccount, "ann, bo")
    table.set("allow", allow, 'Who may use the bot: usernames, user ids, or "*" for everyone.')
    table.suggest("require_mention", False, _MENTIONS)
    return table
