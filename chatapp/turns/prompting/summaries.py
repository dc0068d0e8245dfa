"""Makes a trim: lists what the left-out messages did, has the model sum them up, and stores both on the response."""

import asyncio
import logging
from uuid import UUID

from agents.messages import Reply, Usage
from agents.prompting.summaries import Summarizer, cut, entries_of
from agents.prompting.trimming import BYTES_A_TOKEN, Trim, allowance
from agents.wording import Phrase
from chatapp.catalog import cached
from chatapp.conversations.branches import path_to
from chatapp.conversations.changes import untrusted_source
from chatapp.conversations.models import Message
from chatapp.conversations.trims import listed_calls, listed_files
from chatapp.db.threads import in_thread
from chatapp.permissions import budgets
from chatapp.turns.accounting import charge
from chatapp.turns.prompting.prompts import Asking, load_from, plain
from chatapp.turns.replies import holding
from chatapp.turns.steps import StartedResponse

logger = logging.getLogger(__name__)


class Trimmer:
    """Each step is a change of the conversation, so watchers see it, and what was spent outlives a crash."""

    def __init__(self, started: StartedResponse, asking: Asking) -> None:
        self.started, self.message, self.asking = started, started.message, asking
        self.over_budget: Phrase | None = None

    async def run(self, stop: asyncio.Event) -> Trim | None:
        """Makes and stores the trim.

        None if the model is not to be asked: the turn was stopped, or the message has the error of a budget.
        """
        summarizer, is_due = await in_thread(self.begin)
        is_written = not is_due or await summarizer.run(stop, lambda *bill: in_thread(self.pay, *bill))
        if error := summarizer.error:
            logger.warning("%s wrote no summary: %s", self.model.name, error)
        if is_written or not (stop.is_set() or self.over_budget):
            await in_thread(self.end, summarizer, is_written=is_written)
        self.message.error = None if stop.is_set() else self.over_budget
        return None if stop.is_set() or self.over_budget else self.trim

    def begin(self) -> tuple[Summarizer, bool]:
        """Stores the trim's lists. Gives its summarizer, and whether the model is needed.

        It is not where a summary of just these messages is at hand.
        """
        asking, message, start = self.asking, self.message, self.asking.start
        assert message.parent
        self.model = cached.ready_model(self.started.config, self.started.model, "off")
        branch = path_to(message.parent)
        tokens = allowance(asking.prompt, asking.model, start - asking.first)
        earlier = latest_summary(message.conversation_id, branch[:start])
        covered, text = (earlier["start"], earlier["summary"]) if earlier else (0, "")
        unread = load_from(branch[:start], covered) if covered < start else []
        entries = entries_of(plain([each for each in unread if each.depth >= covered], asking.excerpting))
        names, more_files = listed_files(branch, start)
        self.trim = Trim(
            start=start,
            after=str(branch[start - 1]),
            state="writing",
            summary="",
            untrusted_source=untrusted_source(Message.objects.get(pk=branch[start - 1])),
            calls=listed_calls(branch[:start], tokens),
            files=names,
            more_files=more_files,
            keeps_excerpts=asking.excerpting is not None,
            tokens=message.trim["tokens"] if message.trim else 0,  # a provider may refuse its first trim as too long
            cost=message.trim["cost"] if message.trim else 0,
        )
        with holding(message) as (change, _turn):
            message.trim = self.trim.copy()
            change.show(message)
        is_abridged = earlier is not None and earlier["state"] == "abridged"
        is_due = bool(entries) or len(text.encode()) > tokens * BYTES_A_TOKEN
        return Summarizer(self.model, tokens, text, entries, is_abridged), is_due

    def pay(self, reply: Reply, estimate: Usage) -> bool:
        """Says whether the budgets allow another request."""
        message, trim, usage = self.message, self.trim, reply.usage or Usage()
        with holding(message) as (change, _turn):
            cost = charge(change, self.model, reply, estimate)
            trim["tokens"] += usage.input + usage.output
            trim["cost"] = None if cost is None or trim["cost"] is None else round(trim["cost"] + float(cost), 9)
            message.trim = trim.copy()
            change.show(message)
        self.over_budget = budgets.refusal(change.config, change.conversation.user_id, self.started.model)
        return not self.over_budget

    def end(self, summarizer: Summarizer, *, is_written: bool) -> None:
        """Stores the summary and its state. After a failure, the summary stays as far as it had come."""
        written = "abridged" if summarizer.is_abridged else "written"
        self.trim["state"] = written if is_written else "failed"
        self.trim["summary"] = cut(summarizer.text, summarizer.tokens * BYTES_A_TOKEN)
        with holding(self.message) as (change, _turn):
            self.message.trim = self.trim.copy()
            change.show(self.message)


def latest_summary(conversation_id: UUID, left_out: list[UUID]) -> Trim | None:
    """The one that covers most of these messages and no other. A response on any branch may have it."""
    written = Message.objects.filter(conversation=conversation_id, trim__state__in=["written", "abridged"])
    depths = {str(pk): depth for depth, pk in enumerate(left_out)}
    ends = written.values_list("trim__after", "created_at", "pk")
    if not (usable := [(depths[after], at, pk) for after, at, pk in ends if after in depths]):
        return None
    trim: Trim | None = written.values_list("trim", flat=True).get(pk=max(usable)[2])
    return trim
