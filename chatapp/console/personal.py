"""A user's own settings: their language, instructions, emails, tools, standing approvals, budgets and API tokens."""

from typing import Any

from django import forms
from django.conf import settings as django_settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from chatapp.accounts.authentication import from_page
from chatapp.accounts.credentials import MAX_TOKENS, has_room_for_token, issue_token
from chatapp.accounts.models import Scope, User
from chatapp.audit.versions import current_config, new_version
from chatapp.calls.models.approvals import standing_approvals
from chatapp.catalog.connections import lacks_connection
from chatapp.catalog.models import Settings
from chatapp.common.phrases import say
from chatapp.common.visible import visible
from chatapp.common.widgets import TextField
from chatapp.console.accounts.connections import connectable
from chatapp.conversations.models import Conversation
from chatapp.db.transactions import writing
from chatapp.permissions import coverage
from chatapp.permissions.access import permitted_tools, verdicts_by_tool
from chatapp.permissions.budgets import balances
from chatapp.webforms.admin import guarded


@guarded
class PreferencesForm(forms.ModelForm[User]):
    language = forms.ChoiceField(
        label=_("Language"), required=False, choices=[("", _("As the browser says")), *django_settings.LANGUAGES]
    )

    class Meta:
        model = User
        fields = ["language", "instructions", "wants_emails"]
        field_classes = {"instructions": TextField}
        widgets = {"instructions": forms.Textarea({"rows": 4})}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        field, obstacles = self.fields["wants_emails"], obstacles_to_email(self.instance)
        note = (
            format_html('<strong class="obstacle">{}</strong>', " ".join(obstacles))
            if obstacles
            else _("They go to %(address)s.") % {"address": self.instance.email}
        )
        field.help_text = format_html("{} {}", field.help_text, note)


def obstacles_to_email(user: User) -> list[str]:
    obstacles = []
    if not user.email:
        obstacles.append(
            _("None can be sent, since your account has no email address. Ask an administrator to add it.")
        )
    if not Settings.objects.get().smtp_url:
        obstacles.append(_("None can be sent until an administrator has set a mail server."))
    return list(map(str, obstacles))


class TokenForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=100)
    scopes = forms.MultipleChoiceField(label=_("It may"), initial=[Scope.CHAT], widget=forms.CheckboxSelectMultiple)
    days = forms.TypedChoiceField(
        label=_("Expires after"),
        coerce=int,
        initial=90,
        choices=[(7, _("7 days")), (30, _("30 days")), (90, _("90 days")), (365, _("a year"))],
    )

    def __init__(self, user: User, data: QueryDict | None = None) -> None:
        super().__init__(data, label_suffix="")
        self.user = user
        scopes = [
            (scope.value, scope.label)
            for scope in Scope
            if scope is not Scope.REVIEW or user.is_reviewer or user.is_admin
        ]
        self.fields["scopes"].choices = scopes  # type: ignore[attr-defined]

    def clean(self) -> None:
        if not has_room_for_token(self.user):
            raise forms.ValidationError(_("You have %(limit)s API tokens. Revoke one."), params={"limit": MAX_TOKENS})


@never_cache
@login_required
def settings(request: HttpRequest) -> HttpResponse:
    user, secret = from_page(request).user, ""
    preferences = PreferencesForm(request.POST if "preferences" in request.POST else None, instance=user)
    if preferences.is_valid():
        with writing():
            new_version()
            User.objects.filter(pk=user.pk).update(**preferences.cleaned_data)
        return redirect(f"{request.path}?saved")
    form = TokenForm(user, None if preferences.is_bound else request.POST or None)
    if form.is_valid():
        with transaction.atomic():
            secret = issue_token(user, **form.cleaned_data)  # it is shown in this reply, and stored nowhere
        form = TokenForm(user)
    elif form.errors:
        form.fields[next(iter(form.errors.keys() & form.fields.keys()), "name")].widget.attrs["autofocus"] = True
    config = current_config()
    tools, verdicts = permitted_tools(config, user.pk), verdicts_by_tool(config, user.pk)
    standing = standing_approvals(user).select_related("tool")
    conversations = Conversation.objects.only("title").in_bulk([each.conversation_id for each in standing])
    context = {
        "tools": [
            (
                tool,
                verdicts[tool.pk].level,
                say(verdicts[tool.pk].reason),
                [rule for rule, _fit in coverage.rules_for(config, tool)],
            )
            for tool in tools
        ],
        "standing": [(each, visible(each.arguments), conversations.get(each.conversation_id)) for each in standing],
        "connections": [(each, not lacks_connection(each, user.username)) for each in connectable(user)],
        "balances": balances(config, user.pk),
        "tokens": user.tokens.filter(grant_id=None).order_by("-id"),
        "now": timezone.now(),
        "retention_days": Settings.objects.get().retention_days,
        "preferences": preferences,
        "form": form,
        "secret": secret,
    }
    return render(request, "settings.html", context)


@require_POST
@login_required
def revoke_token(request: HttpRequest, pk: int, page: str = "settings") -> HttpResponse:
    if from_page(request).user.tokens.filter(pk=pk).delete()[0]:
        messages.success(request, _("The token is revoked."))
    return redirect(page)


@require_POST
@login_required
def revoke_standing(request: HttpRequest, pk: int) -> HttpResponse:
    if standing_approvals(from_page(request).user).filter(pk=pk).delete()[0]:
        messages.success(request, _("The standing approval is revoked."))
    return redirect("settings")
