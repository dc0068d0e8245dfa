"""Z.ai's own web search and retrieval, as tools like any other.

Attached to a conversation's request they would run at the provider, where no card could stop them. Here each approved
call is a request of its own, which holds the call's arguments and nothing else.
"""

import json
from dataclasses import dataclass
from typing import Any

import httpx

from agents import http
from agents.messages import ToolSpec
from agents.providers import chat_completions
from agents.providers.errors import ProviderError, refusal
from agents.providers.facts import Fields
from agents.providers.models import Model
from agents.tools.base import Arguments, Context, CutOff, Failed, Result, Source, Spent
from agents.wording import Phrase

MAX_REPLY_BYTES = 2**20
RESULTS = 8
RECENCY = {"day": "oneDay", "week": "oneWeek", "month": "oneMonth", "year": "oneYear"}
QUERY = {"type": "string", "minLength": 1, "maxLength": 1000}

WEB_SEARCH = ToolSpec(
    "web_search",
    "Search the web. Gives a short answer, and the pages that it rests on.",
    {
        "type": "object",
        "properties": {
            "query": QUERY,
            "domain": {"type": "string", "description": "Only this site, such as www.example.com"},
            "within": {"type": "string", "enum": list(RECENCY), "description": "Only pages that are this recent"},
        },
        "required": ["query"],
    },
)
RETRIEVAL = ToolSpec(
    "retrieval",
    "Answer a question from the organisation's knowledge base.",
    {"type": "object", "properties": {"query": QUERY}, "required": ["query"]},
)
# Z.ai's own template falls back on what the model knows, which would pass for something from the knowledge base.
TEMPLATE = 'Documents:\n"""\n{{knowledge}}\n"""\nAnswer from them alone, or say that they do not tell: {{question}}'


@dataclass(frozen=True)
class ZaiTool:
    function: str
    model: Model
    knowledge_id: str

    def destination(self, arguments: Arguments) -> Phrase:
        return Phrase("Sends these arguments to Z.ai, at %(url)s", url=self.model.base_url)

    def secrets(self) -> list[str]:
        return self.model.secrets_in_replies

    async def run(self, arguments: Arguments, context: Context) -> Result:
        body = {
            "model": self.model.name,
            "max_tokens": self.model.max_output_tokens,
            **self.model.effort_fields,
            "tools": [{"type": self.function, self.function: self.options(arguments)}],
            "messages": [{"role": "user", "content": arguments["query"]}],
        }
        try:
            return self.read(await self.post(body))
        except ProviderError as error:
            raise Failed(error.sentence(self.model.provider)) from None
        except httpx.RequestError:
            raise CutOff(Phrase("Z.ai could not be reached, or the connection broke.")) from None
        except http.TooLarge:
            raise Failed(Phrase("Z.ai's reply is larger than %(limit)s MiB.", limit=MAX_REPLY_BYTES // 2**20)) from None
        except http.WRONG_SHAPE:
            raise Failed(Phrase("Z.ai's reply could not be read.")) from None

    def options(self, arguments: Arguments) -> Fields:
        if self.function == RETRIEVAL.name:
            return {"knowledge_id": self.knowledge_id, "prompt_template": TEMPLATE}
        options = {"enable": True, "search_engine": "search_pro_jina", "search_result": True, "require_search": True}
        options |= {"search_query": arguments["query"], "count": RESULTS}
        filters = {
            "search_domain_filter": arguments.get("domain"),
            "search_recency_filter": RECENCY.get(arguments.get("within", "")),
        }
        return options | {key: value for key, value in filters.items() if value}

    async def post(self, body: Fields) -> Any:
        url, headers = self.model.base_url + chat_completions.PATH, chat_completions.headers(self.model)
        async with http.client(keep_alive=False).stream("POST", url, headers=headers, json=body) as response:
            if not response.is_success:
                raise await refusal(response)
            return json.loads(await http.read_whole(response, MAX_REPLY_BYTES))

    def read(self, reply: Any) -> Result:
        choice = reply["choices"][0]
        if cause := chat_completions.FAILED_FINISHES.get(choice.get("finish_reason")):
            raise ProviderError(cause)
        pages = [
            {key: str(page.get(key) or "") for key in ("title", "link", "publish_date", "content")}
            for page in (reply.get("web_search") or [])[:RESULTS]
        ]
        result = {"answer": choice["message"].get("content") or ""}
        usage = chat_completions.read_usage(reply.get("usage") or {})
        spent = Spent(usage.input + usage.output, self.model.cost(usage))
        if self.function == RETRIEVAL.name:  # Z.ai does not say which documents it used
            return Result(
                json.dumps(result, ensure_ascii=False), [Source(f"Z.ai: {self.knowledge_id}", "")], spent=spent
            )
        sources = [Source(page["title"] or page["link"], page["link"]) for page in pages]
        return Result(json.dumps(result | {"sources": pages}, ensure_ascii=False), sources, spent=spent)
