"""Outlook's .msg: folders of numbered properties, for the mail and each recipient and attachment ([MS-OXMSG])."""

import re
import struct
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import compressed_rtf
import olefile

from agents.attachments import mail
from agents.attachments.content import Cause, Refused
from agents.decoding import decode

SUBJECT, SENT_AT, MESSAGE_CLASS = 0x0037, 0x0039, 0x001A
SENDER_NAME, SENDER_ADDRESSES = 0x0C1A, (0x5D01, 0x0C1F)
NAME, ADDRESSES, RECIPIENT_KIND = 0x3001, (0x39FE, 0x3003), 0x0C15
PLAIN, RTF, HTML = 0x1000, 0x1009, 0x1013
ATTACHED, FILE_NAMES = 0x3701, (0x3707, 0x3704, NAME)
BODY_CODE_PAGE, CODE_PAGE = 0x3FDE, 0x3FFD
UNICODE, EIGHT_BIT, BINARY, FOLDER = 0x001F, 0x001E, 0x0102, 0x000D
TOP_HEADER, INNER_HEADER, PART_HEADER = 32, 24, 8  # bytes before the properties of a fixed size
RECIPIENTS = {1: "To", 2: "Cc", 3: "Bcc"}
CHARSETS = {65001: "utf-8", 932: "shift_jis", 936: "gbk", 949: "euc-kr", 950: "big5", 20866: "koi8-r", 28591: "latin1"}
MEANINGFUL = re.compile(r"\\(strike|super|sub|trowd)\b")
EPOCH = datetime(1601, 1, 1, tzinfo=UTC)


class Folder:
    def __init__(self, container: olefile.OleFileIO, path: str, header: int) -> None:
        self.container, self.path = container, path
        table = self.stream("__properties_version1.0")[header:]
        self.numbers = {key: value for _, key, value in struct.iter_unpack("<HH4xQ", table[: len(table) // 16 * 16])}

    def stream(self, name: str) -> bytes:
        return self.container.openstream(self.path + name).read() if self.container.exists(self.path + name) else b""

    def value(self, key: int, kind: int = BINARY) -> bytes:
        return self.stream(f"__substg1.0_{key:04X}{kind:04X}")

    def number(self, key: int) -> int:
        return int(self.numbers.get(key, 0)) & 0xFFFFFFFF

    def charset(self, key: int) -> str:
        return CHARSETS.get(self.number(key), f"windows-{self.number(key)}")

    def text(self, *keys: int) -> str:
        """The first of these properties that it has."""
        for key in keys:
            if wide := self.value(key, UNICODE):
                return decode(wide, "utf-16le").rstrip("\0")
            if narrow := self.value(key, EIGHT_BIT):
                return decode(narrow.rstrip(b"\0"), self.charset(CODE_PAGE))
        return ""

    def parts(self, prefix: str) -> list["Folder"]:
        start = self.path + prefix
        paths = ("/".join(path) for path in self.container.listdir(streams=False, storages=True))
        inside = [path for path in paths if path.startswith(start) and "/" not in path.removeprefix(start)]
        return [Folder(self.container, f"{path}/", PART_HEADER) for path in sorted(inside)]


def parsed(container: olefile.OleFileIO, path: str = "") -> mail.Mail:
    message = Folder(container, path, INNER_HEADER if path else TOP_HEADER)
    found = mail.Mail(header_of(message))
    parts = message.parts("__attach_version1.0_")
    kind = message.text(MESSAGE_CLASS).lower()
    if kind == "ipm.note.smime":
        raise Refused(Cause.ENCRYPTED)
    if kind.endswith(".multipartsigned") and parts:  # the one attachment is the signed mail, as MIME
        signed = mail.parsed(parts[0].value(ATTACHED))
        return mail.Mail(found.header, signed.bodies, signed.attachments)
    found.bodies.append(body_of(message))
    for part in parts:
        inner = f"{part.path}__substg1.0_{ATTACHED:04X}{FOLDER:04X}/"
        is_mail = container.exists(f"{inner}__properties_version1.0")
        found.attachments.append(
            (part.text(*FILE_NAMES), parsed(container, inner) if is_mail else part.value(ATTACHED))
        )
    return found


def body_of(message: Folder) -> tuple[str, str]:
    """Outlook makes the RTF from HTML, in mixed encodings. So the plain text is better, unless it loses meaning."""
    if html := message.text(HTML) or decode(message.value(HTML).rstrip(b"\0"), message.charset(BODY_CODE_PAGE)):
        return "html", html
    plain, packed = message.text(PLAIN), message.value(RTF)
    rich = compressed_rtf.decompress(packed).decode("latin-1") if packed else ""
    return ("rtf", rich) if rich and (not plain or MEANINGFUL.search(rich)) else ("plain", plain)


def header_of(message: Folder) -> dict[str, str]:
    header = {"From": person(message.text(SENDER_NAME), message.text(*SENDER_ADDRESSES))}
    recipients = message.parts("__recip_version1.0_")
    for kind, name in RECIPIENTS.items():
        chosen = (each for each in recipients if each.number(RECIPIENT_KIND) & 0xF == kind)
        header[name] = ", ".join(person(each.text(NAME), each.text(*ADDRESSES)) for each in chosen)
    if ticks := message.numbers.get(SENT_AT):
        header["Date"] = format_datetime(EPOCH + timedelta(microseconds=ticks // 10))
    return header | {"Subject": message.text(SUBJECT)}


def person(name: str, address: str) -> str:
    """Exchange's own addresses, which have no @, say nothing to a reader."""
    return f"{name} <{address}>".strip() if "@" in address and address != name else name
