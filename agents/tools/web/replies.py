"""An HTTP reply as a tool's result: text or a file, with the headers that the model needs."""

import asyncio
import codecs
import json
import mimetypes
import re
from dataclasses import replace
from email.message import Message

import httpx
import webencodings

from agents import http
from agents.text import PIECE_BYTES, as_utf8, is_utf8, sliced
from agents.tools.base import Context, CutOff, Failed, File, Result
from agents.wording import Phrase

DECLARED_TEXT = re.compile(r"[^;]*[/+](json|xml|x-ndjson)\b|text/.*charset=")
NOT_TEXT = re.compile(r"image/(?!svg)|audio/|video/|font/|application/(pdf|zip|gzip)\b")
# Those that say where the rest of a list is, or where a new resource or a running job can be found.
TELLING_HEADERS = re.compile(
    r"link|(content-|operation-)?location|content-range|retry-after"
    r"|(x-)?([a-z]+-)?(total(-count|-?pages)?|page-?count|has-?more|next(-page|-cursor|-token)?|continuation(-?token)?)"
    r"|x-pagination.*"
)
MAX_HEADERS = 10


async def read_result(response: httpx.Response, context: Context) -> Result:
    status = response.status_code
    if status >= 500:  # the body is not passed on: it is where stack traces turn up
        raise CutOff(Phrase("The system behind the tool had a fault (HTTP %(status)s).", status=status))
    if 300 <= status < 400:
        raise CutOff(Phrase("The reply was a redirect (HTTP %(status)s), which is never followed.", status=status))
    limit = context.read_limit if status >= 400 else context.whole_limit
    body = await http.read_start(response, limit)
    if status >= 400:
        refusal = Phrase("The system behind the tool refused the request (HTTP %(status)s).", status=status)
        raise Failed(refusal, "" if NOT_TEXT.match(content_type(response)) else body_as_utf8(response, body).decode())
    if len(body) > PIECE_BYTES:
        result = await asyncio.to_thread(from_body, response, body, context)
    else:
        result = from_body(response, body, context)
    headers = [(name.title(), value) for name, value in response.headers.items() if TELLING_HEADERS.fullmatch(name)]
    return replace(result, headers=dict(headers[:MAX_HEADERS]))


def from_body(response: httpx.Response, body: bytes, context: Context) -> Result:
    is_partial = len(body) >= context.whole_limit
    if not body:
        return Result(json.dumps({"status": response.status_code}))
    if is_file(response, body, context):
        return Result("", file=File(file_name(response), body))
    utf8 = body_as_utf8(response, body)
    if len(utf8) > context.read_limit:
        return Result("", utf8=utf8, partial=is_partial)
    return Result(utf8.decode(), partial=is_partial)


def content_type(response: httpx.Response) -> str:
    return str(response.headers.get("Content-Type", "")).lower()


def disposition(response: httpx.Response) -> Message:
    headers = Message()
    headers["Content-Disposition"] = response.headers.get("Content-Disposition", "")
    return headers


def is_file(response: httpx.Response, body: bytes, context: Context) -> bool:
    """A download that is JSON stays text, since rules and undos read it, and some frameworks send all of it so."""
    kind = content_type(response)
    if context.is_kept and "json" not in kind and disposition(response).get_content_disposition() == "attachment":
        return True
    if DECLARED_TEXT.match(kind):
        return False
    return bool(NOT_TEXT.match(kind)) or not is_utf8(body, is_whole=len(body) < context.whole_limit)


def body_as_utf8(response: httpx.Response, body: bytes) -> bytes:
    """Decodes the body by the response's charset, and gives it as clean UTF-8.

    A label is read as browsers read it, if they know it: servers that say ISO-8859-1 or GB2312 mean their supersets.
    """
    if declared := webencodings.lookup(response.charset_encoding or "utf-8"):
        return as_utf8(webencodings.iter_decode(sliced(body), declared)[0])
    return as_utf8(sliced(body.decode(response.encoding or "utf-8", "replace"))).removeprefix(codecs.BOM_UTF8)


def file_name(response: httpx.Response) -> str:
    name = disposition(response).get_filename() or response.url.path.rstrip("/").rpartition("/")[2]
    return with_extension(name or "file", content_type(response))


def with_extension(name: str, media_type: str) -> str:
    has_one = re.search(r"\.[A-Za-z][A-Za-z0-9]{0,4}\Z", name)
    return name if has_one else name + (mimetypes.guess_extension(media_type.partition(";")[0].strip()) or "")
