"""allauth's forms for an authenticator app and its recovery codes, imported at first use."""

from typing import Any

from allauth.mfa.recovery_codes.forms import GenerateRecoveryCodesForm
from allauth.mfa.totp.forms import ActivateTOTPForm
from allauth.mfa.totp.internal.auth import get_totp_secret
from django import forms
from django.utils.translation import gettext as _

from chatapp.accounts.totp import is_enrolled


class ActivateForm(ActivateTOTPForm):  # type: ignore[misc]
    def __init__(self, *args: Any, user: Any, **kwargs: Any) -> None:
        """allauth would make a new key at each load, although the app may have scanned the last one already."""
        forms.Form.__init__(self, *args, **kwargs)
        self.user, self.secret = user, get_totp_secret(regenerate=False)


class RenewCodesForm(GenerateRecoveryCodesForm):  # type: ignore[misc]
    def clean(self) -> None:
        """allauth would also make codes for someone who has only a passkey, and is never asked for one."""
        if not is_enrolled(self.user):
            raise forms.ValidationError(_("Recovery codes stand in for an authenticator app. Set one up first."))
