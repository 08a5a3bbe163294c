import pytest

from tests.domain.desk import Desk
from threadwise.domain import ChatMessage, ChatPolicy, ChatRules, Decision, Mail, admit, session_key
from threadwise.domain.conversation import commands
from threadwise.domain.conversation.turn import Context, Conversation, Message, RemoteFile
from threadwise.domain.delivery.layout import ChatLayout
from threadwise.domain.routing.effects import Amend, Observe, Request, Reset, Retract, Say, Stop
from threadwise.domain.routing.hooks import PolicyError
from threadwise.domain.routing.targets import UnknownTarget

FILE = RemoteFile(name="a.txt", media_type="text/plain", source={})


def desk(**settings):
    return Desk(
        ChatRules(ChatPolicy(**{"name": "chat", "allow": ["ann", "bo"], **settings}), "bot")
    )


def said(id="1", text="hi", **fields):
    return ChatMessage(**{"id": id, "channel": "c", "sender": "ann", "text": text, **fields})


def test_the_agent_gets_the_message_with_its_place_its_files_and_what_it_quotes():
    parent = said("0", "earlier", sender="bo", files=(FILE,))
    message = said(
        mentions_bot=True,
        sender_name="Ann\nLee",
        channel_title="Ops",
        files=(FILE,),
        parent=parent,
        thread="t",
    )
    (ask,) = desk().receive(message).effects
    assert ask.request == Request(
        conversation=Conversation(id="c", title="Ops", kind="channel"),
        message=Message(id="1", sender="ann", sender_name="Ann Lee", text="hi"),
        context=(
            Context(
                kind="quote", id="0", sender="bo", sender_name="bo", text="earlier\n(file: a.txt)"
            ),
        ),
        remote_files=(FILE,),
        quoted_files=(FILE,),
        overhears=("chat/thread/c/t", "chat/ambient/c"),
        takes_notes_of="chat/notes/c",
        joins_thread=True,
    )


def test_a_direct_chat_overhears_only_its_own_session():
    (ask,) = desk().receive(said(is_direct=True)).effects
    assert (ask.request.conversation.kind, ask.request.overhears, ask.notice_if_busy) == (
        "direct",
        (ask.session,),
        "",
    )


def test_a_record_holds_the_routing_facts_but_no_words():
    routed = desk().receive(said(parent=said("0", sender="bo"), sender_name="Ann", thread="t"))
    assert (routed.id, routed.sender, routed.channel) == ("1", "ann", "c")
    assert (routed.facts["thread"], routed.facts["parent"]) == (
        "t",
        {"id": "0", "author": "person"},
    )
    assert not {"text", "files", "sender_name", "channel_title"} & set(routed.facts)


@pytest.mark.parametrize(
    ("text", "kind", "more"),
    [
        (" !RESET ", Reset, {}),
        ("/stop", Stop, {"also_of": ("ann", "c")}),
        ("!help", Say, {"text": commands.HELP}),
    ],
)
def test_a_command_acts_on_its_session_and_is_answered_in_place(text, kind, more):
    address = {"channel": "c", "thread": "1", "anchor": "1"}
    assert desk().receive(said(text=text, mentions_bot=True)).effects == (
        kind(session="chat/thread/c/1", address=address, **more),
    )


def test_the_stored_format_of_the_memory_does_not_change():
    bot = desk(allow_bots="ci")
    bot.receive(said("1", channel="d", is_direct=True))
    bot.receive(said("2", sender="ci", mentions_bot=True), now=5)
    bot.receive(said("3"))
    assert bot.memory == {
        "address/chat%2Fdirect%2Fd%2Fann": {"channel": "d", "thread": None, "anchor": None},
        "address/chat%2Fthread%2Fc%2F2": {"channel": "c", "thread": "2", "anchor": None},
        "direct/d": "ann",
        "direct/c": "",
        "lately/d": {"hashes": "", "threads": {}, "senders": {"49915e": [0, "8f4343", 0]}},
        "lately/c": {"hashes": "", "threads": {}, "senders": {"1b1588": [0, "8f4343", 5]}},
        "bot-turns/c/": [1, 5],
        "bot-turns/c/2": [1, 5],
        "followed/c/2": True,
        "unanswered/c/3": {"sender": "ann", "thread": None, "can_be_root": True},
    }


