"""What the record holds of a message: its place, its conversation's owner, and a digest of what it says.

The digest is in the entry's content, which a purge erases. So a purged message cannot be guessed back from it.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from uuid import UUID

from agents.attachments import Picture
from agents.tools.arguments import digest
from chatapp.audit.chain import SYSTEM, About, Act
from chatapp.conversations.models import File, Message

SENT, ANSWERED = "message.sent", "message.answered"
FOUND = "message.found"  # it is older than the record's cover of messages, and was entered as the upgrade found it
ACTIONS = [SENT, ANSWERED, FOUND]

# None of these changes once a message has ended. To add one, keep the fingerprints in the record true: see ToolCall's.
AS_TEXT = ("id", "created_at", "role", "status", "batch_id", "notice", "error")
AS_THEY_ARE = (
    *("depth", "text", "reasoning", "has_files", "untrusted_source", "news", "lookups", "trim", "correction"),
    *("model", "cut_off", "error_detail", "prefix", "setup_id", "offer_id", "sent_from"),
)
FILE_FACTS = ("name", "size", "digest")


def fingerprint(message: Message, files: Sequence[File]) -> str:
    own = [*(str(getattr(message, name)) for name in AS_TEXT), *(getattr(message, name) for name in AS_THEY_ARE)]
    return digest([own, sorted([str(file.id), *(getattr(file, name) for name in FILE_FACTS)] for file in files)])


def file_digest(parts: Iterable[bytes], file: File, pictures: Iterable[Picture]) -> str:
    """Of an attachment's bytes as they were uploaded, and of the text and pictures that a model gets of it."""
    uploaded = hashlib.sha256()
    for part in parts:
        uploaded.update(part)
    read = [file.text.encode(), bytes(file.picture), *(each.data for each in pictures)]
    return digest([uploaded.hexdigest(), *(hashlib.sha256(each).hexdigest() for each in read)])


def attachments_of(message_ids: Collection[UUID]) -> defaultdict[UUID, list[File]]:
    """These messages' attachments, by message, without their bytes or text."""
    found = defaultdict[UUID, list[File]](list)
    links = Message.files.through.objects.filter(message__in=message_ids).select_related("file")
    for link in links.only("message", *(f"file__{name}" for name in FILE_FACTS)):
        found[link.message_id].append(link.file)
    return found


def act_of(action: str, message: Message, files: Sequence[File], owner_id: int, actor: str = SYSTEM) -> Act:
    content = {
        "parent": message.parent_id,
        "role": message.role,
        "status": message.status,
        "model": message.model,
        "attachments": len(files),
        "row": fingerprint(message, files),
    }
    return Act(actor, action, f"message:{message.id}", About(owner_id, str(message.conversation_id)), content)
