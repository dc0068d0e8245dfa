"""A conversation as a file, for its user or a reader."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from django.utils.translation import gettext as _

from agents.text import one_line
from chatapp.audit.versions import current_config
from chatapp.calls.display.shapes import Preview, Question, ToolCall
from chatapp.calls.display.shaping import call_shape
from chatapp.calls.loading import for_showing
from chatapp.calls.models import CallStatus
from chatapp.common.visible import in_order
from chatapp.conversations.branches import branch_ids
from chatapp.conversations.display import reader_view, shapes
from chatapp.conversations.display.snapshots import heading, message_shapes
from chatapp.conversations.models import Conversation, Message
from chatapp.rendering.inert import inert_markdown

Undos = Mapping[str | None, list[ToolCall]]  # by the id of the call that they undo


def as_json(conversation: Conversation, shared_by: str | None = None) -> str:
    """Every branch, in the snapshot's shape. A call has only its latest undo, so `undos` has every attempt."""
    messages = message_shapes(list(conversation.messages.order_by("created_at", "depth").defer("sealed")))
    whole: shapes.Snapshot = {**heading(conversation, conversation.live_turn()), "messages": messages}
    undos = undos_in(conversation)
    if shared_by:
        whole, undos = reader_view.snapshot(whole, shared_by), [reader_view.call(each, shared_by) for each in undos]
    return json.dumps({**whole, "undos": undos}, ensure_ascii=False, indent=2)


def undos_in(conversation: Conversation) -> list[ToolCall]:
    undos = conversation.calls.filter(undoes__isnull=False).order_by("created_at")
    return list(map(call_shape, for_showing(current_config(), list(undos))))


def as_markdown(conversation: Conversation) -> str:
    """The current branch."""
    messages = conversation.messages.filter(pk__in=branch_ids(conversation)).order_by("depth").defer("sealed")
    parts, undos = [f"# {literal(conversation.title)}"], defaultdict[str | None, list[ToolCall]](list)
    for undo in undos_in(conversation):
        undos[undo["undoes"]].append(undo)
    for message in message_shapes(list(messages)):
        author = conversation.user.get_short_name() if message["role"] == "user" else message["model"] or "Countersign"
        parts += [f"## {literal(author)}", *blocks_of(message, undos)]
    return "\n\n".join(filter(None, parts)) + "\n"


def blocks_of(message: shapes.Message, undos: Undos) -> Iterator[str]:
    if trim := message["trim"]:
        yield from trim_blocks(trim)
    for file in message["files"]:
        yield literal(_("Attached: %(name)s") % {"name": file["name"]})
    yield fenced(message["text"]) if message["is_json"] else inert_markdown(message["text"]).strip("\n")
    for call in message["tool_calls"]:
        status = _("undone") if call["undone"] else CallStatus(call["status"]).label
        yield f"### {literal(call['title'])} ({status})"
        yield from call_blocks(call)
        for undo in undos.get(call["id"], ()):
            title = literal(_("Undo: %(call)s") % {"call": undo["title"]})
            yield f"#### {title} ({CallStatus(undo['status']).label})"
            yield from call_blocks(undo)
    if remark := literal(remark_on(message)):
        yield f"*{remark}*"


def trim_blocks(trim: shapes.Trim) -> Iterator[str]:
    """The calls that it lists are in the export already."""
    yield f"*{literal(trim['notice'])}*"
    yield fenced(trim["summary"])


def call_blocks(call: ToolCall) -> Iterator[str]:
    if call["summary"]:
        yield literal(_("Summary: %(summary)s") % {"summary": call["summary"]})
    yield fenced("\n".join(f"{each['label']}: {each['value']}" for each in call["shown"]))
    if call["preview"]:
        yield from preview_blocks(call["preview"])
    for comment in call["comments"]:
        yield literal(_("Comment by %(user)s:") % {"user": comment["user"]})
        yield fenced(in_order(comment["text"]))
    for question in call["questions"]:
        yield from question_blocks(question)
    if call["result"] and (call["preview"] or call["comments"] or call["questions"]):
        yield literal(_("Result:"))  # or it would read as a part of those
    yield fenced(call["result"] or "")
    if kept := [file["name"] for file in (call["whole"], *call["files"], *call["charts"]) if file]:
        yield literal(_("Not in this export: %(names)s") % {"names": ", ".join(kept)})


def question_blocks(question: Question) -> Iterator[str]:
    """A tool's question and its answer, as Markdown.

    A link is given by its host alone, since it can sign its user in.
    """
    answer = {"accept": _("Agreed"), "decline": _("Declined")}.get(question["action"] or "", _("Not answered"))
    yield literal(" · ".join(filter(None, [_("The tool asked"), question["host"], answer])))
    yield fenced(question["message"])
    if question["content"]:
        yield fenced(in_order(json.dumps(question["content"], ensure_ascii=False)))


def preview_blocks(preview: Preview) -> Iterator[str]:
    yield literal(_("Preview:") + " " + (preview["notice"] or ""))
    values = (
        (each["label"], each["value"] if each["was"] is None else f"{each['was']} → {each['value']}")
        for each in preview["fields"]
    )
    yield fenced("\n".join(f"{label}: {value}" if label else value for label, value in values))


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
    return re.sub(r"[\\`*_\[\]<>&#~|$]", r"\\\g<0>", in_order(one_line(text)))


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}" if text else ""
