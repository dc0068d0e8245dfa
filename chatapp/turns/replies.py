"""Stores a model's response, whole or not, and hands its calls to the gate."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from agents.messages import Reply
from agents.prompting import demands
from agents.provenance import Trace
from agents.wording import Phrase
from chatapp.calls import gate
from chatapp.calls.intake import Wanted, count_calls, over_conversation_cap
from chatapp.calls.models import Batch, Origin
from chatapp.calls.recovery import INTERRUPTED
from chatapp.catalog import cached
from chatapp.catalog.models import Settings
from chatapp.conversations.changes import Change, changing
from chatapp.conversations.models import Message, Turn, TurnState
from chatapp.turns.accounting import charge
from chatapp.turns.prompting import requests
from chatapp.turns.prompting.lookups import NO_CALLS, answer_lookups
from chatapp.turns.prompting.prompts import Asking
from chatapp.turns.provenance import traces_for
from chatapp.turns.steps import ChatCaller, StartedResponse, take_next_step

CALL_AS_TEXT = re.compile(r"<\|?(tool_call|tool_calls_section_begin|function_call|function=)|\[TOOL_CALLS\]")


class LostLease(Exception):
    """The response has been ended by another node's sweep."""


@contextmanager
def holding(response: Message) -> Iterator[tuple[Change, Turn]]:
    """Changes the conversation of a response that is still streaming, as far as the database knows."""
    with changing(response.conversation_id) as change:
        if not change.turn or change.turn.id != response.turn_id or change.conversation.leaf_id != response.id:
            raise LostLease  # whoever ends a response also ends its turn
        yield change, change.turn


def store_reply(started: StartedResponse, asking: Asking | None, reply: Reply, *, refused: bool) -> None:
    """Of a response that did not finish, the text is kept, and the calls are not."""
    message = started.message
    message.text, message.reasoning = reply.text, reply.reasoning
    traces = traces_for(message, [call.arguments for call in reply.calls], started.system_prompt)
    with holding(message) as (change, turn):
        state = conclude(message, reply, stopped=turn.stop_requested)
        if asking and message.status == Message.Status.DONE:
            state = hold_to_demands(message, reply, asking, turn)
        if asking and message.status == Message.Status.DONE:
            answer_lookups(change, message, reply, asking)
        if asking and (reply.usage or reply.begun or not refused):
            account(change, message, reply, asking)
        if asking:
            requests.keep(message, asking)
        if message.error_detail:
            started.model.note_failure(message.error_detail)
        change.end_response(message)
        if state is not TurnState.RUNNING:
            change.set_state(state)
        elif asking and len(reply.calls) > len(message.lookups or ()):
            submit_calls(change, message, reply, asking, traces)
        else:
            take_next_step(change)


def conclude(message: Message, reply: Reply, *, stopped: bool) -> TurnState:
    """Sets the message's status and its words for the user, and gives the turn's next state."""
    message.status = Message.Status.FAILED
    if message.error:
        return TurnState.FAILED
    if not reply.finished and stopped:
        message.status = Message.Status.STOPPED
        return TurnState.STOPPED
    if not reply.finished:
        message.error = INTERRUPTED
        return TurnState.INTERRUPTED
    if not (reply.calls or reply.text.strip()):
        used_up = Phrase("The model used up its output cap before it answered. Try a lower effort.")
        message.error = used_up if reply.finished.cut_off else Phrase("The model ended without an answer.")
        return TurnState.FAILED
    message.status, message.sealed, message.cut_off = Message.Status.DONE, reply.finished.sealed, reply.finished.cut_off
    if message.cut_off:
        message.notice = Phrase("This reply was cut off by the model's output cap.")
    elif not reply.calls and CALL_AS_TEXT.search(reply.text):
        message.notice = Phrase("The model wrote a tool call as text. No tool ran.")
    elif not reply.calls and CALL_AS_TEXT.search(reply.reasoning):  # it often goes on as if the call had been made
        message.notice = Phrase("The model wrote a tool call in its reasoning. This reply ran no tool.")
    return TurnState.RUNNING if reply.calls else TurnState.DONE


