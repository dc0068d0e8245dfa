"""Gets one response from a model, as a task on the server's event loop: from its empty message to its stored one."""

import asyncio
import logging
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from typing import Any
from uuid import UUID

from django.dispatch import receiver

from agents.messages import Reply, Retrying, StreamEvent, Usage
from agents.prompting import demands
from agents.prompting.ask import Ask, is_refusal, listen
from agents.providers.errors import Cause, ProviderError
from agents.wording import Phrase
from chatapp.catalog import cached
from chatapp.common import metrics
from chatapp.common.logs import subject
from chatapp.conversations import live
from chatapp.db.threads import DB_UNAVAILABLE, in_thread, retry_on_disconnect
from chatapp.events import tasks
from chatapp.permissions import budgets, reservations
from chatapp.turns import readiness, recovery, replies
from chatapp.turns.prompting import prompts
from chatapp.turns.prompting.summaries import Trimmer
from chatapp.turns.replies import LostLease
from chatapp.turns.steps import StartedResponse, response_started

logger = logging.getLogger(__name__)

runners: dict[UUID, "Runner"] = {}  # by message


@receiver(response_started)
def run_after_commit(response: StartedResponse, **_: Any) -> None:
    tasks.after_commit(Runner, response)


class Runner:
    def __init__(self, started: StartedResponse) -> None:
        self.started, self.message, self.stop = started, started.message, asyncio.Event()
        conversation = self.message.conversation
        self.draft = live.Draft(conversation.id, self.message.id, conversation.seq, conversation.language)
        self.asking: prompts.Asking | None = None
        self.ask: Ask | None = None
        self.has_budget, self.reservation = False, AsyncExitStack()
        runners[self.message.id] = self
        if tasks.leaving.is_set():
            self.stop.set()
        tasks.start(self.run())

    async def run(self) -> None:
        turn_id = self.message.turn_id
        subject.set({"conversation": str(self.message.conversation_id), "turn": turn_id})
        try:
            async with self.reservation:
                await self.store(*await self.respond())
        except LostLease:
            logger.warning("Turn %s was taken over while it ran here", turn_id)
        except DB_UNAVAILABLE as error:  # its lease runs out, and the sweep settles it
            logger.error("Turn %s lost the database: %s", turn_id, error)
        except Exception:
            logger.exception("Turn %s failed", turn_id)
            with suppress(LostLease, *DB_UNAVAILABLE):  # the same holds, should this fail too
                await in_thread(recovery.give_up, self.message)
        finally:
            self.draft.close()
            del runners[self.message.id]

    async def respond(self) -> tuple[Reply, ProviderError | None]:
        """Asks once more, with less history, if the provider calls the request too long."""
        self.started, self.message.error = await readiness.with_fresh_model(self.started, self.stop)
        if self.message.error or not (asking := await retry_on_disconnect(self.prepare)):
            return Reply(), None
        reply, error = await self.request(asking)
        if self.asking and error and error.cause is Cause.TOO_LONG and not reply.begun:
            halved = await in_thread(self.asking.halved)
            if halved.start > self.asking.start:
                return await self.request(halved)
        return reply, error

    def prepare(self) -> prompts.Asking | None:
        """Builds the prompt, in a database thread. With None, the message has its error, and is ready to be stored."""
        config, message = self.started.config, self.message
        model = cached.ready_model(config, self.started.model, message.turn.effort)
        self.has_budget = bool(budgets.budgets_of(config, message.conversation.user_id))
        try:
            asking = prompts.asking_for(config, message, model, self.started.system_prompt)
        except prompts.Unaskable as error:
            message.error = error.phrase
            return None
        if not asking.is_trim_due:
            self.plan(asking)  # here, which spares most responses a second trip to the thread
        return asking

    async def request(self, asking: prompts.Asking) -> tuple[Reply, ProviderError | None]:
        """Asks the model. If a trim is due, what it leaves out is summed up first."""
        if asking.is_trim_due:
            self.asking = self.ask = None  # should it end here, there is no request to charge for
            if not (await self.reserve(asking) and (trim := await Trimmer(self.started, asking).run(self.stop))):
                return Reply(), None
            await in_thread(self.plan, replace(asking, trim=trim, is_trim_due=False))
        assert self.asking
        assert self.ask
        if not await self.reserve(self.asking):
            self.asking = self.ask = None
            return Reply(), None
        self.asked_at = time.monotonic()
        return await listen(self.ask, self.show, self.stop)

    async def reserve(self, asking: prompts.Asking) -> bool:
        """Says whether the budgets let the model be asked. It may wait, so it first gives up what it holds."""
        if not self.has_budget:
            return True
        await self.reservation.aclose()
        user_id, most = self.message.conversation.user_id, await asyncio.to_thread(asking.most_usage)
        refusal = await self.reservation.enter_async_context(
            reservations.reserved(user_id, asking.model, most, self.stop, self.show_wait)
        )
        self.message.error = None if self.stop.is_set() else refusal
        return not refusal

    def show_wait(self) -> None:
        self.draft.show_notice(reservations.WAITING)

    def plan(self, asking: prompts.Asking) -> None:
        self.asking, self.ask = asking, asking.ask()
        message = self.message
        message.issuer, message.prefix = asking.model.issuer, self.ask.request.prefix
        message.context_start = asking.start
        message.effort = asking.model.facts.nearest_effort(asking.model.effort) or ""

    def show(self, event: StreamEvent) -> None:
        if isinstance(event, Usage):
            return
        if self.message.first_token_ms is None and not isinstance(event, Retrying):
            self.message.first_token_ms = self.elapsed_ms()
            metrics.first_token.labels(self.message.model).observe(self.message.first_token_ms / 1000)
        self.draft.add(event)

    def elapsed_ms(self) -> int:
        return round((time.monotonic() - self.asked_at) * 1000)

    async def store(self, reply: Reply, error: ProviderError | None) -> None:
        message, model = self.message, self.started.model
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
        refused = is_refusal(error)
        try:
            await retry_on_disconnect(replies.store_reply, self.started, self.asking, reply, refused=refused)
        finally:
            metrics.responses.labels(message.model, message.status).inc()

    def note_too_long(self, reply: Reply) -> None:
        """Says whether the history or the question was at fault, so that the next request can do better."""
        assert self.asking
        asking, message = self.asking, self.message
        if asking.start == message.depth - 1 and asking.prompt.messages[-1].role == "user" and not reply.begun:
            message.too_long = "question"
            message.error = Phrase("This message is too long for the model. Shorten it, or attach less.")
        else:
            message.too_long, message.context_start = "history", asking.halved().start


def stop(message_id: UUID) -> None:
    if runner := runners.get(message_id):
        runner.stop.set()
