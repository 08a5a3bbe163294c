"""Routing saved mail."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from pathlib import Path

from attrs import define, evolve, field, frozen

from threadwise.adapters.email.reading import read
from threadwise.adapters.email.saved import files_in, mails_in
from threadwise.domain.conversation.history import apart_from_history
from threadwise.domain.conversation.turn import Context, HistoryEntry
from threadwise.domain.email import threads
from threadwise.domain.email.catch_up import written_at
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.requests import context_in, message_of
from threadwise.domain.email.rules import EmailRules
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.effects import Ask, Reset, Routed, Say, Stop
from threadwise.domain.routing.verdict import ignore
from threadwise.ports.reader import Reader

_HISTORY_LENGTH = 100  # a gateway's default
_ANYONE = EmailPolicy(address="bot@threadwise.invalid", allow="*", sender_authentication="off")


@frozen
class SavedMail:
    source: str
    mail: Mail
    written_at: float
    size: int


@define(kw_only=True)
class MailReader(Reader):
    """A thread may span files, so nothing is routed before all are read."""

    reads = ".eml, mbox, Maildir or a folder of mail"
    _saved: list[SavedMail] = field(factory=list)

    def files_in(self, folder: Path) -> list[Path]:
        return files_in(folder)

    def read(self, path: Path, document: None) -> Iterable[Json]:
        for source, raw in mails_in(path):
            self._saved.append(_load(source, raw))
            self.advance(len(raw))
        return ()

    def finish(self) -> Iterable[Json]:
        return _route(self._saved, self.policy(_ANYONE)) if self._saved else ()


def _load(source: str, raw: bytes) -> SavedMail:
    mail = read(raw)
    written = written_at(mail.date)
    # A large archive's attachments would not fit in memory.
    return SavedMail(
        source,
        evolve(mail, files=tuple(evolve(f, data=sha256(f.data).digest()) for f in mail.files)),
        float("inf") if written is None else written,
        len(raw),
    )


class _Histories:
    """What each session would remember: the mails that it was asked, and the answers among them."""

    def __init__(self) -> None:
        self._entries: dict[str, deque[HistoryEntry]] = defaultdict(
            lambda: deque(maxlen=_HISTORY_LENGTH)
        )
        self._last_asked: dict[int, str] = {}

    def tell(self, mail: Mail, routed: Routed, thread: int) -> tuple[str, tuple[Context, ...]]:
        """The mail's new text and its context. From here on it is history itself."""
        text, context = mail.text, context_in(mail, "")
        if routed.decision.reason == "own_message" and thread in self._last_asked:
            self._entries[self._last_asked[thread]].append(
                HistoryEntry(role="assistant", text=text)
            )
        for effect in routed.effects:
            if isinstance(effect, Reset):
                self._entries.pop(effect.session, None)
            elif isinstance(effect, Ask):
                history = self._entries[effect.session]
                message, cut = apart_from_history(message_of(mail, ""), history)
                text, context = message.text, cut + context
                history.append(HistoryEntry(role="user", text=text, context=context))
                self._last_asked[thread] = effect.session
        return text, context


def _route(saved: Sequence[SavedMail], policy: EmailPolicy) -> Iterator[Json]:
    """In date order; mail without a date comes last."""
    saved = sorted(saved, key=lambda item: item.written_at)
    first_of_thread = threads.group([threads.links(item.mail, policy) for item in saved])
    rules, memory = EmailRules(policy), dict[str, object]()
    seen, histories = set(), _Histories()
    for item, first in zip(saved, first_of_thread, strict=True):
        mail, opening = item.mail, saved[first].mail
        is_too_large = item.size > getattr(policy, "max_mail_bytes", item.size)
        routed = rules.route(
            evolve(mail, unreadable="it is too large") if is_too_large else mail, memory, 0
        )
        if routed.id in seen:
            routed = evolve(
                routed, decision=ignore("duplicate"), session=None, effects=(), remember={}
            )
        seen.add(routed.id)
        memory |= routed.remember
        replies = [
            e.address["reply"] for e in routed.effects if isinstance(e, Ask | Say | Reset | Stop)
        ]
        text, context = histories.tell(mail, routed, thread=first)
        yield {
            "source": item.source,
            "id": mail.id,
            "sender": mail.authors[0].address if mail.authors else None,
            "subject": mail.subject,
            "text": text,
            "context": [{"kind": line.kind, "text": line.text} for line in context],
            "attachments": [file.name for file in mail.files],
            "automatic": mail.automatic is not None,
            "thread": next(filter(None, [*opening.references, opening.id, saved[first].source])),
            "session": routed.session,
            "verdict": routed.decision.verdict,
            "reason": routed.decision.reason,
            "reply": {key: replies[0][key] for key in ("to", "cc") if replies[0][key]}
            if replies
            else None,
        }
