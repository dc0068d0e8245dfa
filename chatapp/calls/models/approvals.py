from uuid import uuid4

from django.db import models
from django.utils import timezone

from chatapp.accounts.models import Group, User
from chatapp.audit.changes import recorded
from chatapp.calls.models.calls import ToolCall
from chatapp.catalog.models import Tool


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
    """One of a call's `approvers`, as a row for the inboxes to find."""

    call = models.ForeignKey(ToolCall, models.CASCADE, db_index=False)
    group = models.ForeignKey(Group, models.CASCADE)
    awaited = models.BooleanField()  # it has yet to sign

    class Meta:
        constraints = [models.UniqueConstraint(fields=["call", "group"], name="group_asked_once")]

    def __str__(self) -> str:
        return f"{self.group} {self.call}"


class Notification(models.Model):
    """Telling one group, in one way, that a call waits for its signature."""

    call = models.ForeignKey(ToolCall, models.CASCADE)
    group = models.ForeignKey(Group, models.CASCADE)
    channel = models.CharField(max_length=10)  # email or webhook
    digest = models.CharField(max_length=64)  # a call that has changed since is told of again
    notice_id = models.UUIDField(default=uuid4, db_index=True)  # those that share it are sent as one
    due_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)  # with none, it is done with
    attempts = models.PositiveSmallIntegerField(default=0)
    fault = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"{self.channel} {self.call}"
