"""From what is stored to a request. It reads outside any transaction: what is above the leaf no longer changes."""

import json
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast
from uuid import UUID

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Left, Length

from agents import messages
from agents.messages import Prompt, Reply, ToolChoice, Usage
from agents.prompting import demands, trimming
from agents.prompting.ask import Ask
from agents.prompting.request import plan
from agents.prompting.trimming import Trim
from agents.providers.models import Model
from agents.tools.schemas.schema import Schema
from agents.wording import Phrase, WordedError
from chatapp.audit.versions import Config
from chatapp.calls import proposals
from chatapp.calls.loading import by_batch
from chatapp.calls.models import CallStatus, ToolCall
from chatapp.catalog import cached
from chatapp.conversations.branches import path_to
from chatapp.conversations.models import File, Lookup, Message
from chatapp.conversations.storage.files import as_attachment
from chatapp.db.queries import prepared
from chatapp.turns.prompting.excerpts import Excerpt, Excerpting, attachment_tools, excerpting_for
from chatapp.turns.prompting.offers import Offer, available_tools

LEFT_OUT = "[A message that was too long for you was left out here.]"


class Sent(NamedTuple):
    """What a request needs of a message and its turn. Loading a long history as models takes several times as long."""

    id: UUID
    batch_id: UUID | None
    role: str
    depth: int
    text: str
    reasoning: str
    correction: str
    issuer: str
    sealed: str
    prefix: str
    news: str
    lookups: list[Lookup] | None
    too_long: str
    trim: Trim | None
    has_files: bool
    turn__tool_choice: str
    turn__named_tool: str
    turn__schema: str


class Unaskable(WordedError):
    pass


@dataclass(frozen=True)
class Asking:
    """A prompt, and the place in the branch from which its messages are sent."""

    model: Model
    prompt: Prompt
    first: int  # the depth of the prompt's first message
    start: int
    questions: tuple[str, str] = ("", "")  # the user's message that led to it, and the one before, for signers
    offer: Offer | None = None  # only where tools are loaded on demand
    earlier_lookups: int = 0  # since the user's message
    excerpting: Excerpting | None = None  # only if it has shortened a file
    trim: Trim | None = None
    is_trim_due: bool = False  # `start` has moved, so it cannot be asked until it has been given a new trim

    @property
    def preface(self) -> str:
        return trimming.preface(self.trim) if self.start else ""

    def ask(self) -> Ask:
        sent = trimming.from_start(self.prompt.messages, self.start - self.first, self.preface)
        return Ask(self.model, plan(self.model, replace(self.prompt, messages=sent)))

    def estimate(self, reply: Reply) -> Usage:
        """Estimates the usage of a reply that has none, so that stopping a reply does not get round a budget."""
        sent = trimming.from_start(self.prompt.messages, self.start - self.first, self.preface)
        written = trimming.tokens_of(reply.reasoning, reply.text, *(call.arguments for call in reply.calls))
        return Usage(trimming.opening_tokens(self.prompt) + sum(map(trimming.message_tokens, sent)), written)

    def most_usage(self) -> Usage:
        """The most that the next request can use.

        If a trim is due, that is its summary, which reads what is left out.
        """
        asking = replace(self, start=self.first) if self.is_trim_due else self
        return Usage(asking.estimate(Reply()).input, self.model.max_output_tokens)

    def halved(self) -> "Asking":
        return self.moved_to(self.first + trimming.later_start(self.prompt.messages, self.start - self.first, 0.5))

    def moved_to(self, start: int) -> "Asking":
        return self if start == self.start else replace(self, start=start, trim=None, is_trim_due=True)


def check_askable(model: Model, names: list[str], choice: ToolChoice) -> None:
    if choice.forced and not model.facts.tools:
        raise Unaskable(Phrase("%(model)s cannot use tools.", model=model.name))
    if choice.mode == "named" and choice.name not in names:
        raise Unaskable(Phrase("“%(tool)s” is not among this conversation's tools.", tool=choice.name))
    if choice.forced and not names:
        raise Unaskable(Phrase("A tool call was required, but this conversation has no tools."))


