import pytest

from threadwise.domain.email.addresses import Mailbox, mailboxes, message_ids
from threadwise.domain.email.authentication import is_authentic
from threadwise.domain.email.decoding import decode_base64, decode_bytes, decode_header


@pytest.mark.parametrize("bits", [16, 32])
@pytest.mark.parametrize("order", ["le", "be"])
@pytest.mark.parametrize("text", ["hello", "\ufeff請求"])
def test_the_byte_order_is_read_from_a_mark_or_guessed(bits, order, text):
    assert decode_bytes(text.encode(f"utf-{bits}-{order}"), f"utf-{bits}") == text.lstrip("\ufeff")


@pytest.mark.parametrize(
    ("data", "label", "text"),
    [
        (b"\xef\xbb\xbfhi", "utf-8", "hi"),
        (b"5 \xa4", "iso-8859-15", "5 €"),
        (b"\xc3\xa9 \xe9\x81", "windows-1252", "Ã© é\ufffd"),
        ("€uro".encode(), "iso-2022-jp", "€uro"),
        ("請求".encode("shift_jis") + b"\x81", "shift_jis", "請求\ufffd"),
        ("é\x1b$B".encode(), None, "é\x1b$B"),
    ],
)
def test_what_can_be_read_survives_a_wrong_label_or_a_bad_byte(data, label, text):
    assert decode_bytes(data, label) == text


@pytest.mark.parametrize(
    ("data", "read"),
    [
        (b"YW\r\n*Jj", b"abc"),
        (b"YWJjZ", b"abc"),
        (b"YWJjZA", b"abcd"),
        (b"YQ==" * 8, b"a" * 8),
        (b"=" * 500 + b"YQ", b"a"),
    ],
    ids=["noise", "left over", "unpadded", "padded often", "flood"],
)
def test_damaged_base64_gives_what_it_holds(data, read):
    assert decode_base64(data) == read


@pytest.mark.parametrize(
    ("raw", "line"),
    [
        ("請求書".encode("iso2022_jp").decode(), "請求書"),
        ("=?utf-8?q?fol\r\nded?=", "folded"),
        ("=?utf-8?b?Q?= =?utf-8?b?w6k=?=", "=?utf-8?b?Q?= é"),
        ("a =?koi8-r*ru?Q?=D1?= b =?koi8-r?q?=D1?=", "a я b я"),
        ("=?koi8-r?q?=D1?= =?utf-8?q??= =?utf-8?q?a=EF=BB=BFb?=", "яab"),
        ("a\ud800", "a\ufffd"),
        ("a\x07" * 300, " ".join("a" * 300)),
    ],
    ids=range(7),
)
def test_an_odd_header_still_gives_its_words(raw, line):
    assert decode_header(raw) == line


def test_addresses_and_ids_may_be_raw_utf8():
    assert mailboxes("< j\udcc3\udcb6@x.org >; bo@x.org") == [
        Mailbox("jö@x.org"),
        Mailbox("bo@x.org"),
    ]
    assert message_ids("<\udcc3\udcb6@x> <\udcff@x>") == ["<ö@x>", "<\ufffd@x>"]


def test_an_id_must_fit_a_header_line_and_be_printable():
    longest = f"<{'a' * 898}>"
    assert message_ids(f"<a> {longest} <{'a' * 899}> <a\x07>") == ["<a>", longest]


@pytest.mark.parametrize(
    ("sender", "clauses", "authentic"),
    [
        ("ann@sub.example.org", "dmarc=pass header.from=example.org", True),
        ("ann@example.org", "dkim/1=pass (a \\) b) header.d=example.org", True),
        (
            "ann@example.org",
            "dkim=pass header.d=example.org; dmarc=fail header.from=example.org",
            True,
        ),
        ("ann@example.org", "dkim=fail; dmarc=none; spf=pass smtp.mailfrom=a.example.org", True),
        ("ann@example.org", "dkim=pass header.d=example.net header.d=example.org", False),
        ("ann@org", "dkim=pass header.d=example.org", False),
    ],
)
def test_a_related_domain_vouches_unless_dmarc_failed(sender, clauses, authentic):
    assert is_authentic(sender, [f"(by) mx; {clauses}"], ["mx"]) is authentic
