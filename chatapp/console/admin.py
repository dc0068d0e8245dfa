"""The parts of the admin that know what has happened: rules with their preview, and groups with their notices."""

from copy import copy
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.widgets import FilteredSelectMultiple
from django.db.models import Count, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from agents.tools.arguments import digest
from chatapp.accounts.authentication import from_page
from chatapp.accounts.models import Group, User
from chatapp.audit.chain import record
from chatapp.audit.changes import current_actor
from chatapp.calls.models import Notification
from chatapp.common.secrets import clear_moved_secrets
from chatapp.common.visible import in_order
from chatapp.common.widgets import NATIVE_DATES, TEXTS
from chatapp.console.accounts import admin as identity_admin  # noqa: F401  (registers its pages)
from chatapp.console.permitting import hindrance
from chatapp.console.preview import Preview, essence, preview
from chatapp.permissions.models import LEVEL_NAMES, Permission, Rule
from chatapp.permissions.renames import rules_naming
from chatapp.review.access import reviewer
from chatapp.webforms.admin import GuardedAdmin
from chatapp.webforms.secrets import SecretInput, SecretsForm

EXAMPLES = [
    ("args.amount > 500", _("One large call")),
    ("total('amount', '24h') > 2000", _("This user's sum over a day, this call included")),
    ("count('1h', 'everyone') > 100", _("All users' calls over an hour")),
    ("!args.to.endsWith('@example.com')", _("An outside address")),
    ("has(args.force) && args.force", _("An optional argument")),
    ("'trainees' in user.groups", _("Who is asking")),
    ("args.amount > preview.total - preview.refunded", _("What the tool's preview shows")),
]


