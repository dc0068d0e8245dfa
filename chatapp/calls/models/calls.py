from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING
from uuid import UUID, uuid4

from django.db import models
from django.db.models import Q
from django.db.models.functions import Cast
from django.db.models.lookups import In
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agents.tools.arguments import digest
from chatapp.accounts.models import User
from chatapp.audit.chain import About
from chatapp.calls.models.parts import CallFile
from chatapp.calls.models.previews import PreviewField
from chatapp.catalog.models import Tool, Toolset
from chatapp.common.phrases import PhraseField
from chatapp.db.rows import Tracked

if TYPE_CHECKING:
    from chatapp.calls.models.approvals import Approval, Comment


class Origin(models.TextChoices):
    CHAT = "chat", _("a chat")
    TRIAL = "trial", _("Try it")
    PREVIEW = "preview", _("a preview")
    UNDO = "undo", _("an undo")
    CLIENT = "client", _("another client")
    ROUTINE = "routine", _("a routine")


class CallStatus(models.TextChoices):
    PREVIEWING = "previewing", _("taking its preview")
    PENDING = "pending", _("waiting for approval")
    AWAITING_COUNTERSIGN = "awaiting_countersign", _("waiting for a countersignature")
    APPROVED = "approved", _("about to start")
    RUNNING = "running", _("running")
    SUCCEEDED = "succeeded", _("succeeded")
    FAILED = "failed", _("failed")
    UNKNOWN = "unknown", _("outcome unknown")
    DENIED = "denied", _("denied")
    BLOCKED = "blocked", _("blocked")
    INVALID = "invalid", _("invalid")
    EXPIRED = "expired", _("expired")
    CANCELLED = "cancelled", _("cancelled")


class Settlement(models.TextChoices):
    DONE = "done", _("settled as done")
    NOT_DONE = "not_done", _("settled as not done")


NEW = ""  # a call's status until the gate has judged it. It is never stored.
WAITING = [CallStatus.PENDING, CallStatus.AWAITING_COUNTERSIGN]
UNSTARTED = [*WAITING, CallStatus.APPROVED, CallStatus.PREVIEWING]
OPEN = [*UNSTARTED, CallStatus.RUNNING]
ANSWERED = [CallStatus.SUCCEEDED, CallStatus.FAILED]  # its result may be the tool's own words
ASKING = "asking"  # what a batch's caller is told in place of `running`, for a call with an open question

HAS_NEWS = Q(outlived=True) | Q(undoes__isnull=False) | Q(settled_at__isnull=False)  # that a model has not been given

CALL_FACTS = (
    *("conversation_id", "batch_id", "user_id", "created_at", "name", "title", "raw_arguments", "arguments"),
    *("original_arguments", "destination", "level", "reason", "status", "started_at", "finished_at", "result"),
    *("notice", "settlement", "settled_by_id", "settled_at", "settlement_note", "sources", "images"),
)
APPROVAL_FACTS = ("user_id", "stage", "signed_for", "credential", "approved", "reason", "created_at", "waited_ms")
# Each of these groups counts only where a row has any of it, so that the fingerprints in the record stay true.
RARER_CALL_FACTS = ("summary", "traces", "repeated_at", "shown_preview", "preview_of_id", "undoes_id", "undone")
DATA_FACTS = ("remarks", "files", "inputs", "parent_id")
CLIENT_FACTS = ("credential", "client_name", "client_note", "client_id")
RARER_APPROVAL_FACTS = ("preview_digest", "on_behalf_of_id", "assertion_id", "files")
STILL_WAITING = (
    "This call has not run yet. The user has approved it, and it waits for a countersignature. "
    "Do not make it again. You will be told its outcome."
)


