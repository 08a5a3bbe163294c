from pathlib import Path

from threadwise import CommandAgent

SUPPORTS = {"files_in", "files_out"}
SCRIPT = Path(__file__).parents[1] / "programs/command.sh"


class Script:
    def __init__(self, directory):
        self._directory = directory

    def agent(self):
        return CommandAgent(argv=["sh", str(SCRIPT), "{session}"], cwd=self._directory)

    def impostor(self, url):
        return CommandAgent(argv=[str(SCRIPT)])  # it is not executable

    async def start(self):
        """Each turn starts it."""

    async def kill(self):
        """Nothing runs between turns."""


program = Script
