"""Reads a page or a document from the public internet, as text."""

import asyncio
import re
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass

import httpx

from agents import http
from agents.addresses import GuardedBackend, InvalidAddress, NotPublic, check_address, is_public
from agents.confinement import MAX_CPU_SECONDS, MAX_MEMORY_BYTES, ParserFailed, run_confined
from agents.messages import ToolSpec
from agents.text import clean
from agents.tools.arguments import InvalidArguments
from agents.tools.base import Arguments, Context, CutOff, Failed, Result, Source
from agents.tools.web import extract
from agents.tools.web.sending import MAX_URL_CHARACTERS
from agents.wording import Phrase, joined

MAX_REDIRECTS = 5
MAX_DOWNLOAD_BYTES = 10 * 2**20  # after inflation
MAX_TYPE_CHARACTERS = 200
MAX_EXTRACTIONS = 4  # at once
PART_SHARE = 0.75  # of the result's cap, leaving room for the heading: a part that was cut would leave a gap
READABLE = re.compile(r"text/.+|application/(pdf|json|xml|.+\+(json|xml))")
HEADERS = http.HEADERS | {"Accept": "text/html, */*;q=0.8", "Accept-Encoding": "gzip"}
TIMEOUT = httpx.Timeout(None, connect=http.CONNECT_SECONDS)

SPEC = ToolSpec(
    "read_page",
    "Read a public web page, PDF, or text or JSON file, as text. Scripts on the page are not run. "
    "A long document comes in parts, and each part gives the offset of the next.",
    {
        "type": "object",
        "properties": {
            "url": {"type": "string", "maxLength": MAX_URL_CHARACTERS, "description": "With http:// or https://"},
            "offset": {"type": "integer", "minimum": 0, "description": "The character to start from"},
        },
        "required": ["url"],
    },
)

extractions = asyncio.Semaphore(MAX_EXTRACTIONS)


@dataclass(frozen=True)
class Download:
    url: str
    content_type: str
    body: bytes


@dataclass(frozen=True)
class PageReader:
    allows: Callable[[str], bool] = is_public

    def destination(self, arguments: Arguments) -> Phrase:
        try:
            return Phrase("Reads %(url)s, and follows its redirects", url=address(arguments["url"]))
        except InvalidAddress as error:
            raise InvalidArguments(error.phrase) from None

    def secrets(self) -> list[str]:
        return []

    async def run(self, arguments: Arguments, context: Context) -> Result:
        try:
            download = await self.fetch(address(arguments["url"]))
        except (InvalidAddress, NotPublic) as error:
            raise Failed(error.phrase) from None
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise Failed(Phrase("The site could not be reached."), str(error)) from None
        except httpx.RequestError:
            raise CutOff(Phrase("The connection broke before the reply was complete.")) from None
        document = await extracted(download)
        text = part(document, int(arguments.get("offset", 0)), int((context.read_limit - context.margin) * PART_SHARE))
        return Result(text, [Source(document["title"] or download.url, download.url)])

    async def fetch(self, url: str) -> Download:
        """A bare transport has no cookies, takes no proxy from the environment, and follows no redirect itself."""
        transport = httpx.AsyncHTTPTransport(verify=http.tls())
        transport._pool._network_backend = GuardedBackend(self.allows)  # httpx has no public way to pass one
        async with transport:
            for _ in range(1 + MAX_REDIRECTS):
                request = httpx.Request("GET", url, headers=HEADERS, extensions={"timeout": TIMEOUT.as_dict()})
                async with aclosing(await transport.handle_async_request(request)) as response:
                    if not response.has_redirect_location:
                        return await read_download(url, response)
                    url = redirected(url, response.headers["Location"])
        raise Failed(Phrase("The site redirected more than %(limit)s times.", limit=MAX_REDIRECTS))


def address(reference: str, base: str = "") -> str:
    """The address as it is sent: whole, escaped and without its fragment."""
    try:
        url = str((httpx.URL(base).join(reference) if base else httpx.URL(reference)).copy_with(fragment=None))
    except (httpx.InvalidURL, ValueError):
        raise InvalidAddress(Phrase("That is not a web address.")) from None
    check_address(url)
    return url


def redirected(url: str, location: str) -> str:
    try:
        return address(location, url)
    except InvalidAddress:
        raise Failed(Phrase("The site redirected to an address that may not be read.")) from None


async def read_download(url: str, response: httpx.Response) -> Download:
    if not response.is_success:
        raise Failed(Phrase("The site did not give the page (HTTP %(status)s).", status=response.status_code))
    content_type = response.headers.get("Content-Type", "text/plain")[:MAX_TYPE_CHARACTERS]
    if not READABLE.fullmatch(content_type.partition(";")[0].strip().lower()):
        raise Failed(Phrase("Only web pages, PDFs and text can be read."), content_type)
    try:
        return Download(url, content_type, await http.read_whole(response, MAX_DOWNLOAD_BYTES))
    except http.TooLarge:
        raise Failed(Phrase("The document is larger than %(limit)s MiB.", limit=MAX_DOWNLOAD_BYTES // 2**20)) from None


async def extracted(download: Download) -> extract.Document:
    try:
        async with extractions:
            given = f"{download.url}\n".encode() + download.body
            document: extract.Document = await run_confined([extract.__file__, download.content_type], given)
    except ParserFailed:
        raise Failed(
            Phrase(
                "The document could not be read. It may be damaged or locked, "
                "or need more than %(seconds)s s of CPU or %(memory)s GiB.",
                seconds=MAX_CPU_SECONDS,
                memory=MAX_MEMORY_BYTES // 2**30,
            )
        ) from None
    if not document["text"].strip():
        raise Failed(Phrase("The document has no text. It may be a scan, or need scripts to show its content."))
    return document


def part(document: extract.Document, start: int, size: int) -> str:
    """At most `size` bytes of the text, under a note where they are not all of it."""
    total = len(document["text"])
    if start >= total:
        raise Failed(Phrase("The offset is past the end: the text has %(total)s characters.", total=total))
    text = clean(document["text"][start : start + size]).encode()[:size].decode(errors="ignore")
    end = start + len(text)
    notes = []
    if len(text) < total:
        notes.append(Phrase("Characters %(start)s to %(end)s of %(total)s.", start=start, end=end, total=total))
    if end < total:
        notes.append(Phrase("Read on with offset %(end)s.", end=end))
    if not document["whole"]:
        notes.append(
            Phrase(
                "The document has more than %(pages)s pages or %(characters)s characters, so its end is left out.",
                pages=extract.MAX_PAGES,
                characters=extract.MAX_CHARACTERS,
            )
        )
    return f"[{joined(notes)}]\n{text}" if notes else text
