import json
import mailbox
import os
import subprocess
import sys

import pytest

from threadwise.app.cli import main


def mail(number, sender, day, *headers):
    head = [
        f"From: {sender}",
        "To: bot@example.org",
        f"Message-ID: <{number}@x>",
        f"Date: {day} Jan 2026 10:00 +0000",
    ]
    return "\n".join([*head, "Subject: Plan \x1b[2J", *headers, "", f"From mail {number}", ""])


MAILS = [
    mail(3, "cy@example.net", 3, "References: <1@x> <2@x>"),
    mail(1, "ann@example.org", 1, "Cc: bo@example.org"),
    mail(2, "bo@example.org", 2),
    mail(4, "ann@example.org", 4, "Auto-Submitted: auto-replied"),
]


@pytest.fixture
def explain(capsys):
    def explain(*arguments):
        assert main(["explain", "--json", *map(str, arguments)]) == 0
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return explain


@pytest.fixture
def folder(tmp_path):
    for number, text in enumerate(MAILS):
        (tmp_path / f"{number}.eml").write_text(text)
    return tmp_path


def test_threads_are_joined_over_the_whole_input_while_sessions_stay_apart(explain, folder):
    rows = explain(folder)
    assert [row["thread"] for row in rows] == ["<1@x>", "<1@x>", "<1@x>", "<4@x>"]
    assert len({row["session"] for row in rows}) == 4
    assert (rows[3]["automatic"], rows[3]["verdict"], rows[3]["reply"]) == (True, "ignore", None)
    assert rows[0] == {
        "source": str(folder / "1.eml"),
        "id": "<1@x>",
        "sender": "ann@example.org",
        "subject": "Plan [2J",
        "text": "From mail 1",
        "context": [],
        "attachments": [],
        "automatic": False,
        "thread": "<1@x>",
        "session": "email/thread/ann@example.org/<1@x>",
        "verdict": "answer",
        "reason": "direct",
        "reply": {"to": ["ann@example.org"]},
    }


@pytest.mark.parametrize("kind", [mailbox.mbox, mailbox.Maildir])
def test_mbox_and_maildir_are_read_in_date_order(explain, tmp_path, kind):
    box = kind(tmp_path / "box")
    for text in MAILS:
        box.add(text)
    box.close()
    assert [row["text"] for row in explain(tmp_path / "box")] == [
        f"From mail {n}" for n in (1, 2, 3, 4)
    ]


MBOX = "".join(
    f"From ann@example.org Thu Jan  1 10:00:00 2026\n{text.replace('From mail', '>From mail')}\n"
    for text in MAILS
)


@pytest.mark.parametrize(
    "saved",
    [
        MBOX.encode("utf-8-sig"),
        MBOX.replace("\n", "\r\n").encode(),
        MBOX.replace("\n", "\r").encode(),
        f"\n{MBOX}".encode(),
        MBOX.replace("ann@example.org Thu Jan  1 10:00:00 2026", "").encode(),
    ],
    ids=["byte-order mark", "CRLF", "CR", "blank line", "bare separators"],
)
def test_an_mbox_that_was_saved_again_keeps_every_mail(explain, tmp_path, saved):
    (tmp_path / "box").write_bytes(saved)
    assert [(row["id"], row["text"]) for row in explain(tmp_path / "box")] == [
        (f"<{n}@x>", f"From mail {n}") for n in (1, 2, 3, 4)
    ]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_mail_in_a_wide_encoding_is_refused_by_name(tmp_path, capsys, encoding):
    (tmp_path / "box").write_text(MBOX, encoding)
    assert main(["explain", str(tmp_path / "box")]) == 1
    assert "box is not a mail: it does not start with a header in UTF-8" in capsys.readouterr().err


def test_a_configuration_applies_without_its_secrets(explain, folder):
    (folder / "bot.toml").write_text("""
        [email]
        address = "bot@example.org"
        password = "${NOT_SET}"
        imap_url = "imaps://mail.example.org"
        smtp_url = "smtps://mail.example.org"
        allow = ["@example.org"]
        sender_authentication = "off"
    """)
    rows = explain(folder, "--config", folder / "bot.toml")
    assert rows[0]["reply"] == {"to": ["ann@example.org"], "cc": ["bo@example.org"]}
    assert rows[2]["reason"] == "sender_not_allowed"


def test_letters_that_the_terminal_lacks_are_escaped(tmp_path):
    (tmp_path / "a.eml").write_bytes(b"From: ann@example.org\nSubject: =?utf-8?q?Caf=C3=A9?=\n\nhi")
    command = [sys.executable, "-m", "threadwise", "explain", tmp_path]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert rb"Caf\xe9" in output


def test_trees_are_drawn_and_a_bad_file_is_named(folder, capsys):
    (folder / "photo.eml").write_bytes(b"\x89PNG")
    (folder / "export.mbox").touch()
    assert main(["explain", str(folder), str(folder / "missing")]) == 1
    out, errors = capsys.readouterr()
    assert "├── answer (direct) ann@example.org  From mail 1" in out
    assert "\x1b" not in out
    assert "photo.eml is not a mail" in errors
    assert "export.mbox is empty" in errors
    assert "missing: No such file" in errors
