"""What a command is given, and what is made of its output. The contract suite has the rest."""

import json
import sys
import uuid
from pathlib import Path

import pytest
from attrs import evolve

from tests.agents.support import Bot
from tests.support.waiting import eventually
from threadwise import AgentAway, CommandAgent, File, Limits, State, Turn
from threadwise.domain.conversation.answer import BadOutput
from threadwise.domain.conversation.turn import Conversation, HistoryEntry, Message
from threadwise.ports.agent import AgentError


def turn_of(text="Hello", files=(), **fields):
    turn = Turn(
        id="1",
        attempt=1,
        session="matrix/../!room:example.org",
        platform="matrix",
        account="matrix",
        conversation=Conversation(id="c", title="", kind="channel"),
        message=Message(id="m", sender="@ann:x", sender_name="Ann", text=text, files=files),
    )
    return evolve(turn, **fields)


def shell(script, *arguments, **settings):
    return CommandAgent(argv=["sh", "-c", script, "sh", *arguments], **settings)


async def outputs(kind, agent, turn=None):
    return [output async for output in agent(turn or turn_of()) if isinstance(output, kind)]


async def answer(agent, turn=None):
    return "".join(await outputs(str, agent, turn))


@pytest.mark.parametrize("text", ["", " $(id) {session}\n-x\r\n", "€" * 200_000], ids=len)
async def test_standard_input_is_the_text_and_nothing_else(text):
    assert await answer(CommandAgent(argv=["cat"]), turn_of(text)) == text


async def test_a_program_need_not_read_and_may_write_any_bytes():
    assert await answer(shell(r"printf 'a\377b\342'"), turn_of("x" * 500_000)) == "a\ufffdb\ufffd"


async def test_only_session_is_replaced_in_arguments():
    agent = shell('printf "%s|" "$@"', "{print $1}", "{}", "{0} {{x}}", "", " a ", "*")
    assert await answer(agent) == "{print $1}|{}|{0} {{x}}|| a |*|"


async def test_the_sessions_name_lasts_until_a_reset():
    async with Bot(lambda: shell('printf %s "${1#--id=}"', "--id={session}")) as bot:
        thread = bot.thread()
        name = await thread.say("one")
        assert str(uuid.UUID(name)) == name
        await bot.restart()
        assert await thread.say("two") == name
        other = await bot.thread().say("one")
        await thread.say("!reset")
        assert len({name, other, await thread.say("one")}) == 3


@pytest.mark.parametrize("ending", ["exit 3", "sleep 60"])
async def test_the_name_outlasts_a_first_turn_that_fails_or_is_stopped(tmp_path, ending):
    script = f"""echo "$1" >> names; [ "$(cat)" = one ] && {ending}
                 cat "$THREADWISE_FOLDER/preamble.txt" """
    agent = shell(script, "{session}", cwd=tmp_path)
    async with Bot(lambda: agent, limits=Limits(agent_attempts=1)) as bot:
        thread, names = bot.thread(), tmp_path / "names"
        first = thread.post("one")
        await eventually(lambda: names.exists() and names.read_text())
        await bot.settle(first if ending == "exit 3" else thread.post("!stop"))
        await bot.restart()
        assert ("Earlier" in await thread.say("two")) == (ending == "sleep 60")
        assert "Earlier" not in await thread.say("three")
        assert len(set(names.read_text().split())) == 1


@pytest.mark.parametrize("state", ["text", {"id": 1}, {"command_session": "../" * 12}])
async def test_a_foreign_state_counts_as_none(state):
    agent = shell('printf %s "$THREADWISE_SESSION"')
    assert await answer(agent, turn_of(state=state, attempt=2)) == await answer(agent)


async def test_the_preamble_retells_only_what_the_program_has_not_seen():
    agent = shell('cat "$THREADWISE_FOLDER/preamble.txt"')
    history = tuple(HistoryEntry(role="user", text=text) for text in ("older", "newer"))
    *_, state = await outputs(State, agent)
    assert "older" in await answer(agent, turn_of(history=history))
    told = await answer(agent, turn_of(history=history, state=state.value, missed=1))
    assert ("older" in told, "newer" in told) == (False, True)


async def test_files_stay_in_the_folder_whatever_their_names_and_it_is_removed():
    names = ["../../up", "..", "same", "same", "ü" * 300 + ".txt", "a\0\nb"]
    files = tuple(File(name, b"%d" % number) for number, name in enumerate(names))
    agent = shell(
        'cd "$THREADWISE_FOLDER"; echo "$PWD"; echo "$THREADWISE_SENDER"; cat in/*; echo; cat turn.json'
    )
    folder, sender, contents, described = (await answer(agent, turn_of(files=files))).split("\n")
    listed = json.loads(described)["message"]["files"]
    assert (sender, contents) == ("@ann:x", "012345")
    assert [file["name"] for file in listed] == names
    assert {Path(file["path"]).parent for file in listed} == {Path(folder, "in")}
    assert not Path(folder).exists()


async def test_a_files_type_follows_from_its_name():
    agent = shell('cd "$THREADWISE_FOLDER/out"; touch a.png b.txt.gz')
    types = [file.media_type for file in await outputs(File, agent)]
    assert types == ["image/png", "application/octet-stream"]


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ("ln -s ../turn.json x", "out/x is a link"),
        ("mkfifo x", "no plain file"),
        ("touch $(seq 101)", "over 100 files"),
        ("dd if=/dev/null of=x bs=1 seek=104857601", "100 MiB"),
    ],
)
async def test_what_cannot_be_attached_fails_the_turn(script, problem):
    with pytest.raises(BadOutput, match=problem):
        await answer(shell(f'cd "$THREADWISE_FOLDER/out"; {script}'))


@pytest.mark.parametrize(("code", "kind"), [(3, AgentError), (75, AgentAway)])
async def test_a_failure_has_the_end_of_standard_error_without_secrets(code, kind):
    script = f'seq 100000 >&2; echo "bad key $KEY $FLAG" >&2; exit {code}'
    with pytest.raises(AgentError) as caught:
        await answer(shell(script, env={"KEY": "hunter2", "FLAG": "1"}))
    assert type(caught.value) is kind
    assert str(caught.value).startswith(f"sh exited with code {code}: ")
    assert str(caught.value).endswith("100000 bad key [secret] 1")
    assert len(str(caught.value)) < 500


async def test_a_daemon_that_holds_the_output_does_not_hold_the_turn(tmp_path):
    daemon = ["sh", "-c", "while [ ! -e done ]; do sleep 0.1; done"]
    script = f"import subprocess; subprocess.Popen({daemon}, start_new_session=True); print('up')"
    try:
        assert (
            await answer(CommandAgent(argv=[sys.executable, "-c", script], cwd=tmp_path)) == "up\n"
        )
    finally:
        (tmp_path / "done").touch()
