"""The admin's pages for groups, which know of their notices. It also registers the console's other pages."""

from copy import copy
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.widgets import FilteredSelectMultiple
from django.db.models import Count, F, Model, Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from chatapp.accounts.models import Group, User
from chatapp.accounts.models.identities import providers_mapping_to
from chatapp.accounts.models.webhooks import WebhookFormat
from chatapp.calls.models import Notification
from chatapp.common.secrets import clear_moved_secrets
from chatapp.common.widgets import TEXTS
from chatapp.console.accounts import admin as identity_admin  # noqa: F401  (registers its pages)
from chatapp.console.policy import admin as policy_admin  # noqa: F401
from chatapp.console.policy import lists  # noqa: F401
from chatapp.console.policy.reach import permissions_in_force, some_of
from chatapp.console.routines import admin as routine_admin  # noqa: F401
from chatapp.permissions.models import LEVEL_NAMES
from chatapp.permissions.renames import rules_naming
from chatapp.webforms.admin import GuardedAdmin
from chatapp.webforms.secrets import SecretInput, SecretsForm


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
        help_text=_(
            "Of Slack, Teams, Feishu, DingTalk, WeCom or a program of your own. "
            "It is sent who asks and a link, and never the arguments."
        ),
    )
    secret = forms.CharField(
        label=_("Signing secret"),
        required=False,
        widget=SecretInput,
        help_text=_(
            "For Feishu and DingTalk, the bot's own, if it has one. For a generic webhook, any long random text. "
            "The others need none."
        ),
    )
    remove_secret = forms.BooleanField(label=_("Remove the stored webhook"), required=False)

    class Meta:
        widgets = {"other_names": forms.Textarea({"rows": 2, "class": "vLargeTextField"})}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["members"] = list(self.instance.members.all())
        if self.instance.webhook_url:
            words = _("One is stored, and gets the format “%(format)s”. It is kept unless you give another.")
            self.fields["url"].help_text = words % {"format": WebhookFormat(self.instance.format_in_use).label}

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
    readonly_fields = ["stand_ins", "permitted", "latest"]
    fieldsets = [
        (None, {"fields": ["name", "members", "stand_ins", "permitted", "other_names"]}),
        (
            _("When a call waits for its signature"),
            {"fields": ["notify_by_email", "url", "webhook_format", "secret", "remove_secret", "latest"]},
        ),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Group]:
        return super().get_queryset(request).annotate(size=Count("members"))

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        listed, counts, lacking, protected = super().get_deleted_objects(objs, request)
        naming: set[Model] = {rule for group in objs for rule in rules_naming("groups", group.name)}
        for row in naming.union(*map(providers_mapping_to, objs)):
            link = reverse(f"admin:{row._meta.app_label}_{row._meta.model_name}_change", args=[row.pk])
            protected.append(format_html('{}: <a href="{}">{}</a>', capfirst(row._meta.verbose_name), link, row))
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

    @admin.display(description=_("Permissions"))
    def permitted(self, group: Group) -> str:
        """The widest first, and a link to them all."""
        given = permissions_in_force(Q(group=group.pk or 0)).order_by(F("tool").asc(nulls_first=True), "id")
        words = some_of([f"{each.coverage} ({LEVEL_NAMES[each.level]})" for each in given])
        link = reverse("admin:permissions_permission_changelist", query={"for": group.pk or ""})
        return format_html('<a href="{}">{}</a>', link, words)

    @admin.display(description=_("Latest notices"))
    def latest(self, group: Group) -> str:
        tried = Notification.objects.filter(group=group.pk or 0, attempts__gt=0)
        last = (tried.filter(channel=channel).last() for channel in group.channels)
        sent = _("sent")
        return "\n".join(f"{each.channel}: {each.fault or sent}" for each in last if each) or "-"
