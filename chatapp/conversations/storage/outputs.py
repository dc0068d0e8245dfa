"""What calls leave behind: long results, returned and saved files, and charts."""

import logging
from collections.abc import Sequence
from datetime import timedelta

from django.db import DatabaseError
from django.db.models import Count, Sum
from django.utils import timezone

from agents.tools.results import KeptFile, NotKept, result_name
from agents.wording import Phrase
from chatapp.calls.models import ToolCall
from chatapp.conversations.models import File
from chatapp.conversations.storage import files

logger = logging.getLogger(__name__)

MAX_FILES_A_DAY, MAX_BYTES_A_DAY = 5000, 2**30  # for each user, besides their attachments


def store(call: ToolCall, kept: Sequence[KeptFile]) -> None:
    """Raises NotKept. A file that was stored before a fault is listed nowhere, and goes with its call."""
    today = File.objects.filter(user=call.user_id, created_at__gt=timezone.now() - timedelta(days=1))
    used = today.exclude(call=None).aggregate(files=Count("pk"), size=Sum("size", default=0))
    size = sum(len(each.data) for each in kept)
    if used["files"] + len(kept) > MAX_FILES_A_DAY or used["size"] + size > MAX_BYTES_A_DAY:
        raise NotKept(
            Phrase(
                "No file of this call was kept, nor the rest of a long result: the limit for a day is %(files)s files "
                "or %(size)s MiB.",
                files=MAX_FILES_A_DAY,
                size=MAX_BYTES_A_DAY // 2**20,
            )
        )
    try:
        for each in kept:
            place = {"user_id": call.user_id, "conversation_id": call.conversation_id, "call_id": call.id}
            file = File(id=each.id, name=each.name, kind=each.kind, size=len(each.data), **place, **vars(each.content))
            files.store(file, each.data)
    except DatabaseError as error:
        logger.error("The files of %s could not be stored: %s", call, error)
        raise NotKept(Phrase("No file of this call was kept, nor the rest of a long result: storing failed.")) from None


def read(file_id: str) -> bytes:
    return files.bytes_of(File.objects.defer("text").get(pk=file_id))


def result_file(call: ToolCall) -> File:
    """A call's whole result, as a file. One that the model got whole is on the call, so that file is made up."""
    if whole := call.whole_result:
        return File.objects.defer("data", "text").get(pk=whole["id"])
    data = call.result.encode()
    return File(name=result_name(call.name, str(call.id), data), size=len(data), data=data)
