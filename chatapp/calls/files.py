"""Has a call's files stored before its outcome is, and lists them on the call."""

from collections.abc import Callable, Sequence

from agents.tools.results import KeptFile
from chatapp.calls.models import CallFile, ToolCall
from chatapp.db.threads import retry_on_disconnect


class Storage:
    # Stores files beside attachments, or raises NotKept. The app `conversations` puts it here.
    store: Callable[[ToolCall, Sequence[KeptFile]], None]


storage = Storage()


async def keep(call: ToolCall, files: Sequence[KeptFile]) -> None:
    await retry_on_disconnect(storage.store, call, files)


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
