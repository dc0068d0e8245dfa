"""Long histories, without the wait for a model."""

from uuid import UUID

from chatapp.conversations.changes import changing
from chatapp.conversations.models import TurnState

REPLY = """Here is **step {n}**, which checks the order and its carrier's scans before anything is refunded.

- The parcel left the depot on time.
- It cost $4.50 to ship.

```python
def total_{n}(items):
    return sum(item.price * item.count for item in items)
```
"""


def seed_conversation(conversation_id, count):
    with changing(UUID(str(conversation_id))) as change:
        change.begin_turn()
        change.set_state(TurnState.DONE)
        for n in range(count):
            change.append("assistant" if n % 2 else "user", text=REPLY.format(n=n) if n % 2 else f"Number {n}")
