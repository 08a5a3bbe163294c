"""What a type checker makes of users' programs."""

import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("mypy")
pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PROGRAM = """
from collections.abc import AsyncGenerator

from threadwise.domain import ChatMessage, ChatRules
from threadwise.ports import Batch, Json, Outcome, Step, Transport


class Mine:
    async def connect(self) -> ChatRules: raise NotImplementedError
    def receive(self, cursor: Json | None) -> AsyncGenerator[Batch[{event}]]: raise NotImplementedError
    async def perform(self, step: Step) -> Outcome: raise NotImplementedError
    async def close(self) -> None: ...


transport: Transport[{event}] = Mine()
"""


def test_only_a_transport_whose_rules_read_another_type_of_event_is_refused(tmp_path):
    programs = {
        "released.py": (ROOT / "tests/released/a0df553/spool.py").read_text(),
        "matched.py": PROGRAM.format(event="ChatMessage"),
        "mismatched.py": PROGRAM.format(event="bytes"),
    }
    for name, text in programs.items():
        (tmp_path / name).write_text(text)
    command = [sys.executable, "-m", "mypy", "--strict", *(tmp_path / name for name in programs)]

    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout

    (error,) = (line for line in output.splitlines() if ": error: " in line)
    assert "mismatched.py" in error
    assert 'has type "Mine", variable has type "Transport[bytes]"' in error
