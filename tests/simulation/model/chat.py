"""Mattermost, and what Matrix shares with it: docs/rules.md and docs/sending.md."""

from itertools import takewhile
from textwrap import wrap

from attrs import evolve, frozen

from tests.simulation.model.responses import expect
from tests.simulation.model.transcripts import Line, Transcripts, line
from threadwise.domain.conversation import commands

MESSAGE_LENGTH = 64


@frozen
class Place:
    channel: str
    thread: str | None
    trigger: str | None = None


def chunks(text):
    """A line that fits joins the message before it."""
    cut = []
    for each in text.splitlines():
        if cut and each and len(joined := f"{cut[-1]}\n{each}") <= MESSAGE_LENGTH:
            cut[-1] = joined
        else:
            cut += wrap(each, MESSAGE_LENGTH)
    return cut


def _is_given(post):
    return "eve" not in post.sender and not post.deleted


def _pointed(kind, post):
    """Its line, or the note in its place."""
    if _is_given(post):
        return line(kind, post)
    what = (
        "The thread's first message"
        if kind == "thread"
        else "A message that this one replies or links to"
    )
    why = (
        "deleted or could not be read"
        if post.deleted
        else "withheld, since its sender is not allowed"
    )
    return Line("note", "", f"{what} is {why}.")


def _ms(post):
    return round(post.sent_at * 1000)