def asking_for(config: Config, response: Message, model: Model, system: str) -> Asking:
    turn, tools = response.turn, available_tools(config, response.conversation)
    assert response.parent
    branch = path_to(response.parent)
    start, counted, was_refused = last_context(branch, model)
    stored = load_from(branch, start)
    first, trim = stored[0].depth, trim_at(start, [each.trim for each in stored])
    asked = max(at for at, message in enumerate(stored) if message.role == Message.Role.USER)
    name_now = next((tool.name for tool in tools if tool.pk == turn.named_tool_id), turn.named_tool)
    choice = choice_of(turn.tool_choice, name_now)
    if choice.forced and any(message.batch_id for message in stored[asked:]):
        choice = ToolChoice()
    check_askable(model, [tool.name for tool in tools], choice)
    if offer := offer_on_demand(Offer(config, model.facts, tools), response, choice):
        specs = offer.specs(is_call_due=choice.mode == "named" or bool(stored[-1].lookups))
    else:
        specs = [cached.spec(config, tool) for tool in tools] if model.facts.tools else []
    wants_tools = bool(tools) or response.conversation.all_tools
    excerpting = excerpting_for(config, response.conversation.user_id, model.facts, len(specs)) if wants_tools else None
    history = plain(stored, excerpting)
    has_excerpts = any(isinstance(file, Excerpt) for message in history for file in message.files)
    if has_excerpts or (excerpting and trim and trim["keeps_excerpts"]):
        specs = [*specs, *(cached.spec(config, tool) for tool in attachment_tools(config))]
    else:
        excerpting = None
    prompt = Prompt(system, history, specs, choice, schema_of(turn.schema), response.news)
    questions = (
        "\n".join([stored[asked].text, *(f"[{file.name}]" for file in history[asked].files)]).lstrip("\n"),
        next((each.text for each in reversed(stored[:asked]) if each.role == Message.Role.USER), ""),
    )
    lookups = sum(len(each.lookups or ()) for each in stored[asked:])
    is_trim_due = was_refused and start > 0 and not trim
    asking = Asking(model, prompt, first, start, questions, offer, lookups, excerpting, trim, is_trim_due)
    return asking.moved_to(first + trimming.fitting_start(prompt, model, start - first, counted, asking.preface))


def trim_at(start: int, trims: list[Trim | None]) -> Trim | None:
    """Of a branch's trims, the one that a request from this depth is sent with."""
    made = (each for each in reversed(trims) if each and each["state"] != "writing")
    return next((each for each in made if each["start"] == start), None)


def offer_on_demand(offer: Offer, response: Message, choice: ToolChoice) -> Offer | None:
    """The offer, with what the branch has loaded and the tool that the user demands. None if all tools are sent."""
    if not offer.is_on_demand:
        return None
    demanded = [tool for tool in offer.available if choice.mode == "named" and tool.name == choice.name]
    return offer.resuming(response.loaded_tools or ()).loading(demanded)


def last_context(ids: list[UUID], model: Model) -> tuple[int, int, bool]:
    """Where the last response began, its count of tokens, and whether it was too long. Another model starts afresh."""
    for issuer, start, counted, too_long in last_response(ids, ids[-1]):
        if issuer == model.issuer:
            return start, counted or 0, too_long == "history"
    return 0, 0, False


@prepared
def last_response(ids: list[UUID], last_id: UUID) -> QuerySet[Message, tuple[str, int, int | None, str]]:
    """A response counts if the provider took its request, or refused its history, also if Retry has replaced it."""
    taken = Q(pk__in=ids) & (Q(status=Message.Status.DONE) | Q(first_token_ms__isnull=False))
    refused = Q(too_long="history") & (Q(pk__in=ids) | Q(parent=last_id))
    responses = Message.objects.filter(taken | refused).exclude(issuer="").order_by("-depth", "-created_at")
    return responses.values_list("issuer", "context_start", "input_tokens", "too_long")[:1]


