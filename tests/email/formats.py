"""Parts of mail as clients write them, from the specifications."""

import base64
import quopri
import struct

from asn1crypto import cms
from compressed_rtf import compress


def part(kind, content, *headers, encoding="base64"):
    data = content.encode() if isinstance(content, str) else content
    encode = {"base64": base64.encodebytes, "quoted-printable": quopri.encodestring, "8bit": bytes}
    lines = [f"Content-Type: {kind}", f"Content-Transfer-Encoding: {encoding}", *headers, "", ""]
    return "\n".join(lines).encode() + encode[encoding](data)


def plain(text):
    return part("text/plain; charset=utf-8", text)


def html(text):
    return part("text/html; charset=utf-8", text)


def multipart(kind, *parts, before="", after=""):
    boundary = b"b%d" % sum(map(len, parts))  # longer than any inside it
    inside = b"".join(b"--%b\n%b\n" % (boundary, each) for each in parts)
    return b"Content-Type: multipart/%b; boundary=%b\n\n%b\n%b--%b--\n%b" % (
        (kind.encode(), boundary, before.encode(), inside, boundary, after.encode())
    )


def signed(inner, kind="application/pkcs7-mime; smime-type=signed-data; name=smime.p7m"):
    content = {
        "version": "v1",
        "digest_algorithms": [],
        "encap_content_info": {"content_type": "data", "content": inner},
        "signer_infos": [],
    }
    return part(kind, cms.ContentInfo({"content_type": "signed_data", "content": content}).dump())


def enveloped():
    info = {"content_type": "data", "content_encryption_algorithm": {"algorithm": "aes128_cbc"}}
    content = {"version": "v0", "recipient_infos": [], "encrypted_content_info": info}
    data = cms.ContentInfo({"content_type": "enveloped_data", "content": content}).dump()
    return part("application/pkcs7-mime; smime-type=enveloped-data; name=smime.p7m", data)


def attribute(level, name, data):
    return struct.pack("<BII", level, name, len(data)) + data + struct.pack("<H", sum(data) % 2**16)


def _properties(values):
    packed = struct.pack("<I", len(values))
    for tag, data in values.items():
        size = b"" if tag & 0xFFFF == 3 else struct.pack("<II", 1, len(data))
        packed += struct.pack("<I", tag) + size + data + b"\0" * (-len(data) % 4)
    return packed


def tnef(*, text="", html=b"", rtf="", page=0, files=(), attached=b"", stored=b""):
    data = b"\x78\x9f\x3e\x22\1\0" + attribute(1, 0x69007, struct.pack("<II", 1252, 0))
    data += attribute(1, 0x2800C, text.encode("cp1252") + b"\0") if text else b""
    values = {
        0x3FDE0003: page and struct.pack("<I", page),
        0x10130102: html,
        0x10090102: rtf and compress(rtf.encode()),
    }
    data += attribute(1, 0x69003, _properties({tag: v for tag, v in values.items() if v}))
    opening = attribute(2, 0x69002, b"\1" + b"\0" * 13)
    for name, content in files:
        title = attribute(2, 0x18010, name.encode("cp1252") + b"\0")
        data += opening + title + attribute(2, 0x6800F, content)
    if stored:
        data += opening + attribute(2, 0x69005, _properties({0x37010102: stored}))
    if attached:
        message = bytes.fromhex("0703020000000000c000000000000046") + attached
        data += opening + attribute(2, 0x69005, _properties({0x3701000D: message}))
    return data


def winmail(data):
    return part("application/ms-tnef; name=winmail.dat", data)