class Chat:
    reads_around_threads = True
    files_per_message = 10
    says_when_busy = True
    folds = False

    def __init__(self, account):
        self.transcripts = Transcripts()
        self._name, self._posts = account.name, account._server.posts
        self._followed, self._sessions, self._unanswered = set(), {}, {}
        self.gather_seconds = account._server.dialect.rules.policy.gather_seconds
        self._bursts = {}

    def thread_of(self, post):
        return post.thread

    def is_top_level(self, post):
        return not self.thread_of(post)

    def quoted_by(self, act):
        return None

    def replied_to(self, act):
        """Also by a message that an edit has addressed to the bot."""
        return

    def pointed_at(self, act):
        parent = self.quoted_by(act)
        return act.post.reacts_to or (parent.id if parent else self.thread_of(act.post))

    def is_reply(self, act):
        return bool(self.quoted_by(act))

    def nearby(self, act, questions):
        """Those of its thread, or else of its direct chat. A reply to a person is for that person."""
        post, parent = act.post, self.quoted_by(act)
        thread, is_direct = self.thread_of(post), "direct" in post.channel
        if parent and "bot" not in parent.sender and not (thread or is_direct):
            return []
        in_channel = [each for each in questions if each.set_by.place.channel == post.channel]
        in_thread = [each for each in in_channel if each.set_by.place.thread == thread]
        return in_thread or (in_channel if is_direct else [])

    def take_answer(self, act, asker):
        """The session and the place of the response to it."""
        post = act.post
        if post.reacts_to:  # in a thread, the bot does not quote itself
            return asker.session, Place(
                post.channel, post.thread, None if post.thread else post.reacts_to
            )
        return asker.session, Place(post.channel, self.thread_of(post), post.id)

    def in_its_burst(self, act):
        """At a channel's top level, it follows its sender's mention, or takes their files along."""
        post = act.post
        if not self.gather_seconds or act.change != "posted" or post.text.startswith("!"):
            return act
        if post.thread or post.reply_to or "direct" in post.channel or "eve" in post.sender:
            return act
        at, root, files = self._bursts.get(act.whose, (0, None, ()))
        if 0 <= post.sent_at - at <= self.gather_seconds:
            act = evolve(act, follows=root, post=evolve(post, files=files + post.files))
        root = act.follows or (post.id if post.mentions_bot else None)
        if root or act.post.files:
            self._bursts[act.whose] = (post.sent_at, root, () if root else act.post.files)
        return act

    def echo(self, post):
        self._followed.add(self.thread_of(post) or post.id)

    def admit(self, act, position):
        """The session and the place of the response, if there must be one."""
        post, parent = act.post, self.quoted_by(act)
        if act.change == "deleted":
            return self.transcripts.retract(post)
        if "eve" in post.sender:
            return None
        if post.reacts_to:
            session = (self._name, post.channel, post.thread)
            return self.transcripts.note_reaction(post, session, position)
        if act.follows:
            return self._answer(post, act.follows)
        if act.change == "edited":
            if not (post.mentions_bot and post.id in self._unanswered):
                return self.transcripts.amend(post)
            self.transcripts.retract(post)
            return self._answer(post, self._unanswered.pop(post.id))
        thread = self.thread_of(post)
        is_for_the_bot = "direct" in post.channel or post.mentions_bot
        if is_for_the_bot or (parent and parent.envelope) or thread in self._followed:
            return self._answer(post, thread)
        self._unanswered[post.id] = thread
        if "lounge" in post.channel:
            self.transcripts.overhear(post, position)
        return None

    def _answer(self, post, thread):
        thread = thread or (None if "direct" in post.channel else post.id)
        session = (self._name, post.channel, thread)
        self._sessions[session] = Place(post.channel, thread)
        if thread:
            self._followed.add(thread)
        return session, Place(post.channel, thread, post.id)

    def context(self, turn, briefing, run):
        thread = self._thread_so_far(turn, briefing, run)
        lines = [_pointed("thread", root) for root in thread[:1]]
        lines += [line("thread", each) for each in thread[1:] if _is_given(each)]
        if thread and self.reads_around_threads and "direct" in turn.place.channel:
            lines = self._with_exchange(lines, thread[0], turn.parts[0].act.post, run)
        known = {each.id for said in briefing.history for each in said.context}
        known.add(turn.parts[-1].message[0])
        told = []
        for each in lines + briefing.overheard:
            if each.kind in ("note", "quote") or each.id not in known:
                told.append(each)
                known.add(each.id)
        return [*told, *dict.fromkeys(_pointed("quote", each) for each in self._parents(turn))]

    def quoted_files(self, turn, briefing, run):
        thread = self._thread_so_far(turn, briefing, run)
        posts = [*self._parents(turn), *thread[:1], *reversed(thread[1:])]
        by_id = {post.id: post for post in posts if _is_given(post)}
        return [file for post in by_id.values() for file in post.files]

    def _parents(self, turn):
        """An answer to a question does not quote the bot."""
        parents = [(part, self.replied_to(part.act)) for part in turn.parts]
        return [
            parent
            for part, parent in parents
            if parent
            and (
                part.trigger == "message"
                or (part.choice and part.choice.by and not parent.envelope)
            )
        ]

    def _thread_so_far(self, turn, briefing, run):
        acts = [part.act for part in turn.parts if part.trigger == "message"]
        post, root = turn.parts[0].act.post, turn.place.thread
        if not (briefing.is_new_session and acts) or acts[0].follows or root in (None, post.id):
            return []
        members = (x for x in run.posts if root in (x.id, x.thread) and not x.reacts_to)
        return list(takewhile(lambda each: each.id != post.id, members))

    def _with_exchange(self, lines, root, asked, run):
        flat = [x for x in run.posts if x.channel == root.channel and not (x.thread or x.reacts_to)]
        place = [each.id for each in flat].index(root.id)
        later = [x for x in flat[place + 1 :] if _ms(x) <= _ms(asked)]
        before, after = (
            [
                line("thread", each)
                for each in takewhile(lambda x: x.deleted or x.text != "!reset", side[:10])
                if _is_given(each)
            ]
            for side in (flat[:place][::-1], later)
        )
        quoted = [line("quote", root)] if (before or after) and _is_given(root) else []
        return [*before[::-1], *lines[:1], *after, *lines[1:], *quoted]

    def destination(self, target, session, job):
        """The session, place and lane of a send."""
        place = self._sessions[session] if session else self._place_of(target)
        session = (self._name, place.channel, place.thread)
        return (session, place, session) if session in self._sessions else (None, place, place)

    def _place_of(self, target):
        if post := self._posts.get(target.get("thread") or target.get("reply_to")):
            return Place(post.channel, post.thread or post.id)
        return Place(target["to"], None)

    def addressed(self, response, post, is_first_content):
        place = evolve(response.place, trigger=None)
        expect(Place(post.channel, post.thread), place, f"{response} is in another thread")

    def delivered(self, response, post):
        pass

    def check(self, response, arrivals, runs):
        posts = [each.post for each in arrivals if each.step.message_id is None]
        posts = self._without_word_of_delay(response, posts)
        asking = [each.post for each in arrivals if each.step.part.asks]
        texts = [post for post in posts if post.text and not post.is_notice and post not in asking]
        if response.kind == "turn":
            self._only_the_agents_words(response, arrivals, texts, runs)
        # An earlier run's notices stay, and so does its text unless an answer takes its place.
        notices = [post for post in posts if any(post.text in run.notices for run in runs)]
        earlier_notices = max((len(run.notices) for run in runs), default=0)
        assert len(response.notices) <= len(notices) <= earlier_notices, (
            f"{response} has {len(notices)} of the agent's notices"
        )
        assert all(post.is_notice and not post.deleted for post in notices), "a notice is not one"
        assert len(runs) > 1 or posts[: len(notices)] == notices, "a notice came after the text"
        has_content = response.text or response.files
        files, size = response.files, self.files_per_message
        text = chunks(response.text) if has_content else [post.text for post in texts]
        question = response.question.replace(commands.HOW_TO_CHOOSE, response.outcome)
        expected = [
            *((chunk, (), False) for chunk in text),
            *(("", files[n : n + size], False) for n in range(0, len(files), size)),
            *([(question, (), False)] if response.question else []),
            *((chunk, (), True) for chunk in chunks(response.closing)),
        ]
        shown = [post for post in posts if not post.deleted and post not in notices]
        actual = [(post.text, post.files, post.is_notice) for post in shown]
        expect(actual, expected, f"{response} shows something else")

    def _without_word_of_delay(self, response, posts):
        """It takes two messages here, and the answer may come before the second."""
        whole = chunks(commands.DELAYED)
        told = [post for post in posts if post.text in whole]
        shown = [(post.text, post.is_notice, post.deleted) for post in told]
        expected = [(chunk, True, False) for chunk in whole[: len(told)]]
        expect(shown, expected, f"{response} told of its delay twice or wrongly")
        assert response.may_tell_of_delay or not told, f"{response} told of a delay without cause"
        assert told or not response.must_tell_of_delay, f"{response} did not tell of its delay"
        return [post for post in posts if post not in told]

    def _only_the_agents_words(self, response, arrivals, texts, runs):
        """At every moment, the nth message holds the start of the nth chunk of some run."""
        for arrival in arrivals:
            if arrival.post in texts:
                number, text = texts.index(arrival.post), arrival.step.part.text
                said = [chunks(" ".join(run.words))[number : number + 1] for run in runs]
                assert any(chunk.startswith(text) for each in said for chunk in each), (
                    f"{response} showed {text!r} twice or out of place"
                )
