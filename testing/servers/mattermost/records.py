"""What the server stores, and how each thing looks to a client."""

from pathlib import PurePosixPath

from attrs import Factory, define, field

from threadwise.testing.servers.mattermost.wire import Json, new_id


@define(eq=False, kw_only=True)
class User:
    id: str = Factory(new_id)
    token: str = field(factory=new_id, repr=False)
    username: str
    bot: bool
    create_at: int
    revoked: bool = False

    def to_json(self) -> Json:
        return {
            "id": self.id,
            "create_at": self.create_at,
            "update_at": self.create_at,
            "delete_at": 0,
            "username": self.username,
            "roles": "system_user",
            "locale": "en",
        } | ({"is_bot": True} if self.bot else {})


@define(eq=False, kw_only=True)
class Channel:
    id: str = Factory(new_id)
    type: str
    name: str
    create_at: int
    display_name: str = ""
    team_id: str = ""
    creator_id: str = ""
    last_post_at: int = 0
    members: dict[str, User] = Factory(dict)

    def to_json(self) -> Json:
        return {
            "id": self.id,
            "create_at": self.create_at,
            "update_at": self.create_at,
            "delete_at": 0,
            "team_id": self.team_id,
            "type": self.type,
            "display_name": self.display_name,
            "name": self.name,
            "last_post_at": self.last_post_at,
            "creator_id": self.creator_id,
        }


@define(eq=False, kw_only=True)
class Upload:
    id: str = Factory(new_id)
    user_id: str
    channel_id: str
    name: str
    mime_type: str
    content: bytes = field(repr=False)
    create_at: int
    post_id: str = ""
    deleted: bool = False

    def to_json(self) -> Json:
        return {
            "id": self.id,
            "user_id": self.user_id,
            "channel_id": self.channel_id,
            "create_at": self.create_at,
            "update_at": self.create_at,
            "delete_at": 0,
            "name": self.name,
            "extension": PurePosixPath(self.name).suffix[1:].lower(),
            "size": len(self.content),
            "mime_type": self.mime_type,
        } | ({"post_id": self.post_id} if self.post_id else {})


@define(eq=False, kw_only=True)
class Post:
    id: str = Factory(new_id)
    user_id: str
    channel_id: str
    message: str
    root_id: str = ""
    type: str = ""
    props: Json = Factory(dict)
    files: tuple[Upload, ...] = ()
    reactions: dict[tuple[str, str], Json] = Factory(dict)
    """By user and emoji."""
    original_id: str = ""
    create_at: int = 0
    update_at: int = 0
    edit_at: int = 0
    delete_at: int = 0
    # The row's number, which tells apart the posts of one millisecond.
    row: int = 0

    def to_json(self, reply_count: int) -> Json:
        shown: Json = {
            "id": self.id,
            "create_at": self.create_at,
            "update_at": self.update_at,
            "edit_at": self.edit_at,
            "delete_at": self.delete_at,
            "is_pinned": False,
            "user_id": self.user_id,
            "channel_id": self.channel_id,
            "root_id": self.root_id,
            "original_id": self.original_id,
            "message": "" if self.delete_at else self.message,
            "type": self.type,
            "props": self.props,
            "hashtags": "",
            "pending_post_id": "",
            "reply_count": reply_count,
            "last_reply_at": 0,
            "participants": None,
            "metadata": {},
        }
        if self.files:
            shown["file_ids"] = sorted(file.id for file in self.files)
            if not self.delete_at:
                shown["metadata"] = {"files": [file.to_json() for file in self.files]}
        if self.reactions and not self.delete_at:
            shown["has_reactions"] = True
            shown["metadata"]["reactions"] = list(self.reactions.values())
        return shown
