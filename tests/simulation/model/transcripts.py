"""What each turn must be told: its session's history, and other people's words."""

from collections import defaultdict
from math import inf

from attrs import define, evolve, field, frozen


@frozen
class Line:
    kind: str
    id: str
    text: str


@define
class Said:
    role: str
    text: str
    context: list[Line] = field(factory=list)


@define
class Entry:
    role: str
    texts: dict
    """By the id of each message that it is made of."""
    context: list[Line] = field(factory=list)


@frozen
class Briefing:
    """What was known when a turn was claimed."""

    history: list[Said]
    overheard: list[Line]
    is_new_session: bool


def with_files(text, files):
    return "\n".join(filter(None, [text, *(f"(file: {file.name})" for file in files)]))


def line(kind, post):
    return Line(kind, post.id, with_files(post.text, post.files))


def lines_of(context):
    return [Line(each.kind, each.id, each.text) for each in context]


def history_of(turn):
    return [Said(entry.role, entry.text, lines_of(entry.context)) for entry in turn.history]


class Transcripts:
    """Of one account."""

    def __init__(self):
        self._histories = defaultdict(list)
        self._told_up_to = {}
        self._overheard = {}
        self.states = {}

    def overhear(self, post, position):
        self._overheard[post.id] = (post.channel, position, line("ambient", post))

    def note_reaction(self, post, session, position):
        self._overheard[post.id] = (session, position, line("reaction", post))

    def amend(self, post):
        text = with_files(post.text, post.files)
        if post.id in self._overheard:
            self.overhear(post, self._overheard[post.id][1])
        for said in self._everything_said():
            said.context = [evolve(x, text=text) if x.id == post.id else x for x in said.context]

    def retract(self, post):
        self._overheard.pop(post.id, None)
        for said in self._everything_said():
            said.context = [each for each in said.context if each.id != post.id]
            said.texts.pop(post.id, None)

    def briefing(self, turn):
        told = self._told_up_to.get(turn.session)
        until = turn.position if turn.trigger == "message" else inf
        overheard = [
            each
            for scope, position, each in self._overheard.values()
            if scope in (turn.act.post.channel, turn.session) and (told or 0) < position < until
        ]
        return Briefing(self._history(turn.session), overheard, is_new_session=told is None)

    def _history(self, session):
        """What came with a deleted message stays, with the next entry."""
        history, context = [], []
        for said in self._histories[session]:
            context += said.context
            if said.texts:
                history.append(Said(said.role, "\n".join(said.texts.values()), context))
                context = []
        return history

    def add_question(self, turn, context):
        """What was overheard may have been edited or deleted while the agent worked."""
        current = [
            self._overheard[each.id][2] if each.kind == "ambient" else each
            for each in context
            if each.kind != "ambient" or each.id in self._overheard
        ]
        texts = {part.withdrawn_with: text for part, text in turn.given if not part.is_unsaid}
        self._histories[turn.session].append(Entry("user", texts, current))
        self._mark_told(turn)

    def add_answer(self, session, text, files=(), question=""):
        if text := "\n\n".join(filter(None, [with_files(text, files), question])):
            self._histories[session].append(Entry("assistant", {None: text}))

    def reset(self, response):
        self._histories[response.session] = []
        self.states.pop(response.session, None)
        self._mark_told(response)

    def _mark_told(self, response):
        told = self._told_up_to.get(response.session, 0)
        self._told_up_to[response.session] = max(told, response.position)

    def _everything_said(self):
        return [said for history in self._histories.values() for said in history]
