from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatapp.accounts.models import Group, User
from chatapp.audit.changes import recorded
from chatapp.conversations.models.messages import Conversation


@recorded
class Share(models.Model):
    """Lets one user, or whoever is in a group at the time, read a conversation."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="shares")
    reader = models.ForeignKey(User, models.CASCADE, null=True, db_index=False, related_name="+")
    group = models.ForeignKey(Group, models.CASCADE, null=True, db_index=False, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
        verbose_name, verbose_name_plural = _("shared conversation"), _("shared conversations")
        constraints = [
            models.CheckConstraint(condition=Q(reader=None) ^ Q(group=None), name="share_has_reader_or_group"),
            models.UniqueConstraint(fields=["reader", "conversation"], name="shared_with_reader_once"),
            models.UniqueConstraint(fields=["group", "conversation"], name="shared_with_group_once"),
        ]

    def __str__(self) -> str:
        return f"{self.conversation.user} → {self.reader or self.group}"

    @property
    def user_id(self) -> int:
        """Whose data the record takes it for."""
        return self.conversation.user_id
