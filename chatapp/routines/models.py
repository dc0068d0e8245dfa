from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatapp.accounts.models import Group, User
from chatapp.audit.chain import About
from chatapp.audit.changes import recorded
from chatapp.catalog.models import Assistant
from chatapp.common.phrases import PhraseField
from chatapp.common.visible import in_order
from chatapp.conversations.models import Conversation, Turn
from chatapp.routines.schedules import check_schedule, check_zone

MAX_PROMPT_CHARACTERS = 20_000
MAX_ROUTINES = 1000  # that administrators have made for one user
MAX_PERSONAL = 20  # that one user has made


@recorded
class Routine(models.Model):
    """A prompt that is run as a user. It grants nothing: each run has that user's permissions and budget."""

    name = models.CharField(_("name"), max_length=100)
    user = models.ForeignKey(
        User,
        models.CASCADE,
        verbose_name=_("user"),
        related_name="routines",
        help_text=_("It runs with their permissions and budget. They can see the routine, and each of its runs."),
    )
    prompt = models.TextField(_("prompt"), validators=[MaxLengthValidator(MAX_PROMPT_CHARACTERS)])
    assistant = models.ForeignKey(
        Assistant,
        models.SET_NULL,
        verbose_name=_("assistant"),
        null=True,
        blank=True,
        related_name="+",
        help_text=_("With none, it has the default model and all of its user's tools."),
    )
    schedule = models.CharField(
        _("schedule"),
        max_length=200,
        blank=True,
        validators=[check_schedule],
        help_text=_("As in cron: 0 8 * * 1-5 is 08:00 on weekdays. With none, it runs only on a request."),
    )
    time_zone = models.CharField(_("time zone"), max_length=64, default="UTC", validators=[check_zone])
    approvers = models.ForeignKey(
        Group,
        models.PROTECT,  # or its user would come to approve its calls
        verbose_name=_("approvers"),
        null=True,
        blank=True,
        related_name="+",
        help_text=_(
            "One of them decides wherever its user would, and they can read its runs. With none, its user decides."
        ),
    )
    paused = models.BooleanField(_("paused"), default=False)
    is_personal = models.BooleanField(_("made by its user"), default=False)  # and so only they can change it

    class Meta:
        ordering = ["name", "id"]
        verbose_name, verbose_name_plural = _("routine"), _("routines")
        constraints = [
            models.UniqueConstraint(fields=["name"], condition=Q(is_personal=False), name="routine_name"),
            models.UniqueConstraint(
                fields=["user", "name"], condition=Q(is_personal=True), name="personal_routine_name"
            ),
        ]

    def __str__(self) -> str:
        return in_order(self.name)

    def clean(self) -> None:
        if self.prompt and not self.prompt.strip():
            raise ValidationError({"prompt": _("The prompt is empty.")})

    @property
    def subject(self) -> str:
        """Its name in the audit record."""
        return f"routine:{self.pk} {self}"

    @property
    def about(self) -> About:
        return About(self.user_id)


class Timer(models.Model):
    """When a routine next runs, and how it has fared. Whoever changes this holds the lock of the record's head."""

    routine = models.OneToOneField(Routine, models.CASCADE, primary_key=True, related_name="timer")
    due_at = models.DateTimeField(null=True)  # none while it has no schedule, is paused or has been stopped
    try_at = models.DateTimeField(null=True, db_index=True)  # the same, unless it has been put off
    planned_at = models.DateTimeField(null=True, db_index=True)  # what the clock said when `due_at` was chosen
    failures = models.PositiveSmallIntegerField(default=0)  # in a row
    fault = PhraseField(null=True)  # of the last failure, or why it has been stopped
    stopped_at = models.DateTimeField(_("stop time"), null=True, db_index=True)
    alert_at = models.DateTimeField(null=True, db_index=True)  # when its people are next told of that
    alert_attempts = models.PositiveSmallIntegerField(default=0)
    alerted = models.JSONField(default=list)  # the channels by which they have been

    def __str__(self) -> str:
        return f"{self.routine_id} {self.due_at}"


class Outcome(models.TextChoices):
    DONE = "done", _("done")
    STOPPED = "stopped", _("stopped")
    EXPIRED = "expired", _("expired")
    FAILED = "failed", _("failed")


class Run(models.Model):
    """The turn that a routine began, in a conversation of its own. It is purged with that."""

    conversation = models.OneToOneField(Conversation, models.CASCADE, primary_key=True, related_name="+")
    turn = models.ForeignKey(Turn, models.CASCADE, related_name="+")
    routine = models.ForeignKey(Routine, models.SET_NULL, null=True, db_index=False, related_name="runs")
    due_at = models.DateTimeField(null=True)  # with none, someone asked for it
    asked_by = models.ForeignKey(User, models.SET_NULL, null=True, db_index=False, related_name="+")
    client_key = models.CharField(max_length=64, null=True)  # noqa: DJ001  (a digest of the request's client_id)
    started_at = models.DateTimeField(default=timezone.now)
    outcome = models.CharField(max_length=10, choices=Outcome, blank=True)  # none until the sweep has seen it end

    class Meta:
        indexes = [models.Index(fields=["routine", "started_at"], name="runs_by_start")]
        constraints = [
            models.UniqueConstraint(fields=["routine", "due_at"], name="due_time_runs_once"),
            models.UniqueConstraint(fields=["routine", "client_key"], name="request_runs_once"),
            models.UniqueConstraint(fields=["routine"], condition=Q(outcome=""), name="one_open_run"),
        ]

    def __str__(self) -> str:
        return f"{self.routine_id} {self.conversation_id}"
