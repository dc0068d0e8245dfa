"""Changes to a waiting call that no route would make."""

from contextlib import contextmanager

from django.db import transaction

from chatapp.calls.models import ToolCall
from chatapp.conversations.changes import lock_conversations
from chatapp.conversations.models import Turn


@contextmanager
def marking_approved():
    """Yields the only call, then marks it approved and its turn as running, all in one transaction.

    It holds the conversation's lock, since the server's sweep may be judging the same call again.
    """
    with transaction.atomic():
        lock_conversations(ToolCall.objects.get().conversation_id)
        yield ToolCall.objects.get()
        ToolCall.objects.update(status="approved")
        Turn.objects.update(state="running")
