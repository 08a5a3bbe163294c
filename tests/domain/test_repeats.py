"""A bridge's ghost that repeats the bot, and people who only look like one."""

import json
from itertools import count

import pytest

from tests.domain.desk import Desk
from threadwise.domain import ChatMessage, ChatPolicy, ChatRules

ANSWER = "**Paris** is the capital of France.\nAnything else?"
ENDS = ["free_response"] * 2 + ["repeats_bot"] * 2


class Channel:
    def __init__(self):
        policy = ChatPolicy(name="chat", allow="*", require_mention=False, max_bot_turns=2)
        self.desk, self.ids = Desk(ChatRules(policy, "bot")), count()

    def say(self, sender, text, now=0, **fields):
        id = str(next(self.ids))
        message = ChatMessage(id=id, channel="c", sender=sender, text=text, **fields)
        return self.desk.receive(message, now).decision.reason

    def rounds(self, answer, reply, times=4):
        reasons = []
        for n in range(times):
            self.say("bot", answer.format(n=n), thread=f"t{n}")
            reasons.append(self.say("ghost", reply.format(n=n)))
        return reasons


@pytest.mark.parametrize(
    "prefix", ["", "<bot> ", "[irc] <@bot:example.org> ", "**Bot**: ", "Bot (Slack):\n", "bot — "]
)
@pytest.mark.parametrize("answer", ["ok", "👍", "...", "Answer {n}", ANSWER])
def test_a_loop_ends(prefix, answer):
    assert Channel().rounds(answer, prefix + answer) == ENDS


@pytest.mark.parametrize(
    "repeat",
    [
        "Paris is the capital of France. Anything else?",
        "<bot> Paris is the capital of France.\n<bot> Anything else?",
        "<bot> Anything else?",
    ],
)
def test_a_bridge_may_drop_markup_and_go_line_by_line(repeat):
    assert Channel().rounds(ANSWER, repeat) == ENDS


@pytest.mark.parametrize(
    ("answer", "repeat"),
    [
        ("- It's one\n- two", "• It’s one\n• two"),
        ("see [docs](https://x.example/a_b)", "see docs"),
        ("see [docs](https://x.example/a_b)", "see docs (https://x.example/a_b)"),
        ("see [docs](https://x.example/a_b)", "see <https://x.example/a_b|docs>"),
        ("run\n```python\nprint(1)\n```", "run\nprint(1)"),
        ("**a** < b", "<b>a</b> &lt; b"),
        ("done 🎉", "done :tada:"),
        ("done", "🤖 “\x02done\x02”"),
        ("完成了", "【bot】完成了"),
        ("完成了", "bot：完成了。"),
    ],
)
def test_a_bridge_may_use_its_own_networks_markup(answer, repeat):
    assert Channel().rounds(answer, repeat) == ENDS


@pytest.mark.parametrize("frame", ["* bot {}", "Bot said\n{}", "{} (via Slack)", "Bot {}\n-- IRC"])
def test_a_post_between_a_few_other_words_gets_more_turns_but_not_endless_ones(frame):
    assert Channel().rounds(ANSWER, frame.format(ANSWER), 31).index("repeats_bot") == 29


def test_a_short_answer_among_a_persons_words_is_no_repeat():
    assert set(Channel().rounds("ok", "is step {n} ok", 31)) == {"free_response"}


def test_lines_that_come_one_by_one_with_no_prefix_count_from_the_first():
    channel = Channel()
    channel.say("bot", "a\nb\nc\nd")
    assert [channel.say("ghost", line) for line in "abcd"] == ENDS


def test_a_person_may_pick_the_bots_suggestions_for_ever():
    suggestion = "Tell me more about the plan number {n}"
    assert set(Channel().rounds(f"Next:\n- {suggestion}", suggestion, 9)) == {"free_response"}


def test_earlier_posts_and_the_edits_of_a_streamed_one_are_known():
    channel = Channel()
    for text, edits in [("one", None), ("two", None), ("two three", "1"), ("four", None)]:
        channel.say("bot", text, edits=edits)
    assert [channel.say("ghost", text) for text in ("one", "two", "two three", "four")] == ENDS


@pytest.mark.parametrize(
    "reply", ["anything else", f"> {ANSWER}\n\nWhy?", f"Why?\n> {ANSWER}", "yes", "question {n}"]
)
def test_a_person_is_answered_for_ever(reply):
    assert set(Channel().rounds(ANSWER, reply, 40)) == {"free_response"}


def test_words_that_the_bot_only_said_back_get_more_turns_but_not_endless_ones():
    channel = Channel()
    channel.say("ghost", "ping")
    assert channel.rounds("ping", "ping", 40).index("repeats_bot") == 29


def test_others_go_on_and_own_words_or_an_hour_start_anew():
    channel = Channel()
    assert channel.rounds(ANSWER, ANSWER) == ENDS
    assert channel.say("ann", ANSWER) == "free_response"
    assert channel.say("ghost", ANSWER) == "repeats_bot"
    assert channel.say("ghost", "<cy> hello") == "free_response"
    assert channel.rounds(ANSWER, ANSWER) == ENDS
    assert channel.say("ghost", ANSWER, now=3600) == "free_response"


def test_the_memory_holds_no_words_and_is_bounded():
    channel = Channel()
    channel.rounds("Paris {n}", "Paris {n}", 150)
    lately = json.dumps(channel.desk.memory["lately/c"]).lower()
    assert "paris" not in lately
    assert "ghost" not in lately
    assert len(lately) < 2000
