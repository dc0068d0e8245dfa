"""Asks a scripted model through the real client, without the rest of the product."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from agents import http
from agents.messages import Message, Prompt, Reply
from agents.prompting.request import plan
from agents.providers import client
from agents.providers.facts import PRESETS
from agents.providers.models import Model
from tests.support.peers import API_KEY

HELLO = Prompt("", [Message("user", "Hello")], [])


def model_at(url, preset="openai-compatible", name="any", effort="low"):
    return Model(name, "Test", url, API_KEY, PRESETS[preset].facts_for(name), 8000, effort)


def run(work):
    """On a loop and a thread of its own, with shared clients that end with it."""

    async def closing():
        try:
            return await work
        finally:
            await http.client(keep_alive=True).aclose()
            await http.client(keep_alive=False).aclose()
            http.client.cache_clear()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, closing()).result()


def ask(model, prompt=HELLO, retry=False):
    async def collect():
        reply = Reply()
        async for event in client.stream(model, plan(model, prompt), retry=retry):
            reply.add(event)
        return reply

    return run(collect())


def body_for(prompt, preset, name="any", effort="low"):
    model = model_at("", preset, name, effort)
    return client.DIALECTS[model.facts.dialect].body(model, plan(model, prompt))
