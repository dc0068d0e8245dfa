"""A mail as its reader sees it: the header, the body, and then each attachment, read as a file of its own."""

import codecs
import email
import email.policy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from email.headerregistry import HeaderRegistry, UnstructuredHeader
from email.message import Message

from agents.attachments import html
from agents.attachments.content import Cause, Omission, Reading, Refused, gathered
from agents.attachments.office import rtf
from agents.decoding import decode
from agents.text import one_line, shorten

FIELDS = ("From", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")
SIGNATURES = ("application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature")
SEALED = ("application/pkcs7-mime", "application/x-pkcs7-mime", "multipart/encrypted")
MAX_ATTACHMENTS = 100
MAX_NAME_CHARACTERS = 100

ReadAttachment = Callable[[bytes, Reading], str]


@dataclass
class Mail:
    header: dict[str, str]
    bodies: list[tuple[str, str]] = field(default_factory=list)  # each one's subtype, such as "html", and its text
    attachments: "list[tuple[str, bytes | Mail]]" = field(default_factory=list)


def parsed(data: bytes) -> Mail:
    """Addresses and dates stay as written. Parsing them drops those after a semicolon, and fails on odd ones."""
    headers = HeaderRegistry()
    for name in FIELDS:
        headers.map_to_type(name, UnstructuredHeader)  # type: ignore[arg-type]
    policy = email.policy.default.clone(header_factory=headers)
    return mail_of(email.message_from_bytes(data.removeprefix(codecs.BOM_UTF8), policy=policy))


def mail_of(message: Message) -> Mail:
    mail = Mail({name: ", ".join(map(str, message.get_all(name, []))) for name in FIELDS})
    collect(message, mail)
    return mail


def collect(part: Message, mail: Mail) -> None:
    kind, name = part.get_content_type(), part.get_filename()
    if kind in SEALED:
        raise Refused(Cause.ENCRYPTED)
    inner = [each for each in part.get_payload() if isinstance(each, Message)] if part.is_multipart() else []
    if kind == "multipart/alternative":  # the last is the richest. An invitation comes beside the text.
        texts = [each for each in inner if each.get_content_type() != "text/calendar"]
        inner = texts[-1:] + [each for each in inner if each not in texts]
    if kind == "message/rfc822" and inner:
        mail.attachments.append((name or "message.eml", mail_of(inner[0])))
    elif part.get_content_maintype() == "message":  # such as a report of delivery
        mail.bodies += [("plain", str(each)) for each in inner]
    elif inner:
        for each in inner:
            collect(each, mail)
    elif kind not in SIGNATURES and isinstance(data := part.get_payload(decode=True), bytes):
        charset = part.get_content_charset()
        if kind in ("text/plain", "text/html") and not name and part.get_content_disposition() != "attachment":
            mail.bodies.append((part.get_content_subtype(), decode(data, charset)))
        else:
            is_text = charset and part.get_content_maintype() == "text"
            mail.attachments.append((name or kind, decode(data, charset).encode() if is_text else data))


def mail_text(mail: Mail, reading: Reading, read_attachment: ReadAttachment) -> str:
    def pieces() -> Iterator[str]:
        yield "\n".join(f"{name}: {one_line(value)}" for name, value in mail.header.items() if value)
        for kind, body in mail.bodies:
            yield body_text(kind, body, reading)
        for name, data in mail.attachments[:MAX_ATTACHMENTS]:
            yield attachment(shorten(one_line(name), MAX_NAME_CHARACTERS), data, reading, read_attachment)

    reading.omit(Omission.OBJECTS, len(mail.attachments[MAX_ATTACHMENTS:]))
    return gathered(filter(None, pieces()), "\n\n").replace("\f", "\n")


def body_text(kind: str, body: str, reading: Reading) -> str:
    if kind == "rtf":
        return rtf.read(body.encode("latin-1"), reading)
    return html.to_text(body, reading) if kind == "html" else body.strip()


def attachment(name: str, data: bytes | Mail, reading: Reading, read: ReadAttachment) -> str:
    before = len(reading.pictures)
    try:
        text = mail_text(data, reading, read) if isinstance(data, Mail) else read(data, reading).strip()
    except Exception as error:  # noqa: BLE001 (whatever a parser makes of one attachment, the rest is still read)
        del reading.pictures[before:]
        reading.unread.append((name, error.cause if isinstance(error, Refused) else Cause.DAMAGED))
        return f"[Attachment: {name}. It could not be read, and is left out.]"
    added = reading.pictures[before:]
    reading.pictures[before:] = [replace(each, label=f"{name}, {each.label}".removesuffix(", ")) for each in added]
    if added and not text:
        return f"[Attachment: {name}. It is a picture, or a scan.]"
    return f"[Attachment: {name}]\n{text}\n[End of attachment: {name}]"
