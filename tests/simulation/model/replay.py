"""Going through the journal: whether each thing that became of a job was owed and allowed then."""

from collections import defaultdict

from tests.simulation.model import sequels, turns, waits
from tests.simulation.model.claims import claims_by_job
from tests.simulation.model.ledger import Ledger
from tests.simulation.model.mail import FOLD_MAX_WAIT_SECONDS, FOLD_WINDOW_SECONDS
from tests.simulation.model.responses import Response, expect


class Model(Ledger):
    def __init__(self, world):
        super().__init__(world, entries := world.journal.entries())
        self.arrivals, self.runs = defaultdict(list), defaultdict(list)
        for arrival in world.arrivals:
            self.arrivals[arrival.step.job_id].append(arrival)
        for run in world.runs:
            self.runs[run.turn.id].append(run)
        self.claims = claims_by_job(world, entries)
        self._claims_to_come = {job: iter(claims) for job, claims in self.claims.items()}
        self.endings = {each.subject: each.detail for each in entries if each.what == "ended"}
        self._sessions = {}
        for entry in entries:
            self._now = entry.at
            getattr(self, f"_{entry.what}")(entry)

    def _queued(self, entry):
        if entry.detail == "send":
            self._queued_send(entry)
            return
        owed = [r for r in self.responses if (r.position, r.kind) == (entry.number, entry.detail)]
        owed = [response for response in owed if not response.job]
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
        is_early = entry.at < response.not_before - 0.001 and not response.stopped_at
        assert not is_early, f"{response} did not wait for more"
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
        if turn.ending == "done":
            self.timers += (timers := sequels.timers_of(turn, claims[-1].run, entry.at))
            if turn.stopped_at or any(each.kind == "reset" for each in self._open[turn.lane]):
                for timer in timers:
                    timer.withdraw()

    def _addressed(self, entry):
        response = self._jobs[entry.subject]
        if any(
            a.step.part.asks and a.step.number == entry.number for a in self.arrivals[response.job]
        ):
            self._timer(response.job).asked_at = entry.at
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
        if step.part.asks:
            self._timer(response.job).post = post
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
