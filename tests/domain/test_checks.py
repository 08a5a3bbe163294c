import pytest
from attrs import fields_dict

from tests.domain.desk import ANN, BOT, Desk, letter, mail_desk
from threadwise.adapters.email.account import EmailAccount
from threadwise.app.operations.platforms import checklists
from threadwise.domain import ChatMessage, ChatPolicy, ChatRules, Decision, MatrixPolicy, admit
from threadwise.domain.audit import checks as audit
from threadwise.domain.routing.verdict import Reason

CHAT, MAIL = {"kind": "chat"}, {"kind": "mail"}
BY_YOURS = [(True, "admission")]
FROM_BOT = ChatMessage(id="0", channel="c", sender="bot", author="self")


def checks_met(reason, facts):
    return audit.checks_met(reason, facts, checklists())


def trail_of(routed):
    return checks_met(routed.decision.reason, routed.facts)


def in_chat(fields, **settings):
    policy = ChatPolicy(**{"name": "chat", "allow": "ann", **settings})
    message = ChatMessage(**{"id": "1", "channel": "c", "sender": "ann", "text": "hi", **fields})
    return trail_of(Desk(ChatRules(policy, "bot")).receive(message))


def outline(checks):
    return [(check.answer, check.setting) for check in checks]


@pytest.mark.parametrize("reason", Reason)
def test_every_reason_has_a_check_of_ours_and_names_only_settings_that_exist(reason):
    trails = [checks_met(str(reason), facts) for facts in (CHAT, MAIL)]
    ours = [checks for checks in trails if outline(checks) != BY_YOURS]
    assert ours
    known = {None, *fields_dict(MatrixPolicy), *fields_dict(EmailAccount)}
    for checks in ours:
        assert {check.setting for check in checks} <= known
        assert all("?" in check.question for check in checks)


@pytest.mark.parametrize("facts", [CHAT, MAIL])
def test_no_two_reasons_look_alike(facts):
    trails = [tuple(checks_met(reason, facts)) for reason in Reason]
    assert len(set(trails)) == len(trails)


def test_the_chat_trail_has_the_order_of_the_rules():
    """Each message meets the condition of its own check and, where it can, of all later ones."""
    listening = {"ambient_channels": "c", "require_mention": False}
    follows = {"in_followed_thread": True}
    reply = {"parent": FROM_BOT, **follows}
    mention = {"mentions_bot": True, **reply}
    elsewhere = {"allow_channels": "d"}
    trails = [
        in_chat({"sender": "bot", "author": "automatic"}, **elsewhere),
        in_chat({"sender": "eve", "author": "automatic"}, **elsewhere),
        in_chat({"sender": "eve", "author": "bot"}, **elsewhere),
        in_chat({"sender": "eve", "text": ""}, **elsewhere),
        in_chat({"text": ""}, allow_bots="ann", **elsewhere),
        in_chat({"text": "", "is_direct": True}, allow_bots="ann"),
        in_chat({"text": "", "is_direct": True}),
        in_chat({"is_direct": True, **mention}, **listening),
        in_chat(mention, **listening),
        in_chat(reply, **listening),
        in_chat(follows, **listening),
        in_chat({"mentions_others": True, **follows}, **listening),
        in_chat({"mentions_others": True, **follows}, free_response_channels="c"),
        in_chat({"mentions_others": True, **follows}),
        in_chat({}),
    ]
    assert_each_goes_one_check_further(trails)


def test_the_mail_trail_has_the_order_of_the_rules():
    strict = {"allow": ANN, "sender_authentication": "required", "trusted_authserv_ids": "mx"}
    stranger = letter(sender="eve@example.net")
    mails = [
        letter(sender=BOT, automatic="auto_reply"),
        letter(automatic="auto_reply", is_bulk=True),
        letter(is_bulk=True, authors=()),
        letter(authors=stranger.authors * 2),
        stranger,
        letter(),
        letter(authentication_results=("mx; dmarc=pass header.from=example.org",)),
    ]
    assert_each_goes_one_check_further([trail_of(mail_desk(**strict).receive(m)) for m in mails])


def assert_each_goes_one_check_further(trails):
    longest = trails[-1]
    assert [len(checks) for checks in trails] == list(range(1, len(longest) + 1))
    for *passed, deciding in trails[:-1]:
        assert passed == longest[: len(passed)]
        same = longest[len(passed)]
        assert (deciding.question, deciding.setting) == (same.question, same.setting)
        assert {deciding.answer, same.answer} == {True, False}


def test_the_last_check_names_the_setting_to_change():
    assert outline(in_chat({"sender": "eve"}))[-1] == (False, "allow")
    assert outline(in_chat({}))[-1] == (True, "require_mention")
    assert outline(in_chat({}, free_response_channels="c"))[-1] == (True, "free_response_channels")
    assert outline(in_chat({}, require_mention=False))[-1] == (True, "require_mention")
    assert in_chat({"mentions_bot": True}, require_mention=False)[-1].setting is None


def test_your_own_function_is_named_only_where_it_overruled_ours():
    def no_strangers_to_it(message, policy):
        return Decision("ignore", "sender_not_allowed")

    assert outline(in_chat({}, admission=no_strangers_to_it)) == BY_YOURS
    assert in_chat({}, admission=admit) == in_chat({})
    assert outline(trail_of(mail_desk(admission=no_strangers_to_it).receive(letter()))) == BY_YOURS
    assert len(trail_of(mail_desk(admission=admit).receive(letter()))) > 1
    assert "'off_hours'" in checks_met("off_hours", CHAT)[0].question
