"""An MCP result, as text for the model and as sources, images and files for the user."""

import base64
import json
import mimetypes
import re
from collections.abc import Collection
from urllib.parse import unquote

from mcp_types import (
    AudioContent,
    BlobResourceContents,
    CallToolResult,
    EmbeddedResource,
    ImageContent,
    ResourceLink,
    TextContent,
    TextResourceContents,
)

from agents.text import mask
from agents.tools.base import File, Image, Result, Source
from agents.tools.web.replies import with_extension

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
MAX_IMAGES = 4
MAX_IMAGE_BYTES = 2 * 2**20


def read_result(reply: CallToolResult, tokens: Collection[str]) -> Result:
    texts: list[str] = []
    sources: list[Source] = []
    images: list[Image] = []
    files: list[File] = []
    for block in reply.content:
        match block:
            case EmbeddedResource(resource=TextResourceContents() as resource) if is_document(resource, reply):
                files.append(File(file_name(resource), resource.text.encode()))
            case TextContent(text=text) | EmbeddedResource(resource=TextResourceContents(text=text)):
                texts.append(text)
            case ResourceLink():
                sources.append(Source(mask(block.title or block.name, tokens), mask(block.uri, tokens)))
                texts.append(f"[Link: {sources[-1].title} {sources[-1].url}]")
            case ImageContent() if len(images) < MAX_IMAGES and can_show(block):
                images.append(Image(block.mime_type, block.data))
                texts.append("[An image, which is shown to the user.]")
            case EmbeddedResource(resource=BlobResourceContents() as resource):
                add_file(files, texts, file_name(resource), resource.mime_type, resource.blob)
            case ImageContent() | AudioContent():
                add_file(files, texts, f"{block.type}-{len(files) + 1}", block.mime_type, block.data)
            case _:
                texts.append(f"[Content of the type {block.type} was left out.]")
    if reply.structured_content is not None and not mirrors(texts, reply.structured_content):
        texts.append(json.dumps(reply.structured_content, ensure_ascii=False))
    return Result(mask("\n".join(texts), tokens), sources, images=images, files=files, secrets=list(tokens))


def is_document(resource: TextResourceContents, reply: CallToolResult) -> bool:
    """Whether a text resource is kept as a file.

    It is if it has a file's name or is CSV, unless it is the whole result, which rules and undos may read.
    """
    return len(reply.content) > 1 and bool(
        mimetypes.guess_type(name_in(resource.uri))[0] or resource.mime_type == "text/csv"
    )


def name_in(uri: str) -> str:
    return unquote(re.split("[?#]", uri)[0]).rstrip("/").rpartition("/")[2]


def file_name(resource: TextResourceContents | BlobResourceContents) -> str:
    return with_extension(name_in(resource.uri), resource.mime_type or "")


def add_file(files: list[File], texts: list[str], name: str, media_type: str | None, encoded: str) -> None:
    try:
        files.append(File(with_extension(name, media_type or ""), base64.b64decode(encoded, validate=True)))
    except ValueError:
        texts.append("[A file was left out, because it is not valid base64.]")


def can_show(image: ImageContent) -> bool:
    try:
        return (
            image.mime_type in IMAGE_TYPES and 0 < len(base64.b64decode(image.data, validate=True)) <= MAX_IMAGE_BYTES
        )
    except ValueError:
        return False


def mirrors(texts: list[str], structured: object) -> bool:
    """Servers wrap what is no object under one key, and the Python SDK gives each item of a list its own text."""
    forms = [structured]
    if isinstance(structured, dict) and len(structured) == 1:
        forms += structured.values()
    values = [parsed(text) for text in texts]
    return any(form in (*texts, *values, texts, values) for form in forms)


def parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
