"""allauth's form for setting up an authenticator app, imported at first use."""

from typing import Any

from allauth.mfa.totp.forms import ActivateTOTPForm
from allauth.mfa.totp.internal.auth import get_totp_secret
from django import forms


class ActivateForm(ActivateTOTPForm):  # type: ignore[misc]
    def __init__(self, *args: Any, user: Any, **kwargs: Any) -> None:
        """allauth would make a new key at each load, although the app may have scanned the last one already."""
        forms.Form.__init__(self, *args, **kwargs)
        self.user, self.secret = user, get_totp_secret(regenerate=False)
