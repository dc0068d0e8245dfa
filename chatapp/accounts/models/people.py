import re
from typing import Any, ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator, RegexValidator
from django.db import models
from django.db.models.functions import Lower
from django.dispatch import receiver
from django.utils.translation import gettext_lazy as _

from agents.text import name_key
from chatapp.accounts.models.webhooks import WebhookFormat, format_at
from chatapp.audit.chain import About
from chatapp.audit.changes import recorded
from chatapp.audit.changesets import saving
from chatapp.common.secrets import SecretField
from chatapp.common.visible import in_order

ERASED_NAME = re.compile(r"(?i)erased-\d+")  # what an erasure leaves of a username


@recorded
class Group(models.Model):
    name = models.CharField(_("name"), max_length=150)
    other_names = models.TextField(
        _("other names"),
        blank=True,
        validators=[MaxLengthValidator(10_000)],
        help_text=_("What an identity provider calls it, one on each line. A rename adds the old name here."),
    )
    notify_by_email = models.BooleanField(
        _("tell members by email"),
        default=False,
        help_text=_("When a call waits for this group. It needs a mail server, under Site settings."),
    )
    # A webhook's address is often its only password.
    webhook_url = SecretField(
        _("webhook URL"),
        blank=True,
        validators=[RegexValidator(r"\Ahttps?://[!-~]{1,2000}\Z", _("Give a whole http or https address."))],
    )
    webhook_format = models.CharField(
        _("webhook format"),
        max_length=20,
        blank=True,
        choices=[("", _("By its address")), *WebhookFormat.choices],
    )
    webhook_secret = SecretField(_("signing secret"), sent_to="webhook_url", blank=True)

    class Meta:
        ordering = ["name"]
        verbose_name, verbose_name_plural = _("group"), _("groups")
        constraints = [
            models.UniqueConstraint(
                Lower("name"), name="group_name", violation_error_message=_("A group of that name exists.")
            )
        ]

    def __str__(self) -> str:
        return in_order(self.name)

    @property
    def other_keys(self) -> set[str]:
        return {name_key(line) for line in self.other_names.splitlines() if line.strip()}

    def clean(self) -> None:
        if self.webhook_url and self.format_in_use == WebhookFormat.GENERIC and not self.webhook_secret:
            raise ValidationError(_("A webhook needs a signing secret, and a new address needs it again."))

    def validate_unique(self, exclude: Any = None) -> None:
        """More spellings count as one name than the database's constraint knows of."""
        super().validate_unique(exclude)
        names = dict(Group.objects.values_list("pk", "name"))
        if self.name != names.pop(self.pk, None) and name_key(self.name) in map(name_key, names.values()):
            raise ValidationError({"name": _("A group of that name exists.")})

    @property
    def format_in_use(self) -> str:
        return self.webhook_format or format_at(self.webhook_url)

    @property
    def channels(self) -> list[str]:
        return [name for name, used in (("email", self.notify_by_email), ("webhook", self.webhook_url)) if used]


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(username__iexact=username)

    def create_superuser(self, username: str, password: str | None) -> "User":
        """For `createsuperuser`."""
        return self.create(username=username, password=make_password(password), is_admin=True)


