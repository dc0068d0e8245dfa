"""Answers a response's calls of the finder. They run nothing, so they stay on the message, and skip the gate."""

import json
from dataclasses import replace

from agents.messages import Reply, ToolCall
from agents.text import one_line, shorten
from agents.tools.arguments import InvalidArguments
from agents.tools.execution import error_result
from agents.tools.finding import finder
from agents.tools.schemas.adapting import alias
from agents.wording import Phrase, joined
from chatapp.catalog.models import Tool
from chatapp.conversations.changes import Change
from chatapp.conversations.models import Lookup, Message
from chatapp.turns.prompting.offers import Offer, available_tools, search_entry
from chatapp.turns.prompting.prompts import Asking

MAX_LOOKUPS = 12  # for one message of the user's
TOO_MANY = Phrase("Tools can be looked up at most %(limit)s times in one turn.", limit=MAX_LOOKUPS)
NO_CALLS = Phrase("No tool may be called in this turn.")

Outcome = finder.Found | Phrase  # or why nothing was looked up


def answer_lookups(change: Change, message: Message, reply: Reply, asking: Asking) -> None:
    """Notes on the message its lookups, the tools that are loaded after it, and a line for the user.

    A tool that the model calls without loading it is loaded too, so that it can mend a wrong guess at the arguments.
    """
    if not (sent := asking.offer):
        return
    # A permission or a pick may have changed while the model wrote.
    before = Offer(change.config, sent.facts, available_tools(change.config, change.conversation))
    before = before.resuming([tool.pk for tool in sent.loaded])
    is_forbidden = asking.prompt.choice.mode == "none"
    outcomes, called = dict[int, Outcome](), list[Tool]()
    for position, call in enumerate(reply.calls):
        if call.name == sent.finder_spec.name:
            is_over_limit = asking.earlier_lookups + len(outcomes) >= MAX_LOOKUPS
            outcomes[position] = NO_CALLS if is_forbidden else TOO_MANY if is_over_limit else look_up(before, call)
        elif not is_forbidden and (tool := before.by_name.get(call.name)):
            call.name = tool.name
            called.append(tool)

    # Where there is no room for all, each search keeps its best.
    found = [each.best for each in outcomes.values() if isinstance(each, finder.Found)]
    ranked = sorted((rank, at, name) for at, names in enumerate(found) for rank, name in enumerate(names))
    after = before.loading([*called, *(before.by_name[name] for _rank, _at, name in ranked)])
    outcomes = {at: as_loaded(each, after) if isinstance(each, finder.Found) else each for at, each in outcomes.items()}

    message.loaded_tools = [tool.pk for tool in after.loaded] or None
    message.lookups = [stored(at, reply.calls[at], each, before, after) for at, each in outcomes.items()] or None
    lines = [message.notice, *(line_for(each, after) for each in outcomes.values())]
    if unasked := [tool for tool in after.loaded if tool in called and tool not in before.loaded]:
        lines.append(loaded_line(unasked))
    if distinct := list({str(line): line for line in lines if line}.values()):
        message.notice = joined(distinct)


def look_up(offer: Offer, call: ToolCall) -> Outcome:
    entries = [search_entry(offer.config, tool) for tool in offer.available]
    try:
        return finder.find(call.arguments, entries, {name: tool.name for name, tool in offer.by_name.items()})
    except InvalidArguments as error:
        return error.phrase


def as_loaded(found: finder.Found, offer: Offer) -> finder.Found:
    """Moves those that there was no room for among the other matches."""
    loaded = {tool.name for tool in offer.loaded}
    others = [name for name in found.best if name not in loaded] + found.others
    return replace(found, best=[name for name in found.best if name in loaded], others=others[: finder.ALSO_NAMED])


def stored(position: int, call: ToolCall, outcome: Outcome, before: Offer, after: Offer) -> Lookup:
    return {
        "position": position,
        "id": call.id,
        "name": call.name,
        "arguments": call.arguments,
        "result": error_result("invalid", outcome) if isinstance(outcome, Phrase) else result(outcome, before, after),
        "failed": isinstance(outcome, Phrase),
    }


def result(found: finder.Found, before: Offer, after: Offer) -> str:
    """What the model is told. A tool that is not available is the same to it as one that does not exist."""
    unloaded = [tool.name for tool in before.loaded if tool not in after.loaded]
    lists = {"loaded": found.best, "other_matches_to_load_by_name": found.others, "unloaded_to_make_room": unloaded}
    told: dict[str, object] = {key: [alias(name, after.facts) for name in names] for key, names in lists.items()}
    told["no_such_tool"] = found.unknown
    if not (found.best or found.others):
        told["message"] = "No tool matches. Give a query with other words, such as those in this tool's description."
    return json.dumps({key: value for key, value in told.items() if value}, ensure_ascii=False)


def line_for(outcome: Outcome, offer: Offer) -> Phrase:
    if isinstance(outcome, Phrase):
        return outcome if outcome in (TOO_MANY, NO_CALLS) else Phrase("The model's search for tools was not valid.")
    tools = [offer.by_name[name] for name in outcome.best]
    loaded = loaded_line(tools) if tools else Phrase("No tool was loaded.")
    # The model's words must not be able to close the quotation, or to turn the line round.
    words = "".join(each if each.isprintable() and each not in '“”"' else " " for each in outcome.query)
    if not (query := shorten(one_line(words), 80)):
        return loaded
    return joined([Phrase("Looked for tools: “%(query)s”.", query=query), loaded])


def loaded_line(tools: list[Tool]) -> Phrase:
    return Phrase("Loaded: %(tools)s.", tools=", ".join(tool.label for tool in tools))
