"""What all outside text passes on its way in: cleaning, and the masking of secrets."""

import codecs
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import AnyStr
from urllib.parse import quote

MASK = "[secret]"
PIECE_BYTES = 2**18
UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def clean(text: str) -> str:
    """Replaces what a database cannot hold, NUL and lone surrogates, with U+FFFD."""
    if not UNSTORABLE.search(text):
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace").replace("\0", "\ufffd")


def mask(text: str, secrets: Iterable[str]) -> str:
    """Hides each secret, also in the forms in which JSON or a URL would echo it."""
    for form in forms_of(secrets):
        text = text.replace(form, MASK)
    return text


def mask_bytes(utf8: bytes, secrets: Iterable[str]) -> bytes:
    for form in forms_of(secrets):
        utf8 = utf8.replace(form.encode(), MASK.encode())
    return utf8


def forms_of(secrets: Iterable[str]) -> list[str]:
    """The secrets, and their JSON and URL forms. The longest come first, since one may hold another."""
    forms = set()
    for secret in filter(None, secrets):
        escaped = json.dumps(secret)[1:-1]
        forms |= {secret, escaped, escaped.replace("/", "\\/"), quote(secret, safe="")}
    return sorted(forms, key=lambda form: (-len(form), form))


def decoded_pieces(data: bytes, encoding: str, errors: str = "strict") -> Iterator[str]:
    """Decodes long text a piece at a time.

    As one string, a single emoji would make it take four bytes for each character.
    """
    return codecs.iterdecode(sliced(data), encoding, errors)


def sliced(whole: AnyStr) -> Iterator[AnyStr]:
    """Cuts text or bytes into pieces, between which other threads can run."""
    return (whole[start : start + PIECE_BYTES] for start in range(0, len(whole), PIECE_BYTES))


def as_utf8(pieces: Iterable[str]) -> bytes:
    """Cleans the pieces, and joins them as UTF-8."""
    encoded = BytesIO()
    encoded.writelines(clean(piece).encode() for piece in pieces)
    return encoded.getvalue()


def is_utf8(data: bytes, *, is_whole: bool = True) -> bool:
    """Whether it is plain text in UTF-8. One that is not whole may end within a character."""
    try:
        return not any("\0" in piece for piece in decoded_pieces(data, "utf-8"))
    except UnicodeDecodeError as error:
        return not is_whole and error.reason == "unexpected end of data"


def name_key(name: str) -> str:
    """A key that all spellings of a group's or a user's name share. Keycloak puts a slash before a group's."""
    return unicodedata.normalize("NFKC", name).strip().removeprefix("/").casefold()


def one_line(text: str) -> str:
    """Trims the text, and makes each run of white space in it one space."""
    return " ".join(text.split())


def json_text(value: object) -> str:
    """JSON in which characters beyond ASCII are written as they are, not as escapes."""
    return json.dumps(value, ensure_ascii=False)


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


class StreamFilter:
    """Cleans and masks text that comes in pieces, with the same result wherever the pieces are cut."""

    def __init__(self, secrets: Iterable[str]) -> None:
        longest_first = sorted(set(secrets), key=lambda secret: (-len(secret), secret))  # one may hold another
        self.stages = [SecretFilter(secret) for secret in longest_first or [""]]

    def feed(self, piece: str) -> str:
        for stage in self.stages:
            piece = stage.feed(piece)
        return piece

    def flush(self) -> str:
        text = ""
        for stage in self.stages:
            text = stage.feed(text) + stage.flush()
        return text


class SecretFilter:
    """A stage of a StreamFilter, for one secret."""

    # A secret's first characters pass. Otherwise each word that ends in its first letter would wait for the next piece.
    PASSING = 3

    def __init__(self, secret: str) -> None:
        self.secret, self.start = secret, secret[: self.PASSING]
        self.passed = self.held = ""

    def feed(self, piece: str) -> str:
        text = self.held + piece
        half_pair = text[-1] if "\ud800" <= text[-1:] <= "\udbff" else ""
        text, self.held = clean(text.removesuffix(half_pair)), half_pair
        if not self.secret:
            return text
        text = (self.passed + text).replace(self.secret, self.start + MASK)
        end = self.safe_length(text)
        released = text[len(self.passed) : end]
        self.passed, self.held = text[:end][-self.PASSING :], text[end:] + half_pair
        return released

    def flush(self) -> str:
        held, self.held = self.held, ""
        return clean(held)

    def safe_length(self, text: str) -> int:
        at = text.find(self.start, max(0, len(text) - len(self.secret)))
        while at >= 0 and not self.secret.startswith(text[at:]):
            at = text.find(self.start, at + 1)
        return len(text) if at < 0 else at + self.PASSING
