"""Styles and scripts, from memory. There are about a hundred small files, and no step that collects them."""

import hashlib
import mimetypes
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from django.conf import settings
from django.contrib.staticfiles import finders
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.gzip import GZipMiddleware
from django.utils.cache import get_conditional_response

View = Callable[[HttpRequest], HttpResponseBase]

KINDS = mimetypes.MimeTypes()  # Python's own list, since a system's can call a script plain text
IMPORT = re.compile(rb'^@import "(\.\./[\w-]+\.css)";', re.MULTILINE)  # as in static/css/pages
COMMENT = re.compile(rb"^ *(?:/\*(?:(?!\*/).)*\*/|//[^\n]*)$", re.MULTILINE | re.DOTALL)  # with its lines to itself
INDENT = re.compile(rb"^ +", re.MULTILINE)


def serve_assets(get_response: View) -> View:
    """Middleware. Only what is the same for everyone is compressed: a private page's size can give away its content."""
    compress = GZipMiddleware(get_response).process_response
    paths = {
        settings.STATIC_URL + name: storage.path(name)
        for finder in reversed(list(finders.get_finders()))
        for name, storage in finder.list([])
    }

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.path in paths and request.method in ("GET", "HEAD"):
            return compress(request, asset(request, paths[request.path]))
        response = get_response(request)
        return compress(request, response) if request.path == "/translations.js" else response

    return middleware


def asset(request: HttpRequest, path: str) -> HttpResponseBase:
    """A static file, or 304.

    A browser asks again each time, so that an upgrade never mixes old modules with new ones.
    """
    content, etag = read(path)
    response = HttpResponse(content, KINDS.guess_type(path)[0], headers={"ETag": etag, "Cache-Control": "no-cache"})
    return get_conditional_response(request, etag, response=response) or response


@cache
def read(path: str) -> tuple[bytes, str]:
    """A page's style sheet comes with those that it imports: one request, and they compress better together."""
    file = Path(path)
    content = file.read_bytes()
    if file.suffix == ".css":
        content = IMPORT.sub(lambda found: (file.parent / found[1].decode()).read_bytes(), content)
    if file.suffix in (".css", ".js") and file.is_relative_to(settings.STATICFILES_DIRS[0]):
        content = without_comments(content)
    return content, f'W/"{hashlib.sha256(content).hexdigest()[:20]}"'


def without_comments(source: bytes) -> bytes:
    """The source without its comments and indentation. Each line keeps its number, for stack traces.

    It does not parse, so it is only for our own files, in which no string spans lines.
    """
    return INDENT.sub(b"", COMMENT.sub(lambda found: b"\n" * found[0].count(b"\n"), source))
