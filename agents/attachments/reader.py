"""The reading process: a file comes on standard input, and its content or a refusal leaves as JSON.

Each parser is imported only when a file needs it.
"""

import base64
import codecs
import io
import json
import re
import sys
from functools import partial

from agents.attachments.content import MAX_CHARACTERS, Cause, Omission, Reading, Refused
from agents.confinement import confine

MAX_CPU_SECONDS = 40  # a PDF of 2,500 dense pages takes 12
MAX_DEPTH = 5  # of mails inside mails
PICTURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF.{4}WEBP|BM.{13}\0\0\0|II[*+]\0|MM\0[*+]|\0.{3}ftyp(hei|hev|mif1|msf1|avif)",
    re.S,
)
PDF = re.compile(rb"%PDF-\d|.{1,1024}%PDF-\d\.\d\s.*%%EOF[\s\0]*\Z", re.S)  # readers allow junk before the header
# Header fields up to an empty line, among them a sender and one that only a mail program writes.
MAIL = re.compile(
    rb"(?=(?:.+\n)*?From:)(?=(?:.+\n)*?(?:MIME-Version|Message-ID|Received|Content-Type):)"
    rb"(?:From .*\n)?(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*+)++\r?\n",
    re.I,
)
MAX_HEADER_BYTES = 2**17
ZIP = b"PK\x03\x04"
OLE = b"\xd0\xcf\x11\xe0"
RTF = b"{\\rtf"
BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


def extract_text(data: bytes, reading: Reading, depth: int = 0) -> str:
    """Chooses the reader by the file's content. `depth` counts the mails that it is inside."""
    if PICTURE.match(data):
        from agents.attachments import pictures

        pictures.read(data, reading)
        return ""
    if data.startswith(ZIP):
        return from_zip(data, reading)
    if data.startswith(OLE):
        return from_ole(data, reading, depth)
    if data.startswith(RTF):
        from agents.attachments.office import rtf

        return rtf.read(data, reading)
    if MAIL.match(data[:MAX_HEADER_BYTES].removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")):
        from agents.attachments import mail

        return mail.mail_text(mail.parsed(data), reading, partial(attached_text, depth=depth + 1))
    if PDF.match(data):
        from agents.attachments import pdf

        return pdf.read(data, reading)
    return from_plain(data, reading)


def attached_text(data: bytes, reading: Reading, depth: int) -> str:
    if depth > MAX_DEPTH:
        raise Refused(Cause.TOO_DEEP)
    if PICTURE.match(data) and not reading.room:
        reading.omit(Omission.PICTURES)
        return "(This image is left out.)"
    return extract_text(data, reading, depth)


def from_plain(data: bytes, reading: Reading) -> str:
    from agents.decoding import decode, is_binary

    if is_binary(text := decode(data)):
        raise Refused(Cause.UNKNOWN)
    if not data.startswith(BYTE_ORDER_MARKS) and text.encode() != data:
        reading.omit(Omission.GUESSED_ENCODING)
    return text.replace("\f", "\n")


def from_zip(data: bytes, reading: Reading) -> str:
    from agents.attachments.office.package import Package

    package = Package(data)
    if package.kind in ("xlsx", "xlsb", "ods"):
        from agents.attachments import sheets

        return sheets.read(data, reading, package)
    from agents.attachments.office import opendocument, slides, word

    readers = {"docx": word.read, "pptx": slides.read, "odt": opendocument.read, "odp": opendocument.read}
    if package.kind not in readers:
        raise Refused(Cause.UNKNOWN)
    return readers[package.kind](package, reading)


def from_ole(data: bytes, reading: Reading, depth: int) -> str:
    """The container of Outlook's mails, of Office's old formats, and of its new ones when they have a password."""
    import olefile

    container = olefile.OleFileIO(io.BytesIO(data))
    if container.exists("EncryptedPackage"):
        raise Refused(Cause.ENCRYPTED)
    if container.exists("WordDocument") or container.exists("PowerPoint Document"):
        raise Refused(Cause.OLD_OFFICE)
    if container.exists("Workbook") or container.exists("Book"):
        from agents.attachments import sheets

        return sheets.read(data, reading, None)
    if container.exists("__properties_version1.0"):
        from agents.attachments import mail, outlook

        return mail.mail_text(outlook.parsed(container), reading, partial(attached_text, depth=depth + 1))
    raise Refused(Cause.UNKNOWN)


def content_of(data: bytes) -> dict[str, object]:
    reading = Reading()
    text = extract_text(data, reading).replace("\r\n", "\n").replace("\r", "\n")
    if len(text) > max(MAX_CHARACTERS, len(data)):  # a plain file, such as a CSV, is limited only by its size
        raise Refused(Cause.TOO_LONG)
    if not (text.strip() or reading.pictures):
        raise Refused(Cause.EMPTY)
    return {
        "text": text,
        "is_image": bool(PICTURE.match(data)),
        "pictures": [(each.label, base64.b64encode(each.data).decode(), each.media_type) for each in reading.pictures],
        "omitted": {what.name: count for what, count in reading.omitted.items()},
        "unread": [(name, cause.name) for name, cause in reading.unread],
    }


def main() -> None:
    confine(MAX_CPU_SECONDS)
    output, sys.stdout = sys.stdout, sys.stderr  # a parser may print
    try:
        json.dump(content_of(sys.stdin.buffer.read()), output)
    except Refused as refusal:
        json.dump({"refused": refusal.cause.name}, output)
    output.flush()


if __name__ == "__main__":
    main()
