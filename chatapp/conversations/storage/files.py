"""Attachments: taking one in, tying it to a message, and giving it back."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from io import BytesIO
from itertools import count
from uuid import UUID

from django.db import DatabaseError
from django.db.models import Count, Q, Sum
from django.utils import timezone
from django.utils.translation import gettext as _

from agents import attachments
from agents.messages import Attachment
from agents.text import clean, one_line, shorten
from chatapp.accounts.models import User
from chatapp.calls.models import ToolCall
from chatapp.catalog.built_ins import LARGE_CHARACTERS
from chatapp.common.errors import Invalid, NotFound, TooMany
from chatapp.common.phrases import say
from chatapp.common.visible import visible
from chatapp.conversations.access import shared_with
from chatapp.conversations.fingerprints import FILE_FACTS, file_digest
from chatapp.conversations.models import Conversation, File, FilePart, FilePicture, Message
from chatapp.db.transactions import writing

MAX_FILES_A_MESSAGE = 20
MAX_FILES_A_DAY, MAX_BYTES_A_DAY = 1000, 2**30
UNSENT = timedelta(days=7)  # how long a draft keeps its files
PART_BYTES = 2**20  # SQLite's write lock is held for about 15 ms to store one


def upload(user: User, name: str, data: bytes) -> File:
    name = shorten(visible(one_line(clean(name))), 255)
    today = File.objects.filter(user=user, call=None, created_at__gt=timezone.now() - timedelta(days=1))
    used = today.aggregate(files=Count("pk"), size=Sum("size", default=0))
    if used["files"] >= MAX_FILES_A_DAY or used["size"] + len(data) > MAX_BYTES_A_DAY:
        words = _("“%(name)s” was not taken: the limit for a day is %(files)s files or %(size)s MiB.")
        raise TooMany(words % {"name": name, "files": MAX_FILES_A_DAY, "size": MAX_BYTES_A_DAY // 2**20})
    try:
        content = attachments.read(name, data)
    except attachments.Unreadable as error:
        raise Invalid(say(error.phrase)) from None
    return store(File(user=user, name=name, size=len(data), **vars(content)), data)


def store(file: File, data: bytes) -> File:
    """A part in each transaction, so that others can write between them. Nobody knows the file's id until the end."""
    file.data, file.is_large = data[:PART_BYTES], len(file.text) > LARGE_CHARACTERS
    if file.kind == File.Kind.ATTACHMENT:
        file.digest = file_digest([data], file, file.unsaved_pictures)
    with writing():
        file.save(force_insert=True)
    try:
        for number, start in enumerate(range(PART_BYTES, len(data), PART_BYTES)):
            with writing():
                FilePart.objects.create(file=file, number=number, data=data[start : start + PART_BYTES])
        for number, picture in enumerate(file.unsaved_pictures, 1):
            with writing():
                FilePicture.objects.create(file=file, number=number, **vars(picture))
    except DatabaseError:
        with suppress(DatabaseError):  # then retention's `drop_unsent` gets it
            file.delete()
        raise
    return file


def parts_of(file: File) -> Iterator[bytes]:
    """The file as it was uploaded. Each step is one query, and raises DoesNotExist if it has been purged meanwhile."""
    size = len(file.data)
    yield bytes(file.data)
    for number in count():
        if size >= file.size:
            return
        size += len(data := FilePart.objects.get(file=file, number=number).data)
        yield bytes(data)


def bytes_of(file: File) -> bytes:
    """The whole file. Unlike joining its parts, this never holds the file twice."""
    data = BytesIO()
    data.writelines(parts_of(file))
    return data.getvalue()


def digest_of(file: File) -> str:
    """The digest of an attachment as it is stored now. Raises DoesNotExist, as `parts_of` does."""
    return file_digest(parts_of(file), file, file.pictures)


def as_attachment(file: File, text: str) -> Attachment:
    """The file as a model gets it, with this text: its own, or the start of that."""
    pictures = (Attachment(f"{file.name}, {each.label}", "", each.data, each.media_type) for each in file.pictures)
    return Attachment(file.name, text, bytes(file.picture), file.media_type, tuple(pictures), str(file.left_out or ""))


def attach(conversation: Conversation, ids: list[UUID]) -> list[File]:
    if not ids:
        return []
    free = File.objects.filter(
        Q(conversation=None) | Q(conversation=conversation), user=conversation.user, call=None, pk__in=ids
    )
    if free.update(conversation=conversation) != len(set(ids)):
        raise Invalid(_("An attachment has expired, or belongs elsewhere. Remove it, and attach the file again."))
    return list(free.only(*FILE_FACTS))


def by_name(branch: Sequence[UUID]) -> dict[str, UUID]:
    """The files of these messages and of their calls, the latest first, by the names that tools know them by.

    Of several with one name, the last in the conversation keeps it, and the one before is "NAME (earlier 1)".
    """
    listed = {message_id: list[tuple[UUID, str]]() for message_id in branch}
    attached = Message.files.through.objects.filter(message__in=branch).order_by("file__created_at", "file_id")
    for message_id, file_id, name in attached.values_list("message", "file", "file__name"):
        listed[message_id].append((file_id, name))
    for batch_id, kept in ToolCall.objects.filter(batch__in=branch).exclude(files=None).values_list("batch", "files"):
        listed[batch_id] += [(UUID(each["id"]), each["name"]) for each in kept or () if each["kind"] != File.Kind.CHART]
    named, seen = {}, Counter[str]()
    for file_id, name in dict(reversed([file for own in listed.values() for file in own])).items():
        named[earlier_name(name, seen[name]) if seen[name] else name] = file_id
        seen[name] += 1
    return named


def earlier_name(name: str, steps: int) -> str:
    return f"{name} (earlier {steps})"


def access_file(user: User, file_id: UUID) -> File:
    """The user's own file, or one in a conversation that is shared with them. Raises NotFound."""
    file = File.objects.filter(pk=file_id, conversation__deleted_at=None).defer("data", "text").first()
    if file and (file.user_id == user.pk or (file.conversation_id and shared_with(user, file.conversation_id))):
        return file
    raise NotFound
