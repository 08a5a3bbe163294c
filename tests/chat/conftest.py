import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def start(tmp_path):
    """Starts `threadwise chat` in a folder that has scripted.py, and is its temporary one too."""
    shutil.copy(Path(__file__).with_name("scripted.py"), tmp_path)
    started = []

    def start(*arguments, **streams):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = subprocess.Popen(
            [sys.executable, "-m", "threadwise", "chat", *arguments],
            cwd=tmp_path,
            env=os.environ | {"TMPDIR": str(tmp_path)},
            **pipes | streams,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process:
            process.kill()
