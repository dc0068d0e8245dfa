"""Each user's sums, by the day and by the month, in UTC, so that a report reads few rows. They hold no content."""

from decimal import Decimal

from django.db import models

from chatapp.accounts.models import User

NONE = "(none)"  # as a group, the people who are in none; as a tool, the calls of names that are no tool's
KEY = ("monthly", "day", "name", "user")
LAST_SUMS = ("previews", "unsuccessful_previews", "client_calls")  # in an export, they follow all other columns


def count() -> "models.PositiveBigIntegerField[int, int]":
    return models.PositiveBigIntegerField(default=0)


class Use(models.Model):
    monthly = models.BooleanField(default=False)
    day = models.DateField()  # of a month, the first
    name = models.CharField(max_length=200)
    user = models.ForeignKey(User, models.CASCADE)

    class Meta:
        abstract = True
        constraints = [models.UniqueConstraint(fields=KEY, name="one_row_of_%(class)s")]

    def __str__(self) -> str:
        return f"{self.day} {self.name}"


class ModelUse(Use):
    """Also of a tool that its provider bills, under the tool's name."""

    requests = count()
    turns = count()  # a turn belongs to the model of its first response
    input_tokens = count()
    output_tokens = count()
    reasoning_tokens = count()
    cached_tokens = count()
    cost = models.DecimalField(max_digits=24, decimal_places=9, default=Decimal(0))
    unknown_costs = count()
    timed = count()  # the responses that the next two are the sums of
    first_token_ms = count()
    duration_ms = count()


class ToolUse(Use):
    """By the day on which the model made the call. A name that is no tool's is the model's text, and is left out."""

    calls = count()
    denied = count()
    blocked = count()
    invalid = count()
    failed = count()
    unknown = count()
    ran = count()
    run_ms = count()
    approvals = count()  # decisions of the call's own user, yes or no
    approval_ms = count()
    signatures = count()
    signature_ms = count()
    # The calls that took another's preview count in these two alone.
    previews = count()
    unsuccessful_previews = count()
    client_calls = count()  # of the `calls`, those that other clients made


def sums_of(kind: type[models.Model]) -> list[str]:
    return [field.name for field in kind._meta.fields if field.name not in ("id", *KEY)]
