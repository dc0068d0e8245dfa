"""The pages of signing in through an identity provider, and with an authenticator app."""

from collections.abc import Callable
from functools import wraps

from allauth.account.internal.flows.login import record_authentication
from allauth.account.utils import get_next_redirect_url, perform_login
from allauth.account.views import LoginView
from allauth.decorators import rate_limit
from django.contrib import admin, auth
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.module_loading import import_string
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from chatapp.accounts import sessions, totp
from chatapp.accounts.authentication import from_page
from chatapp.accounts.models import IdentityProvider
from chatapp.accounts.sign_in import note_failure
from chatapp.accounts.sso.admission import admit
from chatapp.accounts.sso.claims import Refused
from chatapp.console.accounts.trial import show_trial
from chatapp.permissions.models import groups_restrict

View = Callable[..., HttpResponse]

ENABLED = IdentityProvider.objects.filter(enabled=True)

login = LoginView.as_view(extra_context={"providers": ENABLED.only("name", "label").all})


@require_POST
@rate_limit(action="login")  # type: ignore[untyped-decorator]
def start_oidc(request: HttpRequest, name: str) -> HttpResponse:
    try:
        return go_to_provider(request, get_object_or_404(ENABLED, name=name), is_test=False)
    except Refused as refusal:
        return refused(request, str(refusal), 502)


def go_to_provider(request: HttpRequest, provider: IdentityProvider, *, is_test: bool) -> HttpResponse:
    """Raises Refused. The page goes on by `Refresh`, since its security policy lets no form lead to another site."""
    from chatapp.accounts.sso import oidc

    onward = oidc.begin(request, provider, get_next_redirect_url(request), is_test=is_test)
    response = render(request, "account/onward.html", {"provider": provider, "onward": onward})
    response["Refresh"] = f"0; url={onward}"
    return response


@require_GET
@never_cache
def oidc_callback(request: HttpRequest, name: str) -> HttpResponse:
    from chatapp.accounts.sso import oidc

    provider = get_object_or_404(IdentityProvider, name=name)
    if not (state := oidc.begun(request, provider)):
        return refused(request, _("This sign-in took over 10 minutes, was used, or began in another browser."))
    if state["process"] == oidc.TEST and admin.site.has_permission(request):
        return show_trial(request, provider, state)
    if state["process"] == oidc.TEST or not provider.enabled:
        raise Http404
    try:
        user = admit(provider, oidc.finish(request, provider, state), groups_restrict)
    except Refused as refusal:
        note_failure(request, refusal.user, methods=[provider.name], reason=str(refusal))
        return refused(request, str(refusal))
    if request.user.is_authenticated:
        auth.logout(request)
    record_authentication(request, user, "socialaccount", provider=provider.name, hours=provider.session_hours)
    response: HttpResponse = perform_login(request, user, redirect_url=state.get("next"))  # it asks for a code, if due
    return response


def refused(request: HttpRequest, detail: str, status: int = 403) -> HttpResponse:
    return render(request, "account/refused.html", {"detail": detail}, status=status)


def ask_for_code(request: HttpRequest) -> HttpResponse:
    if request.method == "POST" and "code" not in request.POST:  # allauth would take a passkey in its place
        return redirect("mfa_authenticate")
    response: HttpResponse = import_string("allauth.mfa.base.views.authenticate")(request)
    return response


def needs_recent_sign_in(view: View) -> View:
    """Has the user sign in again, unless they just have. allauth's check needs a password, which not everyone has."""

    @never_cache
    @login_required
    @wraps(view)
    def guarded(request: HttpRequest, **arguments: object) -> HttpResponse:
        if not sessions.is_recent(request):
            return render(request, "mfa/sign_in_again.html", {"overdue": totp.is_overdue(from_page(request).user)})
        return view(request, **arguments)

    return guarded


def after_recent_sign_in(name: str) -> View:
    """One of allauth's views, imported at first use."""

    @needs_recent_sign_in
    def view(request: HttpRequest) -> HttpResponse:
        context = {"overdue": totp.is_overdue(from_page(request).user)}
        response: HttpResponse = import_string(f"allauth.mfa.{name}").as_view(extra_context=context)(request)
        return response

    return view


turn_on = after_recent_sign_in("totp.views.ActivateTOTPView")
turn_off = after_recent_sign_in("totp.views.DeactivateTOTPView")
show_codes = after_recent_sign_in("recovery_codes.views.ViewRecoveryCodesView")
renew_codes = after_recent_sign_in("recovery_codes.views.GenerateRecoveryCodesView")
