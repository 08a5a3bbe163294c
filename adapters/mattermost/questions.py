"""The questions for a Mattermost account."""

from threadwise.adapters.mattermost.settings import MattermostSettings
from threadwise.adapters.questions import GATHERING, MENTIONS, ask_ca_file, with_scheme
from threadwise.domain.inputs.draft import Table
from threadwise.ports.interview import Interview, as_setting, ask_allow

FLAGS = {"--url URL": "the server"}


def ask(interview: Interview, table: Table) -> None:
    """The secret is in MATTERMOST_TOKEN."""
    table.next_step = "Then add the bot to the team, and send it a direct message."
    judge = as_setting(MattermostSettings, "url", with_scheme)
    question = "The server's address (such as chat.example.org)"
    table.set("url", with_scheme(interview.ask("--url", question, judge)))
    question = "The bot's token, from Integrations > Bot Accounts"
    judge = as_setting(MattermostSettings, "token")
    table.set_secret("token", interview.secret("MATTERMOST_TOKEN", question, judge))
    table.set("ca_file", ask_ca_file(interview))
    allow = ask_allow(interview, MattermostSettings, "ann, bo")
    table.set("allow", allow, 'Who may use the bot: usernames, user ids, or "*" for everyone.')
    table.set("gather_seconds", 1.5, GATHERING)
    table.suggest("require_mention", False, MENTIONS)