@pytest.mark.parametrize("thread", [None, "t"])
def test_the_cap_on_bots_lasts_an_hour_or_until_a_person_is_answered(thread):
    bot = desk(allow_bots="ci", max_bot_turns=2)

    def reason(now, sender="ci"):
        return bot.receive(
            said(str(now), sender=sender, mentions_bot=True, thread=thread), now
        ).decision.reason

    assert [reason(now) for now in (10, 11, 12, 3610)] == ["mention"] * 2 + ["bot_turn_cap"] * 2
    assert [reason(now) for now in (3611, 3612, 3613)] == ["mention"] * 2 + ["bot_turn_cap"]
    assert [reason(3614, "ann"), reason(3615)] == ["mention"] * 2


@pytest.mark.parametrize("own", [{"id": "t"}, {"id": "0", "thread": "t"}])
def test_the_bot_follows_a_thread_that_it_started_or_wrote_in(own):
    bot = desk()
    assert bot.receive(said(sender="bot", **own)).decision == Decision("ignore", "own_message")
    assert bot.receive(said(thread="t")).decision.reason == "followed_thread"


def test_an_aside_stays_in_its_thread_and_ambient_talk_in_its_channel():
    bot, line = desk(), Context(kind="ambient", id="1", sender="ann", sender_name="ann", text="hi")
    session = bot.receive(said("t", mentions_bot=True)).session
    aside = bot.receive(said(thread="t", mentions_others=True))
    assert (aside.session, aside.effects) == (session, (Observe(scope=session, line=line),))
    ambient = desk(ambient_channels="c").receive(said())
    assert (ambient.session, ambient.effects) == (
        None,
        (Observe(scope="chat/ambient/c", line=line),),
    )


@pytest.mark.parametrize("settings", [{}, {"ambient_channels": "c"}])
def test_an_edit_that_adds_the_mention_runs_the_message_once_where_it_was_written(settings):
    bot = desk(**settings)
    bot.receive(said(thread="t"))
    routed = bot.receive(said("e1", "now", edits="1", mentions_bot=True))
    retract, ask = routed.effects
    assert (routed.id, routed.decision) == ("e1", Decision("answer", "edit_adds_mention"))
    assert (retract, ask.address) == (
        Retract(message_id="1"),
        {"channel": "c", "thread": "t", "anchor": "1"},
    )
    again = bot.receive(said("e2", "later", edits="1", mentions_bot=True))
    assert (again.decision.reason, again.effects) == (
        "edit",
        (Amend(message_id="1", sender="ann", text="later", whole_text="later"),),
    )


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ({}, "edit"),
        ({"sender": "bo", "mentions_bot": True}, "edit"),
        ({"sender": "eve", "mentions_bot": True}, "sender_not_allowed"),
    ],
)
def test_no_other_edit_runs_a_message(edit, reason):
    bot = desk()
    bot.receive(said())
    assert bot.receive(said("e", edits="1", **edit)).decision == Decision("ignore", reason)


def test_a_deletion_retracts_its_message():
    routed = desk().receive(said("2", deletes="1"))
    assert (routed.decision, routed.effects) == (
        Decision("ignore", "deletion"),
        (Retract(message_id="1"),),
    )


def test_a_send_has_a_session_only_where_a_reply_is_sure_to_have_the_same():
    bot = desk()
    direct = bot.receive(said(channel="d", is_direct=True)).session
    thread = bot.receive(said("t", mentions_bot=True)).session
    assert bot.resolve(to="d").session == direct
    assert bot.resolve(to="c", thread="t").session == thread
    assert bot.resolve(said("2", thread="t"), to="c", reply_to="2") == bot.resolve(session=thread)
    assert bot.resolve(said("t"), to="c", reply_to="t").session == thread
    assert [bot.resolve(to="c").session, bot.resolve(to="c", thread="new").session] == [None, None]


