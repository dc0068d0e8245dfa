"""The five functions through which sandboxed code reaches data: read, rows, save, chart and propose."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from agents import tables
from agents.text import clean, mask_bytes, shorten
from agents.tools.base import MAX_FILES, MAX_KEPT_BYTES, File, Input, Proposal
from agents.wording import WordedError

MAX_READS = 100
MAX_CHARTS = 10
MAX_CHART_BYTES = 4 * 2**20  # of the rows that are given for one, which the server's process parses
MAX_PROPOSALS = 1000
MAX_PROPOSED_BYTES = 5 * 2**20  # of all their arguments

# It runs in the sandbox, before the model's code. Data crosses as bytes, so the server builds no large objects.
PRELUDE = """
import json as _json

def _plain(value):
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if isinstance(value, (set, range)):
        return list(value)
    if type(value).__name__.endswith("Decimal"):
        return int(value) if value.as_tuple().exponent >= 0 else float(value)
    raise TypeError(f"A {type(value).__name__} cannot be passed on. Give text, numbers, lists and dicts.")

def _encoded(value):
    return _json.dumps(value, default=_plain, ensure_ascii=False, allow_nan=False).encode()

def read(source):
    return _host("read", source).decode()

def rows(source, sheet=None, **options):
    table = _json.loads(_host("rows", source, sheet, _encoded(options)).decode())
    for note in table["notes"]:
        print(f"[rows: {note}]")
    columns = table["columns"]
    return [dict(zip(columns, values)) for values in table["rows"]]

def save(name, content):
    _host("save", name, _encoded(content if isinstance(content, (str, dict)) else list(content)))

def chart(kind, rows, x, y, title=""):
    wanted = [x] + (list(y) if isinstance(y, (list, tuple)) else [y])
    given = list(rows)
    if all(isinstance(row, dict) and all(name in row for name in wanted) for row in given):
        given = [{name: row[name] for name in wanted} for row in given]
    _host("chart", _encoded([kind, given, x, y, title]))

def propose(tool, arguments):
    if not isinstance(arguments, dict):
        raise TypeError("The arguments of a proposed call are a dict.")
    _host("propose", tool, _encoded(arguments))
"""


class Unavailable(WordedError):
    """The code has asked for a source that there is not."""


@dataclass(frozen=True)
class Loaded:
    origin: Input
    data: bytes = field(repr=False)
    note: str = ""  # for the model, if it may have meant another


class Branch(Protocol):
    """What one call's code can reach: the files and results before it in its conversation."""

    async def load(self, source: str | int, *, as_text: bool) -> Loaded:
        """The bytes as they came or, with `as_text`, the text in UTF-8. Raises Unavailable."""

    async def traced(self, proposals: Sequence[Proposal]) -> Sequence[Proposal]:
        """The same, each with where its accounts, addresses and links came from."""


@dataclass
class Workspace:
    """Answers one run's requests, and collects what it makes. None of that counts unless the code ends well."""

    branch: Branch
    secrets: Sequence[str] = field(repr=False)
    inputs: list[Input] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    saved: dict[str, File] = field(default_factory=dict)
    charts: list[File] = field(default_factory=list)
    proposals: list[Proposal] = field(default_factory=list)
    proposed_bytes: int = 0

    async def answer(self, request: str, *arguments: Any) -> bytes | None:
        """Raises ValueError or TypeError, for the code to get. The code can send anything, whatever PRELUDE does."""
        handlers: dict[str, Callable[..., Awaitable[bytes | None]]] = {
            each.__name__: each for each in (self.read, self.rows, self.save, self.chart, self.propose)
        }
        try:
            return await handlers[request](*arguments)
        except (WordedError, LookupError, RecursionError) as error:
            raise ValueError(str(error)) from None

    async def read(self, source: object) -> bytes:
        return await self.load(source, as_text=True)

    async def rows(self, source: object, sheet: str | int | None, options: bytes) -> bytes:
        require(len(options) < 2**16, "The options are too long.")
        return await tables.read_rows(await self.load(source, as_text=False), sheet, **json.loads(options))

    async def load(self, source: object, *, as_text: bool) -> bytes:
        if isinstance(source, bool) or not isinstance(source, str | int):
            raise TypeError("A SOURCE is a file's name, or a result's index such as -1.")
        require(len(self.inputs) < MAX_READS, f"One run may read at most {MAX_READS} times.")
        loaded = await self.branch.load(clean(source) if isinstance(source, str) else source, as_text=as_text)
        self.inputs.append(loaded.origin)
        self.notes += [f"[files: {loaded.note}]"] if loaded.note else []
        return loaded.data

    async def save(self, name: object, content: bytes) -> None:
        """A second file of the same name replaces the first."""
        name = checked_text(name, "A file's name")
        require(name in self.saved or len(self.saved) < MAX_FILES, f"One run may save at most {MAX_FILES} files.")
        too_large = f"The files of one run may take at most {MAX_KEPT_BYTES // 2**20} MiB."
        require(len(content) <= 2 * MAX_KEPT_BYTES, too_large)  # as JSON, each row repeats the columns' names
        data = await tables.write_file(name, mask_bytes(content, self.secrets))
        others = sum(len(file.data) for file in self.saved.values() if file.name != name)
        require(others + len(data) <= MAX_KEPT_BYTES, too_large)
        self.saved[name] = File(name, data)

    async def chart(self, given: bytes) -> None:
        require(len(self.charts) < MAX_CHARTS, f"One run may draw at most {MAX_CHARTS} charts.")
        too_large = f"A chart's rows may take at most {MAX_CHART_BYTES // 2**20} MiB. Sum them up first."
        require(len(given) <= MAX_CHART_BYTES, too_large)
        kind, rows, x, y, title = json.loads(mask_bytes(given, self.secrets))
        data = tables.chart_data(kind, rows, x, y, title)
        self.charts.append(File(shorten(str(title), 200) or "chart", data))

    async def propose(self, tool: object, arguments: bytes) -> None:
        self.proposed_bytes += len(arguments)
        require(len(self.proposals) < MAX_PROPOSALS, f"One run may propose at most {MAX_PROPOSALS} calls.")
        limit = MAX_PROPOSED_BYTES // 2**20
        require(self.proposed_bytes <= MAX_PROPOSED_BYTES, f"Proposed arguments may take at most {limit} MiB in all.")
        self.proposals.append(Proposal(checked_text(tool, "A tool's name"), clean(str(arguments, "utf-8"))))


def checked_text(value: object, what: str) -> str:
    if not (isinstance(value, str) and 0 < len(value) <= 200):
        raise TypeError(f"{what} is text of at most 200 characters.")
    return clean(value)


def require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
