"""Routes that list the posts of a channel or a thread."""

from collections.abc import Iterable, Mapping
from operator import attrgetter

from aiohttp import web

from threadwise.testing.servers.mattermost.previews import with_preview
from threadwise.testing.servers.mattermost.records import Post, User
from threadwise.testing.servers.mattermost.table import PostTable
from threadwise.testing.servers.mattermost.wire import (
    Json,
    bad_parameter,
    integer,
    modelled_query,
    path_id,
    query_integer,
    respond,
)
from threadwise.testing.servers.mattermost.world import World, enter

DEFAULT_PER_PAGE = 60
MAX_PER_PAGE = 200

routes = web.RouteTableDef()


@routes.get("/channels/{channel_id:[A-Za-z0-9]+}/posts")
async def channel_posts(request: web.Request) -> web.Response:
    world, user = enter(request)
    channel_id, table = path_id(request, "channel_id"), world.posts
    query = modelled_query(request, "since", "page", "per_page", "before", "after")
    since = query_integer(query, "since")
    world.readable(user, channel_id)
    if since > 0:
        order = table.updated_since(channel_id, since)
        return respond(_post_list(world, user, order, _roots(table, order)))
    order = _beside(table, channel_id, query)
    roots = _roots(table, order)
    return respond(
        _post_list(world, user, order, roots.union(*(table.replies(r.id) for r in roots)))
    )


def _beside(table: PostTable, channel_id: str, query: Mapping[str, str]) -> list[Post]:
    """Page 0 is the nearest to the post that is named. One of the same millisecond is missed."""
    live, named = table.live(channel_id), query.get("after") or query.get("before")
    if not named:
        return _page(live, query)
    if not (post := table.rows.get(named)):
        return []
    if query.get("after"):
        return _page([p for p in reversed(live) if p.create_at > post.create_at], query)[::-1]
    return _page([p for p in live if p.create_at < post.create_at], query)


def _page(live: list[Post], query: Mapping[str, str]) -> list[Post]:
    """Newest first. Nonsense is not refused here: it gives the default."""
    page, size = integer(query.get("page", "")), integer(query.get("per_page", ""))
    size = DEFAULT_PER_PAGE if size is None or size < 0 else min(size, MAX_PER_PAGE)
    end = max(len(live) - max(page or 0, 0) * size, 0)
    return live[max(end - size, 0) : end][::-1]


@routes.get("/posts/{post_id:[A-Za-z0-9]+}/thread")
async def thread(request: web.Request) -> web.Response:
    world, user = enter(request)
    post_id, query = path_id(request, "post_id"), modelled_query(request, "perPage", "direction")
    # Older servers give the whole thread when no size is asked for; newer ones, a full page.
    size = query_integer(query, "perPage") or MAX_PER_PAGE
    direction = query.get("direction", "")
    if not 0 < size <= MAX_PER_PAGE:
        raise bad_parameter("perPage")
    if direction not in ("", "up", "down"):
        raise bad_parameter("direction")
    asked = world.post(post_id)
    world.readable(user, asked.channel_id)
    root = world.post(asked.root_id or asked.id)
    found = [root, *world.posts.replies(root.id)]
    # Ids are random, which makes their order as good as none.
    key = attrgetter("create_at", "id") if direction else attrgetter("id")
    found.sort(key=key, reverse=direction == "up")
    # The post asked for leads every page, and uses up a place on the page where it belongs.
    order = [asked, *(post for post in found[:size] if post is not asked)]
    return respond(_post_list(world, user, order, ()) | {"has_next": len(found) > size})


def _roots(table: PostTable, posts: list[Post]) -> set[Post]:
    return {table.rows[post.root_id] for post in posts if post.root_id}


def _post_list(world: World, reader: User, order: list[Post], related: Iterable[Post]) -> Json:
    everything = sorted({*order, *related}, key=attrgetter("id"))
    return {
        "order": [post.id for post in order],
        "posts": {
            post.id: with_preview(world, world.posts.show(post), reader) for post in everything
        },
    }
