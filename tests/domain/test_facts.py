import json

from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from tests.domain.desk import ANN, BO, BOT, letter, mail_desk, mail_policy
from threadwise.domain import ChatMessage, ChatPolicy, admit
from threadwise.domain.chat import facts as chat_facts
from threadwise.domain.chat.routing import ChatRouter
from threadwise.domain.conversation.turn import RemoteFile
from threadwise.domain.email import facts as mail_facts
from threadwise.domain.email.addresses import Mailbox
from threadwise.domain.email.authentication import summary
from threadwise.domain.email.threads import links

SECRET = "hunter2"
FILE = RemoteFile(name=SECRET, media_type="text/plain", source={})
PASS = "mx; dmarc=pass header.from=example.org"


def one_of(*values):
    return st.sampled_from(values)


def stored(facts):
    text = json.dumps(facts)
    assert SECRET not in text
    return json.loads(text)


def said(**fields):
    return ChatMessage(**{"id": "1", "channel": "c", "sender": "ann", "text": SECRET, **fields})


MESSAGES = st.builds(
    said,
    sender=one_of("ann", "ann", "robo", "eve"),
    author=one_of("person", "person", "person", "self", "bot", "automatic"),
    text=one_of(SECRET, "", " \n"),
    files=one_of((), (FILE,)),
    thread=one_of(None, "t"),
    parent=one_of(None, said(id="0"), said(id="0", author="self")),
    edits=one_of(None, None, None, "0"),
    deletes=one_of(None, None, None, "0"),
    is_direct=st.booleans(),
    can_be_root=st.booleans(),
    mentions_bot=st.booleans(),
    mentions_others=st.booleans(),
    in_followed_thread=st.booleans(),
)
CHAT_POLICIES = st.builds(
    ChatPolicy,
    name=st.just("chat"),
    allow=one_of("ann", "*"),
    allow_bots=one_of((), "robo"),
    allow_channels=one_of((), "c", "d"),
    ambient_channels=one_of((), "c"),
)
RESULTS = st.builds(
    lambda server, clauses: "; ".join([server, *clauses]),
    one_of("mx", f"MX ({SECRET})", "other", "spf=none", '"m x"'),
    st.lists(
        st.builds(
            "{0[0]}={1} ({3}) {0[1]}{2}".format,
            one_of(
                ("dmarc", "header.from="),
                ("dkim", "header.d="),
                ("dkim/1", f"header.i={SECRET}@"),
                ("spf", f"smtp.mailfrom={SECRET}@"),
                ("arc", "header.d="),
                ("auth", "smtp.auth="),
            ),
            one_of("pass", "pass", "fail"),
            one_of("example.org", "mail.example.org", "example.net", "example.org!"),
            st.just(SECRET),
        ),
        max_size=3,
    ),
)
MAILS = st.builds(
    letter,
    id=one_of(None, "<1@x>"),
    authors=one_of(*[(Mailbox(a, SECRET),) for a in (ANN, ANN, BO, BOT)], (), (Mailbox(ANN),) * 2),
    subject=one_of("", SECRET),
    text=st.just(SECRET),
    references=one_of((), ("<a@x>", "<b@x>")),
    outlook_thread=one_of(None, "ab"),
    gmail_thread=one_of(None, "7"),
    automatic=one_of(None, None, None, "bounce", "report"),
    gesture=one_of(None, None, "reaction"),
    group=one_of(None, "help@example.org", "eve@example.net"),
    group_results=st.lists(RESULTS, max_size=1).map(tuple),
    is_bulk=one_of(False, False, True),
    list_id=one_of(None, "help.example.org"),
    authentication_results=st.lists(RESULTS, max_size=3).map(tuple),
)
MAIL_POLICIES = st.builds(
    mail_policy,
    allow=one_of(ANN, "*"),
    allow_lists=one_of((), "help.example.org"),
    sender_authentication=st.just("required"),
    trusted_authserv_ids=st.just("mx"),
    trust_topmost_authentication_results=st.booleans(),
    session_keying=one_of("thread", "gmail_thread_id"),
)


@given(MESSAGES, CHAT_POLICIES)
def test_a_chat_messages_facts_hold_no_words_and_are_routed_as_it_is(message, policy):
    facts = stored(chat_facts.facts_of(message))
    again = chat_facts.from_facts(message.id, message.channel, message.sender, facts)
    real, recalled = (ChatRouter(policy).route(each, {}, 0) for each in (message, again))
    assert wordless(recalled) == wordless(real)


def wordless(routed):
    """What tells a repeat is made of hashes of the words."""
    kept = {key: value for key, value in routed.remember.items() if not key.startswith("lately/")}
    return evolve(routed, effects=(), remember=kept)


@given(MAILS, MAIL_POLICIES, MAIL_POLICIES)
def test_a_mails_facts_hold_no_words_and_are_judged_as_it_is_under_any_settings(mail, then, now):
    again = mail_facts.from_facts(mail.sender, stored(mail_facts.facts_of(mail, then)))
    assert admit(again, now) == admit(mail, now)
    assert links(again, now) == links(mail, now)


def test_an_empty_message_stays_empty_and_one_with_only_a_file_does_not():
    policy = ChatPolicy(name="chat", allow="*", require_mention=False)
    for message, reason in (
        (said(text=" "), "empty"),
        (said(text="", files=(FILE,)), "free_response"),
    ):
        again = chat_facts.from_facts("1", "c", "ann", chat_facts.facts_of(message))
        assert admit(again, policy).reason == reason


def test_recorded_subjects_are_alike_exactly_when_their_topics_are():
    def recalled(subject):
        facts = mail_facts.facts_of(letter(subject=subject), mail_policy())
        return mail_facts.from_facts(ANN, facts).subject

    assert recalled("Plan") == recalled("AW: plan") != recalled("Budget")


def test_a_summary_keeps_what_a_server_said_of_each_domain_and_nothing_odd():
    header = 'MX (v2); dkim=pass header.i=ann@example.org; dkim=pass header.d=example.org; spf=fail smtp.mailfrom="a;b"; arc=pass; none'
    assert summary(header) == "mx; dkim=pass header.d=example.org; spf=fail smtp.mailfrom=?; none="


def test_a_flood_of_results_does_not_swell_the_record():
    flood = "mx; " + "; ".join(f"dkim=pass header.d={n}.example" for n in range(500))
    facts = mail_desk().receive(letter(authentication_results=(PASS, *[flood] * 500))).facts
    assert facts["authentication"][0] == PASS
    assert len(json.dumps(facts)) < 15_000
