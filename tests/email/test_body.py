import base64
import binascii
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from threadwise.adapters.email import mime
from threadwise.adapters.email.body import CUT_MARK, Body, TooComplex, parse, read_body
from threadwise.domain.conversation.turn import File

WROTE = "On Tue, 4 Mar 2025 at 09:15, Bot <bot@example.com> wrote:"
HEADERS = "From: Bot <bot@example.com>\nSent: 4 March 2025 09:15\nTo: Ann\nSubject: Plan"
PDF = "Content-Type: application/pdf; name=a.pdf\nContent-Transfer-Encoding: base64\n\nJVBERg=="


def read(text, subject="Re: Plan", kind="text/plain"):
    mail = f"Subject: {subject}\nContent-Type: {kind}; charset=utf-8\n\n{text}"
    return read_body(parse(mail.replace("\n", "\r\n").encode()))


def multipart(kind, *parts, boundary="b"):
    inside = "".join(f"--{boundary}\n{part}\n" for part in parts)
    return f"Content-Type: multipart/{kind}; boundary={boundary}\n\n{inside}--{boundary}--\n"


@pytest.mark.parametrize(
    "introduction",
    [
        WROTE,
        WROTE.replace("<", "<\n"),
        WROTE.replace("> ", "\n> "),
        "Le mar. 4 mars 2025 à 09:15, Bot <bot@example.com> a écrit\xa0:",
        "Am 04.03.25 um 09:15 schrieb Bot:",
        "Bot <bot@example.com> schrieb am Di., 4. März 2025,\n09:15:",
        "El mar, 4 mar 2025 a las 9:15, Bot (<bot@example.com>) escribió:",
        "Op di 4 mrt 2025 om 09:15 schreef Bot <bot@example.com>:",
        "tir. 4. mar. 2025 kl. 09:15 skrev Bot <bot@example.com>:",
        "вт, 4 мар. 2025 г. в 09:15, Bot <bot@example.com>:",
        "2025年3月4日(火) 9:15 Bot <bot@example.com>:",
        "Bot <bot@example.com> 于2025年3月4日周二 09:15写道：",
        "2025년 3월 4일 (화) 오전 9:15, Bot <bot@example.com>님이 작성:",
        "Bot <bot@example.com>, 4 Mar 2025 Sal, 09:15 tarihinde şunu yazdı:",
        "-----Ursprüngliche Nachricht-----",
        HEADERS,
        "发件人： Bot\n发送时间： 2025年3月4日 9:15\n收件人： Ann\n主题： Plan",
        "Nuo: Bot <bot@example.com>\nIšsiųsta: 2025-03-04 09:15\nKam: ann@example.org\nTema: Plan",
    ],
)
@pytest.mark.parametrize("mark", ["> ", ""])
def test_a_trailing_quote_goes(introduction, mark):
    body = read(f"Yes, on 5 March 2025 at 10:00\n{introduction}\n\n{mark}Shall we?\n")
    assert body.text == "Yes, on 5 March 2025 at 10:00"
    assert body.quoted.endswith("\nShall we?")


@pytest.mark.parametrize(
    "ending",
    [
        "-- \nAnn Lee\nExample Ltd",
        "--\nAnn Lee",
        "Sent from my iPhone",
        "Von meinem iPad gesendet",
        "Get Outlook for Android<https://example.com/app>",
        f"Sent from my phone, please excuse typos\n\n{WROTE}\n> Shall we?",
        f"{WROTE}\n> Shall we?\n\n-- \nAnn",
        "Bot <bot@example.com> writes:\n\n> Shall we?\n______\nThe plans mailing list",
        f"{WROTE}\n> ---- Forwarded message ----\n> Shall we?",
    ],
)
def test_what_trails_goes(ending):
    assert read(f"Yes.\n\nThanks,\nAnn\n\n{ending}\n").text == "Yes.\n\nThanks,\nAnn"