@admin.register(Permission)
class PermissionAdmin(GuardedAdmin[Permission]):
    fields = ["tool", "group", "user", "level", "approvers", "expires"]
    formfield_overrides = NATIVE_DATES
    list_display = ["tool", "subject", "level", "approvers", "expires"]
    list_filter = ["level", "group", "tool"]
    list_select_related = ["tool", "user", "group", "approvers"]
    search_fields = ["tool__name", "user__username", "group__name"]

    def save_model(self, request: HttpRequest, obj: Permission, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        messages.warning(request, hindrance(obj))  # an empty one is dropped

    @admin.display(description=_("for"))
    def subject(self, permission: Permission) -> str:
        return permission.subject


class RuleForm(forms.ModelForm[Rule]):
    """A rule that would have changed real calls is saved only once its author has seen how many."""

    previewed = forms.CharField(required=False, widget=forms.HiddenInput)
    found: Preview | None = None

    class Meta:
        widgets = {
            "when": forms.Textarea({"rows": 3, "class": "vLargeTextField code", "spellcheck": "false"}),
            "message": forms.TextInput({"class": "vLargeTextField"}),
        }
        help_texts = {
            "when": _(
                "A condition in CEL, over args, user and, if the tool has one, preview. "
                "One that cannot be evaluated counts as matched, as when its preview has failed."
            ),
            "signatures": _("For countersign: how many different people of that group must sign, up to 10."),
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["signatures"].required = False  # most levels have no use for it

    def clean_signatures(self) -> int:
        given: int | None = self.cleaned_data["signatures"]
        return 1 if given is None else given

    def is_valid(self) -> bool:
        if not super().is_valid():
            return False
        rule = self.instance
        mark, found = digest([rule.tool_id, *essence(rule), rule.enabled]), preview(rule)
        if found.calls:  # even the counts say something of those calls' arguments
            record(current_actor.get()(), "review.searched", "rule preview", when=rule.when, rows=found.calls)
        if "_preview" not in self.data and (self.cleaned_data["previewed"] == mark or not found.changed):
            return True
        self.found, self.data = found, {**{key: self.data[key] for key in self.data}, "previewed": mark}
        return False


@admin.register(Rule)
class RuleAdmin(GuardedAdmin[Rule]):
    form = RuleForm
    formfield_overrides = TEXTS
    fields = ["name", "tool", "when", "level", "approvers", "signatures", "passkey", "message", "enabled", "previewed"]
    list_display = ["name", "tool", "when", "effect", "signers", "enabled"]
    list_filter = ["level", "tool"]
    list_select_related = ["tool", "approvers"]
    search_fields = ["name", "when", "tool__name"]

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        if (found := context["adminform"].form.found) and (credential := from_page(request)).user.is_reviewer:
            viewer = reviewer(credential)
            theirs = set(viewer.users.values_list("pk", flat=True))
            context["changed"] = [each for each in found.changed if each.call.user_id in theirs]
        return super().render_change_form(request, context | {"examples": EXAMPLES}, *args, **kwargs)

    @admin.display(description=_("level"), ordering="level")
    def effect(self, rule: Rule) -> str:
        return format_html('{} <div class="quiet">{}</div>', LEVEL_NAMES[rule.level], in_order(rule.message))

    @admin.display(description=_("countersigned by"), ordering="approvers")
    def signers(self, rule: Rule) -> str | None:
        words = _("%(count)s of %(group)s, with a passkey") if rule.passkey else _("%(count)s of %(group)s")
        return words % {"count": rule.signatures, "group": rule.approvers} if rule.approvers else None


class GroupForm(SecretsForm):
    secret_fields = {"url": "webhook_url", "secret": "webhook_secret"}
    members = forms.ModelMultipleChoiceField(
        User.objects.all(), label=_("Members"), required=False, widget=FilteredSelectMultiple(_("members"), False)
    )
    url = forms.CharField(
        label=_("Webhook URL"),
        required=False,
        widget=SecretInput,
        validators=Group._meta.get_field("webhook_url").validators,
        help_text=_("Such as a Slack incoming webhook. It is sent who asks and a link, and never the arguments."),
    )
    secret = forms.CharField(
        label=_("Signing secret"),
        required=False,
        widget=SecretInput,
        help_text=_("Any long random text, for the receiver to check."),
    )
    remove_secret = forms.BooleanField(label=_("Remove the stored webhook"), required=False)

    class Meta:
        widgets = {"other_names": forms.Textarea({"rows": 2, "class": "vLargeTextField"})}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["members"] = list(self.instance.members.all())

    def clean(self) -> None:
        """The model asks for the signing secret again, so it must be cleared before the model is checked."""
        before = copy(self.instance)
        super().clean()
        clear_moved_secrets(before, self.instance)


@admin.register(Group)
class GroupAdmin(GuardedAdmin[Group]):
    form = GroupForm
    formfield_overrides = TEXTS
    list_display = ["name", "size"]
    search_fields = ["name"]
    ordering = ["name"]
    readonly_fields = ["stand_ins", "latest"]
    fieldsets = [
        (None, {"fields": ["name", "members", "stand_ins", "other_names"]}),
        (
            _("When a call waits for its signature"),
            {"fields": ["notify_by_email", "url", "secret", "remove_secret", "latest"]},
        ),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Group]:
        return super().get_queryset(request).annotate(size=Count("members"))

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        listed, counts, lacking, protected = super().get_deleted_objects(objs, request)
        for rule in {rule for group in objs for rule in rules_naming("groups", group.name)}:
            link = reverse("admin:permissions_rule_change", args=[rule.pk])
            protected.append(format_html('{}: <a href="{}">{}</a>', capfirst(rule._meta.verbose_name), link, rule))
        return listed, counts, lacking, protected

    def save_related(self, request: HttpRequest, form: GroupForm, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        form.instance.members.set(form.cleaned_data["members"])

    @admin.display(description=_("members"), ordering="size")
    def size(self, group: Any) -> int:
        return int(group.size)

    @admin.display(description=_("Who may stand in"))
    def stand_ins(self, group: Group) -> StrOrPromise:
        allowed = User.objects.filter(delegate_for=group.pk or 0, is_active=True)
        links = [(reverse("admin:accounts_user_change", args=[user.pk]), user.username) for user in allowed]
        nobody = _("Nobody. To allow a delegate, add this group under “May be a delegate for” on that user's page.")
        return format_html_join(", ", '<a href="{}">{}</a>', links) or nobody

    @admin.display(description=_("Latest notices"))
    def latest(self, group: Group) -> str:
        tried = Notification.objects.filter(group=group.pk or 0, attempts__gt=0)
        last = (tried.filter(channel=channel).last() for channel in group.channels)
        sent = _("sent")
        return "\n".join(f"{each.channel}: {each.fault or sent}" for each in last if each) or "-"