@recorded
class User(AbstractBaseUser):
    username = models.CharField(
        _("username"),
        max_length=150,
        unique=True,
        # Django's characters, and the apostrophe of an address such as o'brien@example.com.
        validators=[RegexValidator(r"\A[\w.@+'-]+\Z", _("A username may hold only letters, digits and @ . + - _ '"))],
    )
    former_names = models.TextField(
        _("former usernames"),
        blank=True,
        validators=[MaxLengthValidator(10_000)],
        help_text=_("One on each line. A rename adds the old one, and a configuration file that uses it is refused."),
    )
    name = models.CharField(_("full name"), max_length=150, blank=True)
    email = models.EmailField(_("email address"), blank=True)
    groups = models.ManyToManyField(Group, verbose_name=_("groups"), related_name="members", blank=True)
    is_active = models.BooleanField(
        _("active"), default=True, help_text=_("Turn this off to end the person's access. Their history stays.")
    )
    is_admin = models.BooleanField(
        _("administrator"), default=False, help_text=_("Sets up models, tools, people and permissions.")
    )
    is_reviewer = models.BooleanField(_("reviewer"), default=False, help_text=_("Reads other people's conversations."))
    review_groups = models.ManyToManyField(Group, verbose_name=_("groups to review"), related_name="+", blank=True)
    # Apart from `review_groups`, so that deleting the last one opens nothing.
    review_limited = models.BooleanField(
        _("reviews only the members of the groups below"), default=False, help_text=_("Choosing a group turns this on.")
    )
    delegate_for = models.ManyToManyField(
        Group,
        verbose_name=_("may be a delegate for"),
        related_name="delegates",
        blank=True,
        help_text=_("A member of these groups who is away can have this person sign in their place."),
    )
    # The user's own choices, which the record leaves out:
    language = models.CharField(_("language"), max_length=10, blank=True)  # with none, the browser's
    instructions = models.TextField(
        _("custom instructions"),
        max_length=10_000,
        blank=True,
        help_text=_("What the model should know of you, and how it should answer. It gets them in each conversation."),
    )
    wants_emails = models.BooleanField(
        _("email me about my calls"),
        default=False,
        help_text=_(
            "When one has been decided, has a comment or will soon expire, and when one that I signed has failed."
        ),
    )

    USERNAME_FIELD = "username"
    objects: ClassVar[UserManager] = UserManager()

    class Meta:
        ordering = ["username"]
        verbose_name, verbose_name_plural = _("user"), _("users")
        constraints = [
            models.UniqueConstraint(
                Lower("username"), name="user_name", violation_error_message=_("A user of that name exists.")
            )
        ]

    def get_short_name(self) -> str:
        return in_order(self.name) or self.username

    @property
    def subject(self) -> str:
        """The user's name in the audit record."""
        return f"user:{self.pk} {self}"

    @property
    def about(self) -> About:
        return About(self.pk)

    # What Django's admin asks. An administrator may do all that it offers, which does not include running a tool.

    @property
    def is_staff(self) -> bool:
        return self.is_admin

    def has_perm(self, perm: str, obj: object = None) -> bool:
        return self.is_active and self.is_admin

    def has_module_perms(self, app_label: str) -> bool:
        return self.is_active and self.is_admin


def user_named(users: models.QuerySet[User], name: str) -> User | None:
    if user := users.filter(username__iexact=name).first():
        return user
    # SQLite ignores the case of ASCII letters only.
    same = [each for each in users.values_list("username", flat=True) if each.casefold() == name.casefold()]
    return users.filter(username__in=same).first()


def user_ever_named(users: models.QuerySet[User], name: str) -> User | None:
    """Who has this name now or, if nobody does, who had it before a rename."""
    if user_named(User.objects.all(), name):
        return user_named(users, name)
    renamed = users.exclude(former_names="").order_by("pk")
    return next((each for each in renamed if name_key(name) in map(name_key, each.former_names.splitlines())), None)


@receiver(saving, sender=Group)
def keep_old_name(row: Group, before: Group | None, **_: Any) -> None:
    """An identity provider goes on sending it. It must not make a new group, which no `deny` covers."""
    if before:
        row.other_names = with_former_name(row.other_names, before.name, row.name)


@receiver(saving, sender=User)
def keep_old_username(row: User, before: User | None, **_: Any) -> None:
    """A file goes on using it. It must not move this user's rules and denials to a new one."""
    if ERASED_NAME.fullmatch(row.username):
        row.former_names = ""
    elif before:
        row.former_names = with_former_name(row.former_names, before.username, row.username)


def with_former_name(lines: str, old: str, new: str) -> str:
    """The names, one on each line, and the old one too if this is a rename."""
    return lines if name_key(old) in map(name_key, [new, *lines.splitlines()]) else f"{lines}\n{old}".strip()


class Scope(models.TextChoices):
    CHAT = "chat", _("Read and write one's own conversations")
    APPROVE = "approve", _("Approve and countersign tool calls")
    REVIEW = "review", _("Read the review pages' data, as far as one's role allows")
    TOOLS = "tools", _("Call one's tools from another client, and read those calls")


@recorded
class Token(models.Model):
    """An API token, or a user's consent to an OAuth client, whose changing secrets allauth keeps."""

    user = models.ForeignKey(User, models.CASCADE, verbose_name=_("user"), related_name="tokens")
    name = models.CharField(_("name"), max_length=100, blank=True)
    secret_digest = models.CharField(max_length=64, unique=True)
    prefix = models.CharField(_("begins with"), max_length=10, blank=True)  # to tell which token a program has
    scopes = models.JSONField(_("scopes"), default=list, blank=True)  # none: all of the user's rights
    created_at = models.DateTimeField(_("created"), auto_now_add=True)
    expires_at = models.DateTimeField(_("expires"), null=True, blank=True)
    last_used_at = models.DateTimeField(_("last used"), null=True, blank=True)  # kept for the scope `tools`
    # Of a consent:
    grant_id = models.CharField(max_length=32, null=True, blank=True, unique=True)  # each of its OAuth tokens has it
    redirect_uri = models.CharField(_("redirect URI"), max_length=500, blank=True)

    class Meta:
        verbose_name, verbose_name_plural = _("API token"), _("API tokens")

    def __str__(self) -> str:
        return f"{self.user} #{self.pk}"
