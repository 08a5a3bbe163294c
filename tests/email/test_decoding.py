import base64
from encodings.aliases import aliases

import pytest
from hypothesis import given
from hypothesis import strategies as st

from threadwise.domain.email.decoding import decode_base64, decode_bytes, decode_header


@pytest.mark.parametrize(
    ("text", "written_in", "label"),
    [
        ("Grüße", "utf-8", None),
        ("Grüße", "utf-8", "unknown-8bit"),
        ("Grüße", "utf-8", "iso-8859-1"),
        ("Grüße", "cp1252", "us-ascii"),
        ("Grüße", "cp1252", "utf-8"),
        ("“5 €”", "cp1252", "ISO-8859-1"),
        ("Привет", "koi8-r", '"KOI8-R"'),
        ("Привет", "cp1251", "x-cp1251"),
        ("똠방각하", "cp949", "ks_c_5601-1987"),
        ("镕基", "gbk", "gb2312"),
        ("①番", "cp932", "Shift_JIS"),
        ("請求書", "iso2022_jp", None),
        ("שלום", "iso8859_8", "iso-8859-8-i"),
        ("hello", "utf-16-be", "utf-16"),
        *(
            ("a\\n-b", "ascii", label)
            for label in ("hex", "rot13", "punycode", "unicode_escape", "\0")
        ),
    ],
)
def test_text_survives_its_label(text, written_in, label):
    assert decode_bytes(text.encode(written_in), label) == text


def test_one_bad_byte_does_not_spoil_utf8():
    assert decode_bytes("Grüße".encode() + b"\xff", "utf-8") == "Grüße\ufffd"


@pytest.mark.parametrize(
    ("raw", "line"),
    [
        ("a long\r\n\tsubject ", "a long subject"),
        ("=?utf-8?q?caf=C3=A9_au?= lait", "café au lait"),
        ("=?utf-8?q?caf=C3?=\r\n =?UTF-8?B?qQ?=", "café"),
        ("=?iso-8859-1?q?=E9?= =?koi8-r?q?=D1?=", "éя"),
        ("=?utf-8*en?q?one?= and =?bogus?q?two?=", "one and two"),
        ("=?utf-8?B?Q?=", "=?utf-8?B?Q?="),
        ("caf\udcc3\udca9", "café"),
        ("caf\udce9", "café"),
        ("=?utf-8?q?hi=0D=0ABcc:_eve=07?=", "hi Bcc: eve"),
    ],
)
def test_headers(raw, line):
    assert decode_header(raw) == line


@given(st.lists(st.binary(max_size=80), max_size=3), st.sampled_from([b"", b"=", b"\r\n", b"!"]))
def test_base64_survives_any_ending(runs, ending):
    encoded = b"".join(map(base64.encodebytes, runs)).rstrip(b"=\n") + ending
    assert decode_base64(encoded) == b"".join(runs)


def test_base64_padded_on_every_line():
    assert decode_base64(base64.encodebytes(b"a") + base64.encodebytes(b"bc")) == b"abc"


@given(st.binary(), st.none() | st.text() | st.sampled_from(sorted(aliases)))
def test_any_bytes_give_storable_text(data, charset):
    assert b"\0" not in decode_bytes(data, charset).encode()


@given(
    st.lists(
        st.sampled_from(["=?", "?=", "utf-8", "?b?", "?q?", "=0A", "\r\n ", "\udce9", "\ud800"])
        | st.text(max_size=4)
    )
)
def test_any_header_gives_one_line(pieces):
    line = decode_header("".join(pieces))
    assert len(line.splitlines()) <= 1
    assert b"\0" not in line.encode()
