"""S/MIME that wraps a whole mail (RFC 8551). Signatures are not checked, and nothing is decrypted."""

_TYPES = ("application/pkcs7-mime", "application/x-pkcs7-mime")


def is_smime(media_type: str, name: str) -> bool:
    """Under any other name it is a signed document, and so a file."""
    return name.lower() == "smime.p7m" or (media_type in _TYPES and not name)


def signed_content(data: bytes) -> bytes | None:
    """The MIME part inside, or None if it is encrypted. Raises if it is neither."""
    from asn1crypto.cms import ContentInfo

    wrapper = ContentInfo.load(data)
    if wrapper["content_type"].native in ("enveloped_data", "authenticated_enveloped_data"):
        return None
    if wrapper["content_type"].native != "signed_data":
        raise ValueError("it is neither signed nor encrypted")
    return bytes(wrapper["content"]["encap_content_info"]["content"].native)
