from django.db import models
from django.utils import timezone

MAX_ENTRIES = 500  # in one request of the push


class Delivery(models.Model):
    """How far the push to one address has come. Each has its own, so a detour to another loses the first nothing."""

    address = models.CharField(max_length=500, primary_key=True)
    cursor = models.PositiveBigIntegerField(default=0)  # the last entry that the receiver has taken
    taken_at = models.DateTimeField(null=True)  # when it did
    size = models.PositiveIntegerField(default=MAX_ENTRIES)  # of the next request. With 0, one entry without content
    lease_until = models.DateTimeField(default=timezone.now)  # until then, a node is sending
    due_at = models.DateTimeField(default=timezone.now)
    failures = models.PositiveIntegerField(default=0)  # in a row
    failing_since = models.DateTimeField(null=True)
    fault = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.address


class Disclosure(models.Model):
    """A reviewer's permission for entries to go out with their content. There is one row while that is on."""

    address = models.CharField(max_length=500, blank=True)  # of the push, as the reviewer saw it
    entry = models.PositiveBigIntegerField()  # that records who turned it on

    def __str__(self) -> str:
        return f"disclosure:{self.entry}"
