import asyncio
import os
import signal
import sys
from pathlib import Path

from tests.support.waiting import eventually
from threadwise import AcpAgent

SUPPORTS = {"notices", "files_in", "files_out", "questions", "approvals"}
SCRIPT = Path(__file__).parents[1] / "programs" / "acp_agent.py"


def runs(pid, marker=""):
    try:
        command = Path(f"/proc/{pid}/cmdline").read_text()  # a zombie has none
    except OSError:
        return False
    return bool(command) and marker in command


class Program:
    def __init__(self, directory, *quirks):
        self.directory = directory
        self.argv = [sys.executable, "-P", str(SCRIPT), str(directory), *quirks]

    def agent(self, **settings):
        return AcpAgent(argv=self.argv, **settings)

    def impostor(self, url):
        return AcpAgent(argv=[sys.executable, "-c", "print('Welcome')"])

    def pids(self):
        """Of those that still run."""
        path = self.directory / "pids"
        started = map(int, path.read_text().split()) if path.exists() else ()
        return [pid for pid in started if runs(pid, str(self.directory))]

    async def start(self):
        pass

    async def kill(self):
        for pid in self.pids():
            os.kill(pid, signal.SIGKILL)
            await eventually(lambda pid=pid: not Path(f"/proc/{pid}").exists())
        await asyncio.sleep(0.01)  # for the gateway to read the end of the pipe


program = Program
