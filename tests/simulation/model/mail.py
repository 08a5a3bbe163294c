"""Mail's threads, recipients and attachments: docs/email.md and docs/sending.md."""

import json
from collections import defaultdict
from itertools import pairwise

from attrs import evolve, frozen

from tests.simulation.model.responses import expect
from tests.simulation.model.transcripts import Transcripts

FOLD_WINDOW_SECONDS, FOLD_MAX_WAIT_SECONDS = 12, 90


@frozen
class Headers:
    to: tuple
    cc: tuple
    subject: str
    in_reply_to: str | None
    references: tuple

    def reply(self, message_id):
        subject = f"Re: {self.subject.removeprefix('Re: ')}"
        return Headers(self.to, self.cc, subject, message_id, (*self.references, message_id))

    def only_copying(self, others):
        return evolve(self, cc=tuple(address for address in self.cc if address in others))


class Mail:
    says_when_busy = False
    folds = True
    gather_seconds = 0

    def __init__(self, account):
        self.transcripts = Transcripts()
        self._name, self._posts = account.name, account._server.posts
        self._next_reply, self._session_of, self._thread_of = {}, {}, {}
        self._has_file = defaultdict(set)
        self._attached = {}

    def admit(self, act, position):
        post = act.post
        if "eve" in post.sender:
            return None
        session = (self._name, post.sender, self._thread(post))
        cited = act.parent.envelope.get("references", ()) if act.parent else ()
        references = tuple(dict.fromkeys(filter(None, [*cited, post.thread, post.reply_to])))
        headers = Headers((post.sender,), post.cc, post.subject, None, references).reply(post.id)
        self._next_reply[session], self._session_of[post.id] = headers, session
        return session, headers

    def _thread(self, post):
        root = post.thread or post.id
        return self._thread_of.get(root, root)

    def pointed_at(self, act):
        return act.post.reply_to

    def is_reply(self, act):
        return bool(act.post.reply_to)

    def nearby(self, act, questions):
        return [each for each in questions if each.set_by.session[2] == self._thread(act.post)]

    def take_answer(self, act, asker):
        return self.admit(act, None)

    def in_its_burst(self, act):
        return act

    def is_top_level(self, post):
        return False

    def quoted_files(self, turn, briefing, run):
        return []

    def context(self, turn, briefing, run):
        return []

    def destination(self, target, session, job):
        if "to" in target:
            anchor = f"<{job}.thread@example.org>"
            headers = Headers((target["to"],), (), target["subject"], None, (anchor,))
            return (self._name, target["to"], job), headers, (target["to"], target["subject"])
        session = session or self._session_of[target.get("thread") or target["reply_to"]]
        return session, self._next_reply[session], session

    def addressed(self, response, post, is_first_content):
        session, headers = response.session, response.place
        latest = self._next_reply.get(session)
        self._thread_of[post.id] = session[2]  # it may arrive before the mail that it replies to
        if latest and (response.kind == "send" or response.follows):
            headers = latest.only_copying(headers.cc)
        next_reply = headers.reply(post.id).only_copying(latest.cc if latest else ())
        if response.closing:
            headers, next_reply = evolve(headers, cc=()), evolve(next_reply, cc=latest.cc)
        self._next_reply[session] = next_reply
        sent = Headers(
            post.to, post.cc, post.subject, post.reply_to, (*post.envelope["references"],)
        )
        expect(sent, headers, f"{response} has the wrong headers")
        self._attached[response] = tuple(
            file
            for file in response.files
            if not {*headers.to, *headers.cc} <= self._has_file[session[2], file]
        )

    def delivered(self, response, post):
        for file in response.files:
            self._has_file[response.session[2], file] |= {*post.to, *post.cc}

    def check(self, response, arrivals, runs):
        attached = self._attached.get(response, ())
        known = ", ".join(file.name for file in response.files if file not in attached)
        postscript = known and f"Sent earlier in this thread: {known}"
        parts = [response.text, response.question, response.closing, postscript]
        text = "\n\n".join(filter(None, parts))
        expected = [(text, attached)] if text or response.files else []
        mails = {each.post.id: (each.post.text, each.post.files) for each in arrivals}
        expect(list(mails.values()), expected, f"{response} shows something else")
        for earlier, later in pairwise(arrivals):
            copies = [(each.post.text, json.dumps(each.post.envelope)) for each in (earlier, later)]
            expect(*copies, f"the copies of {response} differ")
            assert earlier.is_response_lost or earlier.machine.was_disturbed(), (
                f"{response} was mailed twice without need"
            )