class Batch(Tracked):
    """Calls that were asked for together. Whoever changes one of them holds this row's lock, or its `root`'s."""

    id = models.UUIDField(primary_key=True, default=uuid4)  # in a chat, also that of the reply which made the calls
    user = models.ForeignKey(User, models.PROTECT, db_index=False, related_name="+")
    origin = models.CharField(max_length=10, choices=Origin)
    # Repeats and standing approvals go by it, and watchers, reviewers and retention find the calls by it.
    conversation_id = models.UUIDField(null=True, db_index=True)
    untrusted_source = models.CharField(max_length=200, blank=True)  # what its author had read that an outsider wrote
    request_digest = models.CharField(max_length=64, blank=True)  # of the request that the model was answering
    routine_id = models.PositiveBigIntegerField(null=True)  # whose run asked for it. That may have been deleted
    stop_requested = models.BooleanField(default=False)
    size = models.PositiveIntegerField(null=True)  # how many calls it has, if that was noted
    # A batch of previews, or an undo, follows from this one.
    root = models.ForeignKey("self", models.CASCADE, null=True, db_index=False, related_name="+")
    context = models.TextField(blank=True)  # what a signer is shown of why the calls were made
    earlier_context = models.TextField(blank=True)  # and of what came before

    class Meta:
        indexes = [models.Index(fields=["root"], condition=Q(root__isnull=False), name="batches_by_root")]

    def __str__(self) -> str:
        return f"batch:{self.id}"

    @property
    def lock_id(self) -> UUID:
        return self.root_id or self.id

    @property
    def context_digest(self) -> str:
        """A digest of what signers are shown of the conversation. Empty if they are shown nothing."""
        shown = [self.context, self.earlier_context]
        return digest([str(self.id), *map(str, shown)]) if any(shown) else ""

    @property
    def origin_in_rules(self) -> str:
        """The value of `origin` for its calls, and for their previews and undos. “Try it” counts as a chat."""
        return str(self.origin if self.origin in (Origin.CLIENT, Origin.ROUTINE) else Origin.CHAT)


def related_call() -> "models.ForeignKey[ToolCall | None, ToolCall | None]":
    return models.ForeignKey(
        "self", models.DO_NOTHING, null=True, db_index=False, db_constraint=False, related_name="+"
    )


