"""Routes that list the posts of a channel or a thread."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping
from operator import attrgetter

from aiohttp import web

from threadwise.testing.servers.mattermost.records import Post
from threadwise.testing.servers.mattermost.table import PostTable
from threadwise.testing.servers.mattermost.wire import (
    Json,
    bad_parameter,
    forbidden,
    integer,
    is_id,
    path_id,
    query_flag,
    query_integer,
    respond,
)
from threadwise.testing.servers.mattermost.world import enter

DEFAULT_PER_PAGE = 60
MAX_PER_PAGE = 200

routes = web.RouteTableDef()
_created = attrgetter("create_at")


@routes.get("/channels/{channel_id:[A-Za-z0-9]+}/posts")
async def channel_posts(request: web.Request) -> web.Response:
    world, user = enter(request)
    channel_id, query, table = path_id(request, "channel_id"), request.query, world.posts
    for name in ("after", "before"):
        if query.get(name) and not is_id(query[name]):
            raise bad_parameter(name)
    since = query_integer(query, "since")
    if query_flag(query, "include_deleted"):
        raise forbidden()
    world.readable(user, channel_id)
    collapsed = query_flag(query, "collapsedThreads")
    if since > 0:
        order = table.updated_since(channel_id, since, roots_only=collapsed)
        return respond(_post_list(table, order, _roots(table, order)))
    live = table.live(channel_id)
    if collapsed:
        live = [post for post in live if not post.root_id]
    order = _page(table, live, query)
    related = _roots(table, order)
    if not collapsed and not query_flag(query, "skipFetchThreads"):
        # Only a listing around a post also brings the replies of the roots that it lists.
        around = query.get("after") or query.get("before")
        threads = related.union(order) if around else related
        related = related.union(*(table.replies(root.id) for root in threads))
    return respond(_post_list(table, order, related) | _cursors(live, order, query))


def _paging(query: Mapping[str, str]) -> tuple[int, int]:
    """Nonsense is not refused here: it gives the default."""
    page, size = integer(query.get("page", "")), integer(query.get("per_page", ""))
    size = DEFAULT_PER_PAGE if size is None or size < 0 else min(size, MAX_PER_PAGE)
    return max(page or 0, 0), size


def _page(table: PostTable, live: list[Post], query: Mapping[str, str]) -> list[Post]:
    """Newest first. Only the anchor's time counts, so posts of its millisecond are passed over."""
    page, size = _paging(query)
    end = len(live)
    if anchor_id := query.get("after") or query.get("before"):
        if (anchor := table.rows.get(anchor_id)) is None:
            return []
        if query.get("after"):
            start = bisect_right(live, anchor.create_at, key=_created) + page * size
            return live[start : start + size][::-1]
        end = bisect_left(live, anchor.create_at, key=_created)
    end = max(end - page * size, 0)
    return live[max(end - size, 0) : end][::-1]


def _cursors(live: list[Post], order: list[Post], query: Mapping[str, str]) -> Json:
    newer = older = ""
    if order:
        above = bisect_right(live, order[0].create_at, key=_created)
        below = bisect_left(live, order[-1].create_at, key=_created)
        newer = live[above].id if above < len(live) else ""
        older = live[below - 1].id if below else ""
    if _paging(query)[0] == 0:
        if query.get("after"):
            older = query["after"]
        elif query.get("before"):
            newer = query["before"]
    return {"next_post_id": newer, "prev_post_id": older}


@routes.get("/posts/{post_id:[A-Za-z0-9]+}/thread")
async def thread(request: web.Request) -> web.Response:
    world, user = enter(request)
    post_id, query = path_id(request, "post_id"), request.query
    # Older servers give the whole thread when no size is asked for; newer ones, a full page.
    size = query_integer(query, "perPage") or MAX_PER_PAGE
    from_time, from_post = query_integer(query, "fromCreateAt"), query.get("fromPost", "")
    direction = query.get("direction", "")
    if not 0 < size <= MAX_PER_PAGE:
        raise bad_parameter("perPage")
    if from_post and not from_time:
        raise bad_parameter("fromPost without fromCreateAt")
    if direction not in ("", "up", "down"):
        raise bad_parameter("direction")
    asked = world.post(post_id)
    world.readable(user, asked.channel_id)
    if query.get("collapsedThreads") == "true":
        found = list(world.posts.replies(asked.id))
    elif query.get("skipFetchThreads") == "true":
        found = []
    else:
        root = world.post(asked.root_id or asked.id)
        found = [root, *world.posts.replies(root.id)]
    if from_time:
        found = [post for post in found if _beyond(post, from_time, from_post, direction)]
    # Ids are random, which makes their order as good as none.
    key = attrgetter("create_at", "id") if direction else attrgetter("id")
    found.sort(key=key, reverse=direction == "up")
    # The post asked for leads every page, and uses up a place on the page where it belongs.
    order = [asked, *(post for post in found[:size] if post is not asked)]
    return respond(_post_list(world.posts, order, ()) | {"has_next": len(found) > size})


def _beyond(post: Post, time: int, post_id: str, direction: str) -> bool:
    position, mark = (post.create_at, post.id if post_id else ""), (time, post_id)
    return position > mark if direction == "down" else position < mark


def _roots(table: PostTable, posts: list[Post]) -> set[Post]:
    return {table.rows[post.root_id] for post in posts if post.root_id}


def _post_list(table: PostTable, order: list[Post], related: Iterable[Post]) -> Json:
    everything = sorted({*order, *related}, key=attrgetter("id"))
    return {
        "order": [post.id for post in order],
        "posts": {post.id: table.show(post) for post in everything},
        "next_post_id": "",
        "prev_post_id": "",
        "first_inaccessible_post_time": 0,
    }
