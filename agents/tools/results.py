"""From what a tool returned to what is stored: the model's part of it, and the files that are kept."""

import asyncio
import hashlib
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple
from uuid import UUID, uuid4

from agents import attachments, tables
from agents.text import as_utf8, clean, is_utf8, mask, mask_bytes, one_line, shorten, sliced
from agents.tools.base import MAX_FILES, MAX_KEPT_BYTES, File, Result
from agents.wording import Phrase, WordedError, joined

MAX_NAME_CHARACTERS = 120
MAX_HEADER_CHARACTERS = 4000
THREAD_BYTES = 2**18  # a shorter result is masked sooner than a thread would take it
EMPTY, ONLY_FILES = "(The tool returned nothing.)", "(The tool returned only files.)"
CAVEAT = "%(caveat)s"  # as the template of a notice, it marks one that tells of no loss

Kind = Literal["result", "output", "chart"]  # a result that was too long for the model, a file, or a chart's data


@dataclass(frozen=True)
class KeptFile:
    name: str
    data: bytes = field(repr=False)
    kind: Kind
    content: attachments.Content = field(default_factory=attachments.Content, repr=False)
    is_result: bool = False  # it is the whole of what the tool returned
    id: UUID = field(default_factory=uuid4)
    sha256: str = ""  # which `store` works out


class NotKept(WordedError):
    """There is no room for a call's files."""


Keep = Callable[[Sequence[KeptFile]], Awaitable[None]]  # stores all of them, or raises NotKept


class Limits(NamedTuple):
    model_bytes: int
    secrets: Sequence[str]
    keep: Keep | None  # with none, only the model's part is wanted
    tells_of_files: bool = True  # the model is told how its code can reach them

    @property
    def margin(self) -> int:
        """The bytes that a cut secret can take, escaped. As many are read past a limit, and dropped after masking."""
        return 1 + 6 * max(map(len, self.secrets), default=0)


@dataclass
class Prepared:
    text: str = ""  # the model's part
    remarks: list[str] = field(default_factory=list)  # for the model, beside a text that may have to parse as JSON
    notices: list[Phrase] = field(default_factory=list)  # for the user: what the model, or nobody, was given
    files: list[KeptFile] = field(default_factory=list)
    partly_given: set[UUID] = field(default_factory=set)  # the files of which the model lacks some or all of the text

    @property
    def notice(self) -> Phrase | None:
        return joined(self.notices) if self.notices else None

    def leave_out(self, why: Phrase) -> None:
        self.notices.append(why)
        self.remarks.append(f"[{why}]")


def tells_of_loss(notice: Phrase | None) -> bool:
    """Whether the notice of a call that succeeded says that a part of its result was cut or left out."""
    return notice is not None and notice.template != CAVEAT


def result_name(tool: str, call_id: str, data: bytes) -> str:
    extension = "json" if re.match(rb"\s*[\[{]", data) else "txt"
    return file_name(f"{tool}-{call_id[:8]}.{extension}", ())


