import json

import pytest

from threadwise.app.cli import main


def event(number, body, **relation):
    content = {"msgtype": "m.text", "body": body, "m.relates_to": relation}
    return {
        "type": "m.room.message",
        "room_id": "!r:hs",
        "event_id": f"${number}",
        "sender": "@ann:hs",
        "content": content,
    }


def post(number, message, root=""):
    return {
        "id": f"${number}",
        "channel_id": "c",
        "user_id": "u",
        "create_at": number,
        "message": message,
        "root_id": root,
    }


ELEMENT = {
    "room_name": "Team",
    "messages": [
        event(1, "@bot:hs one"),
        event(2, "chatter"),
        event(3, "more", rel_type="m.thread", event_id="$1"),
    ],
}
POSTS = [post(3, "more", "$1"), post(2, "chatter"), post(1, "@bot one")]


@pytest.mark.parametrize(
    ("document", "bot"),
    [
        (ELEMENT, "@bot:hs"),
        (POSTS, "bot"),
        ({"order": ["$3", "$2", "$1"], "posts": {p["id"]: p for p in POSTS}}, "bot"),
    ],
)
def test_element_exports_and_post_lists(tmp_path, capsys, document, bot):
    path = tmp_path / "chat.json"
    path.write_text(json.dumps(document), encoding="utf-8-sig")
    assert main(["explain", str(path), "--json", "--bot", bot]) == 0
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(row["text"], row["thread"], row["reason"]) for row in rows] == [
        *(
            ("one", "$1", "mention"),
            ("chatter", "$2", "not_addressed"),
            ("more", "$1", "followed_thread"),
        )
    ]
    assert rows[0]["session"] == rows[2]["session"]
    assert main(["explain", str(path)]) == 0
    assert "answer (free_response)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "problem"), [("{", "not valid JSON"), ("[1]", "neither an Element export")]
)
def test_other_json_is_named(tmp_path, capsys, text, problem):
    (tmp_path / "chat.json").write_text(text)
    assert main(["explain", str(tmp_path / "chat.json")]) == 1
    assert problem in capsys.readouterr().err
