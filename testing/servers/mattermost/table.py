"""The table of posts, with indexes that keep a write cheap however many rows there are."""

import heapq
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from operator import attrgetter

from threadwise.testing.servers.mattermost.records import Post
from threadwise.testing.servers.mattermost.wire import Json

MAX_ROWS_SINCE = 1000

_by_creation = attrgetter("create_at", "row")
_by_update = attrgetter("update_at", "row")


class PostTable:
    """A row is never removed: deleted posts and the earlier versions of edited ones stay."""

    def __init__(self) -> None:
        self.rows: dict[str, Post] = {}
        self._live: defaultdict[str, list[Post]] = defaultdict(list)
        self._updates: defaultdict[str, list[Post]] = defaultdict(list)
        self._replies: defaultdict[str, list[Post]] = defaultdict(list)

    def insert(self, post: Post) -> None:
        post.row = len(self.rows)
        self.rows[post.id] = post
        insort(self._updates[post.channel_id], post, key=_by_update)
        if not post.delete_at:
            insort(self._live[post.channel_id], post, key=_by_creation)
            if post.root_id:
                self._replies[post.root_id].append(post)

    def touch(self, post: Post, at: int) -> None:
        updates = self._updates[post.channel_id]
        del updates[bisect_left(updates, _by_update(post), key=_by_update)]
        post.update_at = at
        insort(updates, post, key=_by_update)

    def delete(self, post: Post, at: int) -> None:
        live = self._live[post.channel_id]
        del live[bisect_left(live, _by_creation(post), key=_by_creation)]
        if post.root_id:
            self._replies[post.root_id].remove(post)
        post.delete_at = at
        self.touch(post, at)

    def get(self, post_id: str) -> Post | None:
        post = self.rows.get(post_id)
        return None if post is None or post.delete_at else post

    def live(self, channel_id: str) -> list[Post]:
        """Oldest first."""
        return self._live[channel_id]

    def replies(self, root_id: str) -> list[Post]:
        return self._replies.get(root_id, [])

    def updated_since(self, channel_id: str, since: int) -> list[Post]:
        """Newest first."""
        updates = self._updates[channel_id]
        found = updates[bisect_right(updates, since, key=attrgetter("update_at")) :]
        # The database cuts before it sorts. Ids are random, so neither end is safe here either.
        found = heapq.nsmallest(MAX_ROWS_SINCE, found, key=attrgetter("id"))
        roots = {self.rows[post.root_id] for post in found if post.root_id}
        changed_roots = {root for root in roots if root.update_at > since}
        return sorted(changed_roots.union(found), key=_by_creation, reverse=True)

    def show(self, post: Post) -> Json:
        return post.to_json(len(self.replies(post.root_id or post.id)))
