"""Shows calls although the row of one holds what the product would never have written."""

from uuid import UUID

from agents.wording import Phrase
from chatapp.audit.versions import current_config
from chatapp.calls.display import shapes
from chatapp.calls.display.shaping import call_shape
from chatapp.calls.loading import calls_with_ids, for_showing
from chatapp.calls.models import CallStatus, ToolCall
from chatapp.db.unreadable import load_each

DAMAGED = Phrase("This call's stored data is damaged. A reviewer can see what is left of it.")
PLAIN_COLUMNS = ("id", "batch_id", "conversation_id", "user_id", "position", "name", "title")


def shapes_despite_damage(batch_id: UUID) -> list[shapes.ToolCall]:
    ids = list(ToolCall.objects.filter(batch=batch_id).values_list("pk", flat=True))
    return load_each(ids, shapes_of, lambda pk: call_shape(stand_in(pk)))


def shapes_of(ids: list[UUID]) -> list[shapes.ToolCall]:
    return list(map(call_shape, for_showing(current_config(), calls_with_ids(set(ids)))))


def stand_in(call_id: UUID) -> ToolCall:
    """Its status is `unknown`, whatever the row says, so it offers no decision and claims no outcome."""
    call = ToolCall(
        **ToolCall.objects.values(*PLAIN_COLUMNS).get(pk=call_id), status=CallStatus.UNKNOWN, notice=DAMAGED
    )
    call.decisions = []
    return call