def hold_to_demands(message: Message, reply: Reply, asking: Asking, turn: Turn) -> TurnState:
    """A response that is not what the user demanded stays, and the model is told why and asked again."""
    prompt = asking.prompt
    if not (unmet := demands.unmet(reply, prompt.choice, prompt.answer_schema)):
        if prompt.answer_schema is not None and not reply.calls:
            message.text, message.is_json, message.notice = demands.unfenced(reply.text), True, None
        return TurnState.RUNNING if reply.calls else TurnState.DONE
    # Its calls are dropped unrun. Where the reply was to be a call's arguments, what the model said instead is kept.
    message.text += "".join(call.arguments for call in reply.calls if not call.id and call.name == prompt.choice.name)
    message.status, message.sealed, reply.calls = Message.Status.REJECTED, "" if reply.calls else message.sealed, []
    earlier = turn.messages.filter(status=Message.Status.REJECTED).values_list("notice", flat=True)
    if sum(bool(notice and notice.template == unmet.fault.template) for notice in earlier) >= demands.ATTEMPTS - 1:
        message.status, message.error = Message.Status.FAILED, unmet.fault
        return TurnState.FAILED
    message.notice, message.correction = unmet.fault, unmet.correction
    return TurnState.RUNNING


def account(change: Change, message: Message, reply: Reply, asking: Asking) -> None:
    if usage := reply.usage:
        message.input_tokens, message.output_tokens = usage.input, usage.output
        message.reasoning_tokens, message.cached_tokens = usage.reasoning, usage.cached
    counts = {"turns": int(bool(change.turn and change.turn.rounds == 1))}
    if reply.finished and message.first_token_ms is not None and message.duration_ms is not None:
        counts |= {"timed": 1, "first_token_ms": message.first_token_ms, "duration_ms": message.duration_ms}
    estimate = None if usage and reply.finished else asking.estimate(reply)
    message.cost = charge(change, asking.model, reply, estimate, **counts)


def submit_calls(change: Change, message: Message, reply: Reply, asking: Asking, traces: list[list[Trace]]) -> None:
    """Hands them to the gate, which tells the `ChatCaller` how they stand. That takes the turn's next step."""
    assert change.turn
    conversation, settings = change.conversation, cached.settings(change.config)
    forbidden = asking.prompt.choice.mode == "none" or not asking.model.facts.tools
    earlier, last = count_calls(conversation.id), len(reply.calls) - 1
    answered = {each["position"] for each in message.lookups or ()}
    calls = [(position, call) for position, call in enumerate(reply.calls) if position not in answered]
    wanted = [
        Wanted(
            call.name,
            call.arguments,
            call.id,
            cut_off=message.cut_off and position == last,
            bar=NO_CALLS if forbidden else over_cap(settings, number, earlier + number),
            traces=traces[position],
        )
        for number, (position, call) in enumerate(calls)
    ]
    message.batch = Batch(
        id=message.id,
        user_id=conversation.user_id,
        origin=Origin.ROUTINE if change.turn.routine_id else Origin.CHAT,
        routine_id=change.turn.routine_id,
        conversation_id=conversation.id,
        untrusted_source=message.untrusted_source,
        request_digest=message.prefix,
        context=asking.questions[0],
        earlier_context=asking.questions[1],
        stop_requested=change.turn.stop_requested,
    )
    message.calls = gate.submit(change.config, message.batch, wanted, ChatCaller(change), change.take_acts())


def over_cap(settings: Settings, in_response: int, in_conversation: int) -> Phrase | None:
    if refusal := over_conversation_cap(settings, in_conversation):
        return refusal
    if in_response >= (limit := settings.max_calls_per_response):
        return Phrase("One response may make at most %(limit)s tool calls. This one did not run.", limit=limit)
    return None
