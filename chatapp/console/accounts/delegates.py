"""A signer names who signs in their place while they are away, from the people whom an administrator allows."""

from collections import defaultdict
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, NamedTuple

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db.models import Q, QuerySet
from django.db.models.signals import m2m_changed, post_delete, post_save
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from chatapp.accounts.authentication import from_page
from chatapp.accounts.models import Delegation, Group, User
from chatapp.audit import chain
from chatapp.calls.deciding import inboxes
from chatapp.common.visible import in_order
from chatapp.db.transactions import writing
from chatapp.permissions.models import Rule, unexpired

MAX_DELEGATIONS = 20  # of one signer, that are not over
MAX_AHEAD = timedelta(days=366)  # until one begins


class Row(NamedTuple):
    delegation: Delegation
    groups: list[str]  # for which it holds; none once an administrator no longer allows it
    begins: datetime
    ends: datetime


def today() -> date:
    return datetime.now(UTC).date()


def utc_midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def not_over() -> QuerySet[Delegation]:
    return Delegation.objects.filter(last_day__gte=today()).select_related("user", "delegate")


def signing_groups(user: User) -> QuerySet[Group]:
    """Those of the user's groups that a permission or a rule asks to sign."""
    of_rules = Rule.objects.filter(enabled=True).values("approvers")
    return user.groups.filter(Q(pk__in=unexpired().values("approvers")) | Q(pk__in=of_rules))


def candidates(user: User) -> dict[int, list[str]]:
    """By id, the people who may stand in for the user, each with the groups for which they may."""
    allowed = User.delegate_for.through.objects.filter(group__in=signing_groups(user), user__is_active=True)
    found = defaultdict[int, list[str]](list)
    for pk, group in allowed.exclude(user=user).order_by("group__name").values_list("user", "group__name"):
        found[pk].append(group)
    return dict(found)


def concerns(user: User) -> bool:
    """Whether the page has anything for this user."""
    involved = not_over().filter(Q(user=user) | Q(delegate=user))
    return signing_groups(user).exists() or user.delegate_for.exists() or involved.exists()


class DelegationForm(forms.ModelForm[Delegation]):
    class Meta:
        model = Delegation
        fields = ["delegate", "first_day", "last_day"]
        widgets = dict.fromkeys(["first_day", "last_day"], forms.DateInput({"type": "date"}, format="%Y-%m-%d"))

    def __init__(self, user: User, data: QueryDict | None) -> None:
        super().__init__(data, instance=Delegation(user=user), initial={"first_day": today()}, label_suffix="")
        self.candidates = candidates(user)
        field: Any = self.fields["delegate"]
        field.queryset, field.label_from_instance = User.objects.filter(pk__in=self.candidates), self.describe
        field.error_messages["invalid_choice"] = _("That person may not stand in for you. Choose another.")
        for name in ("first_day", "last_day"):
            self.fields[name].widget.attrs["min"] = today().isoformat()

    def describe(self, person: User) -> str:
        name = f"{person.name} ({person.username})" if person.name else person.username
        return in_order(f"{name} · {', '.join(self.candidates[person.pk])}")

    def clean_first_day(self) -> date:
        day: date = self.cleaned_data["first_day"]
        if not today() <= day <= today() + MAX_AHEAD:
            words = _("Give a day from %(today)s on, which is today in UTC, and within a year of it.")
            raise forms.ValidationError(words % {"today": today().isoformat()})
        return day

    def clean(self) -> None:
        own, data = not_over().filter(user=self.instance.user), self.cleaned_data
        if own.count() >= MAX_DELEGATIONS:
            raise forms.ValidationError(_("You have %(limit)s delegations. End one.") % {"limit": MAX_DELEGATIONS})
        if not self.errors and own.filter(
            delegate=data["delegate"], first_day__lte=data["last_day"], last_day__gte=data["first_day"]
        ):
            words = _("%(delegate)s already stands in for you on some of these days. End that first, or give others.")
            raise forms.ValidationError(words % {"delegate": data["delegate"]})


def row_of(delegation: Delegation) -> Row:
    groups = candidates(delegation.user).get(delegation.delegate_id, []) if delegation.user.is_active else []
    return Row(
        delegation, groups, utc_midnight(delegation.first_day), utc_midnight(delegation.last_day + timedelta(days=1))
    )


@never_cache
@login_required
def delegates(request: HttpRequest) -> HttpResponse:
    user = from_page(request).user
    if request.method == "POST":
        with writing():
            chain.lock()  # so that two tabs cannot pass the limit together
            if (form := DelegationForm(user, request.POST)).is_valid():
                messages.success(
                    request, _("%(delegate)s is named as your delegate.") % {"delegate": form.save().delegate}
                )
                return redirect("delegates")
    else:
        form = DelegationForm(user, None)
    context = {
        "form": form,
        "is_signer": signing_groups(user).exists(),
        "own": list(map(row_of, not_over().filter(user=user))),
        "standing_in": list(map(row_of, not_over().filter(delegate=user))),
        "today": today(),
        "today_began": utc_midnight(today()),
        "zone": timezone.get_current_timezone_name(),
        "limit": MAX_DELEGATIONS,
    }
    return render(request, "settings_delegates.html", context)


@require_POST
@login_required
def end(request: HttpRequest, pk: int) -> HttpResponse:
    with writing():
        chain.lock()
        if Delegation.objects.filter(user=from_page(request).user, pk=pk).delete()[0]:
            messages.success(request, _("The delegation is ended."))
    return redirect("delegates")


@receiver([post_save, post_delete], sender=Delegation)
def recount_for_delegate(instance: Delegation, **others: Any) -> None:
    inboxes.recount([instance.delegate_id])


@receiver(m2m_changed, sender=User.delegate_for.through)
def recount_for_allowed(instance: User | Group, action: str, pk_set: set[int] | None, **others: Any) -> None:
    if action.startswith("post_"):
        inboxes.recount([instance.pk] if isinstance(instance, User) else pk_set or ())
