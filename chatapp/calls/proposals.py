"""Calls that code has proposed. They join the code's batch when it has ended well, and the model gets one result."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from agents.provenance import Trace
from agents.text import shorten
from agents.tools import sandbox
from agents.tools.base import Proposal
from agents.tools.execution import Outcome
from agents.wording import Phrase
from chatapp.audit.versions import Config
from chatapp.calls.intake import Wanted, add_call, count_calls, over_conversation_cap
from chatapp.calls.models import CallStatus, Origin, ToolCall
from chatapp.calls.transitions import LockedCalls
from chatapp.catalog import cached

MAX_REPORT_CHARACTERS = 30_000
MAX_LINE_CHARACTERS = 600


def may_follow(config: Config, call: ToolCall) -> bool:
    """Whether the call runs code that can propose."""
    tool = cached.tools(config).get(call.tool_id or 0)
    return bool(tool and tool.toolset and tool.toolset.is_built_in and tool.function == sandbox.SPEC.name)


def allowed(parent: ToolCall, outcome: Outcome) -> Outcome:
    """The outcome without its proposals, if they may not be made."""
    if outcome.proposals and (why := refusal(parent)):
        return replace(outcome, proposals=(), result=f"{outcome.result}\n[{why}]")
    return outcome


def refusal(parent: ToolCall) -> Phrase | None:
    """Why this call's code may propose nothing."""
    if parent.parent_id:
        return Phrase("Code that was itself proposed cannot propose calls. None was made.")
    if parent.batch.origin != Origin.CHAT or parent.outlived:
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
    """What the model is told of one run's proposals. What did not succeed comes first, so that it is never cut off."""
    alike = defaultdict[tuple[str, str, str], list[int]](list)
    for number, call in enumerate(calls, 1):
        status = CallStatus.AWAITING_COUNTERSIGN if call.outlived else call.status
        alike[status, call.name, shorten(call.result_for_model, MAX_LINE_CHARACTERS)].append(number)
    counts = Counter(status for (status, _name, _result), numbers in alike.items() for _each in numbers)
    lines = [f"[The code proposed {len(calls)} calls, numbered in its order. Their outcomes: {json.dumps(counts)}]"]
    room = MAX_REPORT_CHARACTERS
    for (status, name, result), numbers in sorted(alike.items(), key=lambda each: each[0][0] == CallStatus.SUCCEEDED):
        line: dict[str, object] = {"calls": as_ranges(numbers), "tool": name, "status": status, "result": result}
        if status != CallStatus.SUCCEEDED and len(numbers) == 1:
            line["arguments"] = shorten(calls[numbers[0] - 1].raw_arguments, MAX_LINE_CHARACTERS)
        if (room := room - len(text := json.dumps(line, ensure_ascii=False))) < 0:
            lines.append("[The rest is left out here. The user sees each call, and run_python can read each result.]")
            break
        lines.append(text)
    return "\n".join(lines)


def as_ranges(numbers: list[int]) -> str:
    """Such as "1-3, 7"."""
    present = set(numbers)
    firsts, lasts = ([each for each in numbers if each + step not in present] for step in (-1, 1))
    return ", ".join(
        str(first) if first == last else f"{first}-{last}" for first, last in zip(firsts, lasts, strict=True)
    )
