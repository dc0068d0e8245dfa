"""Which calls a reviewer can settle, which of them wait for that, and how a finding is told from the next."""

from django.db.models import Q

from agents.tools.arguments import digest
from chatapp.calls.models import CallStatus, ToolCall

# These fill Needs attention, and keep their conversation from being purged or erased.
AWAITS_SETTLING = Q(status=CallStatus.UNKNOWN, settlement="")


def can_be_settled(call: ToolCall) -> bool:
    """Whether the call can get a finding. That stays true after one, which settling again corrects."""
    return call.status == CallStatus.UNKNOWN or call.partial


def settlement_digest(call: ToolCall) -> str:
    """Names the call's present finding, for a reviewer to say which one they saw. With none, it is empty."""
    if not call.settlement:
        return ""
    return digest([call.settlement, call.settlement_note, call.settled_by_id, str(call.settled_at)])
