from django.db import models

from chatapp.conversations.models.messages import Conversation


class LastUse(models.Model):
    """When something last happened in a conversation. One that has no messages has no row.

    Retention and the review pages go by this. `Conversation.updated_at` moves only when a turn begins, because it
    orders the user's sidebar, which a thumb or a reviewer's finding must not shuffle.
    """

    conversation = models.OneToOneField(Conversation, models.CASCADE, primary_key=True, related_name="last_use")
    at = models.DateTimeField()

    class Meta:
        indexes = [models.Index(fields=["at", "conversation"], name="last_uses_by_time")]

    def __str__(self) -> str:
        return f"{self.conversation_id} {self.at}"
