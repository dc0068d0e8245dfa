"""How long conversations are kept, and erasing one user. Each shows what would go, and then asks again."""

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from chatapp.accounts.models import User
from chatapp.catalog.models import Settings
from chatapp.common.errors import Conflict
from chatapp.common.widgets import IntegerField
from chatapp.console.pages import page
from chatapp.review.privacy.erasure import check_erasable, erase_user
from chatapp.review.privacy.retention import PurgePreview, belonging_to, older_than, preview
from chatapp.webforms.admin import guarded


@guarded
class RetentionForm(forms.Form):
    days = IntegerField(
        label=_("Days to keep"),
        required=False,
        min_value=1,
        max_value=36_500,
        help_text=_("Counted from a conversation's last use. Leave it empty to keep everything."),
    )


class ErasureForm(forms.Form):
    user = forms.CharField(label=_("Username"), max_length=150)

    def clean_user(self) -> User:
        if user := User.objects.filter(username__iexact=self.cleaned_data["user"]).first():
            return user
        raise forms.ValidationError(
            _("There is no user named “%(name)s” whom you may see."), params={"name": self.cleaned_data["user"]}
        )


def is_confirmed(request: HttpRequest, form: forms.Form, to_purge: PurgePreview) -> bool:
    """Whether the administrator has confirmed just this preview. If they saw another, the form says so."""
    if "confirm" not in request.POST:
        return False
    if request.POST.get("seen") != to_purge.digest:
        form.add_error(None, _("Nothing was done, because what would go has changed. Look at it again below."))
    return not form.errors


def retention(request: HttpRequest) -> HttpResponse:
    current = Settings.objects.get().retention_days
    form = RetentionForm(request.POST or None, initial={"days": current})
    days = form.cleaned_data["days"] if form.is_valid() else None
    to_purge = preview(older_than(days)) if days else None
    if form.is_valid() and (not to_purge or is_confirmed(request, form, to_purge)):
        with transaction.atomic():
            row = Settings.objects.get()
            row.retention_days = days
            row.save(update_fields=["retention_days"])
        messages.success(
            request, _("Saved. The purge begins within the hour.") if days else _("Saved. Nothing more is purged.")
        )
        return redirect("retention")
    return page(request, "retention", _("Retention"), form=form, current=current, days=days, to_purge=to_purge)


def erasure(request: HttpRequest) -> HttpResponse:
    form, to_purge = ErasureForm(request.POST or None), None
    user = form.cleaned_data["user"] if form.is_valid() else None
    if user == request.user:
        form.add_error("user", _("Another administrator must erase you."))
    elif user:
        try:
            check_erasable(user)
            if is_confirmed(request, form, to_purge := preview(belonging_to(user))):
                erase_user(user)
                words = _("The user's data has been erased. The account is now “%(name)s”.")
                messages.success(request, words % {"name": user})
                return redirect("erasure")
        except Conflict as refusal:
            form.add_error(None, str(refusal))
            to_purge = None
    return page(request, "erasure", _("Erase a user"), form=form, person=user, to_purge=to_purge)
