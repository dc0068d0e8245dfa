"""How the push stands, for the pages and the metrics. It is read from the database, so each node says the same."""

from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from chatapp.audit.models import Entry
from chatapp.catalog.models import Settings
from chatapp.siem.items import record_end
from chatapp.siem.models import Delivery

STALLED_AFTER = timedelta(minutes=5)


@dataclass(frozen=True)
class PushState:
    delivery: Delivery
    backlog: int  # the entries that the receiver has yet to take
    trouble: str  # empty while all is well


def push_state() -> PushState | None:
    """How the push stands, or None while no address is set."""
    if not (address := Settings.objects.values_list("siem_url", flat=True).get()):
        return None
    delivery, end = Delivery.objects.filter(pk=address).first() or Delivery(address=address), record_end()
    backlog, trouble = max(0, end.number - delivery.cursor), ""
    if delivery.fault:
        words = _("The push is failing, and is tried again by itself. Entries that wait: %(count)s. %(fault)s")
        trouble = words % {"count": backlog, "fault": delivery.fault}
    elif not end.checkpoint or delivery.cursor > end.number:
        trouble = _("The audit record's end was altered, so the SIEM gets no checkpoint. Verify the record.")
    elif is_stalled(delivery):
        trouble = _("Nothing is being sent. Entries that wait: %(count)s. Look at the server's log.") % {
            "count": backlog
        }
    return PushState(delivery, backlog, trouble)


def is_stalled(delivery: Delivery) -> bool:
    long_ago = timezone.now() - STALLED_AFTER
    has_waited = Entry.objects.filter(number=delivery.cursor + 1, at__lt=long_ago)
    return max(delivery.taken_at or long_ago, delivery.due_at) <= long_ago and has_waited.exists()
