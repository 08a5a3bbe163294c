"""Any way of answering, against the rules at the top of questions.py."""

import re

import pytest
from attrs import asdict, evolve
from hypothesis import given
from hypothesis import strategies as st

from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.chat.policy import ChatPolicy
from threadwise.domain.chat.routing import ChatRouter
from threadwise.domain.routing import slots
from threadwise.domain.routing.effects import Choose
from threadwise.domain.routing.questions import OpenQuestion, Ruling, judge_answer

PEOPLE = ["ann", "bo", "cy"]
POLICY = ChatPolicy(name="chat", allow=PEOPLE)
SURE = OpenQuestion(id="q", who="ann", posts="post", asked_at=100, expires_at=200)
WORDS = ["yes", "No", "Not now", "ÉTÉ", "Straße", "да", "roll back", "v1.2", "C++", "C", "承認"]
OPTIONS = st.lists(st.sampled_from(WORDS), min_size=1, max_size=len(WORDS), unique=True)
AUDIENCES = st.lists(st.sampled_from([*PEOPLE, "*"]), min_size=1, max_size=2)
SPACES = st.sampled_from([" ", "  ", "\t", "\n", "\xa0"])
MENTIONS = [
    "",
    "@bot",
    "@bot:example.org:",
    "[Bot](https://matrix.to/#/@bot:example.org)",
    "Ops Bot:",
]
TONES = st.sampled_from(["", "\ufe0f", *map(chr, range(0x1F3FB, 0x1F400))])


def judged(*questions, sender="ann", at=150, policy=POLICY, **said):
    return judge_answer(questions, policy, sender=sender, at=at, mentions=["Ops Bot"], **said)


@st.composite
def typed(draw, words):
    """As someone might write it."""
    cased = "".join(draw(st.sampled_from([each.lower(), each.upper()])) for each in words)
    space, closing = draw(SPACES), draw(st.sampled_from(["", ".", "!!", "?", " …", "。"]))
    before, after = draw(st.sampled_from(MENTIONS)), draw(st.sampled_from(["", "@bo"]))
    return space.join([before, *f"{cased}{closing}".split(), after])


@given(OPTIONS, st.data())
def test_an_option_or_its_number_counts_however_it_is_typed(options, data):
    question = evolve(SURE, options=options)
    number, option = data.draw(st.sampled_from(list(enumerate(options, start=1))))
    for words in (option, str(number)):
        assert judged(question, text=data.draw(typed(words))) == Ruling(question, option, True)


@given(OPTIONS, st.data())
def test_more_than_an_option_or_a_number_beyond_them_is_no_answer(options, data):
    option = data.draw(st.sampled_from(options))
    for words in (f"{option} but wait", f"never {option}", "0", "-1", str(len(options) + 1), ""):
        assert judged(evolve(SURE, options=options), text=data.draw(typed(words))) is None


@given(st.permutations(["1", "2", "3"]), st.sampled_from("123"))
def test_an_option_that_is_a_number_means_itself(options, said):
    question = evolve(SURE, options=options)
    assert judged(question, text=said).option == said
    assert judged(question, emoji=f"{said}\ufe0f\u20e3", replies_to="post").option == said


@given(st.permutations(["Yes", "NO", "later"]), TONES)
def test_a_reaction_counts_in_any_skin_tone_but_only_on_the_post(options, tone):
    question = evolve(SURE, options=options)
    meanings = {"👍": "Yes", "✅": "Yes", "👎": "NO", "❌": "NO", "2\u20e3": options[1], "🎉": None}
    for emoji, option in meanings.items():
        ruling = judged(question, emoji=emoji + tone, replies_to="post")
        assert (ruling and ruling.option) == option
        assert judged(question, emoji=emoji + tone, replies_to="another") is None


@pytest.mark.parametrize("text", ["yes", "No!", "@bot yes", "👍", "yes, at noon", "1"])
def test_without_options_a_plain_yes_or_no_from_someone_else_is_refused(text):
    question = evolve(SURE, options=())
    expected = None if text in ("yes, at noon", "1") else Ruling(question, text, False)
    assert judged(question, text=text, sender="bo") == expected


@given(st.text(max_size=20).filter(lambda text: not re.search("(?i)yes|no|[👍✅👎❌]", text)))
def test_without_options_any_text_is_the_answer_and_others_may_talk(text):
    question = evolve(SURE, options=())
    expected = Ruling(question, text.strip(), True) if text.strip() else None
    assert (judged(question, text=text), judged(question, text=text, sender="bo")) == (
        expected,
        None,
    )


@given(st.sampled_from([0, 94, 96, 100, 199.9, 200, 201]))
def test_it_counts_from_just_before_the_question_until_it_expires(at):
    assert bool(judged(SURE, text="yes", at=at)) == (95 <= at < 200)


@given(AUDIENCES, AUDIENCES, st.sampled_from([*PEOPLE, "eve"]))
def test_who_narrows_allow_and_never_widens_it(allow, who, sender):
    policy = ChatPolicy(name="chat", allow=allow)
    ruling = judged(evolve(SURE, who=who), text="yes", sender=sender, policy=policy)
    is_allowed, is_named = (bool({"*", sender} & {*entries}) for entries in (allow, who))
    assert (ruling and ruling.may_decide) == (is_named if is_allowed else None)


@given(
    st.lists(st.tuples(st.sampled_from(PEOPLE[:2]), st.sampled_from(["yes", "go"])), max_size=4),
    st.sampled_from(["", "0", "1"]),
)
def test_of_several_questions_one_is_decided_only_if_it_is_clear_which(asked, replies_to):
    questions = [
        evolve(SURE, id=str(number), posts=str(number), who=who, options=[option, "no"])
        for number, (who, option) in enumerate(asked)
    ]
    meant = [each for each in questions if each.id == replies_to] or questions
    fitting = [each for each in meant if (each.who[0], each.options[0]) == ("ann", "yes")]
    for order in (questions, questions[::-1]):
        ruling = judged(*order, text="yes", replies_to=replies_to)
        decided = [ruling.question] if ruling and ruling.may_decide else []
        assert decided == (fitting if len(fitting) == 1 else [])


@given(
    st.sampled_from([("person", []), ("bot", []), ("bot", ["ann"]), ("person", ["ann"])]),
    st.sampled_from([{"text": "yes"}, {"text": "1", "mentions_bot": True}, {"reaction": "👍"}]),
    st.sampled_from(["*", "ann"]),
)
def test_a_bot_never_decides(sender, said, entry):
    author, bots = sender
    router = ChatRouter(ChatPolicy(name="chat", allow=entry, allow_bots=bots))
    memory = slots.QUESTIONS.put("c", "t", "post", value=[asdict(evolve(SURE, who=entry))])
    post = ChatMessage(id="post", channel="c", sender="bot", author="self", thread="t")
    message = ChatMessage(
        id="m", channel="c", sender="ann", author=author, thread="t", parent=post, **said
    )
    effects = router.route(message, memory, 150).effects
    assert any(isinstance(each, Choose) for each in effects) == (sender == ("person", []))
