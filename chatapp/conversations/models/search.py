from django.db import models

from chatapp.calls.models import ToolCall
from chatapp.conversations.models.messages import Conversation, Message


class SearchEntry(models.Model):
    """The words of one text, for the database's full-text index.

    On SQLite, triggers feed that index. A migration that rebuilds this table drops them, and must make them again.
    """

    class Kind(models.TextChoices):
        TITLE = "title"
        MESSAGE = "message"
        ARGUMENTS = "arguments"
        RESULT = "result"

    conversation = models.ForeignKey(Conversation, models.CASCADE, null=True, related_name="search_entries")
    message = models.ForeignKey(Message, models.DO_NOTHING, null=True, db_index=False, db_constraint=False)
    call = models.ForeignKey(ToolCall, models.DO_NOTHING, null=True, db_index=False, db_constraint=False)
    kind = models.CharField(max_length=10, choices=Kind)
    words = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["call"], condition=models.Q(conversation=None), name="words_of_lone_calls")]

    def __str__(self) -> str:
        return f"{self.kind} {self.pk}"