async def prepare(result: Result, tool: str, call_id: str, limits: Limits) -> Prepared:
    prepared, limits = Prepared(), limits._replace(secrets=[*limits.secrets, *result.secrets])
    for header, value in result.headers.items():
        prepared.remarks.append(f"[{header}: {shorten(clean(mask(value, limits.secrets)), MAX_HEADER_CHARACTERS)}]")
    if result.file:
        await add_result_file(prepared, result.file, limits)
    else:
        await add_text(prepared, result, (tool, call_id), limits)
    for file in result.files[:MAX_FILES]:
        if kept := await add_file(prepared, file, limits):
            add_file_text(prepared, kept, limits.model_bytes // len(result.files))
    if len(result.files) > MAX_FILES:
        prepared.leave_out(Phrase("Only the first %(limit)s files were kept.", limit=MAX_FILES))
    prepared.files += [KeptFile(file_name(each.name, limits.secrets), each.data, "output") for each in result.saved]
    prepared.files += [KeptFile(clean(each.name), each.data, "chart") for each in result.charts]
    await store(prepared, limits.keep)
    if limits.tells_of_files:
        await tell_of_files(prepared)
    if result.caveat and limits.keep:
        prepared.notices.append(Phrase(CAVEAT, caveat=result.caveat))
    prepared.text = prepared.text if prepared.text.strip() else ONLY_FILES if result.files or result.saved else EMPTY
    return prepared


async def add_text(prepared: Prepared, result: Result, of_call: tuple[str, str], limits: Limits) -> None:
    is_long = len(result.utf8 or result.text) > THREAD_BYTES
    data, is_whole = await asyncio.to_thread(masked, result, limits) if is_long else masked(result, limits)
    prepared.text = data[: limits.model_bytes].decode(errors="ignore")
    if is_whole and len(data) <= limits.model_bytes:
        return
    prepared.notices.append(cut_notice(limits.model_bytes, is_kept=is_whole and bool(limits.keep)))
    prepared.text += f"\n[{prepared.notices[-1]}]"
    if is_whole and limits.keep:
        prepared.files.append(whole := KeptFile(result_name(*of_call, data), data, "result", is_result=True))
        prepared.partly_given.add(whole.id)
    elif limits.keep:
        limit = MAX_KEPT_BYTES // 2**20
        prepared.leave_out(Phrase("It is over %(limit)s MiB, so the rest was not kept. Ask for less.", limit=limit))


def masked(result: Result, limits: Limits) -> tuple[bytes, bool]:
    """The text as UTF-8 with its secrets masked, and whether that is all of it."""
    most = MAX_KEPT_BYTES if limits.keep else limits.model_bytes
    raw = result.utf8 or as_utf8(sliced(result.text[: most + limits.margin]))
    if not result.partial and len(raw) <= most:
        return mask_bytes(raw, limits.secrets), True
    start = mask_bytes(raw[: limits.model_bytes + limits.margin], limits.secrets)
    return start[: max(0, len(start) - limits.margin)], False  # half a secret may lie in the margin


def cut_notice(limit: int, *, is_kept: bool) -> Phrase:
    if is_kept:
        return Phrase("The result was longer than %(limit)s bytes, and was cut off for the model.", limit=limit)
    return Phrase("The result was longer than %(limit)s bytes, and was cut off.", limit=limit)


async def add_result_file(prepared: Prepared, file: File, limits: Limits) -> None:
    """The model's part of a result that is a file is the file's text."""
    if not (kept := await add_file(prepared, file, limits, is_result=True)):
        prepared.text = "(The tool returned a file.)"
        return
    text = kept.content.text
    prepared.text = start_of(text, limits.model_bytes) or "(The tool returned a file, of which you are given no text.)"
    if text and len(prepared.text) < len(text):
        prepared.partly_given.add(kept.id)
        prepared.notices.append(cut_notice(limits.model_bytes, is_kept=True))
        prepared.text += f"\n[{prepared.notices[-1]}]"


def add_file_text(prepared: Prepared, file: KeptFile, size: int) -> None:
    if start := start_of(file.content.text, size):
        end = "End" if len(start) == len(file.content.text) else "Cut off here, before the end"
        prepared.partly_given |= {file.id} if len(start) < len(file.content.text) else set()
        prepared.remarks.append(f'[The text of "{file.name}":]\n{start}\n[{end} of "{file.name}".]')


def start_of(text: str, size: int) -> str:
    return text[:size].encode()[:size].decode(errors="ignore")


async def add_file(prepared: Prepared, file: File, limits: Limits, *, is_result: bool = False) -> KeptFile | None:
    """Reads a file from outside as an attachment is read. One that cannot be read is still kept."""
    name, limit = file_name(file.name, limits.secrets), MAX_KEPT_BYTES // 2**20
    if not limits.keep:
        prepared.leave_out(Phrase("The file “%(name)s” was not kept.", name=name))
        return None
    if len(file.data) > MAX_KEPT_BYTES:
        prepared.leave_out(
            Phrase("The file “%(name)s” is over %(limit)s MiB, and was not kept.", name=name, limit=limit)
        )
        return None
    if not (found := await asyncio.to_thread(read_without_secrets, name, file.data, limits.secrets)):
        prepared.leave_out(Phrase("The file “%(name)s” holds a secret of this server, and was not kept.", name=name))
        return None
    data, content = found
    if content.left_out:
        prepared.remarks.append(f'[Of "{name}": {content.left_out}]')
    if content.picture or content.pictures:
        prepared.remarks.append(
            f'[You are not given the pictures or scanned pages of "{name}". The user can attach it.]'
        )
    prepared.files.append(kept := KeptFile(name, data, "output", content, is_result))
    if not content.text and len(data) > limits.model_bytes and not (content.picture or content.pictures):
        # It may be a table that is too long for an attachment, and not for code.
        prepared.partly_given.add(kept.id)
    return kept


def read_without_secrets(name: str, data: bytes, secrets: Sequence[str]) -> tuple[bytes, attachments.Content] | None:
    """None if it holds a secret that cannot be masked, because only plain text survives that."""
    safe = mask_bytes(data, secrets)
    if safe != data and not is_utf8(data):
        return None
    try:
        content = attachments.read(name, safe)
    except attachments.Unreadable as error:
        content = attachments.Content(left_out=error.phrase)
    return (safe, content) if mask(content.text, secrets) == content.text else None


def file_name(given: str, secrets: Sequence[str]) -> str:
    """One line of visible characters, with no folder and no quotation mark. A long name keeps its end."""
    name = re.split(r"[/\\]", mask(given, secrets))[-1]
    name = one_line("".join(each if each.isprintable() and each != '"' else " " for each in name))
    return name[-MAX_NAME_CHARACTERS:].lstrip(". ") or "file"


async def store(prepared: Prepared, keep: Keep | None) -> None:
    if not (prepared.files and keep):
        prepared.files = []
        return
    prepared.files = await asyncio.to_thread(with_digests, prepared.files)
    try:
        await keep(prepared.files)
    except NotKept as error:
        prepared.files = []
        prepared.leave_out(error.phrase)


def with_digests(files: list[KeptFile]) -> list[KeptFile]:
    return [replace(file, sha256=hashlib.sha256(file.data).hexdigest()) for file in files]


async def tell_of_files(prepared: Prepared) -> None:
    """Tells the model how to reach each."""
    for file in prepared.files:
        if file.id in prepared.partly_given:
            prepared.remarks.append(f"[{await directions(file)}]")
        elif file.kind == "output":
            prepared.remarks.append(
                f'[The user can download the file "{file.name}". Its name is a SOURCE in run_python.]'
            )


async def directions(whole: KeptFile) -> str:
    shape = clean(await tables.describe(whole.data))
    what = "result" if whole.is_result else "file"
    return (
        f"The whole {what}, {len(whole.data)} bytes, is kept, and the user can see and download it. {shape}\n"
        f'Do not answer for the whole from its start. In run_python, rows("{whole.name}") gives it as a table, and '
        f'read("{whole.name}") as text. Without that tool, ask for less at a time.'
    )
