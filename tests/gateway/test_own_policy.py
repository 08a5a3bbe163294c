import sys

import pytest

from tests.gateway.test_config import AGENT, MATRIX
from tests.support.agents import echo, texts
from threadwise.app.config.file import load_config
from threadwise.domain import Decision, admit, session_key
from threadwise.testing import Sandbox

everywhere = pytest.mark.parametrize("platform", ["matrix", "mattermost", "email"])


@everywhere
def test_an_admission_can_wrap_ours(platform):
    def no_secrets(message, policy):
        return (
            Decision("ignore", "secret") if "password" in message.text else admit(message, policy)
        )

    with Sandbox(echo, platform, allow=["ann"], admission=no_secrets) as bot:
        posts = [
            bot.say(*line, direct=True)
            for line in [("ann", "my password"), ("eve", "hi"), ("ann", "hi")]
        ]
        assert [post.reason for post in posts] == ["secret", "sender_not_allowed", "direct"]


def test_no_policy_makes_the_bot_answer_itself(platform):
    with Sandbox(
        echo, platform, admission=lambda message, policy: Decision("answer", "always")
    ) as bot:
        bot.say("ann", "hi")
        assert texts(bot.sent) == ["re: hi"]


@everywhere
def test_a_key_of_ones_own_joins_threads_but_answers_stay_in_theirs(platform):
    def by_ticket(message, policy):
        return "T/1" if "T1" in message.text else session_key(message, policy)

    with Sandbox(echo, platform, session_key=by_ticket) as bot:
        first, second, other = [
            bot.say("ann", text, mention=True) for text in ("T1 a", "T1 b", "c")
        ]
        assert first.session == second.session == f"{platform}/own/T%2F1"
        assert (len(second.turn.history), second.answer.thread) == (2, second.id)
        assert other.session.startswith(f"{platform}/thread/")


def test_a_mail_key_of_ones_own_keeps_only_those_on_cc_who_were_on_every_mail():
    with Sandbox(echo, "email", session_key=lambda mail, policy: mail.sender) as bot:
        bot.say("ann", "private")
        assert bot.say("ann", "new topic", cc=["bo"]).answer.cc == ()


@everywhere
@pytest.mark.parametrize(
    "broken",
    [
        {"admission": lambda m, p: True},
        {"session_key": lambda m, p: m.nope},
        {"session_key": lambda m, p: ""},
    ],
)
def test_a_broken_function_is_named_and_blocks_nothing(platform, broken, caplog):
    with Sandbox(echo, platform, **broken) as bot:
        assert [bot.say("ann", "hi", direct=True).reason for _ in range(2)] == ["policy_error"] * 2
    assert next(iter(broken)) in caplog.text


def test_a_function_can_be_named_in_the_configuration(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "house_rules.py").write_text("def key(message, policy): return 'one'")
    (tmp_path / "bot.toml").write_text(AGENT + MATRIX + 'session_key = "house_rules:key"')
    (account,) = load_config(tmp_path / "bot.toml", environment={"MATRIX_TOKEN": "t"}).accounts
    assert account.session_key(None, None) == "one"
