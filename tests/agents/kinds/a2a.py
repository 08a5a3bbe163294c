from tests.agents.support import Server
from threadwise import A2aAgent

SUPPORTS = {"notices", "files_in", "files_out", "questions", "lasting_questions", "away"}


class Program(Server):
    def agent(self, path="", **settings):
        return A2aAgent(url=self.url + path, **settings)

    def impostor(self, url):
        return A2aAgent(url=url)


def program(directory, other_port=0):
    return Program("tests.agents.programs.a2a_agent", directory, other_port)
