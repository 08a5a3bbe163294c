"""Mail headers, bodies and Authentication-Results."""

import re
from base64 import encodebytes
from email import message_from_bytes
from email.utils import getaddresses

from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.carrying import first_steps
from tests.fuzz.strategies import LONG_NUMBER, soup
from threadwise.adapters.email.body import UNREADABLE_MARK
from threadwise.adapters.email.composing import compose
from threadwise.adapters.email.html import read_html
from threadwise.adapters.email.quotes import split_reply
from threadwise.adapters.email.reading import read
from threadwise.domain.conversation.quotes import unseen
from threadwise.domain.email.authentication import is_authentic
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.rules import EmailRules

POLICY = EmailPolicy(address="bot@example.org", allow="*", sender_authentication="off")
WRITTEN_HEADERS = {
    *("From", "To", "Cc", "Subject", "Date", "Message-ID", "In-Reply-To", "References"),
    *("Auto-Submitted", "X-Auto-Response-Suppress", "MIME-Version", "Content-Type"),
}

# fmt: off
header_values = soup(
    *(bytes([mark]) for mark in b' \t"\\()<>,;:@.=?[]\0\xff'), b"\r\n ", b"\r", b"ann@example.org",
    b"<bo@example.org>", b"bot@example.org", b'"a b"@example.org', "zoë@bücher.example".encode(), b"<>",
    "\u2028".encode(), "\x85".encode(), b"Re: ", b"Fwd: ", b"[x] ", b"=?utf-8?q?", b"=?utf-16?b?", b"=?utf-7?q?+2AA-?=",
    b"?=", b"=0D=0ABcc: eve@example.org", b"=00", b"AAAA", b"x" * 300, b"x " * 500, b"auto-replied",
    b"MAILER-DAEMON", b"Undeliverable: ", b"Out of office: ", b"\x1b$B",
    max_size=8,
)
header_names = st.sampled_from(
    b"From To Cc Reply-To Subject Date Message-ID In-Reply-To References Thread-Index List-Id "
    b"Return-Path Auto-Submitted Precedence Authentication-Results Content-Type".split()
)
prose = soup(
    "\n", "\n", "\n\n", "> ", ">", " ", ":", "-- \n", "--\n", "```\n", "word", "Ann", "ann", "<ann@example.org>",
    "ann@example.org", "(", ")", "<", " wrote:", "wrote", "On 3 May 2024 at 10:00, ", "From: ", "Sent: 3 May 2024\n",
    "To: ", "Subject: ", "-----Original Message-----", "---------- Forwarded message ---------", "____",
    "Sent from my iPhone", "PS ", "\xa0", "\u200e", "Quoting ",
    max_size=25,
)
markup = soup(
    *(f"<{slash}{tag}>" for slash in ("", "/") for tag in ["p", "a", "pre", "ol", "ul", "li", "td", "blockquote", "style"]),
    "<", ">", '"', "<!--", "-->", "<br>", "<hr>", '<a href="https://example.org">', "&#", "&#x", "&amp;", "0",
    "d800;", "110000;", LONG_NUMBER, "word", " ",
    max_size=20,
)
content_types = st.tuples(
    st.sampled_from([b"text/plain", b"text/html", b"image/png", b"message/rfc822", b"message/delivery-status", b""]),
    soup(
        b"; charset=", b"; name=", b"; name*=", b"; name*0*=", b"; name*1=", b"utf-8''", b"utf-16", b"utf-7",
        b"iso-2022-jp", b"idna", b"%00", b"%ff", b'"', b"../", b"; format=flowed", b"; delsp=yes", b"=?x?b?AA?=",
        max_size=5,
    ),
).map(b"".join)
# fmt: on
contents = st.binary() | (prose | markup).map(lambda text: text.encode(errors="surrogatepass"))


@st.composite
def leaves(draw):
    encoding = draw(st.sampled_from([b"8bit", b"base64", b"quoted-printable", b"x-uuencode"]))
    data = draw(contents)
    if encoding == b"base64" and draw(st.booleans()):
        data = encodebytes(data)
    head = b"Content-Type: %b\r\nContent-Transfer-Encoding: %b" % (draw(content_types), encoding)
    return head + b"\r\n\r\n" + b"begin 644 x\n" * (encoding == b"x-uuencode") + data


