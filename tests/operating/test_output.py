"""What the gateway logs, and how a command tells of an error."""

import json

import pytest

from tests.support.running import process, write_config
from threadwise.app.cli import COMMANDS, main

TALKATIVE = """
import asyncio, logging, pathlib

log = logging.getLogger("shop.orders")
logging.getLogger("chosen").setLevel("DEBUG")

async def agent(turn):
    log.debug("thinking")
    await asyncio.to_thread(log.info, "using %s", pathlib.Path("token").read_text().strip())
    log.warning("low stock")
    logging.getLogger("httpx").info("GET somewhere")
    asyncio.get_running_loop().call_soon(outside)
    return turn.id

def outside():
    logging.getLogger("chosen.part").debug("afterwards")
    logging.getLogger("library").info("a whole request")
"""


@pytest.mark.parametrize(
    ("flags", "events"),
    [
        (["--json-logs"], ["using [secret]", "low stock", "afterwards"]),
        pytest.param(
            ["--json-logs", "--log-level", "DEBUG"],
            ["thinking", "using [secret]", "low stock", "afterwards"],
            marks=pytest.mark.slow,
        ),
        (["--log-level", "warning"], None),
    ],
)
async def test_an_agent_s_lines_have_their_logger_and_the_turn(cast, tmp_path, flags, events):
    table = cast.table(token_file="token")
    (tmp_path / "token").write_text(table.pop("token") + "\n")
    write_config(tmp_path, TALKATIVE, mattermost=table)
    async with process(tmp_path, *flags):
        chat = await cast.ann.direct_chat_with(cast.bot)
        await cast.ann.say(chat, "hello")
        await cast.bot.has_posted(chat, 1)
    turn = (await cast.bot.posts(chat))[0]["message"]
    lines = (tmp_path / "log").read_text().splitlines()
    if events is None:
        assert [line[25:] for line in lines] == [
            f"WARNING low stock logger=shop.orders turn={turn}"
        ]
        return
    theirs = [line for line in map(json.loads, lines) if "logger" in line]
    assert [line["event"] for line in theirs] == events
    assert [(line["logger"], line.get("turn")) for line in theirs[-2:]] == [
        ("shop.orders", turn),
        ("chosen.part", None),
    ]
    assert theirs[0]["turn"] == turn


def told(err):
    return [json.loads(line) for line in err.splitlines()]


@pytest.mark.parametrize("command", [*COMMANDS, "nonsense"])
def test_a_usage_error_is_json(command, capsys):
    with pytest.raises(SystemExit) as stop:
        main([command, "--json", "--no-such-flag"])
    out, err = capsys.readouterr()
    (error,) = told(err)
    assert (stop.value.code, out, set(error)) == (2, "", {"error", "usage"})


async def test_other_errors_are_json_with_the_same_exit_code(cast, site):
    async def agree(*arguments):
        plain, as_json = await site.run(*arguments), await site.run(*arguments, "--json")
        (error,) = told(as_json.err)
        ((kind, text), *_) = error.items()
        assert plain.err.startswith(f"threadwise: {text}\n")
        assert as_json.code == plain.code
        return plain.code, kind, error

    code, kind, error = await agree("status")
    assert (code, kind, error["faults"][0]["key"]) == (2, "error", str(site.config))
    site.configure(mattermost=cast.table())
    assert (await agree("status"))[:2] == (1, "error")
    async with site.serving():
        channel = await cast.channel()
    for arguments in (["why", "x"], ["retry", "x"], ["pause", "x"], ["forget", "--person", "x"]):
        assert (await agree(*arguments))[:2] == (1, "error")
    assert (await agree("migrate"))[:2] == (await agree("send", "hi"))[:2] == (2, "error")
    assert (await agree("send", "hi", "--to", channel))[:2] == (0, "warning")
    as_text = await site.run("send", "--to", "nowhere", "--", "--json")
    assert as_text.err.startswith("threadwise: ")
