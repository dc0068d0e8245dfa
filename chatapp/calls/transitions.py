"""The statuses that a call can move between, and the one writer of calls, which records each move."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from datetime import timedelta
from functools import partial
from typing import NamedTuple, Protocol, TypeVar
from uuid import UUID

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from agents.tools.arguments import digest
from agents.tools.execution import error_result
from agents.wording import Phrase
from chatapp.audit import chain
from chatapp.audit.chain import SYSTEM, Act
from chatapp.audit.versions import Config, config_at
from chatapp.calls.deciding import inboxes
from chatapp.calls.judging import totals
from chatapp.calls.judging.facts import Facts
from chatapp.calls.models import OPEN, UNSTARTED, Approval, Batch, CallStatus, Comment, ToolCall
from chatapp.calls.models.calls import NEW
from chatapp.catalog import cached
from chatapp.common import metrics
from chatapp.db.rows import insert, save_all

logger = logging.getLogger(__name__)

T = TypeVar("T")

BARRED = {CallStatus.BLOCKED, CallStatus.INVALID}
GIVEN_UP = {CallStatus.EXPIRED, CallStatus.CANCELLED}
# After a restore from a backup, a call that only waited may have run since.
CUT_OFF = {CallStatus.FAILED, CallStatus.UNKNOWN}
PREVIEW_WAIT = timedelta(minutes=2)  # for its turn. Past it, its subject is shown without one.

TRANSITIONS: dict[str, set[CallStatus]] = {
    NEW: {*UNSTARTED, *BARRED},
    CallStatus.PREVIEWING: {*UNSTARTED, *BARRED, *GIVEN_UP, *CUT_OFF},
    CallStatus.PENDING: {*UNSTARTED, CallStatus.DENIED, *BARRED, *GIVEN_UP, *CUT_OFF},
    CallStatus.AWAITING_COUNTERSIGN: {*UNSTARTED, CallStatus.DENIED, *BARRED, *GIVEN_UP, *CUT_OFF},
    CallStatus.APPROVED: {*UNSTARTED, CallStatus.RUNNING, *BARRED, *GIVEN_UP, *CUT_OFF},
    CallStatus.RUNNING: {CallStatus.SUCCEEDED, *CUT_OFF},
}

# Sent in the transaction that saves calls, with `saved`. Search, sums and notices follow from it.
calls_saved = Signal()


class Move(NamedTuple):
    call: ToolCall
    previous: str
    status: CallStatus


class Saved(NamedTuple):
    config: Config
    calls: list[ToolCall]
    moves: list[Move]
    approvals: list[Approval]
    comments: list[Comment]
    with_new_arguments: list[ToolCall]  # they are new, or have been edited


class BatchNews(NamedTuple):
    batch: Batch
    changed: list[ToolCall]
    statuses: set[str]  # of all its calls
    interruption: Phrase | None  # why calls were cut off with their server, if they were
    has_grown: bool  # by calls that code has proposed


class Caller(Protocol):
    """Whoever asked for a batch, within one transaction. It holds its own lock, which comes before the batch's."""

    def picked_tools(self) -> Collection[str] | None:
        """The names of the only tools that it allows, or None for all."""

    def is_deleted(self) -> bool: ...

    def calls_changed(self, news: BatchNews) -> None: ...


