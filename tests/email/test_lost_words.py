"""Each word and file of a mail reaches the agent, or a note names what is missing."""

import subprocess
from html import escape
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.domain.desk import letter, mail_desk
from tests.email.formats import (
    attribute,
    enveloped,
    html,
    multipart,
    part,
    plain,
    signed,
    tnef,
    winmail,
)
from threadwise.adapters.email.reading import read
from threadwise.domain.conversation.history import merge_context
from threadwise.domain.conversation.turn import HistoryEntry
from threadwise.domain.routing import pauses, slots
from threadwise.domain.routing.keys import digest

HEAD = b"From: ann@example.org\nTo: bot@example.org\nMessage-ID: <1@x>\nSubject: %b\n"
WROTE = "On Tue, 4 Mar 2025 at 09:15, Bo <bo@example.org> wrote:"
ASKED = "Room 12 has no heating."
RUSSIAN = "Пришлите счёт"
PDF = part("application/pdf; name=a.pdf", b"%PDF")


def mail(body, subject="Re: Plan"):
    return read(HEAD % subject.encode() + body)


def given_to_agent(body, subject="Re: Plan", history=()):
    request = mail_desk().receive(mail(body, subject)).effects[0].request
    message = request.message
    return message, merge_context(request.context, history=history, message_id=message.id)


def told(context, kind):
    return "\n".join(line.text for line in context if line.kind == kind)


@pytest.mark.parametrize(
    "body",
    [
        *(
            multipart("alternative", plain(stub), html(f"<p>{ASKED}"))
            for stub in (
                "\xa0\u200b\n",
                "Please use an html capable mail program. Room 12 has no",
                "Diese Nachricht kann nicht angezeigt werden.",
                "View it at https://example.org/room/12/has/no/heating",
            )
        ),
        multipart("alternative", plain(""), multipart("related", html(ASKED))),
        multipart("alternative", plain(ASKED), html("<p>&nbsp;")),
        part("text/plain; name=message.txt", ASKED),
        multipart("mixed", part("text/html; name=a", ASKED, "Content-Disposition: inline")),
        multipart("alternative", plain(""), part("text/html; name=body.html", ASKED)),
        signed(plain(ASKED)),
        signed(signed(html(ASKED)), "application/x-pkcs7-mime"),
        signed(plain(ASKED), "application/octet-stream; name=smime.p7m"),
        part("text/plain", ASKED.encode("utf-16")),
        winmail(tnef(text=ASKED)),
        multipart("mixed", plain(ASKED), winmail(tnef(rtf=rf"{{\rtf1\ansi {ASKED}\par}}"))),
        multipart(
            "mixed",
            plain(""),
            part("application/octet-stream; name=ATT1.dat", tnef(html=ASKED.encode())),
        ),
    ],
    ids=count(),
)
def test_the_text_is_found_once(body):
    message, context = given_to_agent(body)
    assert (message.text, message.files, told(context, "note")) == (ASKED, (), "")
    assert ASKED not in told(context, "quote")


@pytest.mark.parametrize(
    "body",
    [
        part("text/html", f'<meta charset="koi8-r">{RUSSIAN}'.encode("koi8-r")),
        part(
            "text/html; charset=us-ascii",
            f"<META content='text/html; CHARSET=cp1251'>{RUSSIAN}".encode("cp1251"),
        ),
        part("text/html", f'<?xml version="1.0" encoding="cp866"?>{RUSSIAN}'.encode("cp866")),
        part("text/html", f"<meta charset=utf-16>{RUSSIAN}"),
        html(f"<meta charset=koi8-r>{RUSSIAN}"),
        winmail(tnef(html=RUSSIAN.encode("iso8859-5"), page=28595)),
    ],
    ids=count(),
)
def test_a_charset_is_found_wherever_it_is_named(body):
    assert mail(body).text == RUSSIAN


