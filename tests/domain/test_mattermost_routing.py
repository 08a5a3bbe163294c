import pytest

from tests.domain.desk import Desk
from threadwise.domain import ChatMessage, MattermostPolicy, route_mattermost
from threadwise.domain.conversation.turn import RemoteFile
from threadwise.domain.mattermost.catch_up import changes
from threadwise.domain.mattermost.mentions import mentioned, without_channel_pings
from threadwise.domain.mattermost.posts import PostEvent, read_post
from threadwise.domain.mattermost.rules import MattermostRules
from threadwise.domain.routing.targets import UnknownTarget
from threadwise.testing import mattermost_post

ANN, BOT = "a" * 26, "b" * 26


def desk(**settings):
    return Desk(MattermostRules(MattermostPolicy(allow=ANN, **settings), BOT, "ops"))


def post(text="@ops hi", *, thread=None, **fields):
    return mattermost_post(text, id="p", channel="c", thread=thread) | fields


def read(post, **event):
    return read_post(PostEvent(post, **event), BOT, "ops")


def test_a_post_is_read_with_what_its_event_says():
    assert read(
        post("@OPS ask @bo", thread="t"), channel_title="Ops", username="ann"
    ) == ChatMessage(
        id="p",
        channel="c",
        sender=ANN,
        sender_name="ann",
        sender_handle="@ann",
        channel_title="Ops",
        text="ask @bo",
        thread="t",
        mentions_bot=True,
        mentions_others=True,
    )


@pytest.mark.parametrize("flag", ["true", True])
def test_a_webhook_has_neither_its_owners_id_nor_their_name(flag):
    message = read(post(user_id=BOT, props={"from_webhook": flag}), username="ops")
    assert (message.sender, message.sender_name, message.author) == (
        f"webhook:{BOT}",
        "webhook",
        "bot",
    )


def test_each_edit_and_the_deletion_have_ids_of_their_own():
    edit, deletion = read(post(edit_at=7), change="edited"), read(post(), change="deleted")
    assert (edit.id, edit.edits, deletion.id, deletion.deletes) == (
        "p:edit:7",
        "p",
        "p:deletion",
        "p",
    )


def test_an_attachments_text_is_part_of_the_message():
    fields = [{"title": "State", "value": 5}, {"title": "Owner"}]
    attachments = [
        {"pretext": "a", "title": "b", "text": "c", "fields": fields, "fallback": "unused"},
        {"fallback": "d"},
    ]
    assert (
        read(post("hi", props={"attachments": attachments})).text
        == "hi\n\na\nb\nc\nState: 5\nOwner: \n\nd"
    )


def test_files_are_described_as_far_as_the_server_does():
    metadata = {
        "files": [{"id": "1", "name": "a.txt", "mime_type": "text/plain; charset=utf-8; a=b"}]
    }
    assert read(post(file_ids=["1", "2", 3], metadata=metadata)).files == (
        RemoteFile(name="a.txt", media_type="text/plain", source={"id": "1"}),
        RemoteFile(name="file", media_type="application/octet-stream", source={"id": "2"}),
    )


@pytest.mark.parametrize(
    ("target", "found", "root"),
    [
        ({"to": "c"}, None, ""),
        ({"thread": "p"}, post(), "p"),
        ({"to": "c", "reply_to": "p"}, post(thread="t"), "t"),
    ],
)
def test_a_send_goes_under_a_true_root(target, found, root):
    bot = desk()
    address = bot.resolve(found and PostEvent(found), **target).address
    assert bot.post(address) == {"channel_id": "c", "root_id": root}
    assert bot.post(address, flat=True) == {"channel_id": "c", "root_id": ""}


def test_a_send_joins_the_session_of_its_thread():
    bot, event = desk(), PostEvent(post())
    session = bot.receive(event).session
    assert bot.resolve(event, thread="p").session == bot.resolve(session=session).session == session


@pytest.mark.parametrize(
    ("target", "found", "problem"),
    [
        ({}, None, "^a Mattermost send needs a session"),
        ({"thread": "p"}, None, "^there is no post p$"),
        ({"thread": "p", "to": "other"}, PostEvent(post()), "^there is no post p in other$"),
    ],
)
def test_a_send_to_no_post_or_across_channels_is_refused(target, found, problem):
    with pytest.raises(UnknownTarget, match=problem):
        desk().resolve(found, **target)


