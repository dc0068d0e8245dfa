"""What follows from a change of the SIEM's settings, in the transaction that makes it."""

from typing import Any

from django.dispatch import receiver
from django.utils import timezone

from chatapp.audit.changes import current_actor, saved
from chatapp.audit.differences import RowChange
from chatapp.catalog.models import Settings
from chatapp.siem import disclosure
from chatapp.siem.models import MAX_ENTRIES, Delivery


@receiver(saved)
def follow_settings(changes: list[RowChange], **_: Any) -> None:
    names = {field.name for change in changes if isinstance(change.row, Settings) for field in change.fields()}
    if names & {"siem_url", "siem_headers"}:
        disclosure.turn_off(current_actor.get()(), because="the recipient changed")
    if names & {"siem_url", "siem_headers", "siem_format"}:  # which may have mended a fault
        Delivery.objects.update(due_at=timezone.now(), failures=0, size=MAX_ENTRIES)
