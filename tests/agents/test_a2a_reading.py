"""Orders of events that an A2A agent may choose, and the answer that comes of each."""

import pytest
from a2a.types import StreamResponse
from google.protobuf.json_format import ParseDict

from threadwise import File, Notice
from threadwise.adapters.agents.a2a.reading import Reader


def artifact(name, text, **how):
    return {"artifactUpdate": {"artifact": {"artifactId": name, "parts": [{"text": text}]}, **how}}


def status(state, *parts):
    message = {"role": "ROLE_AGENT", "parts": parts}
    return {"statusUpdate": {"status": {"state": f"TASK_STATE_{state}", "message": message}}}


def read(*events):
    reader = Reader()
    for event in events:
        yield from reader.take(ParseDict(event, StreamResponse()))
    yield from reader.rest()


STREAMED = [artifact("a", "one"), artifact("a", " two\n", append=True)]
DONE = status("COMPLETED")


@pytest.mark.parametrize(
    ("events", "text"),
    [
        ([*STREAMED, artifact("a", "one two", lastChunk=True), DONE], "one two\n"),
        ([*STREAMED, artifact("b", "one two", lastChunk=True), DONE], "one two\n"),
        ([*STREAMED, artifact("a", "three"), DONE], "one two\n\n\nthree"),
        ([*STREAMED, status("COMPLETED", {"text": "Bye"})], "one two\n\n\nBye"),
        (
            [
                artifact("a", "a1"),
                artifact("b", "b1"),
                artifact("b", "b2", append=True),
                artifact("a", "a2", append=True),
                DONE,
            ],
            "a1a2\n\nb1b2",
        ),
    ],
)
def test_text(events, text):
    assert "".join(read(*events)) == text


def test_each_step_is_a_notice_though_its_message_has_no_id():
    call = {"data": {"name": "search", "args": {}}}
    result = {"data": {"name": "search", "response": {}}}
    steps = [status("WORKING", part) for part in ({"text": "Thinking"}, call, result)]
    outputs = read(*steps, artifact("a", "found"), DONE)
    assert list(outputs) == [Notice("Thinking"), Notice("search"), "found"]


def test_thoughts_that_adk_marks_are_not_shown():
    parts = [{"text": "Hm", "metadata": {"adk_thought": True}}, {"text": "42"}]
    answer = {"artifactUpdate": {"artifact": {"artifactId": "a", "parts": parts}}}
    assert list(read(status("WORKING", *parts), answer, DONE)) == ["42"]
    assert list(read(status("COMPLETED", *parts))) == ["42"]


def test_files_without_names_stay_apart_and_get_their_types_extension():
    parts = [{"raw": data, "mediaType": "image/png"} for data in ("YQ==", "Yg==")]
    files = [File("file.png", data, "image/png") for data in (b"a", b"b")]
    assert list(read(status("COMPLETED", *parts))) == files


def test_a_task_that_still_shows_its_question_does_not_ask_it_again():
    asking = status("INPUT_REQUIRED", {"text": "Deploy?"})["statusUpdate"]
    before = ParseDict({"task": {"id": "t", **asking}}, StreamResponse())
    reader = Reader()
    reader.resume([], before.task.status)
    assert (list(reader.take(before)), reader.end) == ([], None)
    list(reader.take(ParseDict({"statusUpdate": asking}, StreamResponse())))
    assert reader.closing_text() == "Deploy?"
