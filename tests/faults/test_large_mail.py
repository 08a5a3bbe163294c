"""The memory that the largest mail takes in a `threadwise run` process, from IMAP to the agent."""

import random
from pathlib import Path

import pytest

from tests.email.office import text
from tests.faults.memory import peak_bytes
from tests.support.running import process, write_config
from threadwise import File

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not Path("/proc").is_dir(), reason="needs Linux"),
]

AGENT = """
async def agent(turn):
    return str(sum(len(file.data) for file in turn.message.files))
"""


async def test_a_mail_takes_less_than_four_times_its_size(office, tmp_path):
    file = File("a.bin", random.Random(1).randbytes(26 * 2**20), "application/octet-stream")
    mail = office.write(files=[file])
    write_config(tmp_path, AGENT, email=office.table(recheck_seconds=60))
    async with process(tmp_path) as child:
        await office.ask()
        before = peak_bytes(child)
        await office.deliver(mail)
        assert text((await office.sent(2))[1]) == str(len(file.data))
        after = peak_bytes(child)
    print(
        f"\nA mail of {len(mail) / 2**20:.1f} MiB: peak RSS from {before >> 20} to {after >> 20} MiB"
    )
    assert after - before < 4 * len(mail)
