"""Reading a list of posts. It does not say which channels are direct."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.inputs.wire import Json, dict_at, seconds_at, text_at
from threadwise.domain.mattermost.policy import MattermostPolicy
from threadwise.domain.mattermost.posts import PostEvent, read_post
from threadwise.domain.mattermost.rules import MattermostRules
from threadwise.ports.reader import Reader


class PostListReader(Reader):
    reads, suffix = "a Mattermost post list", ".json"

    def read(self, path: Path, document: Any) -> Iterator[Json] | None:
        posts = document if isinstance(document, list) else dict_at(document).get("posts")
        if isinstance(posts, dict):
            posts = posts.values()
        elif not (isinstance(posts, list) and all(text_at(post, "channel_id") for post in posts)):
            return None
        policy = self.policy(MattermostPolicy(allow="*", require_mention=bool(self.bot)))
        if policy.usernames():
            self.warn("a post list has only user ids, so the usernames in allow match nobody here")
        if policy.require_mention and not self.bot:
            self.warn("no post can mention the bot unless --bot gives its username")
        username, _, user_id = self.bot.removeprefix("@").lower().partition("=")
        rules = MattermostRules(policy, user_id or "-", username or "-")
        return self.route_chat(path, rules, _events(map(dict_at, posts), rules))


def _events(
    posts: Iterable[Json], rules: MattermostRules
) -> Iterator[tuple[PostEvent, ChatMessage, float]]:
    for post in sorted(posts, key=lambda post: seconds_at(post, "create_at")):
        if not post.get("original_id"):
            event = PostEvent(post, change="deleted" if post.get("delete_at") else "posted")
            message = read_post(event, rules.identity, rules.username)
            yield event, message, seconds_at(post, "create_at")
