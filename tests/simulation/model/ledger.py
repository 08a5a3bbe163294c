"""What each message and timer makes the bot owe."""

from collections import defaultdict
from functools import partial

from attrs import evolve

from tests.simulation.deciders import MEANINGS
from tests.simulation.model import bursts, sequels
from tests.simulation.model.chat import Chat
from tests.simulation.model.mail import Mail
from tests.simulation.model.matrix import Matrix
from tests.simulation.model.responses import Response
from tests.simulation.people import short_name
from threadwise.domain.conversation import commands

_PLATFORMS = {"matrix": Matrix, "mattermost": Chat, "email": Mail}


class Ledger:
    def __init__(self, world, entries):
        self._world = world
        self.platforms = {each.name: _PLATFORMS[each.platform](each) for each in world.accounts}
        self.responses, self.timers, self.unreceived = [], [], dict(world.acts)
        self._jobs, self._open = {}, defaultdict(list)
        positions = {each.subject: each.number for each in entries if each.what == "queued"}
        self._joining = {positions[each.detail] for each in entries if each.what == "gathered"}

    def still_waiting(self):
        return [response for lane in self._open.values() for response in lane]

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
        if question := sequels.answered_by(act, self.timers, platform):
            self._take_answer(entry, event_id, act, question)
        elif admitted := platform.admit(act := platform.in_its_burst(act), entry.number):
            self._respond(entry, event_id, act, *admitted)

    def _caused_by(self, account, message_id):
        """A decision stands, whatever becomes of its message."""
        return [
            each
            for each in self.responses
            if (each.account, each.withdrawn_with, each.trigger) == (account, message_id, "message")
        ]

    def _withdraw(self, account, message_id):
        """A turn that is running goes on, but does not run again."""
        for response in self.responses:
            response.is_unsaid |= (response.account, response.withdrawn_with) == (
                account,
                message_id,
            )
        for response in self._caused_by(account, message_id):
            response.is_deleted, lane = True, self._open[response.lane]
            is_waiting = response.kind == "turn" and not (response.is_held or response.is_answered)
            if response in lane and (is_waiting or not response.has_started):
                response.cancel()
                if parts := response.parts:
                    heir = parts[-1]
                    heir.stopped_at = response.stopped_at
                    heir.not_before, heir.due_at = response.not_before, None
                    lane.insert(lane.index(response), heir)
                    self.responses.remove(heir)  # it comes after whatever the other has posted
                    self.responses.insert(self.responses.index(response) + 1, heir)

    def _stop(self, act, session):
        """Whether there was anything to stop. Outside a thread it is for its sender's turns too."""
        is_top_level = self.platforms[act.account].is_top_level(act.post)

        def is_meant(turn):
            return turn.session == session or (is_top_level and turn.is_of(act.whose))

        waiting = [each for lane in self._open.values() for each in lane if each.kind == "turn"]
        turns = [turn for turn in waiting if not turn.is_answered and is_meant(turn)]
        for turn in turns:
            if turn is self._open[turn.lane][0]:
                turn.stopped_at = turn.stopped_at or self._now
            else:
                turn.cancel()
        sessions = {session, *(turn.session for turn in turns)}

        def goes_too(timer):
            is_instead = not turns and timer.is_question and is_meant(timer.set_by)
            return is_instead or timer.set_by.session in sessions

        return self._withdraw_timers(goes_too) or bool(turns)

    def _withdraw_timers(self, is_meant):
        timers = [timer for timer in self.timers if timer.is_open and is_meant(timer)]
        for timer in timers:
            timer.withdraw()
        return bool(timers)

    def _respond(self, entry, event_id, act, session, place):
        owe = partial(_response, entry, event_id, act, session, place)
        match act.post.text:
            case "!help":
                self._add(owe("notice", commands.HELP))
            case "!reset":
                self._withdraw_timers(lambda timer: timer.set_by.session == session)
                self._add(owe("reset", commands.RESET_DONE))
            case "!stop":
                text = commands.STOPPED if self._stop(act, session) else commands.NOTHING_TO_STOP
                self._add(owe("notice", text))
            case _:
                turn = owe("turn")
                is_behind = not self._gather(turn) and self._open[turn.lane]
                if is_behind and self.platforms[act.account].says_when_busy:
                    self._add(owe("notice", commands.BUSY))
                self._add(turn)

    def _gather(self, turn):
        """Whether it takes the place of the turn before it."""
        seconds, lane = self.platforms[turn.account].gather_seconds, self._open[turn.lane]
        is_gathered, last = turn.position in self._joining, lane[-1] if lane else None
        bursts.check(turn, last, seconds, is_first=len(lane) == 1, is_gathered=is_gathered)
        turn.not_before = self._now + seconds
        if is_gathered:
            turn.earlier = [*last.earlier, lane.pop()]
        return is_gathered

    def _gathered(self, entry):
        """It was seen to with its message."""

    def _take_answer(self, entry, event_id, act, question):
        post, asker = act.post, question.set_by
        session, place = self.platforms[act.account].take_answer(act, asker)
        if not question.may_decide(post.sender):
            told = commands.MAY_NOT_DECIDE
            return self._add(_response(entry, event_id, act, session, place, "notice", told))
        name, option = short_name(post.sender), MEANINGS[post.text]
        question.close(f"{name.title() if act.account == 'matrix' else name} chose **{option}**.")
        follows = session != asker.session  # another's mail must not change the recipients
        place = asker.place if follows else place
        turn = _response(entry, event_id, act, asker.session, place, "turn")
        turn.origin, choice = asker.origin or asker.act, question.choice(option, post.sender)
        return self._add(evolve(turn, trigger="choice", choice=choice, follows=follows))

    def _set(self, entry):
        unnamed = [timer for timer in self.timers if timer.id is None]
        assert unnamed, "a timer was set that no stored answer asked for"
        unnamed[0].id = entry.subject

    def _timer(self, timer_id):
        return next(timer for timer in self.timers if timer.id == timer_id)

    def _fired(self, entry):
        timer, machine = self._timer(entry.subject), self._world.all_machines[entry.machine]
        assert entry.at >= timer.due_at - 0.001, f"{timer} went off early"
        cause, platform = timer.set_by, self.platforms[timer.set_by.account]
        closed = [each for each in self.timers if not each.is_open]
        for act in self.unreceived.values():
            if timer.is_question and act.post.sent_at < machine.started_at:
                is_answer = sequels.answered_by(act, [timer, *closed], platform)
                assert not (is_answer and timer.may_decide(act.post.sender)), (
                    f"{timer} expired with its answer unread"
                )
        timer.close(commands.EXPIRED)
        self._add(
            Response(
                kind="turn",
                account=cause.account,
                session=cause.session,
                place=cause.place,
                lane=cause.lane,
                act=cause.act,
                origin=cause.origin,
                position=cause.position,
                asked="" if timer.is_question else timer.wish.note,
                trigger="choice" if timer.is_question else "timer",
                choice=timer.choice(),
                message=(timer.message.id, timer.message.sender),
                follows=True,
            )
        )

    def _revising(self, entry):
        question = self._timer(entry.detail)
        self._jobs[entry.subject] = Response(
            kind="revision",
            account=question.set_by.account,
            session=None,
            place=None,
            lane=("revises", question.id),
            job=entry.subject,
        )
        self._add(self._jobs[entry.subject])

    def _add(self, response):
        self.responses.append(response)
        self._open[response.lane].append(response)
        self._promote(response.lane)

    def _promote(self, lane):
        for first in self._open[lane][:1]:
            first.due_at = first.due_at or max(self._now, first.not_before)


def _response(entry, event_id, act, session, place, kind, closing=""):
    return Response(
        kind=kind,
        account=act.account,
        session=session,
        place=place,
        lane=("notices" if kind == "notice" else "turns", session),
        act=act,
        position=entry.number,
        withdrawn_with=act.post.id if kind == "turn" else event_id,
        asked=act.post.text,
        message=(act.post.id, act.post.sender),
        closing=closing,
    )
