"""Between a dialect's reader and the rest of the program: text is cleaned and bounded, and names are ours again."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from agents.messages import CallDelta, Finished, StreamEvent, TextDelta, TextWasReasoning
from agents.prompting.request import Request
from agents.providers.errors import Cause, Oversized, ProviderError
from agents.text import StreamFilter, clean, mask
from agents.wording import Phrase, character_limit

MAX_REPLY_CHARACTERS = 2_000_000  # four times the longest output that a GLM model can be asked for
MAX_SEALED_CHARACTERS = 4 * MAX_REPLY_CHARACTERS
MAX_CALLS = 1000
MAX_NAME_CHARACTERS = 200
MAX_ID_CHARACTERS = 20_000  # some gateways pack a reasoning signature into the id


class Intake:
    def __init__(self, secrets: list[str], request: Request) -> None:
        self.secrets, self.request = secrets, request
        self.filters: defaultdict[str | int, StreamFilter] = defaultdict(lambda: StreamFilter(secrets))
        self.calls: dict[int, CallDelta] = {}
        self.characters = 0
        self.preamble = ""  # text that is to be a call's arguments, but begins as reasoning might

    def take(self, event: StreamEvent) -> Iterator[StreamEvent]:
        if self.request.text_is_call_of and isinstance(event, CallDelta):
            return
        if self.request.text_is_call_of and isinstance(event, TextDelta) and event.field == "text":
            yield from self.take_as_call(event.text)
        elif isinstance(event, TextDelta):
            if text := self.admit(event.field, event.text):
                yield TextDelta(event.field, text)
        elif isinstance(event, TextWasReasoning):
            yield from self.take_as_reasoning()
        elif isinstance(event, CallDelta):
            yield self.take_call(event)
        elif isinstance(event, Finished):
            if self.preamble:
                yield self.take_call(CallDelta(0, "", self.request.text_is_call_of, self.preamble))
            yield from self.flush()
            yield Finished(event.cut_off, self.admit_sealed(event.sealed))
        else:
            yield event

    def take_call(self, event: CallDelta) -> CallDelta:
        if event.position >= MAX_CALLS:
            raise Oversized(Phrase("The limit is %(limit)s tool calls.", limit=MAX_CALLS))
        if len(event.id) > MAX_ID_CHARACTERS:
            raise ProviderError(Cause.OVERSIZED, f"A call's id has more than {MAX_ID_CHARACTERS} characters.")
        call_id, name = (clean(mask(text, self.secrets)) for text in (event.id, event.name))
        name = self.request.real_names.get(name, name[:MAX_NAME_CHARACTERS])
        self.calls[event.position] = CallDelta(
            event.position, call_id, name, self.admit(event.position, event.arguments)
        )
        return self.calls[event.position]

    def take_as_call(self, text: str) -> Iterator[CallDelta]:
        if self.preamble or not (self.calls or text.lstrip()[:1] in ("", "{", "`")):
            self.preamble += text
            self.check_size(len(self.preamble))
        elif text and (self.calls or text.strip()):
            yield self.take_call(CallDelta(0, "", self.request.text_is_call_of, text))

    def take_as_reasoning(self) -> Iterator[StreamEvent]:
        if self.request.text_is_call_of:
            thought, self.preamble = self.preamble, ""
            yield from self.take(TextDelta("reasoning", thought))
        elif text_filter := self.filters.pop("text", None):
            yield TextDelta("text", text_filter.flush())
            yield TextWasReasoning()

    def admit_sealed(self, sealed: str) -> str:
        """The sealed reasoning, or nothing if it cannot be stored as it is.

        It cannot be cleaned or masked without breaking its seal, so one that needs either is dropped.
        """
        try:
            text = json.dumps(json.loads(sealed), ensure_ascii=False, allow_nan=False) if sealed else ""
        except ValueError:  # no later request could carry it
            return ""
        unfit = self.request.text_is_call_of or len(text) > MAX_SEALED_CHARACTERS
        return "" if unfit or clean(mask(text, self.secrets)) != text else text

    def admit(self, field: str | int, text: str) -> str:
        self.characters += len(text)
        self.check_size(self.characters)
        return self.filters[field].feed(text)

    def check_size(self, characters: int) -> None:
        if characters > MAX_REPLY_CHARACTERS:
            raise Oversized(character_limit(MAX_REPLY_CHARACTERS))

    def flush(self) -> Iterator[StreamEvent]:
        for field, stream in self.filters.items():
            if not (text := stream.flush()):
                continue
            if isinstance(field, int):
                yield replace(self.calls[field], arguments=text)
            else:
                yield TextDelta("reasoning" if field == "reasoning" else "text", text)