@pytest.mark.parametrize(
    "text",
    [
        f"Hi\n\n{WROTE}\n> Monday?\nno\n> Tuesday?\n\nYes.",
        f"My answers are below.\n\n{HEADERS}\n\nMonday? No.",
        f"{HEADERS}\n\nMonday? No.",
        f"Look.\n\n---------- Forwarded message ---------\n{HEADERS}\n\nHello\n\n{WROTE}\n> Hi",
        "Look.\n\nBegin forwarded message:\n\n> From: Bob\n>\n> Hello",
        "Book this.\n\nFrom: Oslo\nTo: Rome\nDate: 4 March 2025\n\nA window seat.",
        "Hi.\nOn 4 March 2025 I wrote to bob@example.org about this:\nthe roof leaks",
        "Hi.\nOn 4 March 2025 at 09:15 the server wrote:\ndisk full",
        "On 3 May 2024 you promised a refund and later you wrote:\n> No refunds",
        "Translate this:\n> Guten Tag",
        "Bitte übersetzen.\n--\nDie Lieferung kommt am Montag.",
        "请翻译\n--\n货物将在星期一到达。",
        "Numbers:\nQ1 5\n--\nQ2 7\nQ3 9",
        "One thing.\n--\nAnd there is another thing that I need.",
        "Sent from my iPhone and it never arrived",
        "Get Windows 11",
        f"Parse this\n```\n{HEADERS}\n```\nplease",
    ],
)
def test_words_stay(text):
    assert read(text) == Body(text)


def test_an_answer_typed_under_the_attribution_stays():
    assert read(f"Hi\n\n{WROTE}\nYes, gladly.\n\n> Shall we?").text.endswith("Yes, gladly.")


def test_a_dated_line_above_a_short_attribution_stays():
    assert read("On 5 March 2025 then\nBot wrote:\n> When?").text == "On 5 March 2025 then"


def test_a_postscript_under_the_signature_stays():
    assert read("Yes.\n-- \nAnn\n\nPS: bring cake").text == "Yes.\n\nPS: bring cake"


def test_the_subject_tells_a_forward_or_a_new_mail():
    assert read(f"Look.\n\n{HEADERS}\n\nHello", subject="WG: Plan").text.endswith("Hello")
    assert read("Why?\n\n>>> 1 / 0", subject="Python").text.endswith("1 / 0")


def test_html():
    body = read(
        "<head><title>x</title><style>p {}</style></head><!-- <p>no -->"
        '<p>Fish &amp; <a title="a>b" href="https://example.org/c">chips</a> if 1 < 2</p>'
        "<ol><li>one<li><div>two</div></ol><table><tr><td>a<td>b</table>"
        '<blockquote style="border:none">indented</blockquote>'
        f"<div>{WROTE.replace('<', '&lt;')}</div><blockquote>Shall we?</blockquote>",
        kind="text/html",
    )
    assert body == Body(
        "Fish & chips <https://example.org/c> if 1 < 2\n\n1. one\n2. two\n\na | b\n\nindented",
        f"{WROTE}\nShall we?",
    )


def test_flowed():
    assert read("one \ntwo\n-- \nAnn", kind="text/plain; format=flowed").text == "one two"
    assert read("to \ngether", kind="text/plain; format=flowed; delsp=yes").text == "together"


def test_text_around_files():
    both = multipart("alternative", "\nBefore", "Content-Type: text/html\n\nTwice", boundary="bb")
    mail = multipart("mixed", both, PDF, "\nAfter", "Content-Type: image/png\n\nPNG")
    files = (
        File("a.pdf", b"%PDF", "application/pdf"),
        File("attachment-2.png", b"PNG", "image/png"),
    )
    assert read_body(parse(mail.encode())) == Body("Before\n\nAfter", "", files, "Twice")


def test_an_empty_plain_part_yields_to_html():
    mail = multipart("alternative", "\n ", "Content-Type: text/html\n\n<b>Hello</b>")
    assert read_body(parse(mail.encode())).text == "Hello"


@pytest.mark.parametrize(
    ("parameter", "name"),
    [
        ('filename="a; \\"b\\".txt"', 'a; "b".txt'),
        ("filename=two words.txt; size=1", "two words.txt"),
        ("filename*=iso-8859-1'de'gr%FCn.txt", "grün.txt"),
        ("filename*1*=%BCn.txt;\n filename*0*=utf-8''gr%C3", "grün.txt"),
        ('filename="=?utf-8?q?gr=C3=BCn.txt?="', "grün.txt"),
        ('filename="grün.txt"', "grün.txt"),
        ('filename="../../notes.txt"', "notes.txt"),
    ],
)
def test_file_names(parameter, name):
    body = read_body(parse(f"Content-Disposition: attachment; {parameter}\n\nx".encode()))
    assert [file.name for file in body.files] == [name]


