"""From a call's row to its shape."""

import json
from datetime import datetime

from django.urls import reverse

from agents.wording import Phrase
from chatapp.calls.display import progress, shapes
from chatapp.calls.display.arguments import shown_arguments, summary_of
from chatapp.calls.display.previews import preview_shape
from chatapp.calls.display.questions import question_shape
from chatapp.calls.models import WAITING, Approval, CallStatus, Comment, Need, Settlement, ToolCall
from chatapp.catalog.built_ins import translated_title
from chatapp.common.phrases import say
from chatapp.common.visible import visible

iso = datetime.isoformat


def call_shape(call: ToolCall) -> shapes.ToolCall:
    arguments = json.loads(call.arguments) if call.arguments else None
    destination, has_preview = say(call.destination), call.status != CallStatus.PREVIEWING
    shape: shapes.ToolCall = {
        "id": str(call.id),
        "batch": str(call.batch_id),
        "position": call.position,
        "conversation": str(call.conversation_id) if call.conversation_id else None,
        "message": str(call.reply_id) if call.reply_id else None,
        "client": client_shape(call) if call.credential else None,
        "name": call.name,
        "title": visible(translated_title(call.title)),
        "summary": summary_of(call.summary, arguments) if call.summary and arguments is not None else None,
        "status": call.status,
        "arguments": arguments,
        "shown": shown_arguments(
            arguments, call.raw_arguments, json.loads(call.original_arguments or "null"), call.traces or ()
        ),
        "preview": preview_shape(call.preview) if call.preview and call.preview.status and has_preview else None,
        "digest": call.digest,
        "redefined": call.redefined,
        "read_only": call.read_only,
        "destination": destination and visible(destination),
        "level": call.level,
        "reason": say(call.reason),
        "warning": call.warning,
        "repeated_at": iso(call.repeated_at) if call.repeated_at else None,
        "edited": bool(call.original_arguments),
        "may_stand": call.may_stand,
        "approvers": call.approvers,
        "awaited": call.awaited if call.status in WAITING else [],
        "needs": [need_shape(need) for need in call.needs if need["group"] in call.approvers],
        "expires_at": iso(call.expires_at) if call.status in WAITING or call.is_asking else None,
        "decisions": list(map(decision_shape, call.decisions)),
        "comments": list(map(comment_shape, call.thread)),
        "progress": progress.latest.get(call.id) if call.status == CallStatus.RUNNING else None,
        "started_at": iso(call.started_at) if call.started_at else None,
        "finished_at": iso(call.finished_at) if call.finished_at else None,
        "notice": say(call.notice),
        "partial": call.partial,
        "settlement": call.settlement or None,
        "finding": say(finding(call)),
        "result": call.outcome or None,
        "detail": json.loads(call.result).get("detail") if call.status == CallStatus.FAILED else None,
        "sources": call.sources,
        "images": [reverse("image", args=[pk]) for pk in call.images],
        "remarks": call.remarks or None,
        "whole": next(iter(file_shapes(call, "result")), None),
        "files": file_shapes(call, "output"),
        "charts": file_shapes(call, "chart"),
        "questions": [question_shape(*each) for each in enumerate(call.questions or ())],
        "parent": str(call.parent_id) if call.parent_id else None,
        "connect": reverse("connect", args=[call.unconnected_id]) if call.unconnected_id else None,
        "outlived": call.outlived,
        "may_undo": may_undo(call),
        "undo": call_shape(call.undo) if call.undo else None,
        "undoes": str(call.undoes_id) if call.undoes_id else None,
        "undone": call.undone,
    }
    return shape | {"routine": visible(call.routine), "deciders": call.deciders} if call.routine else shape


def client_shape(call: ToolCall) -> shapes.Client:
    return {"name": visible(call.client_name), "note": visible(call.client_note, line_ends=False)}


def file_shapes(call: ToolCall, kind: str) -> list[shapes.KeptFile]:
    return [{"id": each["id"], "name": each["name"], "size": each["size"]} for each in call.files_of_kind(kind)]


def may_undo(call: ToolCall) -> bool:
    is_done = call.status == CallStatus.SUCCEEDED and not call.undone
    return call.has_undo and is_done and (call.undo is None or call.undo.had_no_effect)


def need_shape(need: Need) -> shapes.Need:
    return {
        "group": need["group"],
        "signatures": need["signatures"],
        "passkey": need["passkey"],
        "signed": len(need["signed"]),
    }


def comment_shape(comment: Comment) -> shapes.Comment:
    return {"user": comment.user.username, "text": comment.text, "at": iso(comment.created_at)}


def decision_shape(approval: Approval) -> shapes.Decision:
    return {
        "user": approval.user.username,
        "on_behalf_of": approval.on_behalf_of.username if approval.on_behalf_of else None,
        "stage": approval.stage,
        "group": approval.signed_for or None,
        "approved": approval.approved,
        "passkey": approval.assertion_id is not None,
        "reason": approval.reason,
        "files": approval.files or [],
        "at": iso(approval.created_at),
    }


def finding(call: ToolCall) -> Phrase | None:
    if call.settlement == Settlement.DONE:
        return Phrase("A reviewer found that this call took effect: %(note)s", note=call.settlement_note)
    if call.settlement == Settlement.NOT_DONE:
        return Phrase("A reviewer found that this call had no effect: %(note)s", note=call.settlement_note)
    return None
