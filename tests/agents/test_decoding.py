"""Bytes become text by their label, or else by their letters."""

import pytest

from agents.decoding import decode


@pytest.mark.parametrize(
    ("data", "charset", "text"),
    [
        (b"", None, ""),
        (b"20 \x80", "ISO-8859-1", "20 €"),
        ("朱镕基".encode("gbk"), "gb2312", "朱镕基"),
        ("ação".encode("utf-8-sig"), "latin1", "ação"),
        ("ação".encode(), "no such label", "ação"),
        (b"a-b", "punycode", "a-b"),
        (b"cut \xc3", "utf-8", "cut \ufffd"),
        (b'<meta charset="koi8-r">' + "да".encode("koi8-r"), None, '<meta charset="koi8-r">да'),
    ],
)
def test_a_label_is_read_as_browsers_read_it(data, charset, text):
    assert decode(data, charset) == text