@st.composite
def containers(draw, children):
    kind = draw(st.sampled_from([b"mixed", b"alternative", b"digest", b"report", None]))
    if kind is None:
        return b"Content-Type: message/rfc822\r\n\r\n" + draw(children)
    boundary = draw(st.sampled_from([b"a", b"b", b"ab"]))
    parts = [b"\r\n--%b\r\n%b" % (boundary, part) for part in draw(st.lists(children, max_size=3))]
    end = draw(st.sampled_from([b"", b"\r\n--%b--" % boundary]))
    return b"Content-Type: multipart/%b; boundary=%b\r\n%b%b" % (
        (kind, boundary, b"".join(parts), end)
    )


@given(st.dictionaries(header_names, header_values, max_size=5))
def test_any_headers_are_read_and_answered_with_a_well_formed_mail(headers):
    headers = {b"From": b"ann@example.org", b"To": b"bot@example.org"} | headers
    mail = read(b"".join(b"%b: %b\r\n" % header for header in headers.items()) + b"\r\nhello")
    assert mail.unreadable is None
    for step in first_steps(EmailRules(POLICY), [mail]):
        raw = compose(step, POLICY)
        head = raw.partition(b"\r\n\r\n")[0].split(b"\r\n")
        assert all(len(line) <= 998 and not re.search(b"[\0\r\n]", line) for line in head)
        reply = message_from_bytes(raw)
        assert set(reply.keys()) <= WRITTEN_HEADERS
        assert reply.get_content_type() == "multipart/alternative"
        assert len(getaddresses([str(reply["To"])])) == 1


@given(
    st.recursive(leaves(), containers, max_leaves=4), st.sampled_from([b"ann", b"mailer-daemon"])
)
def test_any_body_is_read_and_stored(body, sender):
    mail = read(b"From: %b@example.org\r\nIn-Reply-To: <a@b>\r\n%b" % (sender, body))
    assert mail.unreadable is None
    assert UNREADABLE_MARK not in mail.text  # it stands for an exception
    assert not any(re.search(r"[/\\\0-\x1f]", file.name) for file in mail.files)
    assert len(first_steps(EmailRules(POLICY), [evolve(mail, automatic=None)])) == 1


@given(prose, st.sampled_from(["new", "reply", "forward", "attached"]))
def test_parting_text_from_its_quote_invents_no_words(text, purpose):
    new, quoted = split_reply(text, purpose)
    assert set(new.split()) <= set(text.split())
    assert set(unseen(quoted, [new]).split()) <= set(quoted.split())


@given(markup)
def test_text_before_any_markup_is_kept(html):
    assert read_html(f"first{html}")[0].startswith("first")


# fmt: off
claims = soup(
    *' ;()"\\=<>@', "\r\n ", "dmarc=pass", "dkim=pass", "spf=pass", " header.from=example.org",
    " header.d=example.org", " smtp.mailfrom=ann@example.org", "mx.example.org",
)
# fmt: on


@given(claims, st.sampled_from(["({})", 'reason="{}"', 'smtp.mailfrom="{}"@example.net']), claims)
def test_nothing_that_a_sender_chose_can_pass_for_a_verdict(claim, place, own_header):
    escaped = re.sub(r'[\\"()]', r"\\\g<0>", claim)
    header = (
        f"mx.example.org; spf=pass {place.format(escaped)} smtp.mailfrom=example.net; dkim=none"
    )
    assert not is_authentic("ann@example.org", [header, own_header], ["mx.example.org"])
    vouching = f"{header}; dmarc=pass header.from=example.org"
    assert is_authentic("ann@example.org", [vouching, own_header], ["mx.example.org"])


@given(claims)
def test_any_header_passes_only_if_it_says_so(header):
    verdict = is_authentic("ann@example.org", [header], [], trust_topmost=True)
    assert not verdict or "=pass" in header
