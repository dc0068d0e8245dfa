from typing import TypedDict

from django.db import models
from django.db.models import Q
from django.utils import timezone

from chatapp.accounts.models import Group, User
from chatapp.audit.changes import recorded
from chatapp.calls.models.calls import ToolCall, digest_of
from chatapp.catalog.models import Tool


class SharedFile(TypedDict):
    id: str
    name: str


class Assertion(models.Model):
    """A passkey's signature over a statement that names the calls of one decision."""

    digest = models.CharField(max_length=64, primary_key=True)  # of the two below
    statement = models.TextField()
    proof = models.JSONField()  # an evidence.passkeys.Proof
    user = models.ForeignKey(User, models.PROTECT, related_name="+")

    def __str__(self) -> str:
        return self.digest


class Approval(models.Model):
    """A person's yes or no to exactly these arguments, this definition of the tool, and this preview."""

    call = models.ForeignKey(ToolCall, models.CASCADE, related_name="approvals")
    user = models.ForeignKey(User, models.PROTECT)
    on_behalf_of = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)  # of a delegate
    assertion = models.ForeignKey(Assertion, models.PROTECT, null=True, db_index=False)
    files = models.JSONField(null=True)  # each SharedFile that its user shows the signers
    stage = models.CharField(max_length=20, default="user")
    group = models.ForeignKey(Group, models.SET_NULL, null=True)  # for which a countersigner signs
    signed_for = models.CharField(max_length=150, blank=True)  # its name at the time
    credential = models.CharField(max_length=60)
    approved = models.BooleanField()
    reason = models.TextField(blank=True)
    arguments_digest = models.CharField(max_length=64)
    definition_digest = models.CharField(max_length=64)
    preview_digest = models.CharField(max_length=64, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    waited_ms = models.PositiveBigIntegerField(default=0)

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index(fields=[name], condition=Q((f"{name}__isnull", False)), name=f"approvals_{name}")
            for name in ("on_behalf_of", "assertion")
        ]

    def __str__(self) -> str:
        return f"{self.user} {self.call}"

    @property
    def member_id(self) -> int:
        """Whose decision it counts as."""
        return self.on_behalf_of_id or self.user_id

    @property
    def seen(self) -> str:
        """The call's digest at the time."""
        return digest_of(self.arguments_digest, self.definition_digest, self.preview_digest)


class Comment(models.Model):
    call = models.ForeignKey(ToolCall, models.CASCADE, related_name="comments")
    user = models.ForeignKey(User, models.PROTECT)
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.user} {self.call}"


@recorded
class StandingApproval(models.Model):
    """A user's own "don't ask again"."""

    user = models.ForeignKey(User, models.CASCADE)
    tool = models.ForeignKey(Tool, models.CASCADE)
    conversation_id = models.UUIDField(null=True, db_index=True)  # with none, in all of them
    arguments = models.TextField(blank=True)  # with none, any
    arguments_digest = models.CharField(max_length=64, blank=True)
    definition_digest = models.CharField(max_length=64)
    credential = models.CharField(max_length=60)
    expires_at = models.DateTimeField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.user} · {self.tool}"


def standing_approvals(user: User) -> models.QuerySet[StandingApproval]:
    return StandingApproval.objects.filter(user=user, expires_at__gt=timezone.now())


class AskedGroup(models.Model):
    """One of a call's `approvers`, as a row for the inboxes to find. Each person who has signed for it adds another."""

    call = models.ForeignKey(ToolCall, models.CASCADE)
    group = models.ForeignKey(Group, models.CASCADE)
    awaited = models.BooleanField()  # it has yet to sign
    signer = models.ForeignKey(User, models.CASCADE, null=True, db_index=False, related_name="+")

    def __str__(self) -> str:
        return f"{self.group} {self.call}"
