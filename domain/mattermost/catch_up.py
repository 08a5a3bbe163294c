"""Which of a channel's stored posts are news to a bot that was away."""

from collections.abc import Iterable, Iterator

from threadwise.domain.inputs.wire import Json, list_at, number_at, text_at
from threadwise.domain.mattermost.posts import QUESTION_PROP, Change, PostEvent

MAX_WATCHED_QUESTIONS = 200

# Each type's direction, and the prop that names who moved, unless that is the post's author.
# Town Square has the team's posts in place of the channel's.
_MOVES = {
    "system_join_channel": ("in", None),
    "system_guest_join_channel": ("in", None),
    "system_join_team": ("in", None),
    "system_add_to_channel": ("in", "addedUserId"),
    "system_add_guest_to_chan": ("in", "addedUserId"),
    "system_add_to_team": ("in", "addedUserId"),
    "system_leave_channel": ("out", None),
    "system_leave_team": ("out", None),
    "system_remove_from_channel": ("out", "removedUserId"),
    "system_remove_from_team": ("out", None),
}


def changes(posts: Iterable[Json], user_id: str, *, after_ms: int) -> Iterator[tuple[Json, Change]]:
    """In order of creation. Posts from while the bot was not in the channel are not news."""
    # A row with an original_id is the earlier text of an edited post.
    ordered = sorted(
        (post for post in posts if not post.get("original_id")), key=lambda post: post["create_at"]
    )
    is_in = next(filter(None, (_move(post, user_id) for post in ordered)), "out") == "out"
    for post in ordered:
        is_in = move == "in" if (move := _move(post, user_id)) else is_in
        if post.get("delete_at"):
            yield post, "deleted"
            continue
        if is_in and post["create_at"] > after_ms:
            yield post, "posted"
        if number_at(post, "edit_at") > after_ms:
            yield post, "edited"


def reactions(posts: Iterable[Json], user_id: str, *, after_ms: int) -> Iterator[tuple[Json, Json]]:
    """Each later reaction to a post of the bot's, after that post. Those taken back leave no trace."""
    for post in posts:
        if post.get("user_id") == user_id and not post.get("delete_at"):
            for reaction in list_at(post, "metadata", "reactions"):
                if reacted_at(reaction) > after_ms:
                    yield post, reaction


def reacted_at(reaction: Json) -> int:
    """`create_at` is the client's to choose, and stays when a reaction is given again."""
    return number_at(reaction, "update_at") or number_at(reaction, "create_at")


def happened_at(event: PostEvent) -> int:
    return event.reaction.at_ms if event.reaction else number_at(event.post, "create_at")


def still_open(questions: Json, events: Iterable[PostEvent], user_id: str) -> Json:
    """The channel of each question's post, until the post is revised.

    A reaction does not move a channel's `last_post_at`, so these are read however quiet they are.
    """
    questions = dict(questions)
    for event in events:
        post = event.post
        if post["user_id"] == user_id and text_at(post, "props", QUESTION_PROP):
            if post.get("edit_at") or (event.change == "deleted" and not event.reaction):
                questions.pop(post["id"], None)
            else:
                questions[post["id"]] = post["channel_id"]
    return dict(list(questions.items())[-MAX_WATCHED_QUESTIONS:])


def _move(post: Json, user_id: str) -> str | None:
    move, prop = _MOVES.get(text_at(post, "type"), (None, None))
    moved = text_at(post, "props", prop) if prop else text_at(post, "user_id")
    return move if moved == user_id else None