class ToolCall(Tracked):
    id = models.UUIDField(primary_key=True, default=uuid4)
    batch = models.ForeignKey(Batch, models.CASCADE, related_name="calls", db_index=False)
    conversation_id = models.UUIDField(null=True)  # these two and `user` are its batch's, for the indexes
    routine_id = models.PositiveBigIntegerField(null=True)
    position = models.PositiveIntegerField()
    user = models.ForeignKey(User, models.PROTECT, db_index=False)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    status = models.CharField(max_length=20, choices=CallStatus, default=CallStatus.PENDING)
    asked_at = models.DateTimeField(default=timezone.now)  # when it reached its stage
    expires_at = models.DateTimeField(default=timezone.now)
    judged_under = models.CharField(max_length=64, blank=True)  # the digest of the policy behind its verdict
    lease_until = models.DateTimeField(null=True)  # while it runs, its node renews this

    # As its author wrote it:
    provider_id = models.TextField(blank=True)
    name = models.CharField(max_length=200)
    raw_arguments = models.TextField()
    traces = models.JSONField(null=True)  # each is an agents.provenance.Trace

    # If another client made it:
    credential = models.CharField(max_length=100, null=True)  # noqa: DJ001  (its key. The indexes leave out null.)
    client_name = models.CharField(max_length=100, blank=True)
    client_note = models.TextField(blank=True)
    client_id = models.CharField(max_length=200, null=True)  # noqa: DJ001
    # An identical request can join it while it has this key. It loses that at its end, unless it keeps it.
    retry_key = models.CharField(max_length=64, null=True)  # noqa: DJ001
    keeps_retry_key = models.BooleanField(default=False)
    fetched_at = models.DateTimeField(null=True)  # when /mcp first delivered its result

    # As the gate last saw it. These are copies, so that the call still reads the same after its tool has changed.
    tool = models.ForeignKey(Tool, models.SET_NULL, null=True, db_index=False)
    title = models.CharField(max_length=200)
    summary = models.CharField(max_length=200, blank=True)  # with places for its arguments
    has_undo = models.BooleanField(default=False)
    arguments = models.TextField(blank=True)  # canonical JSON; empty if what was written is no JSON object
    original_arguments = models.TextField(blank=True)  # the model's, if its user has edited them
    arguments_digest = models.CharField(max_length=64, blank=True)
    definition_digest = models.CharField(max_length=64, blank=True)
    redefined = models.BooleanField(default=False)  # the definition has changed since the model made the call
    read_only = models.BooleanField(default=False)
    trusted = models.BooleanField(default=False)
    destination = PhraseField(null=True)
    level = models.CharField(max_length=12, blank=True)
    reason = PhraseField(null=True)
    warning = models.BooleanField(default=False)
    may_stand = models.BooleanField(default=False)  # a standing approval is on offer
    routine = models.CharField(max_length=100, blank=True)  # its name
    deciders = models.CharField(max_length=150, blank=True)  # the group that is asked in its user's place, if any
    approvers = models.JSONField(default=list)  # the names of the groups that must countersign it
    awaited = models.JSONField(default=list)  # and of those that have yet to
    needs = models.JSONField(default=list)  # a Need for each
    repeated_at = models.DateTimeField(null=True)  # when an identical write last started, within a day
    unconnected = models.ForeignKey(Toolset, models.SET_NULL, null=True, db_index=False)  # its user must sign in there

    preview = PreviewField(null=True)
    preview_key = models.CharField(max_length=64, blank=True)  # the same for all calls whose previews ask the same
    # These five lead to calls that share its lock, and are purged with it.
    preview_call = related_call()  # that is taking its preview now
    preview_of = related_call()
    undo = related_call()  # the latest
    undoes = related_call()
    parent = related_call()  # whose code proposed it
    undone = models.BooleanField(default=False)
    outlived = models.BooleanField(default=False)  # its turn ended while it waited, and the model was told so
    comment_count = models.PositiveSmallIntegerField(default=0)  # spares most calls a query

    questions = models.JSONField(null=True)  # an AskedQuestion for each that its tool has put to its user
    is_asking = models.BooleanField(default=False)  # one of them is open, until `expires_at`
    paused_state = models.TextField(blank=True)  # from which its tool goes on

    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    notice = PhraseField(null=True)  # for the user
    sources = models.JSONField(default=list)
    images = models.JSONField(default=list)  # the ids of its Images
    result = models.TextField(blank=True)  # for the model
    remarks = models.TextField(blank=True)  # what the model is told after it, of headers and files
    files = models.JSONField(null=True)  # a CallFile for each
    inputs = models.JSONField(null=True)  # an agents.tools.base.Input for each file or result that its code read

    partial = models.BooleanField(default=False)  # it failed, but may have changed something first

    # What a reviewer has found out about a call that is `unknown` or partial:
    settlement = models.CharField(max_length=10, choices=Settlement, blank=True)
    settled_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)
    settled_at = models.DateTimeField(null=True)
    settlement_note = models.TextField(blank=True)

    class Meta:
        ordering = ["position"]
        indexes = [
            models.Index(fields=["tool", "started_at"], name="calls_by_start"),
            models.Index(fields=["conversation_id", "arguments_digest"], name="calls_by_arguments"),
            models.Index(fields=["conversation_id"], condition=HAS_NEWS, name="calls_with_news"),
            models.Index(
                fields=["preview_key", "finished_at"], condition=Q(preview__isnull=False), name="previewed_calls"
            ),
            models.Index(fields=["arguments_digest", "tool", "started_at"], name="identical_calls"),
            models.Index(
                fields=["user"], condition=Q(retry_key__isnull=False, finished_at=None), name="open_client_calls"
            ),
            models.Index(
                fields=["retry_key", "finished_at"], condition=Q(retry_key__isnull=False), name="calls_to_join"
            ),
            models.Index(
                fields=["user", "created_at", "credential"], condition=Q(credential__isnull=False), name="client_calls"
            ),
            *(
                models.Index(fields=[name], condition=Q((f"{name}__isnull", False)), name=f"calls_{name}")
                for name in ("unconnected", "preview_of", "undoes")
            ),
            *(
                models.Index(fields=[name, "created_at"], name=f"calls_of_{name}")
                for name in ("user", "name", "status")
            ),
            *(
                models.Index(fields=[name, "conversation_id"], name=f"conversations_with_{name}")
                for name in ("name", "status")
            ),
        ]
        constraints = [
            models.UniqueConstraint(fields=["batch", "position"], name="position_in_batch"),
            models.UniqueConstraint(
                fields=["credential", "client_id"], condition=Q(client_id__isnull=False), name="one_call_a_client_id"
            ),
            models.CheckConstraint(condition=Q(status__in=OPEN) | ~Q(result=""), name="ended_call_has_a_result"),
        ]

    def __str__(self) -> str:
        return f"call:{self.id}"

    @property
    def digest(self) -> str:
        return digest_of(self.arguments_digest, self.definition_digest, self.preview_digest)

    @property
    def preview_digest(self) -> str:
        return self.preview.digest if self.preview else ""

    @property
    def shown_preview(self) -> list[str | None] | None:
        return [shown.digest, shown.earlier, str(shown.notice)] if (shown := self.preview) else None

    @property
    def about(self) -> About:
        return About(self.user_id, str(self.conversation_id or ""))

    @property
    def reply_id(self) -> UUID | None:
        """Of the reply in which a model made it, or the call that it previews or undoes."""
        if not self.conversation_id:
            return None
        return self.batch.root_id if self.preview_of_id or self.undoes_id else self.batch_id

    @cached_property
    def decisions(self) -> list["Approval"]:
        return list(self.approvals.all())

    @cached_property
    def thread(self) -> list["Comment"]:
        return list(self.comments.all()) if self.comment_count else []

    @property
    def is_sent_on(self) -> bool:
        """Whether its user has approved it. Until then, it is none of a signer's business."""
        return any(each.stage == "user" and each.approved for each in self.decisions)

    @property
    def requesters(self) -> set[int]:
        """The users who cannot countersign it: its user, and whoever has approved it in their place."""
        decisions = self.decisions if self.routine_id else ()
        return {self.user_id, *(each.user_id for each in decisions if each.stage == "user" and each.approved)}

    @property
    def is_paused(self) -> bool:
        """Whether it waits for its user's answers, and no node runs it meanwhile."""
        return self.status == CallStatus.RUNNING and self.lease_until is None

    @property
    def took_effect(self) -> bool:
        return self.status == CallStatus.SUCCEEDED or self.settlement == Settlement.DONE

    @property
    def had_no_effect(self) -> bool:
        """Whether it ended unrun or failed, or a reviewer has found so."""
        doubtful = self.status in OPEN or (self.status == CallStatus.UNKNOWN and not self.settlement)
        return not (doubtful or self.took_effect)

    @property
    def is_untrusted_content(self) -> bool:
        """Whether what the model is told of it may hold an outsider's words: its tool's result, error or question."""
        return not self.trusted and (self.status in ANSWERED or bool(self.remarks))

    def fingerprint(self) -> str:
        """Of what a reviewer is shown of it, and of the request behind it. Its latest audit entry holds the same."""
        rarer = (RARER_CALL_FACTS, DATA_FACTS, ("questions",), CLIENT_FACTS)
        rows = [
            [self.batch.request_digest, *facts_of(self, CALL_FACTS, *rarer)],
            *(facts_of(each, APPROVAL_FACTS, RARER_APPROVAL_FACTS) for each in self.decisions),
            *([each.user_id, each.text, each.created_at] for each in self.thread),
        ]
        return digest([[each if isinstance(each, list) else str(each) for each in row] for row in rows])

    @property
    def outcome(self) -> str:
        """Its result, after a remark on any edit.

        The model's history keeps the arguments that it wrote, so it must learn of an edit here.
        """
        return f"{self.edit_remark}\n{self.result}" if self.result and self.original_arguments else self.result

    @property
    def edit_remark(self) -> str:
        if not self.original_arguments:
            return ""
        return f"[The user edited this call, on purpose. Its arguments were instead: {self.arguments}]"

    @property
    def outcome_with_remarks(self) -> str:
        return f"{self.outcome}\n{self.remarks}" if self.remarks else self.outcome

    @property
    def result_for_model(self) -> str:
        """The result that the model is sent. It never changes after that: a later outcome comes as news."""
        return STILL_WAITING if self.outlived else self.outcome_with_remarks

    def files_of_kind(self, kind: str) -> list[CallFile]:
        return [file for file in self.files or () if file["kind"] == kind]

    @property
    def whole_result(self) -> CallFile | None:
        """The file that holds its result, if that was a file, or too long for the model."""
        return next((file for file in self.files or () if file["is_result"]), None)


