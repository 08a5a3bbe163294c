"""`threadwise chat` on a pseudo-terminal, as a real process."""

import fcntl
import os
import select
import signal
import termios

import pytest

from threadwise.domain.conversation import commands

CTRL_C, CTRL_D = "\x03", "\x04"


class Person:
    def __init__(self, start, *arguments):
        self.terminal, theirs = os.openpty()
        self.process = start(
            *arguments,
            **dict.fromkeys(["stdin", "stdout", "stderr"], theirs),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(theirs)
        self._unread = b""

    def types(self, keys, *, until="\n> "):
        """Returns what appears, up to and with `until`."""
        os.write(self.terminal, keys.encode())
        while until.encode() not in self._unread:
            assert select.select([self.terminal], [], [], 30)[0], self._unread
            self._unread += os.read(self.terminal, 4096).replace(b"\r", b"")
        seen, _, self._unread = self._unread.partition(until.encode())
        return seen.decode() + until


@pytest.fixture
def person(start):
    person = Person(start, "scripted:agent")
    assert "!attach" in person.types("")
    yield person
    os.close(person.terminal)


def test_a_conversation(person, tmp_path):
    assert person.types("stream\n", until="first") == "stream\n```py\nfirst"
    (tmp_path / "go").touch()
    assert person.types("") == " second\n```\n> "
    assert person.types("\n") == "\n> "
    assert person.types("busy\n") == "busy\n[reacted with 👀]\n[Searching]\none two\n> "
    assert "\x1b" not in person.types("escapes\n")
    assert "Do it?" in person.types("ask it\n")
    assert {"[Do it? User chose **yes**.]", "it: yes"} < {*person.types("1\n").splitlines()}
    person.types("later 0.3\n", until="'ring'\n> ")
    person.types(CTRL_D, until="\n")
    assert person.process.wait() == 0


def test_work_is_stopped_by_a_command_or_by_ctrl_c_which_otherwise_leaves(person):
    for keys in ("!stop\n", CTRL_C):
        person.types("hang\n", until="[working]\n")
        assert person.types(keys).endswith(f"{commands.STOPPED}\n> ")
    person.types("away\n", until="[agent away: nobody listens]\n")
    assert person.types(CTRL_C).endswith(f"{commands.STOPPED}\n> ")
    person.types(CTRL_C, until="\n")
    assert person.process.wait() == 130


def test_ctrl_d_waits_for_the_answer(person, tmp_path):
    person.types(f"stream\n{CTRL_D}", until="leaving after this answer")
    (tmp_path / "go").touch()
    person.types("", until="second\n```\n")
    assert person.process.wait() == 0


def test_a_second_ctrl_d_does_not(person):
    person.types(f"hang\n{CTRL_D}", until="leaving after this answer")
    person.types(CTRL_D, until=commands.STOPPED)
    assert person.process.wait() == 0


def test_ctrl_c_again_ends_an_agent_that_blocks_the_event_loop(person):
    person.types("block\n", until="blocking\n")
    while person.process.poll() is None:
        person.process.send_signal(signal.SIGINT)
        select.select([], [], [], 0.05)
    assert person.process.returncode == -signal.SIGINT


def test_ctrl_c_ends_a_command_and_does_not_reach_it_as_a_crash(start, tmp_path):
    script = "echo $$ > pid; cat; exec sleep 600"
    (tmp_path / "threadwise.toml").write_text(
        f'[agent]\nkind = "command"\nargv = ["sh", "-c", "{script}"]'
    )
    person = Person(start)
    person.types("")
    person.types("hello\n", until="hello\nhello")
    assert person.types(CTRL_C) == f"^C\n{commands.STOPPED}\n> "
    person.types(CTRL_D, until="\n")
    assert person.process.wait() == 0
    os.close(person.terminal)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)
