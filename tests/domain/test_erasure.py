import json

from tests.domain.desk import ANN, BO, BOT, CY, letter, mail_desk
from threadwise.domain.audit.erasure import is_theirs, spellings, unnamed, without
from threadwise.domain.conversation.turn import File
from threadwise.domain.routing import slots
from threadwise.domain.routing.keys import join_key

FILE = File(name="a.txt", media_type="text/plain", data=b"a")
LATEST = {"to": [ANN], "cc": [], "subject": BO, "in_reply_to": None, "references": []}


def erase(name, memory):
    rest = {key: without({name}, key, value) for key, value in memory.items()}
    return {key: value for key, value in rest.items() if value is not None}


def test_a_key_is_someones_if_they_are_a_whole_part_of_it_at_any_depth():
    name = "@änn/x:example.org"
    session = join_key("matrix", "direct", "!r", name)
    for key in (session, join_key("address", session)):
        assert is_theirs(key, {name})
        assert any(spelling in key for spelling in spellings(name))
        assert not is_theirs(key, {name[:-1]})
    assert is_theirs(join_key("pace", name), {name})
    assert not is_theirs(join_key("pace", name), {"pace"})


def test_an_erased_person_is_nowhere_in_the_memory_and_others_threads_go_on():
    bot = mail_desk()
    bot.answer(letter("<1@x>", to=(BOT, "Bo@Example.org"), cc=(CY,)), files=(FILE,))
    bot.answer(letter("<2@x>", BO, references=("<1@x>",), cc=(ANN,)))
    session = bot.receive(letter("<3@x>", references=("<1@x>",), cc=(BO, CY))).session
    assert BO in json.dumps(bot.memory)

    bot.memory = erase(BO, bot.memory)

    assert BO not in json.dumps(bot.memory).lower()
    sent = bot.post(bot.resolve(session=session).address)
    assert (sent["to"], sent["cc"], sent["in_reply_to"]) == ([ANN], [CY], "<3@x>")


def test_a_draft_and_a_pause_are_erased_with_their_customer():
    bot = mail_desk(staff=BO)
    bot.post(bot.receive(letter("<1@x>")).effects[0].address | {"is_draft": True})
    bot.receive(letter("<2@x>", BO, references=("<1@x>",), cc=(ANN,)))
    assert {"draft", "sides", "paused"} <= {key.partition("/")[0] for key in bot.memory}
    assert ANN not in json.dumps(erase(ANN, bot.memory))


def test_an_entry_about_someone_goes_whole_but_a_list_or_table_loses_only_them():
    assert without({ANN}, "k", {"place": {"correspondent": "Ann@example.org"}}) is None
    assert without({ANN}, "k", [{"sender": ANN}, {"sender": BO, "cc": [ANN, CY]}, 7]) == [
        {"sender": BO, "cc": [CY]},
        7,
    ]
    assert without({ANN}, "k", {"refused": {ANN: "550", BO: "550"}}) == {"refused": {BO: "550"}}


def test_a_subject_or_an_id_that_is_spelled_like_a_person_is_not_theirs():
    bot = mail_desk()
    bot.post(bot.resolve(to=ANN, subject=BO, send_id="1").address)
    bot.store(slots.LATEST.put("s", "t", value=LATEST) | slots.FOLLOWED.put("7", "42", value=True))

    assert erase(BO, bot.memory) == erase("42", bot.memory) == bot.memory
    assert "followed/7/42" not in erase("7", bot.memory)


def test_an_entry_of_other_rules_is_searched_whole_though_its_key_looks_like_ours():
    assert without({ANN}, "session/s", {"peer": ANN}) is None
    assert without({"ann"}, "followed/c/1/ann", True) is None


def test_case_counts_in_a_matrix_id():
    assert without({"@ann:hs"}, "k", ["@Ann:hs", "@ann:hs"]) == ["@Ann:hs"]


def test_a_servers_words_keep_everything_but_the_name():
    name, error = "a+b@example.org", "550 <A+B@example.org> unknown, unlike aab@example.org"
    assert unnamed({name}, error) == "550 <[forgotten]> unknown, unlike aab@example.org"
    assert without({name}, "k", {"detail": error}) == {"detail": unnamed({name}, error)}
