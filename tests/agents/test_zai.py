import asyncio

import pytest

from agents.tools.base import Context, Failed, User
from agents.tools.web import zai
from tests.support.asking import model_at
from tests.support.peers import Service, json_response

CONTEXT = Context(User("ada", "Ada", "", ()), "call", 1000, lambda progress: None)


def search(pages):
    with Service() as server:
        server.script(json_response({"choices": [{"message": {"content": "Yes."}}], "web_search": pages}))
        return asyncio.run(zai.ZaiTool("web_search", model_at(server.url), "").run({"query": "a"}, CONTEXT))


def test_no_more_pages_are_kept_than_were_asked_for():
    assert len(search([{"link": "https://a.test"}] * 20).sources) == zai.RESULTS


def test_too_large_a_reply_is_refused_for_its_size():
    with pytest.raises(Failed, match="larger than 1 MiB"):
        search([{"content": "x" * zai.MAX_REPLY_BYTES}])