@pytest.mark.parametrize(
    ("body", "context"),
    [
        (plain(f"{ASKED}\n-- \nAnn\n\nCancel order 7 too."), "Ann\nCancel order 7 too."),
        (multipart("alternative", plain(ASKED), html(f"<p>{ASKED}<p>Nor light.")), "Nor light."),
        (
            multipart(
                "alternative",
                plain(ASKED),
                html('<a href="https://x.org/?a&amp;b">Room 12</a> has no heating.'),
            ),
            "Room 12 <https://x.org/?a&b> has no heating.",
        ),
        (multipart("alternative", plain(ASKED), html(f"<b>{ASKED}</b>")), ""),
        (html('<a href="tel:+4712">Room 12</a> has no heating.'), "Room 12 <tel:+4712>"),
        (
            html(
                f'{ASKED}<a href=https://x.org/a><img alt="plan" src="https://x.org/b"></a><img src=https://x.org/c width=1>'
            ),
            "[image: plan] <https://x.org/b>\nlink <https://x.org/a>",
        ),
        (
            multipart("mixed", plain(ASKED), before="This is a MIME message.", after="Soon!"),
            "Soon!",
        ),
        (
            multipart("mixed", plain(ASKED), part("message/delivery-status", "Status: 5.1.1")),
            "Status: 5.1.1",
        ),
    ],
    ids=count(),
)
def test_what_is_not_the_new_text_is_context(body, context):
    message, lines = given_to_agent(body)
    assert (message.text, told(lines, "quote")) == (ASKED, context)


def test_words_below_dashes_are_not_taken_for_known():
    history = [HistoryEntry(role="assistant", text="Shall I invite Mira Lund?")]
    _, context = given_to_agent(plain("Invite:\nthese\n--\nMira Lund"), history=history)
    assert [(line.text, line.sender) for line in context] == [("Mira Lund", "ann@example.org")]


def test_a_mail_that_is_kept_during_a_pause_has_its_signature_and_notes():
    desk = mail_desk()
    session = desk.receive(mail(plain("hello"))).session
    desk.store(pauses.PAUSED.put(session, value=pauses.Paused(by="bo", since=0)))
    body = multipart("mixed", plain("Hello\n-- \nAnn\nOrder 7"), enveloped())
    (kept,) = desk.receive(mail(body)).effects
    assert all(words in kept.line.text for words in ("Hello", "Order 7", "is encrypted"))


def test_files_are_taken_out_of_their_wrappers_and_stay_files():
    body = multipart(
        "mixed",
        part("text/plain; name=log.txt", "log", "Content-Disposition: inline"),
        html(f'{ASKED}<img src="data:image/png;base64,UE5H">'),
        signed(multipart("mixed", PDF)),
        winmail(
            tnef(
                files=[("Übersicht.csv", b"a\0")],
                attached=tnef(text="Old", files=[("b", b"bytes")]),
            )
        ),
    )
    message, context = given_to_agent(body)
    assert [(file.name, file.data) for file in message.files] == [
        *(("log.txt", b"log"), ("attachment-2.png", b"PNG"), ("a.pdf", b"%PDF")),
        *(("Übersicht.csv", b"a\0"), ("b", b"bytes")),
    ]
    assert (message.text.split("\n\n")[::2], context) == ([ASKED, "Old"], ())


def test_a_file_in_a_winmail_property_keeps_its_last_zeros():
    assert [file.data for file in mail(winmail(tnef(stored=b"PK\5\6\0\0"))).files] == [
        b"PK\5\6\0\0"
    ]


def test_a_signed_document_is_a_file():
    (file,) = mail(signed(b"%PDF", "application/pkcs7-mime; name=deed.pdf.p7m")).files
    assert file.name == "deed.pdf.p7m"


def test_rtf_keeps_its_links_and_characters():
    link = r'{\field{\*\fldinst{HYPERLINK "https://x.org/%s"}}{\fldrslt{\ul %s}}}'
    rtf = (
        rf"{{\rtf1\ansi gr\'fcn {link % ('a', 'one')} and {link % ('b', 'two')} \u-10179?\u-9139?}}"
    )
    text = mail(winmail(tnef(rtf=rtf))).text
    assert text == "grün <https://x.org/a> one and <https://x.org/b> two 👍"


