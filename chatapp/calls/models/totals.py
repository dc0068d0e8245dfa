from django.db import models

from chatapp.catalog.models import Tool
from chatapp.db.rows import Tracked


class Series(Tracked):
    """What a rule adds up: one argument of a tool, or with no path its calls; everyone's, or each user's.

    It is made from the calls alone, so one that is deleted is made again.
    """

    tool = models.ForeignKey(Tool, models.CASCADE, db_index=False, related_name="+")
    path = models.TextField(blank=True)
    everyone = models.BooleanField()
    key = models.TextField(blank=True)  # the argument that names a record, if each record has its own sums
    covers_after = models.DateTimeField()  # it has each call that started after this

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tool", "path", "everyone", "key"], name="one_series")]

    def __str__(self) -> str:
        return f"{self.tool_id} {self.path}"


class RunningTotal(Tracked):
    """A series' sums before and after the calls that started at one time. A window's is the difference of two rows."""

    series = models.ForeignKey(Series, models.CASCADE, db_index=False, related_name="+")
    owner = models.PositiveBigIntegerField()  # a user's id or a record's number, or 0 in everyone's series
    # What is learnt after a call's start, such as that it failed, is kept apart, so that it shifts few later rows.
    correction = models.BooleanField()
    at = models.DateTimeField()
    before = models.TextField()  # as text, in which amounts stay exact
    after = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["series", "owner", "correction", "at", "id"], name="running_totals_in_order")]

    def __str__(self) -> str:
        return self.after
