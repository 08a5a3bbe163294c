"""Going through the journal: what each entry makes the bot owe, and whether it was allowed then."""

from collections import defaultdict

from tests.simulation.model import turns, waits
from tests.simulation.model.chat import Chat
from tests.simulation.model.claims import claims_by_job
from tests.simulation.model.mail import FOLD_MAX_WAIT_SECONDS, FOLD_WINDOW_SECONDS, Mail
from tests.simulation.model.matrix import Matrix
from tests.simulation.model.responses import Response, expect
from threadwise.domain.conversation import commands

_PLATFORMS = {"matrix": Matrix, "mattermost": Chat, "email": Mail}


class Model:
    def __init__(self, world):
        self._world = world
        self.platforms = {each.name: _PLATFORMS[each.platform](each) for each in world.accounts}
        self.responses, self.unreceived = [], dict(world.acts)
        self.arrivals, self.runs = defaultdict(list), defaultdict(list)
        for arrival in world.arrivals:
            self.arrivals[arrival.step.job_id].append(arrival)
        for run in world.runs:
            self.runs[run.turn.id].append(run)
        entries = world.journal.entries()
        self.claims = claims_by_job(world, entries)
        self._claims_to_come = {job: iter(claims) for job, claims in self.claims.items()}
        self.endings = {each.subject: each.detail for each in entries if each.what == "ended"}
        self._jobs, self._open, self._sessions = {}, defaultdict(list), {}
        for entry in entries:
            self._now = entry.at
            getattr(self, f"_{entry.what}")(entry)

    def _received(self, entry):
        account, platform = entry.detail, self.platforms[entry.detail]
        event_id = "".join(entry.subject.partition(">")[:2])  # a mail's has a fingerprint after it
        if (account, event_id) not in self._world.acts:
            platform.echo(self._world.account(account)._server.posts[event_id])
            return
        act = self.unreceived.pop((account, event_id), None)
        assert act, f"{event_id} was taken in twice"
        if act.change == "deleted":
            self._withdraw(account, act.post.id)
        elif act.change == "edited":
            for response in self._caused_by(account, act.post.id):
                response.asked = act.post.text
        if admitted := platform.admit(act, entry.number):
            self._respond(entry, event_id, act, *admitted)

    def _caused_by(self, account, message_id):
        return [r for r in self.responses if (r.account, r.withdrawn_with) == (account, message_id)]

    def _withdraw(self, account, message_id):
        """A turn that is running goes on, but does not run again."""
        for response in self._caused_by(account, message_id):
            response.is_deleted = True
            is_waiting = response.kind == "turn" and not (response.is_held or response.is_answered)
            if is_waiting or not response.has_started:
                response.cancel()

    def _stop(self, act, session):
        """Whether there was anything to stop. Outside a thread it is for its sender's turns too."""
        is_top_level = self.platforms[act.account].is_top_level(act.post)
        turns = [
            turn
            for lane in self._open.values()
            for turn in lane
            if turn.kind == "turn" and not turn.is_answered
            if turn.session == session or (is_top_level and turn.act.whose == act.whose)
        ]
        for turn in turns:
            if turn is self._open[turn.lane][0]:
                turn.stopped_at = turn.stopped_at or self._now
            else:
                turn.cancel()
        return bool(turns)

    def _respond(self, entry, event_id, act, session, place):
        def owe(kind, closing=""):
            response = Response(
                kind=kind,
                account=act.account,
                session=session,
                place=place,
                lane=("notices" if kind == "notice" else "turns", session),
                act=act,
                position=entry.number,
                withdrawn_with=act.post.id if kind == "turn" else event_id,
                asked=act.post.text,
                closing=closing,
            )
            self._add(response)

        waiting = self._open["turns", session]
        match act.post.text:
            case "!help":
                owe("notice", commands.HELP)
            case "!reset":
                owe("reset", commands.RESET_DONE)
            case "!stop":
                has_stopped = self._stop(act, session)
                owe("notice", commands.STOPPED if has_stopped else commands.NOTHING_TO_STOP)
            case _:
                if waiting and self.platforms[act.account].says_when_busy:
                    owe("notice", commands.BUSY)
                owe("turn")

    def _add(self, response):
        self.responses.append(response)
        self._open[response.lane].append(response)
        self._promote(response.lane)

    def _promote(self, lane):
        for first in self._open[lane][:1]:
            first.due_at = first.due_at or self._now

    def _queued(self, entry):
        if entry.detail == "send":
            self._queued_send(entry)
            return
        owed = [r for r in self.responses if (r.position, r.kind) == (entry.number, entry.detail)]
        assert owed, f"a {entry.detail} was queued that nothing called for"
        owed[0].job, self._jobs[entry.subject] = entry.subject, owed[0]

    def _queued_send(self, entry):
        send = self._world.sends.get(entry.subject)
        assert send, "a send was queued that nothing called for"
        platform, named = (
            self.platforms[send.account],
            self._sessions.get(send.target.get("session")),
        )
        session, place, lane = platform.destination(send.target, named, entry.subject)
        waiting = self._open["sends", lane]
        if platform.folds and waiting and not waiting[-1].has_started:
            response = waiting[-1]
            response.text += f"\n\n{send.text}"
        else:
            response = self._jobs[entry.subject] = Response(
                kind="send",
                account=send.account,
                session=session,
                place=place,
                lane=("sends", lane),
                text=send.text,
                job=entry.subject,
            )
            self._add(response)
        response.files += send.files
        response.queued_at.append(entry.at)
        platform.transcripts.add_answer(response.session, send.text, send.files)

    def _claimed(self, entry):
        response = self._jobs.get(entry.subject)
        assert response, "a send left on its own that should have been folded"
        assert self._open[response.lane][:1] == [response], f"{response} began out of order"
        assert not response.is_cancelled, f"{response} was withdrawn"
        platform = self.platforms[response.account]
        if response.kind == "send" and platform.folds and not response.has_started:
            self._check_fold_window(response, entry.at)
        response.begun_at, response.is_held = response.begun_at or entry.at, True
        is_asking = response.kind == "turn" and not response.is_answered
        if is_asking and (run := next(self._claims_to_come[response.job]).run):
            turns.check_briefing(response, run, platform)
            known = self._sessions.setdefault(run.turn.session, response.session)
            expect(known, response.session, f"{response} ran in another's session")

    def _check_fold_window(self, send, now):
        first, last = send.queued_at[0], send.queued_at[-1]
        due = min(last + FOLD_WINDOW_SECONDS, first + FOLD_MAX_WAIT_SECONDS)
        is_shutdown = any(
            each.stopped_at <= now <= each.off_at for each in self._world.all_machines
        )
        assert now >= due - 0.001 or is_shutdown, f"{send} did not wait to be folded"

    def _released(self, entry):
        self._jobs[entry.subject].is_held = False

    def _answered(self, entry):
        world, turn = self._world, self._jobs[entry.subject]
        claims, turn.ending = self.claims[turn.job], self.endings[turn.job]
        turns.check_attempts(world, turn, claims)
        waits.check(world, turn, claims)
        turns.conclude(world, turn, claims[-1].run, self.platforms[turn.account].transcripts)

    def _addressed(self, entry):
        response = self._jobs[entry.subject]
        posts = self._posts(entry.subject)
        content = [post for _, post in posts if not post.is_notice]
        for number, post in posts:
            if number == entry.number:
                self.platforms[response.account].addressed(response, post, [post] == content[:1])
                break

    def _delivered(self, entry):
        response = self._jobs[entry.subject]
        arrivals = [a for a in self.arrivals[response.job] if a.step.number == entry.number]
        assert arrivals, f"{response} counts as delivered what never arrived"
        step, post = arrivals[0].step, arrivals[0].post
        if not post.is_notice:
            response.shown[post] = step.part.text
        if step.message_id is None:
            self.platforms[response.account].delivered(response, post)

    def _ended(self, entry):
        if response := self._jobs.get(entry.subject):
            if response.kind == "turn" and not response.is_answered:
                waits.check(self._world, response, self.claims[response.job])
            expect(entry.detail, response.ending, f"{response} has the wrong ending")
            self._open[response.lane].remove(response)
            self._promote(response.lane)
            if response.kind == "reset" and response.ending == "done":
                self.platforms[response.account].transcripts.reset(response)

    def _posts(self, job):
        """The new messages of a job, by step."""
        return [(a.step.number, a.post) for a in self.arrivals[job] if a.step.message_id is None]
