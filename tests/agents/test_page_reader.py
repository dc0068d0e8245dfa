import asyncio
import gzip
import re
import signal
import socket

import pytest

from agents import addresses
from agents.confinement import ENVIRONMENT
from agents.tools import pages
from agents.tools.arguments import InvalidArguments
from agents.tools.base import Context, CutOff, Failed, Source, User
from agents.tools.pages import PageReader
from agents.tools.web import extract
from tests.support.documents import pdf
from tests.support.peers import DROP, Response, Service

READER = PageReader(allows=lambda address: address == "127.0.0.1")
CONTEXT = Context(User("ada", "Ada", "", ()), "call", 1000, lambda progress: None)


@pytest.fixture
def web():
    with Service() as server:
        yield server


@pytest.fixture
def inside():
    """A listener that the reader may not use. A connection to it would wait in its backlog."""
    with socket.create_server(("127.0.0.2", 0)) as listener:
        listener.setblocking(False)
        yield listener


def read(url, reader=READER, **more):
    return asyncio.run(reader.run({"url": url, **more}, CONTEXT))


def reply(body, kind="text/plain", **headers):
    return Response([body], headers={"Content-Type": kind, **headers})


def redirect(location):
    return Response([], 302, {"Location": location, "Set-Cookie": "seen=1"})


def test_a_page_is_read_without_its_menu(web):
    text = "The café opens at nine. " * 15
    body = f"<nav><a href='/'>Menu</a></nav><article><p>{text}See the <a href='map'>map</a>.</p></article>"
    html = f"<html><head><title>Hours</title></head><body>{body}</body></html>"
    web.script(reply(html.encode("latin-1"), "text/html; charset=iso-8859-1"))
    result = read(f"{web.url}/hours#top")
    assert "The café opens" in result.text
    assert f"[map]({web.url}/map)" in result.text
    assert "Menu" not in result.text
    assert result.sources == [Source("Hours", f"{web.url}/hours")]


def test_a_pdf_is_read_up_to_the_page_cap(web):
    web.script(reply(pdf(*["a"] * (extract.MAX_PAGES - 1), "Last", "Beyond"), "application/pdf"))
    result = read(web.url)
    assert result.text.endswith("Last")
    assert "more than 200 pages" in result.text
    assert result.sources[0].title == "Report"


def test_the_parts_of_a_long_text_add_up_to_it(web):
    text = "".join(f"{number}é€ " for number in range(200))
    web.script(*[reply(gzip.compress(text.encode()), **{"Content-Encoding": "gzip"})] * 4)
    seen, offset = "", ["0"]
    while offset:
        result = read(web.url, offset=int(offset[0])).text
        assert len(result.encode()) < CONTEXT.read_limit
        note, _, part = result.partition("\n")
        seen, offset = seen + part, re.findall(r"offset (\d+)", note)
    assert seen == text
    with pytest.raises(Failed, match="past the end"):
        read(web.url, offset=len(text))


def test_redirects_are_followed_without_cookies_or_a_proxy(web, monkeypatch):
    with Service() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        web.script(*[redirect("/next")] * pages.MAX_REDIRECTS)
        result = read(web.url)
    assert (result.text, result.sources[0].url) == ('{"receipt": "R-1"}', f"{web.url}/next")
    assert not any("cookie" in seen.headers for seen in web.requests)
    assert not proxy.requests


def test_loopback_is_refused_by_default(web):
    with pytest.raises(Failed, match="not on the public internet"):
        read(web.url, PageReader())
    assert not web.requests


def test_a_redirect_to_a_refused_address_makes_no_connection(web, inside):
    web.script(redirect(f"http://127.0.0.2:{inside.getsockname()[1]}/"))
    with pytest.raises(Failed, match="not on the public internet"):
        read(web.url)
    with pytest.raises(BlockingIOError):
        inside.accept()


def test_a_name_is_resolved_once_and_all_its_addresses_are_checked(web, monkeypatch):
    answers = [["127.0.0.1"], ["127.0.0.1", "127.0.0.2"]]

    async def resolve(host):
        return answers.pop(0)

    monkeypatch.setattr(addresses, "resolve", resolve)
    host = f"localhost:{web.server_port}"
    read(f"http://{host}")
    with pytest.raises(Failed, match="not on the public internet"):
        read(f"http://{host}")
    assert [seen.headers["host"] for seen in web.requests] == [host]


@pytest.mark.parametrize("url", ["a.test", "ftp://a.test/", "http://me:pw@a.test/", "http://[x]", "http://a:99999"])
def test_a_bad_address_is_invalid(url):
    with pytest.raises(InvalidArguments):
        READER.destination({"url": url})


def test_a_redirect_may_not_hold_a_password_or_another_scheme(web):
    for start in ("http://me:pw@", "ftp://"):
        web.script(redirect(web.url.replace("http://", start)))
        with pytest.raises(Failed, match="may not be read"):
            read(web.url)


@pytest.mark.parametrize(
    ("replies", "cause"),
    [
        ([redirect("/")] * (pages.MAX_REDIRECTS + 1), "more than 5 times"),
        ([Response([], 404)], "HTTP 404"),
        ([reply(b"x", "image/png")], "Only web pages"),
        ([reply(b" ")], "no text"),
        ([reply(b"%PDF-1.7 torn", "application/pdf")], "damaged.* 20 s of CPU or 1 GiB"),
        ([reply(gzip.compress(bytes(pages.MAX_DOWNLOAD_BYTES + 1)), **{"Content-Encoding": "gzip"})], "larger than"),
        ([Response([b"half", DROP])], "connection broke"),
    ],
)
def test_a_failure_names_its_cause(web, replies, cause):
    web.script(*replies)
    with pytest.raises((Failed, CutOff), match=cause):
        read(web.url)


def test_the_extractor_gets_no_environment_and_is_killed_on_cancellation(web, monkeypatch):
    start, started = asyncio.create_subprocess_exec, []

    async def start_and_cancel(*command, **options):
        started.append((await start(*command, **options), options["env"]))
        asyncio.current_task().cancel()
        return started[0][0]

    monkeypatch.setattr(asyncio, "create_subprocess_exec", start_and_cancel)
    web.script(reply(b"<p>Text</p>", "text/html"))
    with pytest.raises(asyncio.CancelledError):
        read(web.url)
    assert [(child.returncode, environment) for child, environment in started] == [
        (-signal.SIGKILL, {"PYTHONPATH": ENVIRONMENT["PYTHONPATH"]})
    ]
