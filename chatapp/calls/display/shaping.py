"""From a call's row to its shape."""

import json
from datetime import datetime

from django.urls import reverse

from agents.wording import Phrase
from chatapp.calls.display import progress, shapes
from chatapp.calls.display.arguments import shown_arguments
from chatapp.calls.models import WAITING, CallStatus, Settlement, ToolCall
from chatapp.catalog.built_ins import translated_title
from chatapp.common.phrases import say
from chatapp.common.visible import visible

iso = datetime.isoformat


def call_shape(call: ToolCall) -> shapes.ToolCall:
    arguments = json.loads(call.arguments) if call.arguments else None
    destination = say(call.destination)
    return {
        "id": str(call.id),
        "message": str(call.reply_id) if call.reply_id else None,
        "name": call.name,
        "title": visible(translated_title(call.title)),
        "status": call.status,
        "arguments": arguments,
        "shown": shown_arguments(arguments, call.raw_arguments, json.loads(call.original_arguments or "null")),
        "digest": call.digest,
        "redefined": call.redefined,
        "read_only": call.read_only,
        "destination": destination and visible(destination),
        "level": call.level,
        "reason": say(call.reason),
        "warning": call.warning,
        "edited": bool(call.original_arguments),
        "may_stand": call.may_stand,
        "approvers": call.approvers,
        "awaited": call.awaited if call.status in WAITING else [],
        "expires_at": iso(call.expires_at) if call.status in WAITING else None,
        "decisions": [
            {
                "user": each.user.username,
                "stage": each.stage,
                "approved": each.approved,
                "reason": each.reason,
                "at": iso(each.created_at),
            }
            for each in call.decisions
        ],
        "progress": progress.latest.get(call.id) if call.status == CallStatus.RUNNING else None,
        "started_at": iso(call.started_at) if call.started_at else None,
        "finished_at": iso(call.finished_at) if call.finished_at else None,
        "notice": say(call.notice),
        "partial": call.partial,
        "settlement": call.settlement or None,
        "finding": say(finding(call)),
        "result": call.result_for_model or None,
        "detail": json.loads(call.result).get("detail") if call.status == CallStatus.FAILED else None,
        "sources": call.sources,
        "images": [reverse("image", args=[pk]) for pk in call.images],
        "connect": reverse("connect", args=[call.unconnected_id]) if call.unconnected_id else None,
    }


def finding(call: ToolCall) -> Phrase | None:
    if call.settlement == Settlement.DONE:
        return Phrase("A reviewer found that this call took effect: %(note)s", note=call.settlement_note)
    if call.settlement == Settlement.NOT_DONE:
        return Phrase("A reviewer found that this call had no effect: %(note)s", note=call.settlement_note)
    return None
