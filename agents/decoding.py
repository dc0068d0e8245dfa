"""Turns bytes into text, in the same way for attachments, web pages and tables."""

import chardet
import webencodings


def decode(data: bytes, charset: str | None = None) -> str:
    """The text of these bytes. It never fails: what cannot be decoded becomes U+FFFD.

    `charset` is the label that came with them, as in a Content-Type. It is read as browsers read it, and a byte order
    mark overrules it. Without a label that browsers know, chardet names the encoding.
    """
    if declared := webencodings.lookup(charset or ""):
        return str(webencodings.decode(data, declared)[0])
    found = chardet.detect(
        data, max_bytes=len(data) + 1, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True
    )
    return data.decode(found["encoding"] or "utf-8", "replace")


def is_binary(text: str) -> bool:
    """Whether decoded bytes were no text at all. As for Git, a NUL is the sign."""
    return "\0" in text
