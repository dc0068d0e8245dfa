"""What a file is read as, and why one may be refused."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from agents.text import clean
from agents.wording import Phrase, WordedError

MAX_FILE_BYTES = 25 * 2**20
MAX_UNPACKED_BYTES = 200 * 2**20
MAX_CHARACTERS = 10_000_000  # 2,000 dense pages
MAX_CELLS = 5_000_000  # from A1 to a sheet's last row and column
MAX_PIXELS = 64_000_000  # as decoded, which for a JPEG is at a fraction of its size


@dataclass(frozen=True)
class Content:
    text: str = ""
    picture: bytes = b""
    media_type: str = ""  # the picture's


class Unreadable(WordedError):
    pass


class Cause(Enum):
    TOO_LARGE = auto()
    TOO_LARGE_UNPACKED = auto()
    TOO_LONG = auto()
    TOO_MANY_CELLS = auto()
    TOO_MANY_PIXELS = auto()
    SEVERAL_PICTURES = auto()
    ENCRYPTED = auto()
    EMPTY = auto()
    SCANNED = auto()
    OLD_WORD = auto()
    UNKNOWN = auto()
    DAMAGED = auto()
    BUSY = auto()


class Refused(Exception):
    """Raised in the reading process, which does not know the file's name."""

    def __init__(self, cause: Cause) -> None:
        self.cause = cause


def gathered(pieces: Iterable[str], between: str = "\n") -> str:
    """Joins them, and stops a parser as soon as there is too much."""
    kept, length = [], -len(between)
    for piece in pieces:
        length += len(between) + len(piece)
        if length > MAX_CHARACTERS:
            raise Refused(Cause.TOO_LONG)
        kept.append(piece)
    return between.join(kept)


def explain(cause: Cause, name: str) -> Phrase:
    name = clean(name)
    return {
        Cause.TOO_LARGE: Phrase(
            "%(name)s is larger than %(limit)s MiB. Attach a part of it.", name=name, limit=MAX_FILE_BYTES // 2**20
        ),
        Cause.TOO_LARGE_UNPACKED: Phrase(
            "%(name)s unpacks to more than %(limit)s MiB. Attach a part of it.",
            name=name,
            limit=MAX_UNPACKED_BYTES // 2**20,
        ),
        Cause.TOO_LONG: Phrase(
            "%(name)s has more than %(limit)s characters of text. Attach a part of it.", name=name, limit=MAX_CHARACTERS
        ),
        Cause.TOO_MANY_CELLS: Phrase(
            "%(name)s has a sheet that spans more than %(limit)s cells. Copy what you need to a new workbook.",
            name=name,
            limit=MAX_CELLS,
        ),
        Cause.TOO_MANY_PIXELS: Phrase(
            "%(name)s has more than %(limit)s megapixels. Attach a smaller copy.", name=name, limit=MAX_PIXELS // 10**6
        ),
        Cause.SEVERAL_PICTURES: Phrase("%(name)s holds several pages. Attach each as an image.", name=name),
        Cause.ENCRYPTED: Phrase("%(name)s is encrypted. Attach a copy without a password.", name=name),
        Cause.EMPTY: Phrase("%(name)s has no text. If it holds pictures, attach them as images.", name=name),
        Cause.SCANNED: Phrase("%(name)s has no text, and may be a scan. Attach its pages as images.", name=name),
        Cause.OLD_WORD: Phrase("%(name)s is in Word's old format. Save it as .docx or PDF.", name=name),
        Cause.UNKNOWN: Phrase(
            "%(name)s is not a kind of file that can be read. Attach text, an image, or a PDF, Word or Excel file.",
            name=name,
        ),
        Cause.DAMAGED: Phrase(
            "%(name)s is damaged or too complex to read. Save it again, or attach a part of it.", name=name
        ),
        Cause.BUSY: Phrase("%(name)s was not read, because the server is busy. Attach it again.", name=name),
    }[cause]
