"""A generated mailbox: interleaved threads, replies that quote, signatures, HTML and attachments."""

import base64
import html
import quopri
import textwrap
from collections.abc import Iterator
from email.header import Header
from email.utils import formataddr, formatdate
from pathlib import Path
from random import Random

from attrs import frozen

_WORDS = """the a we you to of and for with on in is will can should not please after before plan
release budget meeting review customer draft numbers Friday server invoice contract team change
update question schedule report test café naïve agree send check move discuss confirm""".split()  # noqa: SIM905
_FIRST_NAMES = ("Ann", "Bo", "Cy", "Zoë", "Jürgen", "Mei", "Omar", "Priya", "Sam", "Tomás")
_LAST_NAMES = ("Adams", "Berg", "Chen", "Diaz", "Evans", "Fischer", "Gupta", "Haddad")
_OPEN_THREADS = 50
_QUOTED_LINES = 60


@frozen
class _Person:
    name: str
    address: str
    header: str


@frozen
class _Letter:
    ids: tuple[str, ...]
    """Its ancestors', then its own."""
    people: list[_Person]
    """The author first."""
    subject: str
    date: str
    written: str
    attribution: str = ""
    quoted: str = ""

    @property
    def text(self) -> str:
        quote = textwrap.indent(self.quoted, "> ", lambda _: True)
        return f"{self.written}\n\n{self.attribution}\n{quote}" if quote else self.written

    @property
    def markup(self) -> str:
        def lines(text: str) -> str:
            return "".join(f"<div>{html.escape(line) or '<br>'}</div>" for line in text.split("\n"))

        quote = (
            f'<div class="gmail_quote"><div class="gmail_attr">{html.escape(self.attribution)}</div>'
            f'<blockquote class="gmail_quote" style="margin:0 0 0 .8ex">{lines(self.quoted)}'
            "</blockquote></div>"
        )
        return f'<div dir="ltr">{lines(self.written)}</div>{quote if self.quoted else ""}'


def write_mbox(path: Path, count: int) -> int:
    """Always the same mails. Returns the number of threads."""
    random, roots = Random(1), set()
    with path.open("wb") as file:
        for letter in _letters(random, count):
            roots.add(letter.ids[0])
            file.write(f"From {letter.people[0].address} Mon Jan  5 10:00:00 2026\n".encode())
            file.write(f"{_headers(letter)}{_body(letter, random)}\n\n".encode())
    return len(roots)


def _letters(random: Random, count: int) -> Iterator[_Letter]:
    """One in four opens a thread; the others reply to the latest mail of a recent one."""
    people = [_person(random, number) for number in range(500)]
    paragraphs = [_paragraph(random) for _ in range(2_000)]
    latest: list[_Letter] = []
    for number in range(count):
        id_, date = (
            f"<{random.getrandbits(96):024x}@mail.example.org>",
            formatdate(1.7e9 + 90 * number),
        )
        is_reply = bool(latest) and random.random() < 0.75
        parent = latest.pop(random.randrange(len(latest))) if is_reply else None
        group = (
            [*parent.people[1:], parent.people[0]]
            if parent
            else random.sample(people, random.randint(2, 4))
        )
        closing = random.choice(["Best,\n{}", "Thanks,\n{}", "-- \n{}\nExample Ltd, +1 555 0100"])
        body = random.sample(paragraphs, random.randint(1, 3))
        written = "\n\n".join([f"Hi {group[-1].name},", *body, closing.format(group[0].name)])
        if parent:
            author = parent.people[0]
            attribution = f"On {parent.date[:22]}, {author.name} <{author.address}> wrote:"
            quoted = "\n".join(parent.text.split("\n")[:_QUOTED_LINES])
            subject = f"Re: {parent.subject.removeprefix('Re: ')}"
            letter = _Letter((*parent.ids, id_), group, subject, date, written, attribution, quoted)
        else:
            subject = " ".join(random.sample(_WORDS, 4)).capitalize()
            letter = _Letter(
                (id_,),
                group,
                subject if subject.isascii() else Header(subject, "utf-8").encode(),
                date,
                written,
            )
        latest = [*latest[-_OPEN_THREADS:], letter]
        yield letter


def _person(random: Random, number: int) -> _Person:
    name = f"{random.choice(_FIRST_NAMES)} {random.choice(_LAST_NAMES)}"
    address = f"person{number}@example.org"
    return _Person(name, address, formataddr((name, address)))


def _paragraph(random: Random) -> str:
    sentences = (
        " ".join(random.choices(_WORDS, k=random.randint(6, 16))).capitalize()
        + random.choice("..?")
        for _ in range(random.randint(1, 4))
    )
    return textwrap.fill(" ".join(sentences), 72)


def _headers(letter: _Letter) -> str:
    (author, *copied, recipient), (*ancestors, id_) = letter.people, letter.ids
    received = (
        f"from mail.example.org ([192.0.2.7])\n\tby mx.example.org with ESMTPS;\n\t{letter.date}"
    )
    headers = [
        ("Return-Path", f"<{author.address}>"),
        *[("Received", received)] * 3,
        (
            "Authentication-Results",
            "mx.example.org;\n\tdkim=pass header.d=example.org;\n\tdmarc=pass header.from=example.org",
        ),
        (
            "DKIM-Signature",
            "v=1; a=rsa-sha256; d=example.org; s=mail;" + f"\n\t{id_[1:25] * 3}" * 5,
        ),
        ("From", author.header),
        ("To", recipient.header),
        ("Cc", ", ".join(person.header for person in copied)),
        ("Subject", letter.subject),
        ("Date", letter.date),
        ("Message-ID", id_),
        ("In-Reply-To", "".join(ancestors[-1:])),
        ("References", "\n ".join(ancestors)),
        ("MIME-Version", "1.0"),
    ]
    return "".join(f"{name}: {value}\n" for name, value in headers if value)


def _body(letter: _Letter, random: Random) -> str:
    """Of 20 mails, 12 are plain, 7 have HTML too and 1 has only HTML. One in 20 has a file of 20 kB."""
    kind = random.randrange(20)
    body = _text_part("html", letter.markup) if kind == 0 else _text_part("plain", letter.text)
    if 1 <= kind <= 7:
        body = _multipart("alternative", body, _text_part("html", letter.markup))
    if random.randrange(20) == 0:
        file = (
            'Content-Type: application/pdf\nContent-Disposition: attachment; filename="plan.pdf"\n'
            "Content-Transfer-Encoding: base64\n\n"
            f"{base64.encodebytes(random.randbytes(20_000)).decode()}"
        )
        body = _multipart("mixed", body, file)
    return body


def _text_part(subtype: str, text: str) -> str:
    return (
        f'Content-Type: text/{subtype}; charset="utf-8"\nContent-Transfer-Encoding: quoted-printable\n'
        f"\n{quopri.encodestring(text.encode()).decode()}"
    )


def _multipart(subtype: str, *parts: str) -> str:
    inside = "".join(f"--=_{subtype}\n{part}\n" for part in parts)
    return f'Content-Type: multipart/{subtype}; boundary="=_{subtype}"\n\n{inside}--=_{subtype}--'
