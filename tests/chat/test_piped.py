"""`threadwise chat` between pipes, as a real process."""

import json
import os
from pathlib import Path

import pytest

from tests.agents.kinds import acp
from threadwise.domain.conversation import commands

AGENT = '[agent]\nkind = "python"\ntarget = "scripted:agent"\n'


@pytest.fixture
def chat(start, tmp_path):
    def chat(lines, *arguments, config=None, code=0):
        if config:
            (tmp_path / "threadwise.toml").write_text(config)
        process = start(*arguments or ([] if config else ["scripted:agent"]))
        out, err = process.communicate(lines if isinstance(lines, bytes) else lines.encode())
        assert process.returncode == code, err
        return out.decode(), err.decode()

    return chat


def test_each_answer_comes_before_the_next_line_is_written(start):
    process = start("scripted:agent")
    for line, answer in [
        ("count", "turn 1"),
        ("busy", "one two"),
        ("!stop", commands.NOTHING_TO_STOP),
        ("count", "turn 3"),
        ("!reset", commands.RESET_DONE),
        ("count", "turn 1"),
        ("nothing", ""),
        ("flaky", "attempt 2"),
    ]:
        process.stdin.write(f"{line}\n".encode())
        process.stdin.flush()
        assert process.stdout.readline().decode() == f"{answer}\n"
    out, err = process.communicate()
    assert (process.returncode, out) == (0, b"")
    assert err.decode().startswith("[reacted with 👀]\n[Searching]\ndebugging\n")


def test_lines_as_files_have_them_and_text_that_would_control_a_terminal(chat):
    out, err = chat(b"\xef\xbb\xbfcount\r\n\r\n \t\n  caf\xc3\xa9 \xff\r\nescapes\ncount")
    assert out == ("turn 1\n'  café \ufffd'\na\\x1b]0;title\\x07\\rb\\x9b\n\tc\nturn 4\n")
    assert err == "[\\x1b[2J]\n"


def test_the_person_decides_any_question_the_latest_first(chat):
    out, err = chat("ask a\nask b\nhello\nYes!\n2\nyes\nlater 0\nlater 3600\n")
    question = "Do {}?\n\n1. yes\n2. no\n\n" + commands.HOW_TO_CHOOSE + "\n"
    answers = "'hello'\nb: yes\na: no\n'yes'\n'ring'\n\n"
    assert out == question.format("a") + question.format("b") + answers
    assert err.splitlines() == [
        "[Do b? User chose **yes**.]",
        "[Do a? User chose **no**.]",
        "[dropped 1 timer that had not fired]",
    ]


def test_a_failure_and_an_absence_show_their_causes_once(chat):
    limits = "[limits]\nagent_attempts = 2\naway_wait_seconds = 0.2\n"
    out, err = chat("fail\ncount\naway\n", config=AGENT + limits)
    assert out.splitlines() == [commands.FAILED, "turn 1", commands.FAILED]
    assert err.count("[agent failed: ValueError: out of cheese") == 1
    assert 'scripted.py", line' in err
    assert "asking.py" not in err
    assert err.count("[agent away: nobody listens]") == 1


@pytest.mark.slow
def test_an_agent_that_stays_away_does_not_hold_a_pipe_for_an_hour(chat):
    out, err = chat("away\n")
    assert out == f"{commands.FAILED}\n"
    assert "gave up after" in err


def test_files_go_both_ways_and_overwrite_nothing(chat, tmp_path):
    (tmp_path / "my notes.txt").write_text("12345")
    lines = [
        *("!attach", "!attach gone", "!attach .", "!attach 'open", "!attach scripted.py"),
        *("!attach 'my notes.txt'", "!attach 'my notes.txt'", "!reset", "this", "that", "files"),
    ]
    out, _ = chat("\n".join(lines), config=AGENT + "[limits]\ninbound_file_bytes = 8\n")
    size = (tmp_path / "scripted.py").stat().st_size
    assert out.splitlines()[:-4] == [
        "Name a file, as in: !attach notes.txt",
        "Cannot attach gone: No such file or directory.",
        "Cannot attach .: it is not a regular file.",
        "Cannot attach 'open: No closing quotation.",
        f"Cannot attach scripted.py: it has {size:,} bytes, and inbound_file_bytes leaves 8.",
        "Your next message takes my notes.txt.",
        "Cannot attach my notes.txt: it has 5 bytes, and inbound_file_bytes leaves 3.",
        commands.RESET_DONE,
        "'this' [('my notes.txt', 'text/plain', b'12345')]",
        "'that'",
    ]
    saved = [Path(line.removeprefix("Saved ")) for line in out.splitlines()[-4:]]
    assert [path.name for path in saved] == ["a.txt", "a-2.txt", "file", "x" * 60]
    assert [path.read_text() for path in saved] == ["0", "1", "2", "3"]
    assert {path.parent for path in saved} == {*tmp_path.glob("threadwise-chat-*")}


