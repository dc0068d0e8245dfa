"""A reviewer's search for words that are rare, common, and common only long ago. Give the number of texts."""

import sys
from datetime import timedelta

from benchmarks.installation import installation

# isort: split
from django.db import connection, transaction
from django.utils import timezone

from benchmarks.review import USERS, time_pages
from chatapp.conversations.models import Conversation, LastUse
from tests.support.history import MESSAGES_EACH, History

OLD_WORD = "telefax"  # each of the oldest fifth of the texts has it, and no other


def write_index(texts: int) -> None:
    """Only what a search of the list reads: a year's conversations, and their entries in the index."""
    history, now, count = History(USERS), timezone.now(), texts // MESSAGES_EACH
    with transaction.atomic():
        for number in range(count):
            pk, user = history.id(), history.random.choice(history.users)
            at = now - timedelta(days=365 * (1 - number / count))
            history.rows.add(Conversation, id=pk, user_id=user.pk, title="An order", created_at=at, updated_at=at)
            history.rows.add(LastUse, conversation_id=pk, at=at)
            for _ in range(MESSAGES_EACH):
                text = f"{history.sentence(20)} {OLD_WORD * (number < count / 5)}"
                history.index("message", text, user, conversation_id=pk)
        history.rows.flush()
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")  # as the server would have done by itself over that year


def main(texts: int) -> None:
    with installation() as site:
        write_index(texts)
        time_pages(site.server.url, "reviewer", [f"/review/?q={word}" for word in ("w4000x", "order", OLD_WORD)])


if __name__ == "__main__":
    main(int(sys.argv[1]))
