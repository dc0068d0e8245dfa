"""The files that a call may send to a service: those of its branch, and those that its code has saved."""

from uuid import UUID

from django.core.exceptions import ObjectDoesNotExist

from agents.tools.base import Arguments, Failed
from agents.wording import Phrase
from chatapp.calls.models import ToolCall
from chatapp.conversations.branches import path_to
from chatapp.conversations.models import File, Message
from chatapp.conversations.storage import files


def within_reach(call: ToolCall) -> dict[str, Arguments]:
    """Each file's name, size and id, by the name that tools know it by, the latest first."""
    reply = Message.objects.filter(pk=call.batch.lock_id).first()
    ids = files.by_name(path_to(reply)[:-1]) if reply else {}
    saved = (call.parent.files or ()) if call.parent else ()
    ids |= {each["name"]: UUID(each["id"]) for each in saved if each["kind"] != File.Kind.CHART}
    rows = File.objects.filter(pk__in=ids.values()).values_list("pk", "name", "size")
    stored = {pk: {"name": name, "size": size, "id": str(pk)} for pk, name, size in rows}
    return {name: stored[pk] for name, pk in ids.items() if pk in stored}


def read(call_id: str, wanted: Arguments) -> bytes:
    """A file's bytes, if it is the one that the card described, and of the call's conversation. Raises Failed."""
    conversation = ToolCall.objects.filter(pk=call_id).values("conversation_id")
    own = File.objects.filter(conversation__in=conversation, name=wanted["name"], size=wanted["size"])
    try:
        return files.bytes_of(own.defer("text", "picture").get(pk=UUID(wanted["id"])))
    except (ObjectDoesNotExist, ValueError):
        raise Failed(Phrase("The file “%(name)s” is no longer there. Nothing was sent.", name=wanted["name"])) from None
