"""A SQLite state with a file that the gateway's user may not write."""

import asyncio
import os
import sys

import pytest

from tests.operating.site import Site

# Modes bind root too, once it has given up the right to override them.
AS_A_USER = (
    ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
)

pytestmark = pytest.mark.timeout(60)


@pytest.fixture
async def state(cast, tmp_path):
    site = Site(tmp_path)
    async with site.serving(mattermost=cast.table()):
        await site.settled(await cast.ann.say(await cast.channel(), f"{cast.at} hi"))
    return tmp_path / "threadwise-state"


async def threadwise(state, *arguments):
    command = (*AS_A_USER, sys.executable, "-m", "threadwise", *arguments)
    child = await asyncio.create_subprocess_exec(*command, cwd=state.parent, stdout=-1, stderr=-2)
    try:
        said = (await asyncio.wait_for(child.communicate(), 20))[0].decode()
    except TimeoutError:
        child.kill()
        raise
    assert "Traceback" not in said
    return child.returncode, said


@pytest.mark.parametrize("name", ["state.db", "state.db-shm", "state.db-wal", "lock", ""])
async def test_the_start_names_what_is_read_only_and_leaves_nothing_new(state, name):
    path = state / name
    path.touch()
    path.chmod(path.stat().st_mode & 0o500)
    before = set(state.iterdir())
    code, said = await threadwise(state, "run")
    assert (code, f"may not write to {path};" in said, "chmod u+rw" in said) == (1, True, True)
    assert set(state.iterdir()) == before


async def test_commands_read_such_a_state_and_name_the_file_when_they_cannot_go_on(state):
    (state / "state.db").chmod(0o400)
    assert (await threadwise(state, "why", "ann"))[0] == 0
    for command in (["status"], ["check"], ["forget", "--person", "ann"]):
        code, said = await threadwise(state, *command)
        assert (code, f"may not write to {state / 'state.db'}" in said) == (1, True), said
    (state / "lock").chmod(0)
    assert str(state / "lock") in (await threadwise(state, "status"))[1]
