import pytest
from attrs import evolve

from threadwise import File
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.conversation.commands import FAILED, OUTCOME_UNKNOWN
from threadwise.domain.delivery.layout import ChatLayout, LetterLayout, lay_out
from threadwise.domain.delivery.reconcile import (
    THREAD_GONE,
    Undeliverable,
    after_try,
    for_retry,
    next_step,
)
from threadwise.domain.delivery.steps import Delivered, NotSent, Rejected, Unknown
from threadwise.domain.jobs import backoff
from threadwise.domain.jobs.backoff import retry_delay_seconds, stream_pause_seconds

CHAT = ChatLayout(max_characters=64)
A, B, C = (File(name, name.encode()) for name in "abc")
LONG = "a" * 60 + " " + "b" * 60
FIRST = next_step("job", Answer(text="hi"), CHAT, [], complete=True)


def deliver(steps, answer, *outcomes, layout=CHAT, complete=True):
    """What is done to show the answer. Steps succeed, once the given outcomes are used up."""
    start, outcomes = len(steps), list(outcomes)
    while step := next_step("job", answer, layout, steps, complete=complete):
        if isinstance(step, Undeliverable):
            return step
        assert len(steps) < 100
        outcome = outcomes.pop(0) if outcomes else None
        steps.append(after_try(step, outcome or Delivered(f"m{step.number}")))
    return [
        (step.action, step.message_id, step.part.text or step.part.files) for step in steps[start:]
    ]


def test_notices_come_first_then_text_files_and_the_closing_and_only_the_text_opens():
    steps, answer = [], Answer(text=LONG, files=(A, B, C), notices=("one", "two"), closing="bye")
    done = deliver(steps, answer, layout=evolve(CHAT, files_per_message=2))
    assert [shown for *_, shown in done] == ["one", "two", "a" * 60, "b" * 60, (A, B), (C,), "bye"]
    assert [step.number for step in steps if step.opens_response] == [2]
    assert [step.key for step in steps[:2]] == ["job.0", "job.1"]
    assert [(step.part.slot, step.part.kind) for step in steps] == [
        *(
            ("notice0.0", "notice"),
            ("notice1.0", "notice"),
            ("text.0", "content"),
            ("text.1", "content"),
        ),
        *(("files.0", "content"), ("files.2", "content"), ("closing.0", "notice")),
    ]


def test_a_chat_message_is_limited_in_bytes_too():
    assert len(lay_out(Answer(text="é" * 20), evolve(CHAT, max_bytes=64))) == 2


@pytest.mark.parametrize(
    ("answer", "parts"),
    [
        (
            Answer(text="\n  hi\n", files=(A,), notices=("n",), closing="bye"),
            [("content", "  hi\n\nbye", (A,))],
        ),
        (Answer(text="hi"), [("content", "hi", ())]),
        (Answer(files=(A,)), [("content", "", (A,))]),
        (Answer(closing="bye"), [("notice", "bye", ())]),
        (Answer(text=" ", notices=("n",)), []),
    ],
)
def test_a_letter_holds_everything_but_notices(answer, parts):
    laid_out = lay_out(answer, LetterLayout())
    assert [(part.kind, part.text, part.files) for part in laid_out] == parts
    assert all(part.slot == "letter" for part in laid_out)


@pytest.mark.parametrize("layout", [LetterLayout(), evolve(CHAT, streaming=False)])
def test_without_streaming_nothing_of_an_unfinished_answer_is_shown(layout):
    assert deliver([], Answer(text="hi", files=(A,)), layout=layout, complete=False) == []


def test_after_thirty_edits_the_rest_comes_at_the_end():
    steps = []
    for length in range(1, 40):
        deliver(steps, Answer(text="a" * length), complete=False)
    assert len(steps) == 31
    assert deliver(steps, Answer(text="done")) == [("edit", "m0", "done")]


