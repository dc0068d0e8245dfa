from collections.abc import Iterable
from uuid import uuid4

from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agents.tools.arguments import digest
from chatapp.accounts.models import Group, User
from chatapp.audit.changes import recorded
from chatapp.catalog.models import Tool, Toolset
from chatapp.common.phrases import PhraseField
from chatapp.conversations.models.messages import Conversation, Message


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


WAITING = [CallStatus.PENDING, CallStatus.AWAITING_COUNTERSIGN]
UNSTARTED = [*WAITING, CallStatus.APPROVED]
OPEN = [*UNSTARTED, CallStatus.RUNNING]


CALL_FACTS = (
    *("conversation_id", "message_id", "user_id", "created_at", "name", "title", "written", "arguments"),
    *("original_arguments", "destination", "level", "reason", "status", "started_at", "finished_at", "result"),
    *("notice", "settlement", "settled_by_id", "settled_at", "settlement_note", "sources", "images"),
)
APPROVAL_FACTS = ("user_id", "stage", "signed_for", "credential", "approved", "reason", "created_at", "waited_ms")


class ToolCall(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="calls")
    message = models.ForeignKey(Message, models.CASCADE, related_name="calls", db_index=False)
    position = models.PositiveIntegerField()
    user = models.ForeignKey(User, models.PROTECT, db_index=False)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    status = models.CharField(max_length=20, choices=CallStatus, default=CallStatus.PENDING)

    # As the model wrote it:
    provider_id = models.TextField(blank=True)
    name = models.CharField(max_length=200)
    written = models.TextField()

    # As the gate last saw it. These are copies, so that the call still reads the same after its tool has changed.
    tool = models.ForeignKey(Tool, models.SET_NULL, null=True)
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
    asked_groups = models.ManyToManyField(Group, related_name="+")  # the same as `approvers`, for queries
    unconnected = models.ForeignKey(Toolset, models.SET_NULL, null=True)  # at which its user has yet to sign in
    stale = models.BooleanField(default=False)  # the policy has changed since
    asked_at = models.DateTimeField(default=timezone.now)  # when it reached its stage
    expires_at = models.DateTimeField(default=timezone.now)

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
            models.Index(fields=["tool", "started_at"], name="calls_for_totals"),
            *(
                models.Index(fields=[name, "created_at"], name=f"calls_by_{name}")
                for name in ("user", "name", "status")
            ),
            *(
                models.Index(fields=[name, "conversation"], name=f"conversations_by_{name}")
                for name in ("name", "status")
            ),
        ]
        constraints = [
            models.UniqueConstraint(fields=["message", "position"], name="call_position"),
            models.CheckConstraint(condition=Q(status__in=OPEN) | ~Q(result=""), name="ended_call_has_result"),
        ]

    def __str__(self) -> str:
        return f"call:{self.id}"

    @property
    def digest(self) -> str:
        return digest([self.arguments_digest, self.definition_digest])

    def fingerprint(self, approvals: Iterable["Approval"]) -> str:
        """Of what a reviewer is shown of it, and of the request behind it. Its latest audit entry holds the same."""
        rows = [
            [self.message.prefix, *(getattr(self, name) for name in CALL_FACTS)],
            *([getattr(each, name) for name in APPROVAL_FACTS] for each in approvals),
        ]
        return digest([[each if isinstance(each, list) else str(each) for each in row] for row in rows])

    @property
    def told(self) -> str:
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


class Approval(models.Model):
    """A person's yes or no to exactly these arguments, for exactly this definition of the tool."""

    call = models.ForeignKey(ToolCall, models.CASCADE, related_name="approvals")
    user = models.ForeignKey(User, models.PROTECT)
    stage = models.CharField(max_length=20, default="user")
    group = models.ForeignKey(Group, models.SET_NULL, null=True)  # for which a countersigner signs
    signed_for = models.CharField(max_length=150, blank=True)  # its name at the time
    credential = models.CharField(max_length=60)
    approved = models.BooleanField()
    reason = models.TextField(blank=True)
    arguments_digest = models.CharField(max_length=64)
    definition_digest = models.CharField(max_length=64)
    created_at = models.DateTimeField(default=timezone.now)
    waited_ms = models.PositiveBigIntegerField(default=0)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.user} {self.call}"


@recorded
class StandingApproval(models.Model):
    """A user's own "don't ask again"."""

    user = models.ForeignKey(User, models.CASCADE)
    tool = models.ForeignKey(Tool, models.CASCADE)
    conversation = models.ForeignKey(Conversation, models.CASCADE, null=True)  # with none, in all of them
    arguments = models.TextField(blank=True)  # with none, any
    arguments_digest = models.CharField(max_length=64, blank=True)
    definition_digest = models.CharField(max_length=64)
    credential = models.CharField(max_length=60)
    expires_at = models.DateTimeField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.user} · {self.tool}"


class Notification(models.Model):
    """Telling one group, in one way, that a call waits for its signature."""

    call = models.ForeignKey(ToolCall, models.CASCADE)
    group = models.ForeignKey(Group, models.CASCADE)
    channel = models.CharField(max_length=10)  # email or webhook
    digest = models.CharField(max_length=64)  # a call that has changed since is told of again
    due_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)  # with none, it is done with
    attempts = models.PositiveSmallIntegerField(default=0)
    fault = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"{self.channel} {self.call}"
