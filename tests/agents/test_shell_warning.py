"""`check` says when anyone may talk to an agent that is a program."""

import pytest

from tests.setup.conftest import cli, mattermost  # noqa: F401


@pytest.mark.parametrize(("allow", "problems"), [("*", [("warning", "allow")]), ("ann", [])])
async def test_a_program_that_is_open_to_all_is_a_warning(cli, mattermost, allow, problems):
    agent = {"kind": "command", "argv": ["cat"]}
    report = await cli.check(agent=agent, mattermost=mattermost.table(allow=[allow]))
    assert (report.code, report.problems) == (0, problems)
    assert ("anyone may have a shell" in report.about("allow")) == bool(problems)