@pytest.mark.parametrize("is_encoded", [False, True])
def test_an_attached_message_is_read_and_handed_on_unchanged(is_encoded):
    inner = "Subject: Roof\n" + multipart(
        "mixed", f"\nIt leaks.\n{WROTE}\n> Well?", PDF, boundary="c"
    )
    encoded = "Content-Transfer-Encoding: base64\n\n" + base64.b64encode(inner.encode()).decode()
    part = "Content-Type: message/rfc822; name=roof.eml\n" + (
        encoded if is_encoded else f"\n{inner}"
    )
    body = read_body(parse(multipart("mixed", "\nLook.", part).encode()))
    assert body.text.endswith(f"Subject: Roof\n\nIt leaks.\n{WROTE}\n> Well?")
    assert [(f.name, f.data) for f in body.files] == [
        ("roof.eml", inner.encode()),
        ("a.pdf", b"%PDF"),
    ]


@pytest.mark.parametrize(
    "mail",
    [
        b"Hello",
        b"Subject: a\nHello",
        b"From ann Tue Mar  4 09:15:00 2025\nSubject: a\n\nHello",
        b"Subject: a\nnot a header\nContent-Transfer-Encoding: base64 \n\nSGVsbG8",
        b"Content-Type: multipart/mixed; boundary=never\n\nHello",
        b"Content-Type: multipart/mixed; boundary=b\n\n--b\n\nHello",
        b"Content-Type: text/plain; charset=unknown-8bit; name*\n\nHello",
    ],
)
def test_broken_mail_keeps_its_words(mail):
    assert read_body(parse(mail)).text == "Hello"


def test_limits():
    def nested(depth):
        opening = "Content-Type: multipart/mixed; boundary=b{0}\n\n--b{0}\n"
        return ("".join(opening.format(n) for n in range(depth)) + "\nHello").encode()

    assert read_body(parse(nested(mime.MAX_DEPTH))).text == "Hello"
    parse(multipart("mixed", *["\nx"] * mime.MAX_PARTS).encode())
    for mail, limit in [
        (nested(1200), f"{mime.MAX_DEPTH} deep"),
        (multipart("mixed", *["\nx"] * (mime.MAX_PARTS + 1)).encode(), "1,000 parts"),
        (b"X: y\n" * mime.MAX_HEADER_BYTES, "bytes of headers"),
    ]:
        with pytest.raises(TooComplex, match=limit):
            parse(mail)


@pytest.mark.parametrize("kind", ["text/plain", "text/html"])
@pytest.mark.parametrize(
    "unit", ["<a ", "<!--", "<blockquote>x", "> ", "-", "1 wrote:\n", "From: a\n"]
)
def test_an_awkward_body_is_cut_quickly(unit, kind):
    started = time.process_time()
    assert read(unit * (2_000_000 // len(unit)), kind=kind).text.endswith(CUT_MARK)
    assert time.process_time() - started < 10


PIECES = [
    *(WROTE, HEADERS, PDF, "\n", "\n\n", "> ", "-- ", "--b", "--b--", "<", "<pre>", "</a>", "&#0;"),
    *("Content-Type: text/html", "Content-Type: message/rfc822", multipart("mixed")[:-6], "\0"),
]


@given(st.lists(st.sampled_from([piece.encode() for piece in PIECES]) | st.binary(max_size=5)))
def test_any_mail_gives_storable_text(pieces):
    body = read_body(parse(b"".join(pieces)))
    assert b"\0" not in (body.text + body.quoted).encode()
    assert "could not be read" not in body.text


def test_a_large_uuencoded_file_is_whole():
    head = b"Content-Type: a/b; name=x\nContent-Transfer-Encoding: x-uuencode\n\nbegin 644 x\n"
    (file,) = read_body(parse(head + binascii.b2a_uu(b"a" * 45) * 5_000 + b"`\nend\n")).files
    assert file.data == b"a" * 45 * 5_000
