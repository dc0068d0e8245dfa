"""Has a call's files stored before its outcome is, and lists them on the call."""

from collections.abc import Callable, Sequence

from agents.tools.results import KeptFile
from chatapp.calls.models import CallFile, ToolCall
from chatapp.db.threads import retry_on_disconnect

MAX_READ_BYTES = 2**20  # of a long result that an undo reads, which it does under its call's lock


class Storage:
    # Stores files beside attachments, or raises NotKept. The app `conversations` puts it here.
    store: Callable[[ToolCall, Sequence[KeptFile]], None]
    read: Callable[[str], bytes]  # by a file's id


storage = Storage()


async def keep(call: ToolCall, files: Sequence[KeptFile]) -> None:
    await retry_on_disconnect(storage.store, call, files)


def result_text(call: ToolCall) -> str | None:
    """All that the tool returned, of which the model may have had only the start. None if that is too long."""
    if (whole := call.whole_result) and whole["kind"] == "result":
        return storage.read(whole["id"]).decode() if whole["size"] <= MAX_READ_BYTES else None
    return call.result


def listed(file: KeptFile) -> CallFile:
    """The record covers this, and so the file's bytes."""
    return {
        "id": str(file.id),
        "name": file.name,
        "size": len(file.data),
        "kind": file.kind,
        "sha256": file.sha256,
        "is_result": file.is_result,
    }
