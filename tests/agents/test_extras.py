"""Each protocol's SDK is an extra."""

import subprocess
import sys
import tomllib

import pytest

from tests.agents.support import ROOT
from threadwise import A2aAgent, AcpAgent, AgUiAgent, ConfigError

URL = {"url": "http://127.0.0.1:9000"}


@pytest.mark.parametrize(
    ("kind", "settings", "module", "extra"),
    [
        (AcpAgent, {"argv": ["hermes", "acp"]}, "acp", "acp"),
        (A2aAgent, URL, "a2a", "a2a"),
        (AgUiAgent, URL, "ag_ui", "ag-ui"),
        (AgUiAgent, URL, "jsonpatch", "ag-ui"),
    ],
)
def test_a_missing_one_is_named_and_is_part_of_all(monkeypatch, kind, settings, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ConfigError, match=f'needs the "{extra}" extra'):
        kind(**settings)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    [everything] = project["optional-dependencies"]["all"]
    assert extra in everything.removeprefix("threadwise[").removesuffix("]").split(",")


def test_none_is_loaded_before_its_agent_is_used():
    names = "A2aAgent, AcpAgent, AgUiAgent, Gateway"
    code = f"import sys; from threadwise import {names}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"a2a", "acp", "ag_ui", "pydantic"} & {*loaded}