@pytest.mark.parametrize(
    ("body", "note", "files"),
    [
        (enveloped(), "encrypted", ["smime.p7m"]),
        (
            multipart(
                "encrypted",
                part("application/pgp-encrypted", "Version: 1"),
                part("a/b; name=m.asc", "x"),
            ),
            "encrypted",
            ["m.asc"],
        ),
        (plain("-----BEGIN PGP MESSAGE-----\n\nhQEM\n-----END PGP MESSAGE-----"), "encrypted", []),
        (part("application/pkcs7-mime; name=smime.p7m", "junk"), "S/MIME could not", ["smime.p7m"]),
        (winmail(b"junk"), "winmail.dat could not", ["winmail.dat"]),
        (
            winmail(tnef() + attribute(1, 0x69003, b"\xff" * 4)),
            "winmail.dat could not",
            ["winmail.dat"],
        ),
        (winmail(tnef(files=[("a", b"a" * 99)])[:-20]), "damaged", ["winmail.dat", "a"]),
        (multipart("mixed", *[signed(plain("a"))] * 6), "too many wrapped", ["smime.p7m"]),
        (part("text/plain; charset=utf-8", "é".encode() + b"\xff"), "could not be decoded", []),
        (plain("a" * 200_001), "text was cut", []),
        (multipart("mixed", *[plain("a" * 100_001)] * 2), "text was cut", []),
        (plain(f"Yes\n\n{WROTE}\n> {'a' * 20_001}"), "quote was cut", []),
        (plain(f"Yes\n-- \n{'a' * 20_001}"), "signature was cut", []),
    ],
    ids=count(),
)
def test_what_cannot_be_given_is_named(body, note, files):
    message, context = given_to_agent(body)
    assert note in told(context, "note")
    assert [file.name for file in message.files] == files


def test_a_mail_that_a_release_stored_keeps_its_record_though_it_is_now_read_otherwise():
    desk, again = mail_desk(), mail(signed(plain(ASKED)))
    (key,) = (key for key in mail_desk().receive(again).remember if key.startswith(slots.COPY.kind))
    desk.store({key: ["<1@x>as-released", False]})
    assert desk.receive(again).id == desk.receive(again).id == "<1@x>as-released"
    assert desk.receive(mail(plain("Another mail under the same id"))).id != "<1@x>as-released"


def test_a_list_s_mail_that_a_release_stored_under_the_list_keeps_its_record():
    desk = mail_desk(allow_lists="team.example.org")
    again = letter(group="Team@example.org", list_id="team.example.org", is_bulk=True)
    likeness = digest("<1@x>", "team@example.org", "")
    desk.store(slots.COPY.put(likeness, value=["<1@x>as-released", True]))
    assert desk.receive(again).id == "<1@x>as-released"


LINES = [
    *(
        "{}",
        "{} {}.",
        "{}?",
        "{}:",
        "",
        "",
        "--",
        "-- ",
        "_" * 32,
        "PS: {}",
        "```",
        "Sent from my iPhone",
    ),
    *("> {}", ">> {}", "| {}", WROTE, "-----Original Message-----", "To unsubscribe, see {}"),
    "From: Bo <bo@example.org>\nSent: 4 March 2025 09:15\nTo: Ann\nSubject: Plan\n",
    "---------- Forwarded message ---------",
]
MARKUP = [
    *("<p>{}", "<div>{}</div>", "<blockquote>{}</blockquote>", "<li>{}", "<td>{}", "<pre>{}</pre>"),
    *('<a href="https://x.org/{}">{}</a>', '<a href="mailto:{}@x.org">{}', '<img alt="{}">'),
    *('<a href="https://x.org/{}"></a>', "<br>-- <br>{}", f"<p>{escape(WROTE)}<blockquote>{{}}"),
]


