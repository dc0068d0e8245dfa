"""Asks a provider which models it has, and what it knows of one: its context size, abilities and price."""

import asyncio
import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import httpx

from agents import http
from agents.providers import chat_completions
from agents.providers.client import DIALECTS
from agents.providers.dialect import count
from agents.providers.errors import Cause, ProviderError, refusal, unreachable
from agents.providers.facts import Fields, ModelFacts
from agents.providers.models import Model
from agents.text import clean, mask

ANSWER_SECONDS = 15
LOADING_SECONDS = 300  # as long as Ollama waits for a model to load
MAX_REPLY_BYTES = 20 * 2**20
MAX_PAGES = 20
LEAST_CONTEXT_TOKENS = 128
OLLAMA_CONTEXT_TOKENS = 4096  # its least default
HIGHEST_PRICE = 2000  # for a million tokens. Above it, a list that seems to give a token's price means a million's
CONTEXT_KEYS = ("context_length", "max_input_tokens", "max_model_len")  # OpenRouter's, Anthropic's and vLLM's
# Their names for the prices of a token of input, of output, read from the cache and written to it.
OPENROUTER_PRICES = ("prompt", "completion", "input_cache_read", "input_cache_write")
LITELLM_PRICES = (
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
)
LITELLM_TIER = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


@dataclass(frozen=True)
class Description:
    """What a server says of a model."""

    facts: Fields = field(default_factory=dict)  # some of ModelFacts, as JSON
    base_model: str = ""


async def list_models(model: Model) -> dict[str, Description]:
    """The provider's models, by its name for each. Raises ProviderError."""
    async with asking(model):
        return {name: Description(facts_in(entry)) for name, entry in (await listed(model)).items()}


async def describe(model: Model, tells: str) -> Description:
    """`tells` is the preset's. Ollama loads the model for this. Raises ProviderError."""
    async with asking(model):
        if tells == "ollama":
            return await from_ollama(model)
        if tells == "llamacpp":
            return await from_llamacpp(model)
        if tells == "litellm":
            return await from_litellm(model)
        entries = await listed(model)
        entry = entries.get(model.id) or entries.get(f"{model.id}:latest") or {}
        if entry.get("owned_by") == "library":  # Ollama, under a general preset
            return await from_ollama(model)
        return Description(facts_in(entry or entries.get(model.id.partition(":")[0], {})))  # as in OpenRouter's :nitro


@asynccontextmanager
async def asking(model: Model) -> AsyncIterator[None]:
    try:
        yield
    except ProviderError as error:
        raise error.without(model.secrets) from None
    except httpx.RequestError as error:
        raise unreachable(error).without(model.secrets) from None
    except http.TooLarge:
        raise ProviderError(Cause.OVERSIZED, f"The reply is larger than {MAX_REPLY_BYTES // 2**20} MiB.") from None
    except http.WRONG_SHAPE:
        raise ProviderError(Cause.GARBLED, "The reply is not a list of models, or the description of one.") from None


async def fetch(
    model: Model, url: str, body: Fields | None = None, *, query: Fields | None = None, seconds: float = 0
) -> Any:
    """Gives the JSON at this address. With a body, the request is a POST."""
    dialect = DIALECTS[model.facts.dialect] if url.endswith("/models") else chat_completions
    client, seconds = http.client(keep_alive=False), seconds or ANSWER_SECONDS
    try:
        async with (
            asyncio.timeout(seconds),
            client.stream(
                "POST" if body else "GET", url, headers=dialect.headers(model), json=body, params=query
            ) as response,
        ):
            if not response.is_success:
                raise await refusal(response)
            data = await http.read_whole(response, MAX_REPLY_BYTES)
    except TimeoutError:
        raise ProviderError(Cause.SILENT, f"No answer within {seconds:g} s.") from None
    return await asyncio.to_thread(json.loads, data)


async def listed(model: Model) -> dict[str, Fields]:
    found: dict[str, Fields] = {}
    query: Fields = {"limit": "1000"} if model.facts.dialect == "anthropic" else {}
    for _ in range(MAX_PAGES):
        page = await fetch(model, f"{model.base_url}/models", query=query)
        found |= {clean(entry["id"]).removeprefix("models/"): entry for entry in page["data"] or []}
        if not page.get("has_more"):
            return found
        query["after_id"] = page["last_id"]
    raise ProviderError(Cause.OVERSIZED, f"More than {MAX_PAGES} pages of models.")


def facts_in(entry: Fields) -> Fields:
    """The facts that an entry of `/models` gives.

    The abilities and prices are in OpenRouter's form, which others have taken up.
    """
    sizes = [*map(entry.get, CONTEXT_KEYS), part(entry, "top_provider").get("context_length")]
    facts = context_of(*sizes, part(entry, "meta").get("n_ctx"))  # llama.cpp's
    if isinstance(inputs := part(entry, "architecture").get("input_modalities"), list):
        facts["vision"] = "image" in inputs
    if isinstance(parameters := entry.get("supported_parameters"), list) and parameters:
        facts["tools"] = "tools" in parameters
    if "prompt" in (pricing := part(entry, "pricing")):
        with suppress(*http.WRONG_SHAPE):
            by_length = [each for each in pricing.get("overrides") or [] if "min_prompt_tokens" in each]
            tiers = {each["min_prompt_tokens"]: (each.get("prompt"), each.get("completion")) for each in by_length}
            facts |= price_of(list(map(pricing.get, OPENROUTER_PRICES)), tiers)
    return facts


def part(entry: Fields, key: str) -> Fields:
    return value if isinstance(value := entry.get(key), dict) else {}


