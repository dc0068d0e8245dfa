"""An easier form of a text that is hard to read as it is. The card keeps the text itself a click away."""

import base64
import re
from contextlib import suppress

from chatapp.calls.display.shapes import Readable
from chatapp.common.visible import visible

SQL = re.compile(
    r"\s*(select\s+(?!the\s).+\sfrom|update\s.+\sset|delete\s+from|(insert|merge)\s+into|with\s.+\sas\s*\("
    r"|(alter|create|drop|truncate)\s+(table|index|view|schema|database))",
    re.IGNORECASE | re.DOTALL,
)
# Databases disagree on where these end a comment or a string. A line break after one could pass a comment off as code.
SQL_OF_A_DIALECT = re.compile(r"--|/\*|[#\\$]")
SQL_BREAKS = re.compile(
    r"""(?P<quoted>'[^']*+(?:'|\Z)|"[^"]*+(?:"|\Z)|`[^`]*+(?:`|\Z)|\[[^\]]*+(?:\]|\Z))"""
    r"|(?<=;)\s++(?=\S)|\s++(?P<inner>(?=(?:and|or|on)\b))"
    r"|\s++(?P<clause>from|where|set|values|(?:(?:left|right|full|inner|cross)\s+)?(?:outer\s+)?join"
    r"|group\s+by|order\s+by|having|limit|union|returning)\b|(?P<space>\s++)",
    re.IGNORECASE,
)
SQL_RECOGNISED_WITHIN = 2000
BASE64 = re.compile(r"(?:data:[\w./+=;-]{0,100};base64,)?([A-Za-z0-9+/_\r\n-]{16,}+={0,2})\s*")


def readable(text: str) -> Readable | None:
    if SQL.match(text[:SQL_RECOGNISED_WITHIN]):
        return {
            "kind": "sql",
            "text": plain(text if SQL_OF_A_DIALECT.search(text) else SQL_BREAKS.sub(line_break, text)),
        }
    if decoded := from_base64(text):
        return {"kind": "base64", "text": plain(decoded)}
    return {"kind": "text", "text": plain(text)} if "\n" in text else None


def line_break(found: re.Match[str]) -> str:
    """What replaces a match when text is laid out in lines. Only the spaces between words change."""
    if found["quoted"] or found["space"]:
        return found["quoted"] or " "
    return "\n  " if found["inner"] is not None else f"\n{found['clause'] or ''}"


def from_base64(text: str) -> str | None:
    """The text that this encodes, if it is printable. A key or an identifier hardly ever decodes to text."""
    if found := BASE64.fullmatch(text):
        with suppress(ValueError):
            letters = re.sub(r"[\r\n=]", "", found[1])
            decoded = base64.urlsafe_b64decode(letters + "=" * (-len(letters) % 4)).decode()
            return decoded if re.sub(r"\s", "", decoded).isprintable() else None
    return None


def plain(text: str) -> str:
    """Line ends and tabs do their work. All else that draws nothing is still marked."""
    return visible(text.replace("\r\n", "\n").replace("\t", "    ").strip(), line_ends=False)