def test_accounts_and_the_state_are_left_alone_and_an_agent_is_chosen_by_name(chat, tmp_path):
    (tmp_path / "other.py").write_text("async def agent(turn): return 'other'")
    config = f"""{AGENT}
        [agents.ops]
        kind = "python"
        target = "other:agent"
        [store]
        url = "${{UNSET_DATABASE}}"
        [matrix]
        homeserver = "${{UNSET_SERVER}}"
        user_id = "@bot:example.org"
        access_token = "${{UNSET_TOKEN}}"
        allow = ["@ann:example.org"]
    """
    assert chat("count\n", config=config) == ("turn 1\n", "")
    assert chat("count\n", "--agent", "ops") == ("other\n", "")
    assert "did you mean 'ops'?" in chat("", "--agent", "opz", code=2)[1]
    only_others = config.removeprefix(AGENT)
    assert "choose ops with --agent" in chat("", config=only_others, code=2)[1]
    assert not list(tmp_path.glob("*state*"))


def test_a_function_takes_the_place_of_the_files_agent_under_its_limits(chat):
    config = "[limits]\nagent_timeout_seconds = 0.1\n"
    _, err = chat("hang\n", "scripted:agent", "--config", "threadwise.toml", config=config)
    assert "no complete answer within 0.1 s" in err


def test_an_agent_that_cannot_be_loaded_or_started_says_why(chat, tmp_path):
    assert "No module named 'gone'" in chat("", "gone:agent", code=2)[1]
    (tmp_path / "broken.py").write_text(
        "class Agent:\n"
        "    async def __aenter__(self): raise OSError('no model')\n"
        "    async def __aexit__(self, *_): pass\n"
        "    async def __call__(self, turn): pass\n"
        "agent = Agent()\n"
    )
    expected = "threadwise: the agent cannot run: OSError: no model\n"
    assert chat("hello\n", "broken:agent", code=1) == ("", expected)


def test_it_ends_when_nobody_reads(start):
    process = start("scripted:agent")
    process.stdout.close()
    process.stdin.write(b"count\n")
    process.stdin.flush()
    assert (process.wait(), process.stderr.read()) == (141, b"")


def test_a_command_reads_only_its_message_and_its_failure_shows_what_it_said(chat):
    script = "grep -v bad || { echo no good >&2; exit 3; }"
    config = f'[agent]\nkind = "command"\nargv = ["sh", "-c", "{script}"]\n'
    out, err = chat("one\nbad\ntwo\n", config=f"{config}[limits]\nagent_attempts = 1")
    assert out.splitlines() == ["one", commands.FAILED, "two"]
    assert "no good" in err


def test_an_acp_agent_keeps_its_session_and_takes_the_persons_approval(chat, tmp_path):
    program = acp.Program(tmp_path)
    config = f'[agent]\nkind = "acp"\nargv = {json.dumps(program.argv)}\napprovers = ["bo"]'
    out, err = chat("count\ncount\ntool\ndeploy\nyes\ndeploy\n", config=config)
    answers = out.splitlines()
    assert answers[:3] == ["turn 1", "turn 2", "found"]
    assert (answers.count(commands.HOW_TO_CHOOSE), answers.count("deployed")) == (2, 1)
    assert "Searching" in err
    assert "User chose **yes**." in err
    assert program.pids() == []


def test_a_closed_input_is_named(start):
    process = start("scripted:agent", preexec_fn=lambda: os.close(0))
    assert process.wait() == 2
    assert b"one is closed" in process.stderr.read()


def test_a_hand_over_is_told_and_lasts_until_a_resume(chat):
    out, err = chat("refund\nhello?\n!resume\ncontext\n")
    assert out == f"A colleague will see to it.\n\n{commands.RESUMED}\n['hello?']\n"
    assert err == "[paused by agent: wants a refund; !resume goes on]\n" * 2