def context_of(*sizes: Any) -> Fields:
    """The smallest of those that are sizes."""
    known = [size for size in map(count, sizes) if size >= LEAST_CONTEXT_TOKENS]
    return {"context_tokens": min(known)} if known else {}


def price_of(per_token: list[Any], tiers: dict[int, tuple[Any, Any]]) -> Fields:
    """Raises one of WRONG_SHAPE if a price is missing or unsound, as OpenRouter's -1 for one that varies."""

    def per_million(amount: Any) -> Decimal:
        return Decimal(f"{(Decimal(str(amount)) * 1_000_000).normalize():f}")

    def factor(amount: Any, base: Decimal) -> Decimal:
        return per_million(amount) / base if amount and base and per_million(amount) else Decimal(1)

    (for_input, for_output), (cached, written) = map(per_million, per_token[:2]), per_token[2:]
    if max(for_input, for_output) > HIGHEST_PRICE:
        raise ValueError("The price is in another unit.")
    facts: Fields = {
        "price": {"input": for_input, "output": for_output, "cached": None if cached is None else per_million(cached)},
        "cache_write_factor": max(Decimal(1), factor(written, for_input)),  # a lower one is for storage, or a zero
        "price_tiers": [
            {"above": above, "input": factor(tier_input, for_input), "output": factor(tier_output, for_output)}
            for above, (tier_input, tier_output) in sorted(tiers.items())
        ],
    }
    return ModelFacts(**facts).model_dump(mode="json", include=set(facts))


async def from_ollama(model: Model) -> Description:
    """Only a loaded model tells its real context size, which depends on the server's settings and memory."""
    api = model.base_url.removesuffix("/v1") + "/api"
    await fetch(model, f"{api}/version")  # a proxy may pass on nothing but /v1
    shown = await fetch(model, f"{api}/show", {"model": model.id})
    abilities = shown.get("capabilities") or []
    facts: Fields = {"tools": "tools" in abilities, "vision": "vision" in abilities} if abilities else {}
    if abilities and "thinking" not in abilities:
        facts["efforts"] = {}
    if shown.get("remote_host") or "embedding" in abilities:  # in Ollama's cloud, a model has its whole context
        trained = (value for key, value in part(shown, "model_info").items() if key.endswith(".context_length"))
        return Description(facts | context_of(*trained))
    # Also if it is loaded: another client may have asked for a size that our requests will not get.
    await fetch(model, f"{api}/generate", {"model": model.id, "stream": False}, seconds=LOADING_SECONDS)
    names, loaded = {model.id.lower(), f"{model.id.lower()}:latest"}, (await fetch(model, f"{api}/ps"))["models"] or []
    size = context_of(*(each.get("context_length") for each in loaded if each["name"].lower() in names))
    return Description(facts | size | ({"length_check": "ollama"} if size else {}))


async def from_llamacpp(model: Model) -> Description:
    """Asks llama.cpp about a model.

    Its `n_ctx` is that of one slot. Only a server of several models reads the query.
    """
    props = await fetch(model, model.base_url.removesuffix("/v1") + "/props", query={"model": model.id})
    facts = context_of(props["default_generation_settings"].get("n_ctx"))
    if isinstance(vision := part(props, "modalities").get("vision"), bool):
        facts["vision"] = vision
    return Description(facts)


async def from_litellm(model: Model) -> Description:
    """Asks LiteLLM about a model.

    A name may stand for several deployments. What counts is the least that they take, and the highest price.
    """
    entries = (await fetch(model, f"{model.base_url}/model/info"))["data"]
    own = [entry for entry in entries if entry["model_name"] == model.id]
    infos = [part(entry, "model_info") for entry in own]
    facts = context_of(*(info.get("max_input_tokens") for info in infos))
    if sizes := [size for entry in own if (size := ollama_context(part(entry, "litellm_params")))]:
        facts = context_of(facts.get("context_tokens"), *sizes) | {"length_check": "estimate"}
    for fact, key in (("vision", "supports_vision"), ("tools", "supports_function_calling")):
        if said := [info[key] for info in infos if isinstance(info.get(key), bool)]:
            facts[fact] = all(said)
    with suppress(*http.WRONG_SHAPE):
        facts |= max(map(litellm_price, infos), key=lambda each: Decimal(each["price"]["output"]))
    names = {str(litellm_base_model(entry)).rpartition("/")[2] for entry in own}
    return Description(facts, clean(mask(names.pop(), model.secrets))[:200] if len(names) == 1 else "")


def ollama_context(parameters: Fields) -> int:
    """The context size of a LiteLLM deployment that Ollama serves, or zero for any other server.

    LiteLLM tells the size that a model was trained for, and Ollama loads far less.
    """
    upstream = str(parameters.get("model"))
    if not upstream.startswith(("ollama/", "ollama_chat/")) or upstream.endswith("cloud"):
        return 0
    return count(parameters.get("num_ctx")) or OLLAMA_CONTEXT_TOKENS


def litellm_price(info: Fields) -> Fields:
    """A deployment's price.

    Raises LookupError if it is unknown. Some releases give zeros for a model whose price they do not know, so zero
    counts as unknown.
    """
    if not info.get("input_cost_per_token"):
        raise LookupError
    tiers = {
        int(found[2]) * 1000: (info[found[0]], info.get(f"output_cost_per_token{found[1]}"))
        for found in map(LITELLM_TIER.fullmatch, info)
        if found and info[found[0]]
    }
    return price_of(list(map(info.get, LITELLM_PRICES)), tiers)


def litellm_base_model(entry: Fields) -> Any:
    """What follows `azure/` is a deployment's name again."""
    upstream = part(entry, "litellm_params").get("model") or ""
    return part(entry, "model_info").get("base_model") or ("" if upstream.startswith("azure/") else upstream)
