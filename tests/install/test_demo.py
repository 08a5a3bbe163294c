import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


def run_demo(python, directory):
    environment = os.environ | {"COLUMNS": "200"}
    command = [python, "-m", "threadwise", "demo"]
    output = subprocess.check_output(command, cwd=directory, env=environment, text=True)
    assert "bo, I remember “The release is on Friday”." in output
    assert "is_falling_back false" in output
    assert "session matrix/thread/" in output
    assert "I also know that ann said “The deploy is at three”." in output
    assert "eve said" not in output
    assert "Cc bo@example.org" in output
    assert "in this one mail: plan.txt, costs.txt, risks.txt" in output
    approval = output[output.index("Deploy 2.4 to production?") :]
    steps = ["chose **yes**", "not yours to decide", "ended by SIGKILL", "Deploying 2.4, as bo has"]
    assert sorted(steps, key=approval.index) == steps
    assert approval.count("Deploying") == 1


def test_the_demo_holds_its_conversations(tmp_path):
    run_demo(sys.executable, tmp_path)


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_clean_install_runs_the_demo(tmp_path, source):
    venv.create(tmp_path / "venv", with_pip=True)
    python = tmp_path / "venv/bin/python"
    pip = [python, "-m", "pip", "--quiet"]
    requirement = f"threadwise[demo] @ git+file://localhost{CHECKOUT}"
    if source == "wheel":
        subprocess.check_call([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, CHECKOUT])
        requirement = f"{next(tmp_path.glob('*.whl'))}[demo]"
    subprocess.check_call([*pip, "install", requirement])
    run_demo(python, tmp_path)
    assert (
        subprocess.run([python, "-c", "import domain"], cwd=tmp_path, check=False).returncode == 1
    )
