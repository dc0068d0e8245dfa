"""What a file is read as, what may be left out of it, and why one may be refused."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto

from agents.text import clean
from agents.wording import Phrase, WordedError

MAX_FILE_BYTES = 25 * 2**20
MAX_UNPACKED_BYTES = 200 * 2**20
MAX_CHARACTERS = 10_000_000  # 2,000 dense pages
MAX_PAGES = 3000
MAX_PICTURES = 20  # from one file
MAX_CELLS = 5_000_000  # from A1 to a sheet's last row and column
MAX_PIXELS = 64_000_000  # as decoded, which for a JPEG is at a fraction of its size


@dataclass(frozen=True)
class Picture:
    label: str  # where in its file it is, such as "page 3"
    data: bytes = field(repr=False)
    media_type: str


@dataclass(frozen=True)
class Content:
    """What a model gets of a file. In a PDF or slides, a form feed stands between two pages, and nowhere else."""

    text: str = ""
    picture: bytes = field(default=b"", repr=False)  # of an image file, the whole
    media_type: str = ""  # the picture's
    pictures: tuple[Picture, ...] = ()  # scanned pages, the parts of a long image, and a mail's images
    left_out: Phrase | None = None  # a sentence on each line


class Unreadable(WordedError):
    pass


class Cause(Enum):
    TOO_LARGE = auto()
    TOO_LARGE_UNPACKED = auto()
    TOO_LONG = auto()
    TOO_MANY_CELLS = auto()
    TOO_MANY_PIXELS = auto()
    TOO_MANY_PAGES = auto()
    TOO_DEEP = auto()
    ENCRYPTED = auto()
    EMPTY = auto()
    OLD_OFFICE = auto()
    UNKNOWN = auto()
    DAMAGED = auto()
    BUSY = auto()


class Refused(Exception):
    """Raised in the reading process, which does not know the file's name."""

    def __init__(self, cause: Cause) -> None:
        self.cause = cause


class Omission(Enum):
    PICTURES = auto()
    PAGES = auto()
    FRAMES = auto()
    DETAIL = auto()
    HIDDEN_TEXT = auto()
    DELETIONS = auto()
    SYMBOLS = auto()
    OBJECTS = auto()
    FORMATS = auto()
    DYNAMIC_FORM = auto()
    GUESSED_ENCODING = auto()


@dataclass
class Reading:
    """What the readers of one file, and of the files inside it, gather beside its text."""

    pictures: list[Picture] = field(default_factory=list)
    omitted: Counter[Omission] = field(default_factory=Counter)
    unread: list[tuple[str, Cause]] = field(default_factory=list)  # a mail's attachments, by name

    @property
    def room(self) -> int:
        """How many more pictures it can take."""
        return MAX_PICTURES - len(self.pictures)

    def omit(self, what: Omission, count: int = 1) -> None:
        if count:
            self.omitted[what] += count


def paged(pages: Iterable[str]) -> str:
    numbered = (f"[Page {number}]\n{text}\n".replace("\f", "\n") for number, text in enumerate(pages, 1))
    return gathered(numbered, "\f").rstrip()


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
        Cause.TOO_MANY_PAGES: Phrase(
            "%(name)s has more than %(limit)s pages. Attach a part of it.", name=name, limit=MAX_PAGES
        ),
        Cause.TOO_DEEP: Phrase("%(name)s is inside too many other mails. Attach it on its own.", name=name),
        Cause.ENCRYPTED: Phrase("%(name)s is encrypted. Attach a copy without a password.", name=name),
        Cause.EMPTY: Phrase("%(name)s has no text. If it holds pictures, attach them as images.", name=name),
        Cause.OLD_OFFICE: Phrase("%(name)s is in an old Office format. Save it as .docx, .pptx or PDF.", name=name),
        Cause.UNKNOWN: Phrase(
            "%(name)s is not a kind of file that can be read. Attach text, an image, a PDF, an office file or a mail.",
            name=name,
        ),
        Cause.DAMAGED: Phrase(
            "%(name)s is damaged or too complex to read. Save it again, or attach a part of it.", name=name
        ),
        Cause.BUSY: Phrase("%(name)s was not read, because the server is busy. Attach it again.", name=name),
    }[cause]


def describe(omission: Omission, count: int) -> Phrase:
    return {
        Omission.PICTURES: Phrase("Pictures and drawings are left out: %(count)s.", count=count),
        Omission.PAGES: Phrase(
            "Scanned pages are left out, since a file gives at most %(limit)s pictures: %(count)s.",
            limit=MAX_PICTURES,
            count=count,
        ),
        Omission.FRAMES: Phrase("Only the first frame of the animation is given."),
        Omission.DETAIL: Phrase("The image is scaled to less than half its width, so small print may be lost."),
        Omission.HIDDEN_TEXT: Phrase("Hidden text is left out."),
        Omission.DELETIONS: Phrase("Tracked changes are read as accepted, so deleted text is left out."),
        Omission.SYMBOLS: Phrase("Symbols that could not be read stand as �: %(count)s.", count=count),
        Omission.OBJECTS: Phrase("Embedded files and objects are left out: %(count)s.", count=count),
        Omission.FORMATS: Phrase(
            "Currencies, percent signs, notes, and which cells are hidden could not be read. Save it as .xlsx."
        ),
        Omission.DYNAMIC_FORM: Phrase("The fields of this dynamic form are left out. Print it to a new PDF."),
        Omission.GUESSED_ENCODING: Phrase(
            "The text is not in UTF-8, so its encoding was guessed. Letters with accents may be wrong."
        ),
    }[omission]
