from typing import Any

from allauth.mfa.models import Authenticator
from django import forms
from django.contrib import admin, messages
from django.contrib.auth import admin as auth_admin
from django.contrib.auth import forms as auth_forms
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatapp.accounts import passkey_changes, totp
from chatapp.accounts.forms import LimitedToGroups
from chatapp.accounts.models import Delegation, Token, User
from chatapp.accounts.sessions import end_sessions
from chatapp.common.visible import in_order
from chatapp.common.widgets import TEXTS
from chatapp.db.transactions import writing
from chatapp.webforms.admin import GuardedAdmin

ROLES: Any = (_("Groups and roles"), {"fields": ["groups", "is_active", "is_admin"]})
SIGNING: Any = (_("Signing"), {"fields": ["delegate_for"]})
REVIEW: Any = (_("Review"), {"fields": ["is_reviewer", "review_limited", "review_groups"]})


class LimitedReview(LimitedToGroups):
    box, chosen = "review_limited", "review_groups"


class UserChangeForm(LimitedReview, auth_forms.UserChangeForm[User]):
    class Meta:
        widgets = {"former_names": forms.Textarea({"rows": 2, "class": "vTextField"})}


class UserCreationForm(LimitedReview, auth_forms.AdminUserCreationForm[User]):
    pass


class PasswordForm(auth_forms.AdminPasswordChangeForm):  # type: ignore[type-arg]  # generic in its stub alone
    # Django's own is in English in every language, and speaks of LDAP.
    usable_password_help_text = _(  # type: ignore[assignment]
        "If it is disabled, the password is removed. They can still sign in with a passkey or through an identity "
        "provider."
    )


@admin.register(User)
class UserAdmin(GuardedAdmin[User], auth_admin.UserAdmin[User]):
    form, add_form, change_password_form = UserChangeForm, UserCreationForm, PasswordForm
    formfield_overrides = TEXTS
    list_display = ["username", "name", "group_names", "is_active", "is_admin", "is_reviewer", "has_totp", "last_login"]
    actions = ["reset_totp", "remove_passkeys"]
    list_filter = ["is_active", "is_admin", "is_reviewer", "groups"]
    search_fields = ["username", "name", "email"]
    filter_horizontal = ["groups", "delegate_for", "review_groups"]
    fieldsets = [(None, {"fields": ["username", "password", "name", "email", "former_names"]}), ROLES, SIGNING, REVIEW]
    add_fieldsets: Any = [
        (None, {"fields": ["username", "password1", "password2", "name", "email"]}),
        ROLES,
        SIGNING,
        REVIEW,
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        enrolled = Exists(Authenticator.objects.filter(user=OuterRef("pk"), type=Authenticator.Type.TOTP))
        return super().get_queryset(request).prefetch_related("groups").annotate(enrolled=enrolled)

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> list[str]:
        """Nobody locks themselves out, so an administrator always remains."""
        return ["is_active", "is_admin"] if obj == request.user else []

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return False  # conversations and approvals name their user for good

    @admin.action(description=_("Reset the authenticator app and passkeys, and sign out"))
    def reset_totp(self, request: HttpRequest, users: QuerySet[User]) -> None:
        for user in users:
            if user == request.user:  # or a stolen session could replace it
                messages.error(request, _("Another administrator, or the command resettotp, must reset your own."))
            else:
                totp.reset(user)
                words = _("%(username)s can now sign in without a code, and has no passkeys.")
                messages.success(request, words % {"username": user})

    @admin.action(description=_("Remove the passkeys, and sign out"))
    def remove_passkeys(self, request: HttpRequest, users: QuerySet[User]) -> None:
        for user in users:
            if user == request.user:  # there it needs a recent sign-in
                messages.error(request, _("Remove your own passkeys under Settings, on the page of your sign-ins."))
                continue
            with writing():
                if removed := passkey_changes.remove(user):
                    end_sessions(user)
            if removed:
                messages.success(
                    request, _("%(username)s now has no passkeys, and is signed out.") % {"username": user}
                )
            else:
                messages.warning(request, _("%(username)s has no passkeys, so nothing was done.") % {"username": user})

    @admin.display(description="TOTP", boolean=True)
    def has_totp(self, user: Any) -> bool:
        return bool(user.enrolled)

    @admin.display(description=_("groups"))
    def group_names(self, user: User) -> str:
        return ", ".join(map(str, user.groups.all()))


@admin.register(Token)
class TokenAdmin(GuardedAdmin[Token]):
    """For revoking. Users make their own, in their settings."""

    list_display = ["__str__", "shown_name", "prefix", "scope_names", "created_at", "expires_at", "last_used_at"]
    fields = ["user", "shown_name", "prefix", "redirect_uri", "scope_names", "created_at", "expires_at", "last_used_at"]
    list_select_related = ["user"]
    search_fields = ["user__username", "name", "prefix"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Token | None = None) -> bool:
        return False

    @admin.display(description=_("name"), ordering="name")
    def shown_name(self, token: Token) -> str:
        return in_order(token.name)

    @admin.display(description=_("scopes"))
    def scope_names(self, token: Token) -> str:
        return ", ".join(token.scopes) or str(_("all of the user's rights"))


@admin.register(Delegation)
class DelegationAdmin(GuardedAdmin[Delegation]):
    """For ending one, which is to delete it. Signers name their own delegates, in their settings."""

    list_display = ["user", "delegate", "first_day", "last_day", "state"]
    fields = ["user", "delegate", "first_day", "last_day", "state"]
    list_select_related = ["user", "delegate"]
    search_fields = ["user__username", "delegate__username"]
    ordering = ["-last_day", "-id"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Delegation | None = None) -> bool:
        return False

    @admin.display(description=_("today, in UTC"))
    def state(self, delegation: Delegation) -> str:
        if delegation.last_day < (today := timezone.now().date()):
            return str(_("over"))
        if not (delegation.delegate.is_active and delegation.delegate.delegate_for.filter(members=delegation.user)):
            return str(_("has no effect: this delegate is no longer allowed"))
        return str(_("yet to begin") if today < delegation.first_day else _("in effect"))
