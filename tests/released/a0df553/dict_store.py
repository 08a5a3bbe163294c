"""A user's own store on plain dicts, written from the port's docstrings of release a0df553."""

import asyncio
import time
from collections import defaultdict
from copy import deepcopy
from dataclasses import dataclass, field, replace
from hashlib import sha256

import attrs

from threadwise.domain.answer import Answer
from threadwise.domain.routing import (
    Amend,
    Ask,
    Bounce,
    Note,
    Observe,
    Request,
    Reset,
    Retract,
    Say,
    Stop,
)
from threadwise.domain.steps import Step
from threadwise.domain.turn import Context, HistoryEntry
from threadwise.ports.store import (
    MAX_WAITING,
    Answered,
    Claims,
    Ended,
    Job,
    LeaseLost,
    Postponed,
    Stepped,
)


@dataclass
class Row:
    id: str
    kind: str
    account: str
    session: str | None
    address: dict
    due_at: float
    created_at: float
    message_id: str | None = None
    request: Request | None = None
    answer: Answer | None = None
    error: str | None = None
    ending: str | None = None
    is_running: bool = False
    stop_requested: bool = False
    fence: int = 0
    attempt: int = 0
    strikes: int = 0
    steps: dict[int, Step] = field(default_factory=dict)

    @property
    def lane(self):
        return ("turn" if self.kind == "reset" else self.kind, self.account, self.session)


@dataclass
class State:
    jobs: dict = field(default_factory=dict)
    records: dict = field(default_factory=dict)
    cursors: dict = field(default_factory=dict)
    vault: dict = field(default_factory=dict)
    problems: dict = field(default_factory=dict)
    memory: dict = field(default_factory=lambda: defaultdict(dict))
    history: dict = field(default_factory=dict)
    observed: dict = field(default_factory=lambda: defaultdict(list))
    notes: dict = field(default_factory=lambda: defaultdict(dict))


