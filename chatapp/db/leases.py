"""How long a node may keep a response or a running call without renewing its claim."""

from datetime import datetime, timedelta

from django.utils import timezone

LEASE = timedelta(seconds=10)  # also how long a crashed node's work takes to settle
RENEWED_AFTER = timedelta(seconds=2)  # most work is over sooner, and is never renewed


def lease_end() -> datetime:
    return timezone.now() + LEASE


def renewal_due() -> datetime:
    """The leases that end before this should be renewed now."""
    return lease_end() - RENEWED_AFTER
