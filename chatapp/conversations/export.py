"""A conversation as a file, for its user."""

import json
import re
from collections.abc import Iterator

from django.utils.translation import gettext as _

from chatapp.calls.models import CallStatus
from chatapp.common.visible import in_order
from chatapp.conversations import shapes
from chatapp.conversations.branches import branch_ids
from chatapp.conversations.models import Conversation, Message
from chatapp.conversations.snapshots import heading, message_shapes
from chatapp.rendering.inert import inert_markdown


def as_json(conversation: Conversation) -> str:
    """Every branch, in the snapshot's shape."""
    messages = message_shapes(list(conversation.messages.order_by("created_at", "depth").defer("sealed")))
    return json.dumps(
        {**heading(conversation, conversation.live_turn()), "messages": messages}, ensure_ascii=False, indent=2
    )


def as_markdown(conversation: Conversation) -> str:
    """The current branch."""
    messages = conversation.messages.filter(pk__in=branch_ids(conversation)).order_by("depth").defer("sealed")
    parts = [f"# {literal(conversation.title)}"]
    for message in message_shapes(list(messages)):
        author = conversation.user.get_short_name() if message["role"] == "user" else message["model"] or "Countersign"
        parts += [f"## {literal(author)}", *blocks_of(message)]
    return "\n\n".join(filter(None, parts)) + "\n"


def blocks_of(message: shapes.Message) -> Iterator[str]:
    for file in message["files"]:
        yield literal(_("Attached: %(name)s") % {"name": file["name"]})
    yield fenced(message["text"]) if message["is_json"] else inert_markdown(message["text"]).strip("\n")
    for call in message["tool_calls"]:
        yield f"### {literal(call['title'])} ({CallStatus(call['status']).label})"
        yield fenced("\n".join(f"{each['label']}: {each['value']}" for each in call["shown"]))
        yield fenced(call["result"] or "")
    if remark := literal(remark_on(message)):
        yield f"*{remark}*"


def remark_on(message: shapes.Message) -> str:
    """What a reader must know of how the reply ended, such as that it is not whole."""
    match message["status"]:
        case Message.Status.STOPPED:
            return _("This reply was stopped before it was finished.")
        case Message.Status.STREAMING:
            return _("This reply was still being written.")
        case Message.Status.REJECTED:
            return _("This reply was rejected, and the model was asked again. %(reason)s") % {
                "reason": message["notice"] or ""
            }
    return message["error"] or message["notice"] or ""


def literal(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&#~|$]", r"\\\g<0>", in_order(" ".join(text.split())))


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}" if text else ""
