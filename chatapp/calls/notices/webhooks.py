"""Posts a notice to a group's webhook."""

import asyncio
import re
import time

import httpx

from agents import http
from chatapp.accounts.models import Group
from chatapp.calls.notices import faults
from chatapp.calls.notices.formats import FORMATS, Message

MAX_REPLY_BYTES = 2**16
KEY_IN_ADDRESS = re.compile(r"[\w%-]{16,}")  # which a reply may quote without the rest


async def post(group: Group, sentence: str, link: str) -> str:
    """Gives the fault, which is empty only if the webhook has taken the notice."""
    write, is_taken = FORMATS[group.format_in_use]
    url, sent = group.webhook_url, write(Message(sentence, link, group.webhook_secret, int(time.time())))
    headers = {"Content-Type": "application/json" + ("; charset=utf-8" if is_taken else ""), **sent.headers}
    try:
        address = httpx.URL(url).copy_merge_params(sent.query) if sent.query else url
        request = http.client(keep_alive=False).stream("POST", address, content=sent.content, headers=headers)
        async with asyncio.timeout(faults.SECONDS), request as response:
            body = await http.read_start(response, MAX_REPLY_BYTES) if is_taken else b""
        reply = body.decode(errors="replace").strip()
        if not response.is_success or (is_taken and not is_taken(reply)):
            raise faults.NotTaken(f"HTTP {response.status_code} {reply}")
    except faults.FAULTS as error:
        return faults.describe(error, [url, group.webhook_secret, *KEY_IN_ADDRESS.findall(url), *sent.query.values()])
    return ""