class Writer:
    """It numbers each word and file that it puts into a mail."""

    def __init__(self, draw):
        self.draw, self.words, self.files, self.is_encrypted = draw, [], [], False

    def pick(self, *options):
        return self.draw(st.sampled_from(options))

    def word(self):
        self.words.append(f"wört{len(self.words)}x")
        return self.words[-1]

    def text(self, lines=LINES):
        chosen = self.draw(st.lists(st.sampled_from(lines), max_size=8))
        return "\n".join(
            each.format(*(self.word() for _ in range(each.count("{}")))) for each in chosen
        )

    def file(self):
        self.files.append(b"\0file %d" % len(self.files))
        return self.files[-1]

    def leaf(self):
        kind = self.pick("text/plain", "text/plain; format=flowed", "text/html", "image/png")
        charset = self.pick("utf-8", "iso-8859-1")
        text = self.text(MARKUP if "html" in kind else LINES) if "text" in kind else ""
        return part(
            f"{kind}; charset={charset}{self.pick('', '', '; name=a')}",
            text.encode(charset) if "text" in kind else self.file(),
            *self.pick((), ("Content-Disposition: inline",), ("Content-Disposition: attachment",)),
            encoding=self.pick("base64", "quoted-printable", "8bit"),
        )

    def tree(self, depth, wrappers):
        match self.pick("leaf", "multipart", "multipart", *wrappers) if depth else "leaf":
            case "multipart":
                kind = self.pick("mixed", "alternative", "related", "signed")
                children = [self.tree(depth - 1, wrappers) for _ in range(self.pick(1, 2, 3))]
                return multipart(kind, *children, after=self.pick(str, self.word)())
            case "forward":
                inner = f"Subject: {self.word()}\n".encode() + self.tree(depth - 1, wrappers)
                return part("message/rfc822", inner, encoding=self.pick("8bit", "base64"))
            case "signed":
                return signed(self.tree(depth - 1, wrappers))
            case "winmail":
                markup = self.text(MARKUP).encode()
                return winmail(tnef(text=self.text(), html=markup, files=[("a", self.file())]))
            case "encrypted":
                self.is_encrypted = True
                return enveloped()
        return self.leaf()


def assert_nothing_is_lost(data, *wrappers):
    writer = Writer(data.draw)
    message, context = given_to_agent(
        writer.tree(3, wrappers), writer.pick("Plan", "Re: Plan", "Fwd: Plan")
    )
    notes, contents = told(context, "note"), [file.data for file in message.files]
    if "too many wrapped" in notes or "not opened" in notes:
        return
    in_files = [
        each.decode(charset, "replace") for each in contents for charset in ("utf-8", "latin-1")
    ]
    heard = "\n".join([message.text, *(line.text for line in context), *in_files])
    assert [word for word in writer.words if word not in heard] == []
    assert [file for file in writer.files if file not in contents] == []
    assert ("encrypted" in notes) is writer.is_encrypted


@given(st.data())
def test_no_word_or_file_is_lost(data):
    assert_nothing_is_lost(data, "forward", "signed", "encrypted")


@pytest.mark.slow  # each winmail.dat starts a process
@settings(deadline=None)
@given(st.data())
def test_no_word_or_file_is_lost_with_winmail(data):
    assert_nothing_is_lost(data, "forward", "winmail")


def test_a_mail_s_winmail_parts_share_one_time_limit(monkeypatch):
    limits, run = [], subprocess.run

    def watched(*arguments, timeout, **options):
        limits.append(timeout)
        return run(*arguments, timeout=timeout, **options)

    monkeypatch.setattr(subprocess, "run", watched)
    mail(multipart("mixed", winmail(b"junk"), winmail(tnef(text=ASKED))))
    assert limits[0] > limits[1]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        (
            "<s>Monday</s> <del>or <b>Tuesday</b></del> Friday",
            "~~Monday~~ ~~or~~ ~~Tuesday~~ Friday",
        ),
        (
            '<span style="text-decoration: line-through"><span>5</span> or 6</span> 7',
            "~~5~~ ~~or 6~~ 7",
        ),
        ("<strike></strike>No", "No"),
        ("10<sup>3</sup> on the 4<sup>th</sup>", "10^3 on the 4th"),
        ("<ol start=3><li>yes<li value='7'>no<li>maybe</ol>", "3. yes\n7. no\n8. maybe"),
        ("<ol start=x><li>yes</ol>", "1. yes"),
        ("<tr><th>Paid<th>Due<tr><td></td><td>5</td>", "Paid | Due\n| 5"),
        ("<input type=checkbox checked> fish <input type=radio> meat", "[x] fish [ ] meat"),
        ("<select><option>fish<option selected>meat</select>", "[ ] fish [x] meat"),
        ("Name: <input value='Ann'><input type=hidden value=7>", "Name: Ann"),
    ],
)
def test_markup_that_changes_the_meaning_is_kept(markup, text):
    assert mail(html(markup)).text == text