class DictStore:
    is_shared = False

    def __init__(self, now=time.time):
        self.state, self._now, self._on_news = State(), now, lambda: None

    def _atomically(self, work):
        before = deepcopy(self.state)
        try:
            return work()
        except BaseException:
            self.state = before
            raise
        finally:
            self._on_news()

    async def open(self):
        for row in self.state.jobs.values():
            row.is_running = False

    async def close(self):
        pass

    async def watch(self, on_news):
        self._on_news = on_news
        await asyncio.Future()

    async def take_seat(self, account):
        return True

    async def leave_seats(self):
        pass

    async def report(self, account, problem):
        self.state.problems[account] = problem

    async def renew(self, jobs):
        def renewal(job):
            if not self._is_held(job):
                return "lost"
            return "stop" if self.state.jobs[job.id].stop_requested else "kept"

        return {job.id: renewal(job) for job in jobs}

    async def expire(self, records_seconds, sessions_seconds):
        state, now = self.state, self._now()
        for key, (cursor, at) in list(state.records.items()):
            if at + records_seconds < now and cursor != state.cursors[key[0]]:
                del state.records[key]
        for row in list(state.jobs.values()):
            if row.ending and row.created_at + records_seconds < now:
                del state.jobs[row.id]
        for key, (_, at) in list(state.vault.items()):
            if at is not None and at + sessions_seconds < now:
                del state.vault[key]

    async def load(self, account, key):
        return self.state.vault.get((account, key), (None, None))[0]

    async def save(self, account, key, value, *, expires=False, seated=False):
        self.state.vault[account, key] = (value, self._now() if expires else None)

    async def cursor(self, account):
        return self.state.cursors.get(account)

    async def ingest(self, account, identity, routes, cursor):
        def work():
            new = []
            for route in routes:
                routed = route(self.state.memory[account])
                if (account, routed.id) not in self.state.records:
                    self.state.records[account, routed.id] = (cursor, self._now())
                    self._remember(account, routed.remember)
                    for effect in routed.effects:
                        self._carry_out(account, f"{account} {identity} {routed.id}", effect)
                    new.append(routed)
            self.state.cursors[account] = cursor
            self.state.problems.pop(account, None)
            return new

        return self._atomically(work)

    def _carry_out(self, account, cause, effect):
        state = self.state

        def add(kind, **fields):
            job_id = sha256(f"{kind} {cause}".encode()).hexdigest()[:32]
            return self._add(job_id, kind, account, effect.session, effect.address, **fields)

        match effect:
            case Ask(request=request):
                row = add("turn", request=request, message_id=request.message.id)
                row.due_at = max(row.due_at, effect.not_before)
                ahead = sum(other.lane == row.lane for other in self._open()) - 1
                if ahead >= MAX_WAITING:
                    row.ending = "failed"
                elif ahead and effect.notice_if_busy:
                    add("notice", answer=Answer(closing=effect.notice_if_busy))
            case Say():
                add("notice", answer=Answer(closing=effect.text))
            case Reset():
                add("reset", answer=Answer(closing="Forgotten."))
            case Stop():
                for row in self._firsts():
                    if row.lane == ("turn", account, effect.session) and row.answer is None:
                        row.stop_requested = True
                add("notice", answer=Answer(closing="Halted."))
            case Observe():
                state.observed[effect.scope].append(effect.line)
            case Note():
                state.notes[effect.scope][effect.kind] = effect.text
            case Amend() | Retract():
                self._revise(account, effect)
            case Bounce():
                state.jobs[effect.job_id].error = "bounced"
            case _:
                raise TypeError(f"this store was never told of {effect!r}")

    def _revise(self, account, effect):
        for lines in self.state.observed.values():
            for line in [line for line in lines if line.id == effect.message_id]:
                if isinstance(effect, Retract):
                    lines.remove(line)
                elif line.sender == effect.sender:
                    lines[lines.index(line)] = attrs.evolve(line, text=effect.text)
        for row in self._open() if isinstance(effect, Retract) else ():
            if (row.account, row.message_id, row.fence) == (account, effect.message_id, 0):
                row.ending = "cancelled"

    async def enqueue(self, account, job_id, answer, resolve):
        def work():
            if job_id not in self.state.jobs:
                to = resolve(self.state.memory[account])
                self._remember(account, to.remember)
                self._add(job_id, "send", account, to.session, to.address, answer=answer)
                if to.session:
                    said = HistoryEntry(role="assistant", text=answer.text)
                    self.state.history.setdefault(to.session, []).append(said)

        self._atomically(work)

    async def claim(self, accounts, limit, *, only="any"):
        wanted = {
            "any": lambda row: True,
            "without_agent": lambda row: row.kind != "turn",
            "untried_sends": lambda row: row.kind == "send" and not row.fence,
        }[only]
        now = self._now()
        ready = [r for r in self._firsts() if r.account in accounts and not r.is_running]
        ready = sorted(filter(wanted, ready), key=lambda row: row.due_at)
        due = [row for row in ready if only == "untried_sends" or row.due_at <= now][:limit]
        rest = ready[len(due) :]
        return Claims([self._take(row) for row in due], rest[0].due_at - now if rest else None)

    def _take(self, row):
        state, request = self.state, row.request if row.answer is None else None
        row.is_running, row.fence = True, row.fence + 1
        if request:
            row.attempt, row.strikes = row.attempt + 1, row.strikes + 1
        history = state.history.get(row.session)
        notes = state.notes[request.takes_notes_of].values() if request else ()
        scopes = request.overhears if request else ()
        return Job(
            id=row.id,
            fence=row.fence,
            account=row.account,
            session=row.session,
            message_id=row.message_id,
            address=row.address,
            request=request,
            answer=row.answer,
            error=row.error,
            attempt=row.attempt,
            strikes=row.strikes,
            stop_requested=row.stop_requested,
            steps=tuple(row.steps.values()),
            history=tuple(history or ()),
            observed=tuple(line for scope in scopes for line in state.observed[scope]),
            notes=tuple(Context(kind="note", text=text) for text in notes),
            is_new_session=history is None,
        )

    async def advance(self, job, *changes):
        def work():
            row, step = self.state.jobs[job.id], None
            for change in changes:
                match change:
                    case Answered():
                        row.answer, row.error = change.answer, change.error
                        if change.said:
                            self.state.history.setdefault(job.session, []).extend(change.said)
                            self.state.notes.pop(job.request.takes_notes_of, None)
                    case Stepped():
                        step, updates = change.decide(self.state.memory[job.account])
                        self._remember(job.account, updates)
                        row.steps[step.number] = step
                    case Postponed():
                        row.is_running, row.due_at = False, self._now() + change.seconds
                        row.strikes -= change.pardon
                    case Ended():
                        self.state.jobs[job.id] = replace(
                            row, is_running=False, ending=change.ending, error=change.error
                        )
                        if row.kind == "reset":
                            self.state.history[job.session] = []
                    case _:
                        raise TypeError(f"this store was never told of {change!r}")
            return step

        if not self._is_held(job):
            raise LeaseLost(job.id)
        return self._atomically(work)

    def _add(self, job_id, kind, account, session, address, **fields):
        now = self._now()
        self.state.jobs[job_id] = Row(job_id, kind, account, session, address, now, now, **fields)
        return self.state.jobs[job_id]

    def _remember(self, account, updates):
        memory = self.state.memory[account]
        memory.update(updates)
        for key in [key for key, value in updates.items() if value is None]:
            del memory[key]

    def _open(self):
        return [row for row in self.state.jobs.values() if not row.ending]

    def _firsts(self):
        firsts = {}
        for row in self._open():
            firsts.setdefault(row.lane, row)
        return list(firsts.values())

    def _is_held(self, job):
        row = self.state.jobs.get(job.id)
        return bool(row and row.is_running and row.fence == job.fence)