def test_posts_hold_ten_files_and_no_channel_pings():
    layout = desk(streaming=False).rules.layout
    assert (layout.files_per_message, layout.streaming, layout.escape("@all")) == (
        10,
        False,
        "@\u200ball",
    )


def test_usernames_become_ids_and_unknown_ones_stay():
    policy = MattermostPolicy(allow=["@Ann", "bo", "*", BOT], allow_bots="webhook:ann")
    assert policy.usernames() == {"ann", "bo"}
    resolved = policy.with_ids({"ann": ANN})
    assert (resolved.allow, resolved.allow_bots) == ((ANN, "bo", "*", BOT), (f"webhook:{ANN}",))


def test_the_library_knows_direct_chats_and_the_bots_own_posts():
    policy, options = (
        MattermostPolicy(allow="*"),
        {"bot": {"id": BOT, "username": "ops"}, "channel_type": "D"},
    )
    assert route_mattermost(post("hi"), policy, {}, **options).reason == "direct"
    own = route_mattermost(post(user_id=BOT), policy, {}, **options)
    assert (own.reason, own.root_id) == ("own_message", "")


@pytest.mark.parametrize(
    ("text", "is_mention"),
    [
        ("\t@ops", False),
        ("a\n\n    @ops", False),
        ("- a\n\nb\n\n    @ops", False),
        ("- a\n\n    b\n\n    @ops", True),
        ("```\n``` x\n@ops", False),
        ("````\n```\n@ops", False),
        ("> ```\n> @ops", False),
        ("`a\nb @ops`", False),
        ("`a\n\n@ops `", True),
        ("a`b`@ops", True),
        ("`a` ` @ops", True),
        ("cc:@ops", True),
    ],
)
def test_code_hides_a_mention_only_as_far_as_it_reaches(text, is_mention):
    assert mentioned(text, "ops") == (is_mention, False)


def test_a_fence_that_the_server_might_not_take_for_one_protects_no_ping():
    assert without_channel_pings("> ```\n@all") == "> ```\n@\u200ball"


JOINED = {"type": "system_join_channel", "user_id": BOT}
REMOVED = {"type": "system_remove_from_channel", "props": {"removedUserId": BOT}}


@pytest.mark.parametrize(
    ("moves", "news"),
    [
        ([], [11, 19]),
        ([JOINED], [20]),
        ([JOINED | {"user_id": ANN}], [11, 19, 20]),
        ([{"type": "system_add_to_channel", "props": {"addedUserId": ANN}}], [11, 19, 20]),
        ([REMOVED, JOINED], [11, 19, 21]),
        ([JOINED | {"type": "system_join_team"}], [20]),
        ([JOINED | {"type": "system_guest_join_channel"}], [20]),
        ([{"type": "system_add_to_team", "props": {"addedUserId": BOT}}], [20]),
        ([{"type": "system_add_guest_to_chan", "props": {"addedUserId": BOT}}], [20]),
        (
            [{"type": "system_add_to_team", "user_id": BOT, "props": {"addedUserId": ANN}}],
            [11, 19, 20],
        ),
        ([JOINED | {"type": "system_leave_channel"}, {}, JOINED], [11, 19, 22]),
        ([JOINED | {"type": "system_leave_team"}, {}, JOINED], [11, 19, 22]),
        ([JOINED | {"type": "system_remove_from_team"}, {}, JOINED], [11, 19, 22]),
        ([REMOVED | {"props": {"removedUserId": ANN}}, JOINED], [21]),
    ],
)
def test_posts_are_news_from_the_last_look_on_if_the_bot_was_in_the_channel(moves, news):
    posts = [{"create_at": 10, "edit_at": 10}, {"create_at": 11}, {"create_at": 19}]
    posts += [move | {"create_at": 20 + number} for number, move in enumerate(moves)]
    assert [post["create_at"] for post, _ in changes(posts, BOT, after_ms=10)] == news
