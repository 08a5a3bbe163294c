import asyncio

import pytest

from tests.support.agents import echo
from tests.support.waiting import eventually
from threadwise import Gateway
from threadwise.ports import AccountRefused
from threadwise.ports.store import StoreError
from threadwise.testing import MemoryAccount, MemoryStore

pytestmark = pytest.mark.timeout(20)


def refused():
    async def connect():
        raise AccountRefused("wrong token")

    account = MemoryAccount("mattermost")
    account._server.connect = connect
    return account


async def test_ready_raises_what_ended_the_start(tmp_path):
    (tmp_path / "file").touch()
    gateway = Gateway(agent=echo, accounts=[MemoryAccount("matrix")], store=tmp_path / "file")
    results = await asyncio.gather(gateway.ready(), gateway.serve(), return_exceptions=True)
    assert [type(result) for result in results] == [StoreError, StoreError]


async def test_ready_names_a_refused_account_while_the_other_serves():
    working = MemoryAccount("matrix")
    gateway = Gateway(agent=echo, accounts=[refused(), working], store=(store := MemoryStore()))
    serving = asyncio.create_task(gateway.serve())
    with pytest.raises(AccountRefused, match="mattermost: wrong token"):
        await gateway.ready()
    await eventually(lambda: store.cursor("matrix"))
    working.say("ann", "hi", direct=True)
    await eventually(lambda: working.sent)
    gateway.stop()
    await serving


async def test_ready_raises_when_the_gateway_is_stopped_first():
    account = MemoryAccount("matrix")
    account._server.set_up(False)
    gateway = Gateway(agent=echo, accounts=[account], store=MemoryStore())
    gateway.stop()
    await gateway.serve()
    with pytest.raises(RuntimeError, match="stopped before it was ready"):
        await gateway.ready()
