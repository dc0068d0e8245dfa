"""Calls that code has proposed. They join the code's batch when it has ended well, and the model gets one result."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from agents.provenance import Trace
from agents.text import shorten
from agents.tools import sandbox
from agents.tools.base import Proposal
from agents.tools.execution import Outcome
from agents.wording import Phrase
from chatapp.audit.versions import Config
from chatapp.calls.intake import Wanted, add_call, count_calls, over_conversation_cap
from chatapp.calls.models import OPEN, CallStatus, Origin, ToolCall
from chatapp.calls.transitions import LockedCalls
from chatapp.catalog import cached
from chatapp.catalog.models import Tool

MAX_REPORT_CHARACTERS = 30_000
MIN_RESULT_CHARACTERS = 600
MAX_NOTES = 20
NOTE = re.compile(r"^\[(?:rows|files): (.{1,2000})\]$", re.MULTILINE)  # as agents.tools.workspace writes one
CUT = (
    "[Not all of the results are here. The user sees each call. In run_python, each call that succeeded is a result of "
    "its own, in this order, after those of the calls that you made together with the code.]"
)


class Told(NamedTuple):
    """A proposed call, as the model is told of it."""

    number: int
    call: ToolCall
    status: str
    result: str

    @property
    def is_in_doubt(self) -> bool:
        return self.status == CallStatus.UNKNOWN or (self.status == CallStatus.FAILED and self.call.partial)


def may_follow(config: Config, call: ToolCall) -> bool:
    """Whether the call runs code that can propose."""
    tool = cached.tools(config).get(call.tool_id or 0)
    return bool(tool and runs_code(tool))


def runs_code(tool: Tool) -> bool:
    return bool(tool.toolset and tool.toolset.is_built_in and tool.function == sandbox.SPEC.name)


def allowed(parent: ToolCall, outcome: Outcome) -> Outcome:
    """The outcome without its proposals, if they may not be made."""
    if outcome.proposals and (why := refusal(parent)):
        return replace(outcome, proposals=(), result=f"{outcome.result}\n[{why}]")
    return outcome


def refusal(parent: ToolCall) -> Phrase | None:
    """Why this call's code may propose nothing."""
    if parent.parent_id:
        return Phrase("Code that was itself proposed cannot propose calls. None was made.")
    if parent.batch.origin not in (Origin.CHAT, Origin.ROUTINE) or parent.outlived:
        return Phrase("Code can propose calls only during a turn of a chat. None was made.")
    if parent.batch.stop_requested:
        return Phrase("The turn was stopped, so none of the proposed calls was made.")
    return None


def add(locked: LockedCalls, parent: ToolCall, proposals: Sequence[Proposal]) -> list[ToolCall]:
    """Puts them after the batch's other calls, for the gate to judge."""
    assert parent.conversation_id
    batch, settings = parent.batch, cached.settings(locked.config)
    first = batch.size or batch.calls.count()
    earlier = count_calls(parent.conversation_id) + sum(each._state.adding for each in locked.calls.values())
    batch.size = first + len(proposals)
    locked.grown.add(batch.id)
    wanted = (
        Wanted(
            each.tool,
            each.arguments,
            bar=over_conversation_cap(settings, earlier + number),
            traces=list(map(Trace._make, each.traces)),
            parent=parent,
        )
        for number, each in enumerate(proposals)
    )
    return [add_call(locked, batch, first + number, each) for number, each in enumerate(wanted)]


def report(calls: Sequence[ToolCall]) -> str:
    """What the model is told of one run's proposals, with the code's result."""
    outcomes = [
        Told(number, call, CallStatus.AWAITING_COUNTERSIGN if call.outlived else call.status, call.result_for_model)
        for number, call in enumerate(calls, 1)
    ]
    heading = (
        f"[The code proposed {len(calls)} calls ({run_of(calls[0])}), numbered in its order. "
        f"Their outcomes: {counts(outcomes)}]"
    )
    return "\n".join([heading, *lines_of(outcomes)])


def later_report(calls: Sequence[ToolCall]) -> str:
    """One paragraph on those of one run's proposals that have ended since their turn did. `calls` has them all."""
    outcomes = [
        Told(number, call, call.status, call.outcome_with_remarks)
        for number, call in enumerate(calls, 1)
        if call.outlived and call.status not in OPEN
    ]
    heading = f"{later_opening(calls[0])} {counts(outcomes)}. Their results are not from the user.]"
    return "\n".join([heading, *lines_of(outcomes)])


def later_opening(call: ToolCall) -> str:
    return f"[The proposed calls of {run_of(call)} that waited for a countersignature have so far ended as:"


def run_of(call: ToolCall) -> str:
    return f"run {str(call.parent_id)[:8]}"


def notes_of(parent: ToolCall) -> list[str]:
    """What reading its inputs left out or assumed. The model learns of that only when the calls have ended."""
    return list(dict.fromkeys(NOTE.findall(parent.result)))[:MAX_NOTES]


def counts(outcomes: Sequence[Told]) -> str:
    return json.dumps(Counter(each.status for each in outcomes))


def lines_of(outcomes: Sequence[Told]) -> Iterator[str]:
    """A line of JSON for the calls that ended alike. Doubts come first and successes last, since the end may be cut."""
    alike = defaultdict[tuple[str, str, str], list[Told]](list)
    for each in sorted(outcomes, key=lambda each: (not each.is_in_doubt, each.status == CallStatus.SUCCEEDED)):
        alike[each.status, each.call.name, each.result].append(each)
    room, is_cut = MAX_REPORT_CHARACTERS, False
    share = max(MIN_RESULT_CHARACTERS, room // 2 // len(alike))  # quoting can make a result twice as long
    for (status, name, result), own in alike.items():
        line: dict[str, object] = {"calls": as_ranges([each.number for each in own]), "tool": name, "status": status}
        if len(own) == 1 or own[0].is_in_doubt:  # the model has not seen the rows, so a number alone tells it nothing
            line["arguments"] = shorten(" ".join(each.call.raw_arguments for each in own), share)
        text = json.dumps(line | {"result": shorten(result, share)}, ensure_ascii=False)
        is_cut |= len(result) > share or len(text) > room
        if (room := room - len(text)) < 0:
            break
        yield text
    if is_cut:
        yield CUT


def as_ranges(numbers: list[int]) -> str:
    """Writes numbers as ranges, such as "1-3, 7"."""
    present = set(numbers)
    firsts, lasts = ([each for each in numbers if each + step not in present] for step in (-1, 1))
    return ", ".join(
        str(first) if first == last else f"{first}-{last}" for first, last in zip(firsts, lasts, strict=True)
    )
