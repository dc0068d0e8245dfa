"""What reviewers add to a conversation. Its user sees none of it."""

from typing import Any

from django.db import models
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.calls.models import Approval, Comment
from chatapp.conversations.models import Conversation, Message


class Mark(models.Model):
    conversation = models.OneToOneField(Conversation, models.CASCADE, primary_key=True)
    flagged = models.BooleanField(default=False)
    reviewed_by = models.ForeignKey(User, models.PROTECT, null=True)
    reviewed_at = models.DateTimeField(null=True)  # it covers what had happened by then

    def __str__(self) -> str:
        return str(self.conversation_id)


class Note(models.Model):
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="notes")
    message = models.ForeignKey(Message, models.CASCADE, null=True)
    author = models.ForeignKey(User, models.PROTECT)
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"note:{self.pk}"


class Hold(models.Model):
    """Exempts one conversation, or with none all of a user's data, from retention and erasure.

    A user's data includes their decisions and comments on other people's calls, and the decisions that a delegate made
    in their place. So it keeps those conversations too.
    """

    user = models.ForeignKey(User, models.PROTECT, related_name="holds")
    conversation = models.OneToOneField(Conversation, models.PROTECT, null=True)
    reason = models.TextField()
    placed_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-id"]
        constraints = [models.UniqueConstraint(fields=["user"], condition=Q(conversation=None), name="one_hold")]

    def __str__(self) -> str:
        return f"hold:{self.pk}"


def is_unreviewed(time: str) -> Q:
    """A filter for the calls or messages whose time, in this column, no mark on their conversation covers."""
    return ~Q(Exists(Mark.objects.filter(pk=OuterRef("conversation_id"), reviewed_at__gte=OuterRef(time))))


def held_users(holds: QuerySet[Hold] | None = None) -> QuerySet[Hold, Any]:
    """The ids of those whose whole data is held: by these holds or, with None, by any."""
    return (Hold.objects.all() if holds is None else holds).filter(conversation=None).values("user")


def acts_of_held(holds: QuerySet[Hold] | None = None) -> list[QuerySet[Approval] | QuerySet[Comment]]:
    """Held users' decisions, those made in their place, and their comments. Each kind has an index of its own."""
    users = held_users(holds)
    return [
        Approval.objects.filter(user__in=users),
        Approval.objects.filter(on_behalf_of__in=users),
        Comment.objects.filter(user__in=users),
    ]


def has_held_act(holds: QuerySet[Hold] | None = None) -> Q:
    """A filter for the calls that have one of `acts_of_held`."""
    return Q(*(Q(pk__in=acts.values("call")) for acts in acts_of_held(holds)), _connector=Q.OR)


def is_held(holds: QuerySet[Hold] | None = None) -> Q:
    """A filter for the conversations that are kept by one of these holds or, with None, by any."""
    holds = Hold.objects.all() if holds is None else holds
    in_conversations = (acts.exclude(call__conversation_id=None) for acts in acts_of_held(holds))
    return Q(
        Q(user__in=held_users(holds)),
        Q(pk__in=holds.exclude(conversation=None).values("conversation")),
        *(Q(pk__in=acts.values("call__conversation_id")) for acts in in_conversations),
        _connector=Q.OR,
    )