def has_status(statuses: Sequence[str]) -> In:
    """A filter by status that uses no index, for a query that another index should narrow."""
    return In(Cast("status", models.TextField()), statuses)


def untrusted_content() -> Q:
    """The calls of which `is_untrusted_content` holds."""
    return Q(Q(has_status(ANSWERED)) | ~Q(remarks=""), trusted=False)


def digest_of(arguments_digest: str, definition_digest: str, preview_digest: str) -> str:
    """One digest of all that a decision on a call is about."""
    return digest([arguments_digest, definition_digest, *filter(None, [preview_digest])])


def facts_of(row: models.Model, names: Sequence[str], *rarer: Sequence[str]) -> list[object]:
    groups = ([getattr(row, name) for name in group] for group in rarer)
    return [*(getattr(row, name) for name in names), *(fact for group in groups if any(group) for fact in group)]


class Image(models.Model):
    """A part of a call's result."""

    call = models.ForeignKey(ToolCall, models.CASCADE)
    media_type = models.CharField(max_length=20)
    data = models.BinaryField()

    def __str__(self) -> str:
        return f"image:{self.pk}"


def milliseconds(start: datetime, end: datetime) -> int:
    """Never negative, though two nodes' clocks may have given the two."""
    return max(0, round((end - start).total_seconds() * 1000))