def load_from(ids: list[UUID], start: int) -> list[Sent]:
    """Loads a branch's messages from the last question at or before the depth `start`."""
    if start:
        questions = Message.objects.filter(pk__in=ids, role=Message.Role.USER, depth__lte=start)
        ids = ids[questions.only("depth").latest("depth").depth :]
    stored = list(map(Sent._make, sent_rows(ids)))
    for at, response in enumerate(stored):
        if response.too_long == "question":  # or it would push all that came before it out of the context
            stored[at - 1] = stored[at - 1]._replace(text=LEFT_OUT, has_files=False)
    return stored


@prepared
def sent_rows(ids: list[UUID]) -> QuerySet[Message, Any]:
    return Message.objects.filter(pk__in=ids).order_by("depth").values_list(*Sent._fields)


@prepared
def sent_calls(batch_ids: list[UUID]) -> QuerySet[ToolCall]:
    sent = (
        "batch",
        "provider_id",
        "name",
        "raw_arguments",
        "arguments",
        "original_arguments",
        "status",
        "result",
        "remarks",
        "outlived",
        "partial",
        "parent",
    )
    return ToolCall.objects.filter(batch__in=batch_ids).only(*sent)


def choice_of(mode: str, name: str) -> ToolChoice:
    return ToolChoice(cast(messages.ChoiceMode, mode), name)


def schema_of(text: str) -> Schema | None:
    return json.loads(text) if text else None


def plain(stored: list[Sent], excerpting: Excerpting | None = None) -> list[messages.Message]:
    batch_ids = [message.batch_id for message in stored if message.batch_id]
    calls = by_batch(sent_calls(batch_ids) if batch_ids else [])
    return [
        plain_question(each, excerpting)
        if each.role == Message.Role.USER
        else plain_response(each, calls[each.batch_id] if each.batch_id else [])
        for each in stored
    ]


def plain_question(message: Sent, excerpting: Excerpting | None) -> messages.Message:
    choice = choice_of(message.turn__tool_choice, message.turn__named_tool)
    text = demands.instructed(message.text, choice, schema_of(message.turn__schema))
    attached, notes = list[messages.Attachment](), list[str]()
    for file in sent_files(message.id, excerpting) if message.has_files else ():
        attachment = as_attachment(file, file.sent_text)
        if excerpting and file.characters > excerpting.over:
            attachment = Excerpt(**vars(attachment) | {"text": file.sent_text[: excerpting.start]})
            notes.append(excerpting.note(attachment, file.characters))
        attached.append(attachment)
    return messages.Message("user", "\n\n".join([*notes, text]), files=tuple(attached))


def sent_files(message_id: UUID, excerpting: Excerpting | None) -> QuerySet[Any]:
    """The rest of a large file's text stays in the database."""
    sent_text = Left("text", excerpting.over) if excerpting else F("text")
    files = File.objects.filter(messages=message_id).defer("data", "text")
    return files.annotate(sent_text=sent_text, characters=Length("text"))


def plain_response(message: Sent, calls: list[ToolCall]) -> messages.Message:
    proposed = defaultdict[UUID | None, list[ToolCall]](list)
    for call in calls:
        proposed[call.parent_id].append(call)
    made = [
        messages.ToolCall(
            call.provider_id,
            call.name,
            call.raw_arguments,
            "\n".join([call.result_for_model, *([proposals.report(proposed[call.id])] if call.id in proposed else [])]),
            call.status != CallStatus.SUCCEEDED and not call.outlived,
            call.id.hex,
        )
        for call in proposed[None]
    ]
    for each in message.lookups or ():
        key = f"{message.id.hex}:{each['position']}"
        lookup = messages.ToolCall(each["id"], each["name"], each["arguments"], each["result"], each["failed"], key)
        made.insert(each["position"], lookup)
    return messages.Message(
        "assistant",
        message.text,
        message.reasoning,
        tuple(made),
        message.correction,
        message.issuer,
        message.sealed,
        message.prefix,
        news=message.news,
    )
