"""Asks a model for embeddings, at OpenAI's `/embeddings`, which most providers and local servers also have."""

import asyncio
import json
from dataclasses import dataclass

import httpx

from agents import http
from agents.messages import Usage
from agents.prompting.trimming import tokens_of
from agents.providers.chat_completions import billed, headers
from agents.providers.dialect import count
from agents.providers.errors import Cause, ProviderError, refusal, unreachable
from agents.providers.models import Model

MAX_REPLY_BYTES = 16 * 2**20
MAX_DIMENSIONS = 8192
MAX_MAGNITUDE = 1e30  # what fits a 32-bit float, with room to spare


@dataclass(frozen=True)
class Embeddings:
    vectors: list[list[float]]  # one for each text, in order, all of one length
    usage: Usage  # an estimate, where the provider reports none


async def embed(model: Model, texts: list[str], *, seconds: float) -> Embeddings:
    """Gives a vector for each text, in one request that is not repeated. Raises ProviderError."""
    try:
        return await request(model, texts, seconds)
    except ProviderError as error:
        raise error.without(model.secrets) from None


async def request(model: Model, texts: list[str], seconds: float) -> Embeddings:
    url, body = f"{model.base_url}/embeddings", {"model": model.id, "input": texts}
    try:
        async with (
            asyncio.timeout(seconds),
            http.client(keep_alive=False).stream("POST", url, headers=headers(model), json=body) as response,
        ):
            if not response.is_success:
                raise await refusal(response)
            return parse(await http.read_whole(response, MAX_REPLY_BYTES), texts)
    except TimeoutError:
        raise ProviderError(Cause.SILENT, f"No reply within {seconds:g} s.") from None
    except httpx.RequestError as error:
        raise unreachable(error) from None
    except http.TooLarge:
        raise ProviderError(Cause.OVERSIZED, f"The reply is larger than {MAX_REPLY_BYTES // 2**20} MiB.") from None
    except http.WRONG_SHAPE:
        raise ProviderError(Cause.GARBLED, "The reply to POST /embeddings is not a vector for each text.") from None


def parse(data: bytes, texts: list[str]) -> Embeddings:
    reply = json.loads(data)
    entries = sorted(reply["data"], key=lambda entry: entry.get("index") or 0)
    vectors = [list(map(float, entry["embedding"])) for entry in entries]
    [dimensions] = set(map(len, vectors))
    is_finite = all(sum(map(abs, vector)) < MAX_MAGNITUDE for vector in vectors)
    if len(vectors) != len(texts) or not 0 < dimensions <= MAX_DIMENSIONS or not is_finite:
        raise ValueError
    usage = reply.get("usage") or {}
    return Embeddings(vectors, Usage(count(usage.get("prompt_tokens")) or tokens_of(*texts), billed=billed(usage)))
