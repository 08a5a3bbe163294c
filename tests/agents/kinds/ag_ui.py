from tests.agents.kinds import FEATURES
from tests.agents.support import Server
from threadwise import AgUiAgent

SUPPORTS = FEATURES


class AgUiServer(Server):
    def agent(self, **settings):
        return AgUiAgent(url=self.url, **settings)

    def impostor(self, url):
        return AgUiAgent(url=url)


def program(directory):
    return AgUiServer("tests.agents.programs.ag_ui_sdk", directory)
