"""Shows a batch in which a call's row holds what the product would never have written."""

from uuid import UUID

from agents.wording import Phrase
from chatapp.audit.versions import current_config
from chatapp.calls.display import shapes
from chatapp.calls.display.shaping import call_shape
from chatapp.calls.loading import calls_with_ids, for_showing
from chatapp.calls.models import CallStatus, ToolCall
from chatapp.db.unreadable import load_each

DAMAGED = Phrase("This call's stored data is damaged. A reviewer can see what is left of it.")


def shapes_despite_damage(batch_id: UUID) -> list[shapes.ToolCall]:
    ids = list(ToolCall.objects.filter(batch=batch_id).values_list("pk", flat=True))
    return load_each(ids, shapes_of, stand_in)


def shapes_of(ids: list[UUID]) -> list[shapes.ToolCall]:
    return list(map(call_shape, for_showing(current_config(), calls_with_ids(set(ids)))))


def stand_in(call_id: UUID) -> shapes.ToolCall:
    """Its status is `unknown`, whatever the row says, so it offers no decision and claims no outcome."""
    plain = ToolCall.objects.values("id", "batch_id", "conversation_id", "position", "name", "title").get(pk=call_id)
    call = ToolCall(**plain, status=CallStatus.UNKNOWN, notice=DAMAGED)
    call.decisions = []
    return call_shape(call)
