"""A call as an MCP client is given it. The words are in English, since a model reads them."""

import mimetypes
from base64 import b64encode
from contextlib import suppress
from typing import Any

from mcp_types import (
    BlobResourceContents,
    CallToolResult,
    ContentBlock,
    EmbeddedResource,
    ImageContent,
    ResourceLink,
    TextContent,
)

from agents.tools.arguments import InvalidArguments, parse_json
from chatapp.calls.execution import files
from chatapp.calls.models import OPEN, CallFile, CallStatus, Image, ToolCall
from chatapp.common.addresses import address_of

WAIT_TOOL = "countersign_wait"
# Of a long result, files and images together. What does not fit is given as a link. The Python SDK's client takes
# events of up to 1 MiB, and JSON's escapes can triple a text.
MAX_INLINE_BYTES, MAX_STREAMED_BYTES = 8 * 2**20, 300 * 2**10
MAX_STRUCTURED_CHARACTERS = 100_000  # it doubles the reply


def page_url(call: ToolCall) -> str:
    return address_of(f"/calls/{call.id}")


def call_info(call: ToolCall) -> dict[str, Any]:
    return {"id": str(call.id), "status": call.status, "url": page_url(call)}


def text_block(text: str) -> TextContent:
    return TextContent(type="text", text=text)


def refusal(words: str) -> CallToolResult:
    return CallToolResult(content=[text_block(words)], is_error=True)


def not_over(call: ToolCall) -> CallToolResult:
    """It is no error, since a model would answer an error by trying something else."""
    if call.is_asking:
        state = "has started, and its tool has a question that the user must answer"
    elif call.status == CallStatus.RUNNING:
        state = "has started, and is not over yet. The user can follow it"
    elif call.status == CallStatus.AWAITING_COUNTERSIGN:
        state = "has not run yet. It waits for a second person's signature. The user can follow it"
    elif call.status == CallStatus.PENDING:
        state = "has not run yet. It waits for the user, who must approve it"
    else:
        state = "has not run yet. The user can follow it"
    words = (
        f"The call {call.id} {state} at {page_url(call)}\n"
        f'Give the user that link. Do not make the call again: {WAIT_TOOL} with {{"call": "{call.id}"}} '
        "gives its outcome."
    )
    facts = call_info(call)
    return CallToolResult(
        content=[text_block(words)], structured_content=facts | {"message": words}, _meta={"countersign/call": facts}
    )


def needs_database(call: ToolCall) -> bool:
    return bool(call.files or call.images)


def result_of(call: ToolCall, room: int) -> CallToolResult:
    """The first block is what the tool returned, or the error, as a chat's model would be given it."""
    if call.status in OPEN:
        return not_over(call)
    text, blocks = call.result, list[ContentBlock]()
    for file in sorted(call.files or (), key=lambda each: not each["is_result"]):
        if file["kind"] == "chart":  # only Countersign's page can draw it
            continue
        if file["size"] > room:
            blocks.append(link_block(file))
            continue
        data, room = files.storage.read(file["id"]), room - file["size"]
        if file["kind"] == "result":
            text = data.decode()
        else:
            blocks.append(file_block(file, data))
    for image in Image.objects.filter(pk__in=call.images).order_by("pk") if call.images else ():
        if len(image.data) > room:
            blocks.append(
                text_block(f"[An image is too large for this reply. The user can see it at {page_url(call)}]")
            )
            continue
        room -= len(image.data)
        blocks.append(ImageContent(type="image", data=b64encode(image.data).decode(), mime_type=image.media_type))
    remarks = [text_block(each) for each in (call.edit_remark, call.remarks) if each]
    has_failed = call.status != CallStatus.SUCCEEDED
    return CallToolResult(
        content=[text_block(text), *remarks, *blocks],
        # Some clients show their model nothing else if there is structured content.
        structured_content=None if has_failed or remarks or blocks else structured(text),
        is_error=has_failed,
        _meta={"countersign/call": call_info(call)},
    )


def structured(text: str) -> dict[str, Any] | None:
    """A result that is one JSON object, and that every parser reads alike."""
    with suppress(InvalidArguments):
        if len(text) <= MAX_STRUCTURED_CHARACTERS and text.lstrip().startswith("{"):
            found: dict[str, Any] = parse_json(text)
            return found
    return None


def url_of(file: CallFile) -> str:
    return address_of(f"/api/files/{file['id']}")


def media_type_of(file: CallFile) -> str:
    return mimetypes.guess_type(file["name"])[0] or "application/octet-stream"


def file_block(file: CallFile, data: bytes) -> EmbeddedResource:
    blob = BlobResourceContents(
        uri=url_of(file),
        mime_type=media_type_of(file),
        blob=b64encode(data).decode(),
        _meta={"countersign/name": file["name"]},
    )
    return EmbeddedResource(type="resource", resource=blob)


def link_block(file: CallFile) -> ResourceLink:
    return ResourceLink(
        type="resource_link", uri=url_of(file), name=file["name"], mime_type=media_type_of(file), size=file["size"]
    )
