"""What people do: write, attach, command, edit and delete. Eve is not allowed."""

import asyncio

from attrs import evolve, frozen

from tests.simulation.agent import BRIEF, SLOW
from threadwise import File
from threadwise.domain.routing.keys import digest
from threadwise.testing.posts import Post

ACTS = 18


@frozen
class Act:
    account: str
    change: str
    post: Post
    """As it was then, like the post that it replies to."""
    parent: Post | None
    follows: str | None = None
    """The root of the burst that it belongs to, at a channel's top level."""

    @property
    def whose(self):
        return self.account, self.post.channel, self.post.sender


async def talk(world):
    for number in range(ACTS):
        await asyncio.sleep(world.random.expovariate(0.5))
        act = world.random.choices([_write, _command, _edit, _delete], [12, 3, 3, 1.5])[0]
        act(world, world.some_account(), number)


async def second_thoughts(world):
    """In one thread, people take back and change what the agent has been told, or would be."""
    account = world.random.choice(world.chats)
    aside = mention(world, account, "bo", channel="lounge", mention=False)
    root = mention(world, account, "eve", channel="lounge", mention=False)
    mention(world, account, "ann", thread=root)
    await asyncio.sleep(world.random.uniform(0, 2))
    _change(world, account, aside)
    slow, hasty = (mention(world, account, sender, thread=root) for sender in (SLOW, "ann"))
    await asyncio.sleep(world.random.uniform(0, 2))
    _remove(world, account, hasty)
    for _ in range(30):  # until the slow answer is under way
        if not any(run.words for run in world.runs if run.turn.message.id == slow.id):
            await asyncio.sleep(1)
    for command in ("!stop", "!reset"):
        record(world, account, account.say("ann", command, mention=True, thread=root))
        mention(world, account, BRIEF, thread=root)


def mention(world, account, sender, **options):
    """Unless the options say otherwise, it starts a conversation."""
    name = f"{sender}{ACTS + len(world.acts)}"
    subject = {"subject": f"Topic {name}"} if account.platform == "email" else {}
    post = account.say(sender, f"{name} hello", **{"mention": True} | subject | options)
    record(world, account, post)
    return post


def post_of(account, turn):
    """Mattermost's id for a reaction begins with that of the post that it is on."""
    return account._server.posts[turn.message.id.partition(":reaction:")[0]]


def short_name(user):
    return user.lstrip("@").partition(":")[0].partition("@")[0]


async def burst(world):
    """Quick lines, at the top level and in a thread, between which others write and command."""
    account, random = world.random.choice(world.chats), world.random
    file = File("early.png", b"early", "image/png")
    mention(world, account, "ann", mention=False, files=[file])
    root = mention(world, account, "ann")
    lines = [mention(world, account, "ann", mention=False)]
    for _ in range(8):
        await asyncio.sleep(random.choice([0.2, 0.5, 1, 4]))
        match random.choice([*["ann"] * 6, "bo", "bo", "edit", "delete", "delete", "command"]):
            case "edit" if not lines[-1].deleted:
                _change(world, account, lines[-1])
            case "delete" if lines[1:]:
                _remove(world, account, random.choice(lines[1:][-2:]))
            case "command":
                text = random.choice(["!stop", "!reset", "!help"])
                record(world, account, account.say("ann", text, thread=root))
            case "ann" | "bo" as sender:
                lines.append(mention(world, account, sender, mention=False, thread=root))


def _write(world, account, number):
    random = world.random
    sender = random.choice(["ann", "ann", "bo", "bo", "eve"])
    options = {"mention": random.random() < 0.55}
    posts = [post for post in _visible(account) if _may_answer(sender, post)]
    if posts and random.random() < 0.6:
        how = random.choice([["thread"], ["thread"], ["reply_to"], ["thread", "reply_to"]])
        options |= dict.fromkeys(how, random.choice(posts))
    elif account.platform == "email":
        options["subject"] = f"Topic {number}"
    else:
        options["channel"] = random.choice(["general", "lounge", "lounge"])
        options["direct"] = random.random() < 0.25
    if random.random() < 0.2:
        options["files"] = [File(f"{sender}{number}.png", random.randbytes(8), "image/png")]
    cc = random.choice([[], [], ["cy"], ["cy", "di"]])
    record(world, account, account.say(sender, f"{sender}{number} hello", cc=cc, **options))


def _command(world, account, number):
    """Where the agent is at work, or has just been."""
    if not world.runs:
        return _write(world, account, number)
    at_work = [run for run in world.runs if run.ended_at > world.clock.now()]
    turn = world.random.choice(at_work or world.runs[-2:]).turn
    account = world.account(turn.account)
    post = post_of(account, turn)
    text = world.random.choice(["!stop", "!stop", "!stop", "!reset", "!reset", "!help"])
    is_flat = "direct" in post.channel and not post.thread
    where = {"direct": True} if is_flat else {"thread": post}
    sender = short_name(turn.message.sender)
    return record(world, account, account.say(sender, text, mention=True, cc=["cy"], **where))


def _edit(world, account, number):
    if posts := _changeable(account):
        post = world.random.choice(posts)
        _change(world, account, post, mentions_bot=world.random.random() < 0.4)


def _change(world, account, post, *, mentions_bot=False):
    post.edits, post.mentions_bot = post.edits + 1, mentions_bot
    post.text = f"{post.text.split()[0]} hello again{post.edits}"
    account._server.publish(post, "edited")
    record(world, account, post, "edited")


def _delete(world, account, number):
    """Never a post that is, or is about to be, the root of a thread."""
    roots = {post.thread for post in account._server.posts.values()} | world.targeted
    posts = [
        post
        for post in _changeable(account)
        if post.id not in roots and (post.thread or "direct" in post.channel)
    ]
    if posts:
        _remove(world, account, world.random.choice(posts[-2:]))


def _remove(world, account, post):
    if not post.deleted:
        post.deleted = True
        account._server.publish(post, "deleted")
        record(world, account, post, "deleted")


def _visible(account):
    return [post for post in account._server.posts.values() if not (post.deleted or post.reacts_to)]


def _changeable(account):
    posts = [] if account.platform == "email" else _visible(account)
    return [post for post in posts if not post.envelope and not post.text.startswith("!")]


def _may_answer(sender, post):
    """Not an answer outside a thread: a rerun may delete it, and with it a thread's root."""
    is_flat_answer = post.envelope and not (post.thread or post.text.startswith("send"))
    return "direct" not in post.channel or (sender in post.channel and not is_flat_answer)


def record(world, account, post, change="posted"):
    parent = account._server.posts.get(post.reply_to)
    event_id = _event_id(account.platform, post, change)
    as_it_was = evolve(post, id=event_id if post.reacts_to else post.id)
    world.acts[account.name, event_id] = Act(
        account.name, change, as_it_was, parent and evolve(parent)
    )
    world.written_up_to[account.name] = len(account._server._events)


def _event_id(platform, post, change):
    if post.reacts_to and platform == "mattermost":
        which = digest(post.sender, post.text)[:12]
        return f"{post.reacts_to}:reaction:{which}:{round(post.sent_at * 1000)}"
    if change == "posted":
        return post.id
    if platform == "matrix":
        return f"{post.id}.{post.edits if change == 'edited' else 'x'}"
    return f"{post.id}:edit:{post.edits}" if change == "edited" else f"{post.id}:deletion"
