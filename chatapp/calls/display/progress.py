"""What running tools last said of their progress. It changes too fast to store, so only their node has it."""

from uuid import UUID

from agents.network import at_next_tick
from chatapp.calls.display.shapes import Progress
from chatapp.calls.models import ToolCall
from chatapp.events.bus import bus, group_of, group_of_batch, group_of_user

latest: dict[UUID, Progress] = {}
unsent: set[UUID] = set()


def show(call: ToolCall, progress: Progress) -> None:
    """Sends a call's latest progress at the next tick. Each event is the whole state, so a lost one leaves no gap."""

    def send_now() -> None:
        unsent.remove(call.id)
        send(call)

    latest[call.id] = progress
    if call.id not in unsent:
        unsent.add(call.id)
        at_next_tick(send_now)


def send(call: ToolCall) -> None:
    if not (progress := latest.get(call.id)):
        return
    if call.conversation_id:
        address = {"type": "progress", "conversation": str(call.conversation_id), "call": str(call.id)}
        bus.send(group_of(call.conversation_id), {**address, **progress})
    else:
        bus.send(group_of_user(call.user_id), {"type": "call", "id": str(call.id), "progress": progress})
    if call.credential:
        bus.send(group_of_batch(call.batch_id), {"type": "progress", **progress})


def forget(call: ToolCall) -> None:
    latest.pop(call.id, None)
