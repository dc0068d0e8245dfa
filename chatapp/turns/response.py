"""One response of a model, from its empty message to its stored one."""

import logging
import time

from agents import demands
from agents.loop import Ask
from agents.messages import Reply, Retrying, StreamEvent, Usage
from agents.providers.errors import Cause, ProviderError
from agents.wording import Phrase
from chatapp.common import metrics
from chatapp.conversations import live
from chatapp.db.threads import retry_on_disconnect
from chatapp.turns import prompts, replies
from chatapp.turns.claims import Claim
from chatapp.turns.steps import Begun

logger = logging.getLogger(__name__)


class Response:
    def __init__(self, claim: Claim, begun: Begun) -> None:
        self.claim, self.begun, self.message = claim, begun, begun.message
        conversation = self.message.conversation
        self.draft = live.Draft(conversation.id, self.message.id, conversation.seq, conversation.language)
        self.asking: prompts.Asking | None = None
        self.ask: Ask | None = None
        self.shrunk = False

    def prepare(self) -> Ask | None:
        """In a database thread. With None, the message has its error, and is ready to be stored."""
        model = self.begun.model.ready(self.message.turn.effort)
        try:
            return self.plan(prompts.asking_for(self.message, model, self.begun.system_prompt))
        except prompts.Unaskable as error:
            self.message.error = error.phrase
            return None

    def shrink(self, reply: Reply, error: ProviderError | None) -> Ask | None:
        """Once, when the provider calls the request too long, and there is something left to cut."""
        if not (error and error.cause is Cause.TOO_LONG and self.asking) or reply.begun or self.shrunk:
            return None
        self.shrunk, halved = True, self.asking.halved()
        return self.plan(halved) if halved.start > self.asking.start else None

    def note_too_long(self, reply: Reply) -> None:
        """Says whether the history or the question was at fault, so that the next request can do better."""
        assert self.asking
        asking, message = self.asking, self.message
        if asking.start == message.depth - 1 and asking.prompt.messages[-1].role == "user" and not reply.begun:
            message.too_long, message.error = (
                "question",
                Phrase("This message is too long for the model. Shorten it, or attach less."),
            )
        else:
            message.too_long, message.context_start = "history", asking.halved().start

    def plan(self, asking: prompts.Asking) -> Ask:
        self.asking, self.ask, self.asked_at = asking, asking.ask(), time.monotonic()
        message = self.message
        message.issuer, message.prefix, message.context_start = (
            asking.model.issuer,
            self.ask.request.prefix,
            asking.start,
        )
        message.effort = asking.model.facts.nearest_effort(asking.model.effort) or ""
        return self.ask

    def show(self, event: StreamEvent) -> None:
        if isinstance(event, Usage):
            return
        if self.message.first_token_ms is None and not isinstance(event, Retrying):
            self.message.first_token_ms = self.elapsed_ms()
            metrics.first_token.labels(self.message.model).observe(self.message.first_token_ms / 1000)
        self.draft.add(event)

    def elapsed_ms(self) -> int:
        return round((time.monotonic() - self.asked_at) * 1000)

    async def store(self, reply: Reply, error: ProviderError | None) -> bool:
        """Says whether the turn goes on."""
        message, model = self.message, self.begun.model
        self.draft.end_thought()
        self.draft.send()
        message.reasoning_ms, message.frame = self.draft.reasoning_ms, self.draft.shown["frame"]
        if self.ask:
            message.duration_ms = self.elapsed_ms()
            for call in reply.calls if self.ask.request.text_is_call_of else ():
                call.arguments = demands.unfenced(call.arguments)
        if error:
            logger.warning("%s at %s: %s", model, model.provider, error)  # its detail may quote the conversation
            message.error, message.error_detail = error.sentence(model.provider.name), error.detail
        if error and error.cause is Cause.TOO_LONG:
            self.note_too_long(reply)
        refused = error is not None and error.cause not in (Cause.BROKEN, Cause.SILENT)
        try:
            return await retry_on_disconnect(
                replies.store_reply, self.claim, self.begun, self.asking, reply, refused=refused
            )
        finally:
            self.draft.close()
            metrics.responses.labels(message.model, message.status).inc()