class LockedCalls:
    """The calls that one transaction may change, under their batches' locks. What it changes is saved together."""

    def __init__(self, config: Config, batches: Sequence[Batch], callers: dict[UUID, Caller]) -> None:
        """`callers` has one for each batch whose row is locked."""
        self.config, self.callers = config, callers
        self.batches = {batch.id: batch for batch in batches}
        self.calls: dict[UUID, ToolCall] = {}  # each is loaded once
        self.named: list[ToolCall] = []  # those for which the transaction was opened
        self.locked_tools = set[int | None]()
        self.changed: dict[UUID, ToolCall] = {}  # those of which their callers are told
        self.recounted: list[ToolCall] = []  # those that have changed a total
        self.interruption: Phrase | None = None
        self.grown = set[UUID]()  # the batches to which proposed calls have been added
        self.unsaved: dict[UUID, ToolCall] = {}
        self.moves: list[Move] = []
        self.approvals: list[Approval] = []
        self.comments: list[Comment] = []
        self.acts: list[Act] = []

    def caller_of(self, call: ToolCall) -> Caller:
        return self.callers[call.batch.lock_id]

    def whole_batches(self) -> set[UUID]:
        """The batches whose calls are all loaded, so that nothing of them need be read."""
        sizes = Counter(call.batch_id for call in self.calls.values())
        return {batch_id for batch_id, size in sizes.items() if size == self.batches[batch_id].size}

    def lock_totals(self) -> None:
        """Calls that race for a total take turns. These locks come before the record's head, so the first time takes
        all that the transaction may come to need: those of the calls in hand, and of the tools that preview them.
        """
        wanted = {call.tool_id for call in self.calls.values()}
        wanted |= {cached.preview_tools(self.config).get(tool_id or 0) for tool_id in wanted}
        totals.lock(wanted - self.locked_tools)
        self.locked_tools |= wanted

    def judge(self, calls: Sequence[ToolCall], work: Callable[[Facts], T]) -> T:
        """Gives what `work` makes of the facts, under a configuration that stays as it is until the commit.

        It judges first, and locks the record's head afterwards. Only if the version has changed does it judge again.
        """
        self.lock_totals()
        recounted = {each.tool_id for each in totals.recounted(self.unsaved.values())}
        used = {each.preview_key for each in self.unsaved.values() if each.started_at} - {""}
        if any(call.tool_id in recounted or call.preview_key in used for call in calls):
            self.save()  # the facts are read from the database
        picked = {
            batch.id: None if batch.root_id else self.callers[batch.id].picked_tools()  # an administrator picked those
            for batch in {call.batch for call in calls}
        }
        found = work(Facts(self.config, calls, self.batches, picked))
        if (config := config_at(chain.lock().config_version)) is self.config:
            return found
        self.config = config
        return work(Facts(config, calls, self.batches, picked))

    def move(self, call: ToolCall, status: CallStatus, actor: str = SYSTEM) -> None:
        """Gives a call its next status, and records that with the call as it now is."""
        previous, now, noted = call.status, timezone.now(), dict[str, object]()
        if status not in TRANSITIONS.get(previous, ()):
            raise RuntimeError(f"{call} cannot go from {previous} to {status}")
        call.status = status
        if status in UNSTARTED and status != previous:  # each stage has the whole time for its decision
            wait = PREVIEW_WAIT if call.preview_of_id else timedelta(hours=cached.settings(self.config).approval_hours)
            call.asked_at, call.expires_at = now, now + wait
        if status not in OPEN:
            call.finished_at, call.lease_until = now, None
            call.retry_key = call.retry_key if call.keeps_retry_key else None
            noted |= {"notice": call.notice, "result_digest": digest(call.result)}
        if previous == NEW:
            noted |= {"arguments": call.arguments or call.raw_arguments, "user": cached.user(self.config, call.user_id)}
            noted |= {"routine": f"routine:{call.routine_id}"} if call.routine_id else {}
            related = {"preview_of": call.preview_of_id, "undoes": call.undoes_id, "parent": call.parent_id}
            noted |= {name: f"call:{pk}" for name, pk in related.items() if pk}
            if call.credential:
                noted |= {"credential": call.credential, "client": call.client_name, "note": call.client_note}
        self.moves.append(Move(call, previous, status))
        verdict = {"verdict": call.level, "reason": call.reason, "destination": call.destination}
        self.note(call, status, actor, **verdict, **noted, row=call.fingerprint())

    def end_unrun(self, call: ToolCall, status: CallStatus, why: Phrase, actor: str = SYSTEM) -> None:
        call.result, call.notice = error_result(status, why), why
        self.move(call, status, actor)

    def note(self, call: ToolCall, what: str, actor: str = SYSTEM, /, **facts: object) -> None:
        """Records something about a call, and has the call saved and shown."""
        content = {"tool": call.name, "digest": call.digest, **facts}
        self.acts.append(Act(actor, f"call.{what}", str(call), call.about, content))
        self.unsaved[call.id] = self.changed[call.id] = call

    def note_contexts(self, calls: Sequence[ToolCall]) -> None:
        """Adds the digest of a new batch's context to the first entry of each of its calls."""
        digests = {batch.id: batch.context_digest for batch in self.batches.values() if batch._state.adding}
        due = {str(call): digests[call.batch_id] for call in calls if call.batch_id in digests}
        for place, act in enumerate(self.acts if due else ()):
            if act.subject in due:
                self.acts[place] = act._replace(content={**act.content, "context": due.pop(act.subject)})

    def save(self) -> None:
        """Writes what has changed since the last time, with one statement for each kind of row."""
        if not (calls := list(self.unsaved.values())):
            return
        recounted = totals.recounted(calls)
        self.lock_totals()
        head = chain.lock()  # before any call's row, which whoever deletes a tool under this lock needs
        totals.enter(recounted)
        with_new_arguments = [call for call in calls if call.arguments != call.as_saved.get("arguments")]
        inboxes.update(self.config, calls)
        self.note_contexts(calls)
        save_all(self.batches.values())
        save_all(calls, if_unchanged="status")
        insert(self.approvals)
        insert(self.comments)
        if self.acts:
            chain.record_all(self.acts, head)
        calls_saved.send(
            ToolCall, saved=Saved(self.config, calls, self.moves, self.approvals, self.comments, with_new_arguments)
        )
        transaction.on_commit(partial(report, self.moves))
        self.recounted += recounted
        self.unsaved, self.moves, self.approvals, self.comments, self.acts = {}, [], [], [], []


def report(moves: list[Move]) -> None:
    """Reports these moves to the operator's log and metrics."""
    for call, _previous, status in moves:
        logger.info("call %s", status, extra={"facts": {"conversation": call.conversation_id, "call": call.id}})
        metrics.calls.labels(status).inc()