def test_a_shorter_rerun_deletes_what_it_does_not_need_but_leaves_notices():
    steps = []
    deliver(steps, Answer(text=LONG, notices=("n",)), complete=False)
    assert deliver(steps, Answer(closing="Stopped.")) == [("post", None, "Stopped.")]
    assert deliver(steps, Answer(text="short")) == [
        ("edit", "m1", "short"),
        ("delete", "m2", "b" * 60),
    ]


def test_a_refused_edit_becomes_a_new_post_and_ends_the_streaming():
    steps = []
    deliver(steps, Answer(text="a"), complete=False)
    assert deliver(steps, Answer(text="ab"), Rejected("too old"), complete=False) == [
        ("edit", "m0", "ab"),
        ("delete", "m0", "a"),
    ]
    assert deliver(steps, Answer(text="abc")) == [("post", None, "abc")]


def test_when_the_thread_is_gone_the_whole_answer_goes_flat_and_says_so():
    steps, layout = [], evolve(CHAT, max_characters=200)
    deliver(
        steps,
        Answer(text="hi", files=(A,)),
        None,
        Rejected("gone", thread_gone=True),
        layout=layout,
    )
    assert [(step.flat, step.opens_response, step.part.text) for step in steps[2:]] == [
        (True, True, f"{THREAD_GONE}\n\nhi"),
        (True, False, ""),
    ]


def test_refused_files_are_named_and_the_rest_arrives():
    refusal = Rejected("too large", file=0)
    done = deliver([], Answer(files=(A, B, C)), refusal, refusal)
    assert [shown for *_, shown in done[2:]] == [(C,), "The server refused to take: a, b"]


def test_a_refused_notice_is_dropped_but_any_other_refusal_ends_the_delivery():
    assert deliver([], Answer(text="hi", notices=("n",)), Rejected("no"))[1:] == [
        ("post", None, "hi")
    ]
    assert deliver([], Answer(text="hi"), Rejected("no")) == Undeliverable("no")
    gone = Rejected("gone", thread_gone=True)
    assert deliver([], Answer(text="hi"), gone, gone) == Undeliverable("gone")


def test_an_unsettled_step_is_repeated_before_anything_else():
    tried = after_try(FIRST, Unknown("timeout"))
    assert next_step("job", Answer(text="other"), CHAT, [tried], complete=True) == tried


def test_being_asked_to_wait_is_a_try_but_no_failure():
    step = after_try(after_try(FIRST, NotSent("429", retry_after_seconds=5)), NotSent("down"))
    assert (step.tries, step.failures) == (2, 1)


def test_a_step_that_reached_some_recipients_gives_up_after_twenty_failures():
    step = after_try(FIRST, NotSent("450", progress={"left": ["bo"]}))
    for _ in range(18):
        step = after_try(step, Unknown("timeout"))
    assert (step.settled, step.progress) == (False, {"left": ["bo"]})
    assert after_try(step, NotSent("450")).outcome == Rejected("gave up after 20 tries: 450")


def test_waits_double_up_to_a_minute():
    assert [backoff.DELIVERY.after(failures) for failures in (1, 2, 3, 7, 5000)] == [
        1,
        2,
        4,
        60,
        60,
    ]
    assert retry_delay_seconds(evolve(FIRST, failures=3, outcome=NotSent("down"))) == 4


@pytest.mark.parametrize(("asked", "waited"), [(0, 0.05), (7, 7), (10**6, 3600)])
def test_a_servers_wish_to_wait_is_followed_within_reason(asked, waited):
    assert retry_delay_seconds(after_try(FIRST, NotSent("429", asked))) == waited


def test_edits_start_a_second_apart_and_slow_down():
    assert [stream_pause_seconds(steps) for steps in (0, 2, 28)] == [1, 1.5, 8]


