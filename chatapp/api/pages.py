"""The chat page."""

from uuid import UUID

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache

from agents.attachments import MAX_FILE_BYTES
from chatapp.accounts.models import User
from chatapp.accounts.passkeys import all_passkeys
from chatapp.api.schemas import MAX_MESSAGE_CHARACTERS
from chatapp.calls.models import CallStatus
from chatapp.conversations.storage.files import MAX_FILES_A_MESSAGE
from chatapp.routines.access import concerning

SIGNED_OUT = "signed_out"  # static/js/api.js asks for the page again with this parameter, once the API has said 401


@never_cache
def chat(request: HttpRequest, **ids: UUID) -> HttpResponse:
    """The same page for every conversation: it gets its content from the public API and socket."""
    return explain_sign_out(request) if SIGNED_OUT in request.GET else page(request)


@login_required
def page(request: HttpRequest) -> HttpResponse:
    context = {
        "max_files": MAX_FILES_A_MESSAGE,
        "max_bytes": MAX_FILE_BYTES,
        "max_characters": MAX_MESSAGE_CHARACTERS,
        "statuses": CallStatus.choices,
        "has_passkey": all_passkeys().filter(user=request.user.pk).exists(),
        "stopped_routines": concerning(request.user.pk).filter(timer__stopped_at__isnull=False).count(),
        "signed_user": signing.dumps(request.user.pk, salt=SIGNED_OUT),
    }
    return render(request, "chat/page.html", context)


def explain_sign_out(request: HttpRequest) -> HttpResponse:
    """Leads to a page that says why an open chat has stopped working.

    The session is gone, so the page names its user. That is signed, or anyone could ask who has been deactivated.
    """
    query = request.GET.copy()
    del query[SIGNED_OUT]
    address = f"{request.path}?{query.urlencode()}".removesuffix("?")
    if request.user.is_authenticated:  # in another tab, or under a new name
        return redirect(address)
    try:
        user_id = signing.loads(request.GET[SIGNED_OUT], salt=SIGNED_OUT)
    except signing.BadSignature:
        user_id = None
    if User.objects.filter(pk=user_id, is_active=False).exists():
        return redirect("account_inactive")
    messages.info(request, _("Your sign-in has ended. Sign in again in this tab, and what you had typed is kept."))
    return redirect(address)
