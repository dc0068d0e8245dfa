import asyncio
import json
from urllib.parse import parse_qsl

import pytest

from agents.tools.base import Context, CutOff, Failed, Source, User
from agents.tools.web import searxng
from tests.support.peers import DROP, Response, Service, json_response

CONTEXT = Context(User("ada", "Ada", "", ()), "call", 1000, lambda progress: None)


def search(reply, path="", **more):
    with Service() as server:
        server.script(reply)
        result = asyncio.run(searxng.Search(server.url + path).run({"query": "a&b é", **more}, CONTEXT))
    return result, server.requests[0]


@pytest.mark.parametrize("path", ["/sx", "/sx/", "/sx/search"])
def test_a_search_gives_its_first_pages_as_sources(path):
    found = [{"title": f"T{n}", "url": f"https://a.test/{n}", "content": "x" * 900} for n in range(20)]
    result, seen = search(json_response({"results": [{"url": None}, *found]}), path, within="day")
    assert (seen.method, seen.path) == ("POST", "/sx/search")
    assert dict(parse_qsl(seen.raw.decode())) == {"q": "a&b é", "format": "json", "time_range": "day"}
    assert result.sources == [Source(f"T{n}", f"https://a.test/{n}") for n in range(searxng.RESULTS)]
    assert len(json.loads(result.text)["results"][0]["content"]) == searxng.MAX_EXCERPT_CHARACTERS


def test_finding_nothing_is_a_result():
    assert search(json_response({"results": [], "unresponsive_engines": []}))[0].text == '{"results": []}'


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Response([], 403), "json to search.formats"),
        (Response([], 429), "HTTP 429"),
        (Response([b"<html>"]), "could not be read"),
        (json_response({"results": [1]}), "could not be read"),
        (json_response({"results": [], "unresponsive_engines": [["brave", "timeout"]]}), "did not answer"),
        (json_response({"results": [], "more": "x" * searxng.MAX_REPLY_BYTES}), "larger than 2 MiB"),
        (Response([b"{", DROP]), "connection broke"),
    ],
)
def test_a_failure_names_its_cause(reply, cause):
    with pytest.raises((Failed, CutOff), match=cause):
        search(reply)
