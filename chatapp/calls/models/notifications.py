from uuid import uuid4

from django.db import models
from django.db.models import Q
from django.utils import timezone

from chatapp.accounts.models import Group, User
from chatapp.calls.models.calls import ToolCall


class Topic(models.TextChoices):
    ASKED = "asked"  # it waits for a signature
    TO_DECIDE = "to_decide"  # it waits for a routine's approvers, or for its user's answer
    REMINDER = "reminder"  # it will soon expire
    DECIDED = "decided"
    COMMENT = "comment"
    FAILED = "failed"  # after it was signed


REQUESTS = (Topic.ASKED, Topic.TO_DECIDE, Topic.REMINDER)  # which ask someone to decide


class Notification(models.Model):
    """Telling one group or one person, in one way, of one call."""

    call = models.ForeignKey(ToolCall, models.CASCADE)
    topic = models.CharField(max_length=10, choices=Topic, default=Topic.ASKED)
    group = models.ForeignKey(Group, models.CASCADE, null=True)
    user = models.ForeignKey(User, models.CASCADE, null=True, db_index=False)
    channel = models.CharField(max_length=10)  # email, webhook or page. One for the page stays until it has been seen.
    digest = models.CharField(max_length=64)  # of the occasion, which is told of once
    notice_id = models.UUIDField(default=uuid4, db_index=True)  # those that share it are sent as one
    due_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)  # with none, it is done with
    attempts = models.PositiveSmallIntegerField(default=0)
    fault = models.TextField(blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["user", "channel"], condition=Q(user__isnull=False), name="notifications_of_user")
        ]

    def __str__(self) -> str:
        return f"{self.channel} {self.call}"
