"""The reading process: a file comes on standard input, and its content or a refusal leaves as JSON.

Each parser is imported only when a file needs it.
"""

import base64
import io
import json
import re
import sys
import zipfile

from agents.attachments.content import MAX_CHARACTERS, MAX_UNPACKED_BYTES, Cause, Content, Refused
from agents.confinement import confine

PICTURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF.{4}WEBP|BM.{13}\0\0\0|II[*+]\0|MM\0[*+]|\0.{3}ftyp(hei|hev|mif1|msf1|avif)",
    re.S,
)
PDF = re.compile(rb"%PDF-\d|.{1,1024}%PDF-\d\.\d\s.*%%EOF[\s\0]*\Z", re.S)  # readers allow junk before the header
ZIP = b"PK\x03\x04"
OLE = b"\xd0\xcf\x11\xe0"
ODS = b"application/vnd.oasis.opendocument.spreadsheet"


def content_of(data: bytes) -> Content:
    if PICTURE.match(data):
        from agents.attachments import pictures

        return pictures.read(data)
    text = text_of(data).replace("\r\n", "\n").replace("\r", "\n")
    if len(text) > MAX_CHARACTERS:
        raise Refused(Cause.TOO_LONG)
    if not text.strip():
        raise Refused(Cause.EMPTY)
    return Content(text)


def text_of(data: bytes) -> str:
    if data.startswith(ZIP):
        return from_zip(data)
    if data.startswith(OLE):
        return from_ole(data)
    if PDF.match(data):
        from agents.attachments import pdf

        return pdf.read(data)
    return from_plain(data)


def from_plain(data: bytes) -> str:
    from agents.decoding import decode, is_binary

    if is_binary(text := decode(data)):
        raise Refused(Cause.UNKNOWN)
    return text.replace("\f", "\n")


def from_zip(data: bytes) -> str:
    archive = zipfile.ZipFile(io.BytesIO(data))
    names = set(archive.namelist())
    if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise Refused(Cause.TOO_LARGE_UNPACKED)
    if any(entry.flag_bits & 1 for entry in archive.infolist()):
        raise Refused(Cause.ENCRYPTED)
    if "META-INF/manifest.xml" in names and b"encryption-data" in archive.read("META-INF/manifest.xml"):
        raise Refused(Cause.ENCRYPTED)
    if "[Content_Types].xml" in names and any(name.startswith("word/") for name in names):
        from agents.attachments import word

        return word.read(archive)
    if names & {"xl/workbook.xml", "xl/workbook.bin"} or ("mimetype" in names and archive.read("mimetype") == ODS):
        from agents.attachments import sheets

        return sheets.read(data, xlsx="xl/workbook.xml" in names)
    raise Refused(Cause.UNKNOWN)


def from_ole(data: bytes) -> str:
    """The container of Office's old formats, and of its new ones when they have a password."""
    import olefile

    container = olefile.OleFileIO(io.BytesIO(data))
    if container.exists("EncryptedPackage"):
        raise Refused(Cause.ENCRYPTED)
    if container.exists("WordDocument"):
        raise Refused(Cause.OLD_WORD)
    if container.exists("Workbook") or container.exists("Book"):
        from agents.attachments import sheets

        return sheets.read(data, xlsx=False)
    raise Refused(Cause.UNKNOWN)


def main() -> None:
    confine()
    output, sys.stdout = sys.stdout, sys.stderr  # a parser may print
    try:
        content = content_of(sys.stdin.buffer.read())
        json.dump(vars(content) | {"picture": base64.b64encode(content.picture).decode()}, output)
    except Refused as refusal:
        json.dump({"refused": refusal.cause.name}, output)
    output.flush()


if __name__ == "__main__":
    main()
