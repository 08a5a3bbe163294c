from attrs import evolve

from threadwise.domain.conversation.answer import Answer
from threadwise.domain.delivery.layout import ChatLayout
from threadwise.domain.delivery.reconcile import after_try, next_step
from threadwise.domain.delivery.steps import Delivered, Unknown
from threadwise.domain.mattermost.mentions import named

BY_POSTS = ChatLayout(max_characters=1000, mentions=named, reactions=True)


def streamed(layout, *texts):
    """The last text is that of the complete answer."""
    steps = []
    for number, text in enumerate(texts, start=1):
        complete = number == len(texts)
        while step := next_step("job", Answer(text=text), layout, steps, complete=complete):
            steps.append(after_try(step, Delivered(str(len(steps)))))
    return [(step.action, step.part.text, *step.part.mentions) for step in steps]


def test_half_a_name_is_not_posted_and_an_early_name_streams_on():
    assert streamed(BY_POSTS, "@bo", "@bob a", "@bob ab", "@bob abc") == [
        ("post", "@bob a"),
        ("edit", "@bob ab"),
        ("edit", "@bob abc"),
    ]


def test_late_names_cost_one_new_post():
    assert streamed(BY_POSTS, "a", "a @bo b", "a @bo b @cy c", "a @bo b @cy c.") == [
        ("post", "a"),
        ("delete", "a"),
        ("post", "a @bo b @cy c."),
    ]


def test_a_name_that_turns_out_to_be_code_costs_none():
    assert streamed(BY_POSTS, "a", "a `@bo b", "a `@bo b`") == [
        ("post", "a"),
        ("edit", "a `@bo b`"),
    ]


def test_where_edits_notify_the_last_one_does_even_with_the_same_text():
    layout = evolve(BY_POSTS, edits_notify=True)
    assert streamed(layout, "@bo a", "@bo a") == [("post", "@bo a"), ("edit", "@bo a", "bo")]


def test_a_reaction_that_keeps_failing_lets_the_answer_pass():
    answer, steps = Answer(text="hi", reactions=("👀",)), []
    for _ in range(3):
        step = next_step("job", answer, BY_POSTS, steps, complete=True)
        steps = [after_try(step, Unknown("HTTP 500"))]
    assert next_step("job", answer, BY_POSTS, steps, complete=True).part.text == "hi"
