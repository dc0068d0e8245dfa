"""Turns a download into text. It runs as a process of its own, because a hostile document can exhaust a parser.

The argument is a Content-Type. It reads a line with the address and then the download, and writes a Document as JSON.
"""

import json
import sys
from email.message import Message
from typing import TypedDict

from agents.confinement import confine
from agents.decoding import decode

HTML = ("text/html", "application/xhtml+xml")
PDF = "application/pdf"
MAX_PAGES = 200
MAX_CHARACTERS = 2_000_000
MAX_TITLE_CHARACTERS = 200


class Document(TypedDict):
    title: str
    text: str
    whole: bool


def from_html(page: str, url: str) -> Document:
    import trafilatura

    tree = trafilatura.load_html(page)
    if tree is None:
        return Document(title="", text="", whole=True)
    tree.make_links_absolute(url, handle_failures="discard")
    title = tree.findtext(".//title") or ""
    text = trafilatura.extract(tree, output_format="markdown", include_links=True)
    return Document(title=title, text=text or "", whole=True)


def from_pdf(body: bytes) -> Document:
    from agents.attachments import pdf

    document = pdf.opened(body)
    text = "\n\n".join(pdf.page_text(document[index]) for index in range(min(len(document), MAX_PAGES)))
    return Document(title=document.get_metadata_value("Title"), text=text, whole=len(document) <= MAX_PAGES)


def extract(body: bytes, content_type: str, url: str) -> Document:
    header = Message()
    header["Content-Type"] = content_type
    kind, charset = header.get_content_type(), header.get_content_charset()
    if kind == PDF:
        return from_pdf(body)
    if kind in HTML:
        return from_html(decode(body, charset), url)
    return Document(title="", text=decode(body, charset), whole=True)


def main() -> None:
    confine()
    url = sys.stdin.buffer.readline().decode().strip()
    found = extract(sys.stdin.buffer.read(), sys.argv[1], url)
    title = " ".join(found["title"].split())[:MAX_TITLE_CHARACTERS]
    whole = found["whole"] and len(found["text"]) <= MAX_CHARACTERS
    sys.stdout.write(json.dumps(Document(title=title, text=found["text"][:MAX_CHARACTERS], whole=whole)))


if __name__ == "__main__":
    main()
