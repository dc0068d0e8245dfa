from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING
from uuid import UUID, uuid4

from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agents.tools.arguments import digest
from chatapp.accounts.models import User
from chatapp.audit.chain import About
from chatapp.catalog.models import Tool, Toolset
from chatapp.common.phrases import PhraseField
from chatapp.db.rows import Tracked

if TYPE_CHECKING:
    from chatapp.calls.models.approvals import Approval


class Origin(models.TextChoices):
    CHAT = "chat", _("a chat")
    TRIAL = "trial", _("Try it")


class CallStatus(models.TextChoices):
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
UNSTARTED = [*WAITING, CallStatus.APPROVED]
OPEN = [*UNSTARTED, CallStatus.RUNNING]


CALL_FACTS = (
    *("conversation_id", "batch_id", "user_id", "created_at", "name", "title", "raw_arguments", "arguments"),
    *("original_arguments", "destination", "level", "reason", "status", "started_at", "finished_at", "result"),
    *("notice", "settlement", "settled_by_id", "settled_at", "settlement_note", "sources", "images"),
)
APPROVAL_FACTS = ("user_id", "stage", "signed_for", "credential", "approved", "reason", "created_at", "waited_ms")


class Batch(Tracked):
    """Calls that were asked for together. Whoever changes one of them holds this row's lock."""

    id = models.UUIDField(primary_key=True, default=uuid4)  # in a chat, also that of the reply which made the calls
    user = models.ForeignKey(User, models.PROTECT, db_index=False, related_name="+")
    origin = models.CharField(max_length=10, choices=Origin)
    # Repeats and standing approvals go by it, and watchers, reviewers and retention find the calls by it.
    conversation_id = models.UUIDField(null=True, db_index=True)
    untrusted_source = models.CharField(max_length=200, blank=True)  # what its author had read that an outsider wrote
    request_digest = models.CharField(max_length=64, blank=True)  # of the request that the model was answering
    stop_requested = models.BooleanField(default=False)
    context = models.TextField(blank=True)  # what a signer is shown of why the calls were made

    def __str__(self) -> str:
        return f"batch:{self.id}"


class ToolCall(Tracked):
    id = models.UUIDField(primary_key=True, default=uuid4)
    batch = models.ForeignKey(Batch, models.CASCADE, related_name="calls", db_index=False)
    conversation_id = models.UUIDField(null=True)  # this and `user` are its batch's, for the indexes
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

    # As the gate last saw it. These are copies, so that the call still reads the same after its tool has changed.
    tool = models.ForeignKey(Tool, models.SET_NULL, null=True, db_index=False)
    title = models.CharField(max_length=200)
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
    approvers = models.JSONField(default=list)  # the names of the groups that must countersign it
    awaited = models.JSONField(default=list)  # and of those that have yet to
    unconnected = models.ForeignKey(Toolset, models.SET_NULL, null=True, db_index=False)  # its user must sign in there

    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    notice = PhraseField(null=True)  # for the user
    sources = models.JSONField(default=list)
    images = models.JSONField(default=list)  # the ids of its Images
    result = models.TextField(blank=True)  # for the model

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
            models.Index(fields=["unconnected"], condition=Q(unconnected__isnull=False), name="calls_unconnected"),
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
            models.CheckConstraint(condition=Q(status__in=OPEN) | ~Q(result=""), name="ended_call_has_a_result"),
        ]

    def __str__(self) -> str:
        return f"call:{self.id}"

    @property
    def digest(self) -> str:
        return digest([self.arguments_digest, self.definition_digest])

    @property
    def about(self) -> About:
        return About(self.user_id, str(self.conversation_id or ""))

    @property
    def reply_id(self) -> UUID | None:
        """Of the reply in which a model made it."""
        return self.batch_id if self.conversation_id else None

    @cached_property
    def decisions(self) -> list["Approval"]:
        return list(self.approvals.all())

    def fingerprint(self) -> str:
        """Of what a reviewer is shown of it, and of the request behind it. Its latest audit entry holds the same."""
        rows = [
            [self.batch.request_digest, *(getattr(self, name) for name in CALL_FACTS)],
            *([getattr(each, name) for name in APPROVAL_FACTS] for each in self.decisions),
        ]
        return digest([[each if isinstance(each, list) else str(each) for each in row] for row in rows])

    @property
    def result_for_model(self) -> str:
        """The result as the model gets it. Its history keeps its own arguments, so it must learn of an edit here."""
        if not (self.result and self.original_arguments):
            return self.result
        return f"[The user edited this call, on purpose. Its arguments were instead: {self.arguments}]\n{self.result}"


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