@pytest.mark.parametrize("answer", [Answer(text=LONG + " " + LONG), Answer(files=(A, B, C, A))])
def test_a_retry_goes_on_with_the_refused_message_under_its_old_key(answer):
    steps = []
    assert isinstance(deliver(steps, answer, None, None, Rejected("no")), Undeliverable)
    steps[-1] = evolve(steps[-1], failures=7)
    kept, again = for_retry(answer, steps)
    assert (kept, again[:-1]) == (answer, steps[:-1])
    step = next_step("job", kept, CHAT, again, complete=True)
    assert (step.key, step.part, step.failures) == (steps[-1].key, steps[-1].part, 0)
    assert step.tries, "so that the adapter first looks whether it has arrived"


def test_a_retry_repeats_nothing_that_was_delivered():
    steps, answer = [], Answer(text="hi")
    deliver(steps, answer)
    assert for_retry(answer, steps) == (answer, steps)


def test_a_retry_without_an_answer_asks_again_and_leaves_the_apology():
    steps, apology = [], Answer(closing="Sorry")
    deliver(steps, apology)
    assert for_retry(None, []) == (None, [])
    answer, steps = for_retry(apology, steps)
    assert answer is None
    assert deliver(steps, Answer(text="hi", closing="bye")) == [
        ("post", None, "hi"),
        ("post", None, "bye"),
    ]


SORRY, UNKNOWN = Answer(closing=FAILED), Answer(closing=OUTCOME_UNKNOWN)


@pytest.mark.parametrize("layout", [CHAT, evolve(CHAT, escape=str.upper), LetterLayout()])
@pytest.mark.parametrize(
    ("answers", "is_last_told"),
    [
        ([SORRY, SORRY], False),
        ([SORRY, SORRY, SORRY], False),
        ([SORRY, UNKNOWN], True),
        ([UNKNOWN, UNKNOWN], True),
        ([SORRY, UNKNOWN, SORRY], True),
    ],
)
def test_a_retry_repeats_no_apology_but_tells_every_unknown_outcome(layout, answers, is_last_told):
    steps = []
    for answer in answers:
        done = deliver(steps, answer, layout=layout)
        _, steps = for_retry(answer, steps)
    assert bool(done) is is_last_told


@pytest.mark.parametrize("shown", [Answer(text="half"), Answer(meanwhile="soon")])
def test_a_retry_that_showed_something_before_it_failed_apologises_again(shown):
    deliver(steps := [], SORRY)
    _, steps = for_retry(SORRY, steps)
    deliver(steps, shown, complete=False)
    assert deliver(steps, SORRY) == [("post", None, FAILED)]


def test_an_apology_that_never_arrived_is_still_owed_after_a_retry():
    deliver(steps := [], SORRY, Rejected("no"))
    assert deliver(for_retry(SORRY, steps)[1], SORRY) == [("post", None, FAILED)]


def test_a_retry_that_cannot_be_addressed_either_repeats_no_apology():
    answer, steps = Answer(text="hi"), []
    for owed in ([("post", None, FAILED)], []):
        step = next_step("job", answer, CHAT, steps, complete=True)
        steps.append(evolve(step, is_unaddressable=True, outcome=Rejected("no address")))
        start = len(steps)
        assert deliver(steps, answer) == Undeliverable("no address")
        assert [(s.action, s.message_id, s.part.text) for s in steps[start:]] == owed
        _, steps = for_retry(answer, steps)


def test_only_an_announced_try_with_an_unknown_outcome_is_a_copy_and_the_third_ends_it():
    step = FIRST
    for _ in range(5):
        step = after_try(step, Unknown("a chat, which looks before it sends again"))
        step = after_try(evolve(step, is_announced=True), NotSent("451"))
    for copies in range(3):
        assert (step.copies, step.settled, step.is_announced) == (copies, False, False)
        step = after_try(evolve(step, is_announced=True), Unknown("no reply"))
    assert step.outcome.detail.startswith("sent 3 times without a confirmation")
    _, (again,) = for_retry(Answer(text="hi"), [step])
    assert (again.key, again.copies, again.settled) == (step.key, 0, False)
