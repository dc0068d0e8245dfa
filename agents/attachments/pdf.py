"""A PDF's text, page by page, and what was filled into its form."""

import io
from collections.abc import Iterator

import pypdf

from agents.attachments.content import Cause, Refused, gathered

NO_TEXT = "(This page has no text. It may be a scan.)"


def read(data: bytes) -> str:
    reader = pypdf.PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):  # an owner's password alone does not stop a reader
        raise Refused(Cause.ENCRYPTED)
    pages = gathered((page.extract_text().replace("\f", "\n").strip() for page in reader.pages), "\f").split("\f")
    form = gathered(filled_fields(reader))
    if not (form or any(pages)):
        raise Refused(Cause.SCANNED)
    parts = [f"[Page {number}]\n{text or NO_TEXT}" for number, text in enumerate(pages, 1)]
    return "\n\f".join(parts) + (f"\n\n[Form fields]\n{form}".replace("\f", "\n") if form else "")


def filled_fields(reader: pypdf.PdfReader) -> Iterator[str]:
    for name, field in (reader.get_fields() or {}).items():
        if not (value := field.value) or field.field_type == "/Sig":
            continue
        shown = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        yield f"{field.alternate_name or name}: {shown.removeprefix('/') if field.field_type == '/Btn' else shown}"
