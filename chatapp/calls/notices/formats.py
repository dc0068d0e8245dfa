"""A notice in each chat service's own form, and how each says that it has taken one."""

import base64
import hmac
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from chatapp.accounts.models.webhooks import WebhookFormat
from chatapp.common.visible import in_order

# WeCom's limit is the lowest: 2,048 bytes, with the link. Slack's is 3,000 characters, and the others' about 20 KB.
MAX_SENTENCE_BYTES = 1500
LOOKALIKES = {ord(mark): ord(mark) + 0xFEE0 for mark in "<>&@[]\\"}  # their full-width forms
DOT_AND_COLON = {".": "\N{ONE DOT LEADER}", ":": "\N{MODIFIER LETTER COLON}"}
IN_AN_ADDRESS = re.compile(r"(?<=\S)[.:](?=\S)")


class Message(NamedTuple):
    sentence: str
    link: str
    secret: str
    at: int  # in seconds since 1970


@dataclass(frozen=True)
class Post:
    body: dict[str, Any]
    query: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)

    @property
    def content(self) -> str:
        return json.dumps(self.body)


def inert(sentence: str) -> str:
    """The sentence within every service's limit, with lookalikes for what would make a mention or a link.

    Names come from users and from tools' servers. Plain text is not enough: DingTalk and WeCom find mentions in it,
    have no way to escape them, and make a link of whatever looks like an address.
    """
    text = IN_AN_ADDRESS.sub(lambda found: DOT_AND_COLON[found[0]], in_order(sentence)).translate(LOOKALIKES)
    if len(utf8 := text.encode()) <= MAX_SENTENCE_BYTES:
        return text
    return utf8[: MAX_SENTENCE_BYTES - len("…".encode())].decode(errors="ignore") + "…"


def generic(message: Message) -> Post:
    escaped = message.sentence.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")  # Slack's markup
    post = Post({"text": f"{escaped}: {message.link}"})
    signature = hmac.new(message.secret.encode(), f"{message.at}.{post.content}".encode(), "sha256").hexdigest()
    return Post(post.body, headers={"Countersign-Signature": f"t={message.at},v1={signature}"})


def slack(message: Message) -> Post:
    """`text` is for the push notification."""
    text, label = inert(message.sentence), _("Open in Countersign")
    blocks = [
        {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}},
        {"type": "section", "text": {"type": "mrkdwn", "text": f"<{message.link}|{label}>"}},
    ]
    return Post({"text": text, "mrkdwn": False, "unfurl_links": False, "blocks": blocks})


def teams(message: Message) -> Post:
    """An Adaptive Card, whose TextRun reads no Markdown."""
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": inert(message.sentence)}]}],
        "actions": [{"type": "Action.OpenUrl", "title": _("Open in Countersign"), "url": message.link}],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    return Post({"type": "message", "attachments": [attachment]})


def feishu(message: Message) -> Post:
    """The time and the secret are the signature's key, and what it signs is empty."""
    body = {"msg_type": "text", "content": {"text": lines(message)}}
    signed = {"timestamp": str(message.at), "sign": signature(f"{message.at}\n{message.secret}", "")}
    return Post(body | signed if message.secret else body)


def dingtalk(message: Message) -> Post:
    at = str(message.at * 1000)
    signed = {"timestamp": at, "sign": signature(message.secret, f"{at}\n{message.secret}")}
    return Post({"msgtype": "text", "text": {"content": lines(message)}}, signed if message.secret else {})


def wecom(message: Message) -> Post:
    return Post({"msgtype": "text", "text": {"content": lines(message)}})


def lines(message: Message) -> str:
    """Each message has the word "Countersign", for a bot that takes only those with a keyword."""
    label = _("Open in Countersign")
    return f"{inert(message.sentence)}\n{label}: {message.link}"


def signature(key: str, text: str) -> str:
    return base64.b64encode(hmac.digest(key.encode(), text.encode(), "sha256")).decode()


def has_zero(name: str) -> Callable[[str], bool]:
    """Makes a check that a JSON reply's code is 0, for a service that answers 200 whatever happens."""

    def is_taken(reply: str) -> bool:
        try:
            return str(json.loads(reply)[name]) == "0"
        except (ValueError, LookupError, TypeError, RecursionError):
            return False

    return is_taken


class Format(NamedTuple):
    write: Callable[[Message], Post]
    is_taken: Callable[[str], bool] | None  # by the body of a 2xx reply. With none, the body is not read.


FORMATS: dict[str, Format] = {
    WebhookFormat.GENERIC: Format(generic, None),
    WebhookFormat.SLACK: Format(slack, lambda reply: reply == "ok"),
    # A workflow answers with nothing. A connector answers "1", or else with its error, also in a 200.
    WebhookFormat.TEAMS: Format(teams, lambda reply: reply in ("", "1")),
    WebhookFormat.FEISHU: Format(feishu, has_zero("code")),
    WebhookFormat.DINGTALK: Format(dingtalk, has_zero("errcode")),
    WebhookFormat.WECOM: Format(wecom, has_zero("errcode")),
}
