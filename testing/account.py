"""An account on a platform in memory."""

from collections.abc import Iterable
from typing import Any, Literal

from attrs import evolve

from threadwise.domain.conversation.turn import File
from threadwise.domain.email.mail import Mail
from threadwise.domain.inputs.settings import as_tuple
from threadwise.ports.clock import Clock
from threadwise.ports.transport import Transport, Vault
from threadwise.testing.email import EmailDialect
from threadwise.testing.matrix import MatrixDialect
from threadwise.testing.mattermost import MattermostDialect
from threadwise.testing.posts import Post, draw
from threadwise.testing.server import MemoryServer

Platform = Literal["matrix", "mattermost", "email"]

_DIALECTS: dict[str, Any] = {
    "matrix": MatrixDialect,
    "mattermost": MattermostDialect,
    "email": EmailDialect,
}


class MemoryAccount:
    """Stands in for a real account in a `Gateway`, with the real rules of `platform`.

    `settings` are the account's; `allow` is everyone unless given. People and channels can go by
    short names, such as "ann". Printing it draws its threads.
    """

    def __init__(self, platform: Platform, **settings: Any) -> None:
        if platform not in _DIALECTS:
            raise ValueError(f"platform must be one of {', '.join(_DIALECTS)}, not {platform!r}")
        dialect = _DIALECTS[platform]
        settings = {"allow": "*", "name": platform, **settings}
        for key, entries in settings.items():
            if key in ("allow", "allow_bots", "staff"):
                settings[key] = [dialect.user(name) for name in as_tuple(entries)]
            elif key.endswith("_channels"):
                settings[key] = [dialect.channel(name) for name in as_tuple(entries)]
        self.platform: str = platform
        self.name: str = settings["name"]
        self._server = MemoryServer(dialect(settings))

    def __str__(self) -> str:
        return draw(list(self._server.posts.values()))

    def transport(self, vault: Vault, clock: Clock) -> Transport:
        """For the gateway."""
        self._server.clock = clock
        return self._server

    @property
    def sent(self) -> list[Post]:
        """The bot's messages that are visible, oldest first."""
        return [post for post in self._server.posts.values() if post.envelope and not post.deleted]

    @property
    def drafts(self) -> list[Post]:
        """What is in a mailbox's drafts folder, oldest first."""
        return [draft for draft in self._server.drafts.values() if not draft.deleted]

    def send_draft(self, draft: Post, text: str | None = None, *, new_id: bool = False) -> Post:
        """Send a draft as a person does, with another `text` or Message-ID if they are asked for."""
        self._require_draft(draft)
        sent = evolve(
            draft,
            id=self._server.new_id() if new_id else draft.id,
            text=draft.text if text is None else text,
            envelope={},
            is_by_hand=True,
            deleted=False,
            sent_at=self._server.now(),
        )
        self._server.publish(sent)
        self.delete_draft(draft)
        return sent

    def delete_draft(self, draft: Post) -> None:
        """Take a draft out of its folder, as a person does."""
        self._require_draft(draft)
        if not draft.deleted:
            draft.deleted = True
            self._server.report(Mail(vanished_draft=draft.id))

    def answer_by_hand(
        self, mail: Post, text: str, *, to: Iterable[str] = (), cc: Iterable[str] = ()
    ) -> Post:
        """Reply as a person who shares the bot's mailbox: to the mail's sender, unless given."""
        if self.platform != "email":
            raise ValueError("only a mailbox can be shared with a person")
        server, dialect = self._server, self._server.dialect
        others = mail.to if mail.sender == dialect.rules.identity else (mail.sender,)
        post = Post(
            id=server.new_id(),
            sender=dialect.rules.identity,
            text=text,
            channel=mail.channel,
            thread=mail.thread or mail.id,
            reply_to=mail.id,
            subject=f"Re: {mail.subject.removeprefix('Re: ')}",
            to=tuple(map(dialect.user, as_tuple(to))) or others,
            cc=tuple(map(dialect.user, as_tuple(cc))),
            is_by_hand=True,
            sent_at=server.now(),
        )
        server.publish(post)
        return post

    def _require_draft(self, draft: Post) -> None:
        if self._server.drafts.get(draft.id) is not draft:
            raise ValueError(f"{draft.id} is not one of this account's `drafts`")

    def say(
        self,
        sender: str,
        text: str,
        *,
        mention: bool = False,
        channel: str = "general",
        direct: bool = False,
        thread: Post | None = None,
        reply_to: Post | None = None,
        files: Iterable[File] = (),
        subject: str | None = None,
        cc: Iterable[str] = (),
        to: Iterable[str] = (),
        mentions: Iterable[str] = (),
    ) -> Post:
        """Post as a person. `thread` is any post of the thread, or the post to start one under.

        `mention` is for the bot and `mentions` for others. A mail is `to` the bot unless given.
        """
        server, dialect = self._server, self._server.dialect
        place = thread or reply_to
        if self.platform == "email" or (self.platform == "mattermost" and reply_to):
            thread = reply_to = reply_to or thread  # there, a reply is always in a thread
        channel = (
            place.channel if place else dialect.channel(f"direct-{sender}" if direct else channel)
        )
        if direct:
            server.direct_chats.add(channel)
        post = Post(
            id=server.new_id(),
            sender=dialect.user(sender),
            text=text,
            channel=channel,
            thread=(thread.thread or thread.id) if thread else None,
            reply_to=reply_to.id if reply_to else None,
            files=tuple(files),
            subject=subject or (f"Re: {place.subject.removeprefix('Re: ')}" if place else "Hello"),
            cc=tuple(map(dialect.user, as_tuple(cc))),
            to=tuple(map(dialect.user, as_tuple(to))),
            mentions_bot=mention,
            mentions=tuple(map(dialect.user, as_tuple(mentions))),
            sent_at=server.now(),
        )
        server.publish(post)
        return post

    def react(self, sender: str, post: Post, emoji: str) -> Post:
        """React as a person to a chat message, with the emoji itself."""
        reaction = Post(
            id="",
            sender=self._server.dialect.user(sender),
            text=emoji,
            channel=post.channel,
            thread=post.thread,
            reacts_to=post.id,
            sent_at=self._server.now(),
        )
        reaction.id = self._server.dialect.reaction_id(reaction, self._server)
        self._server.publish(reaction)
        return reaction