@pytest.mark.parametrize("auto_thread", [False, True])
def test_a_send_to_a_channel_has_its_shared_session_unless_replies_start_threads(auto_thread):
    bot = desk(auto_thread=auto_thread, channel_sessions="shared")
    session = bot.receive(said(mentions_bot=True, can_be_root=False)).session
    assert bot.resolve(to="c").session == (None if auto_thread else session)


@pytest.mark.parametrize(
    ("target", "problem"),
    [({}, "^a send needs a session"), ({"session": "s"}, "account chat has no session 's'")],
)
def test_a_send_to_nowhere_is_refused(target, problem):
    with pytest.raises(UnknownTarget, match=problem):
        desk().resolve(**target)


def test_only_the_first_message_quotes_and_a_flat_one_leaves_the_thread():
    bot, address = desk(), {"channel": "c", "thread": "t", "anchor": "1"}
    assert bot.post(address) == address
    assert bot.post(address, opens_response=False) == address | {"anchor": None}
    assert bot.post(address, flat=True) == address | {"thread": None}


@pytest.mark.parametrize(("wanted", "limit"), [(None, 4000), (500, 500), (9000, 4000)])
def test_the_platforms_length_limit_can_only_be_lowered(wanted, limit):
    layout = desk(max_message_length=wanted, streaming=False).rules.layout
    assert layout == ChatLayout(max_characters=limit, streaming=False)


def test_a_threads_context_is_its_root_and_the_last_thirty_messages():
    thread = [said(str(number)) for number in range(50)]
    *lines, note = desk().rules.thread_context(thread, "45")
    assert note == Context(kind="note", text="Only the thread's last 30 replies are given.")
    assert [int(line.id) for line in lines] == [0, *range(15, 45)]
    assert [line.id for line in desk().rules.thread_context(thread, "3")] == ["0", "1", "2"]


def test_the_librarys_defaults_ignore_a_policy_of_your_own_and_refuse_a_mismatch():
    policy = desk(admission=lambda *_: None, session_key=lambda *_: None).rules.policy
    assert (admit(said(), policy).reason, session_key(said(), policy)) == (
        "not_addressed",
        "chat/thread/c/1",
    )
    for default in (admit, session_key):
        with pytest.raises(TypeError, match="a Mail needs an EmailPolicy"):
            default(Mail(), policy)


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"admission": lambda *_: "answer"}, "admission returned str, not a Decision"),
        ({"admission": lambda *_: 1 / 0}, "admission raised ZeroDivisionError"),
        ({"session_key": lambda *_: 1}, "session_key returned int, not a key"),
        ({"session_key": lambda *_: ""}, "session_key returned str, not a key"),
        ({"session_key": lambda *_: 1 / 0}, "session_key raised ZeroDivisionError"),
    ],
)
def test_a_policy_that_fails_names_its_setting_and_the_message(settings, problem):
    with pytest.raises(PolicyError) as caught:
        desk(**settings).receive(said(mentions_bot=True))
    assert (str(caught.value), caught.value.message_id, caught.value.sender) == (
        problem,
        "1",
        "ann",
    )


@pytest.mark.parametrize(
    ("key", "stored"),
    [
        ("chat/" + "a" * 500, "chat/" + "a" * 500),
        ("other/a", "chat/own/other%2Fa"),
        ("chat/\n", "chat/own/chat%2F%0A"),
    ],
    ids=["ours", "foreign", "unclean"],
)
def test_a_key_of_your_own_stays_under_the_accounts_name(key, stored):
    assert desk(session_key=lambda *_: key).receive(said(mentions_bot=True)).session == stored


def test_an_edit_that_adds_the_mention_is_recorded_under_the_message_that_it_ran():
    bot = desk()
    bot.receive(said("1"))
    routed = bot.receive(said("2", edits="1", mentions_bot=True))
    assert (routed.id, routed.facts["id"]) == ("2", "1")
