"""Web search through an administrator's SearXNG: https://docs.searxng.org/dev/search_api.html"""

import json
from dataclasses import dataclass
from typing import Any

import httpx

from agents import http
from agents.messages import ToolSpec
from agents.text import shorten
from agents.tools.base import Arguments, Context, CutOff, Failed, Result, Source
from agents.wording import Phrase

MAX_REPLY_BYTES = 2 * 2**20
MAX_QUERY_CHARACTERS = 1000
MAX_EXCERPT_CHARACTERS = 500
RESULTS = 8

SPEC = ToolSpec(
    "web_search",
    "Search the web. Gives the title, address and an excerpt of each page that was found.",
    {
        "type": "object",
        "properties": {
            "query": {"type": "string", "minLength": 1, "maxLength": MAX_QUERY_CHARACTERS},
            "within": {
                "type": "string",
                "enum": ["day", "month", "year"],
                "description": "Only pages that are this recent",
            },
        },
        "required": ["query"],
    },
)


@dataclass(frozen=True)
class Search:
    url: str

    def destination(self, arguments: Arguments) -> Phrase:
        return Phrase("Sends this query to SearXNG at %(url)s, which passes it to search engines", url=self.url)

    def secrets(self) -> list[str]:
        return []

    async def run(self, arguments: Arguments, context: Context) -> Result:
        form = {"q": arguments["query"], "format": "json"}
        if "within" in arguments:
            form["time_range"] = arguments["within"]
        try:
            return read(await self.post(form))
        except httpx.RequestError:
            raise CutOff(Phrase("SearXNG could not be reached, or the connection broke.")) from None
        except http.TooLarge:
            raise Failed(
                Phrase("SearXNG's reply is larger than %(limit)s MiB.", limit=MAX_REPLY_BYTES // 2**20)
            ) from None
        except http.WRONG_SHAPE:
            raise Failed(Phrase("SearXNG's reply could not be read.")) from None

    async def post(self, form: dict[str, str]) -> Any:
        """A POST keeps the query out of access logs."""
        url = self.url.rstrip("/").removesuffix("/search") + "/search"
        async with http.client(keep_alive=False).stream("POST", url, data=form) as response:
            if response.status_code == 403:
                raise Failed(Phrase("SearXNG refused (HTTP 403). Add json to search.formats in its settings.yml."))
            if not response.is_success:
                raise Failed(Phrase("SearXNG did not search (HTTP %(status)s).", status=response.status_code))
            return json.loads(await http.read_whole(response, MAX_REPLY_BYTES))


def read(reply: Any) -> Result:
    pages = [page(found) for found in reply["results"] if found.get("url")][:RESULTS]
    if not pages and (failures := reply.get("unresponsive_engines")):
        detail = "; ".join(f"{engine}: {cause}" for engine, cause in failures)
        raise Failed(Phrase("Nothing was found, and some of SearXNG's search engines did not answer."), detail)
    sources = [Source(found["title"] or found["url"], found["url"]) for found in pages]
    return Result(json.dumps({"results": pages}, ensure_ascii=False), sources)


def page(found: Any) -> dict[str, str]:
    fields = {key: str(found.get(key) or "") for key in ("title", "url", "publishedDate", "content")}
    return fields | {"content": shorten(fields["content"], MAX_EXCERPT_CHARACTERS)}
