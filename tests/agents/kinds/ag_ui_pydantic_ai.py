from tests.agents.kinds import FEATURES
from tests.agents.kinds.ag_ui import AgUiServer

SUPPORTS = FEATURES
IS_SLOW = True


def program(directory):
    return AgUiServer("tests.agents.programs.ag_ui_pydantic_ai", directory)
