"""Where users give a toolset their own key, or sign in to it."""

from asgiref.sync import async_to_sync
from django import forms
from django.contrib.auth.decorators import login_required
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from agents.tools import mcp
from agents.tools.base import Failed
from chatapp.accounts.authentication import from_page
from chatapp.accounts.models import User
from chatapp.audit import chain
from chatapp.audit.versions import current_config
from chatapp.catalog import toolsets
from chatapp.catalog.connections import lacks_connection, wanted_scopes
from chatapp.catalog.models import Connection, Toolset
from chatapp.catalog.models.toolsets import PERSONAL, SignIn, valid_secret
from chatapp.catalog.sources.mcp import mcp_server, metadata_url
from chatapp.common.addresses import absolute
from chatapp.common.phrases import say
from chatapp.permissions.access import permitted_tools


class KeyForm(forms.Form):
    key = forms.CharField(
        label=_("Your key"),
        widget=forms.PasswordInput({"autocomplete": "off"}),
        validators=[valid_secret],
        help_text=_("It is stored encrypted, and never shown again."),
    )


def connectable(user: User) -> QuerySet[Toolset]:
    personal = Toolset.objects.filter(sign_in__in=PERSONAL)
    theirs = Q(tool__in=permitted_tools(current_config(), user.pk)) | Q(connection__user=user)
    return personal if user.is_admin else personal.filter(theirs).distinct()


@never_cache
@login_required
def connect(request: HttpRequest, pk: int) -> HttpResponse:
    user = from_page(request).user
    toolset = get_object_or_404(connectable(user), pk=pk)
    form = KeyForm(request.POST or None, label_suffix="") if toolset.sign_in == SignIn.KEY else None
    if "disconnect" in request.POST:
        return disconnect(request, user, toolset)
    context: dict[str, object] = {"toolset": toolset, "form": form}
    context["connected"] = not lacks_connection(toolset, user.username)
    if request.method == "POST" and (not form or form.is_valid()):
        scopes = wanted_scopes(toolset, user.username)
        if connection := renew(request, user, toolset, form.cleaned_data["key"] if form else ""):
            return complete(connection) if form else begin(request, connection, scopes)
        context["fault"] = _("The address has changed since this page was opened. Check it, and try again.")
    return render(request, "connect.html", context)


def disconnect(request: HttpRequest, user: User, toolset: Toolset) -> HttpResponse:
    """The grant is forgotten here even if its sign-in service does not revoke it, and the user is then told so."""
    if not (connection := toolset.connection_set.filter(user=user).first()):
        return redirect("settings")
    has_grant = toolset.sign_in == SignIn.OAUTH
    is_revoked = has_grant and async_to_sync(mcp.revoke_authorization)(mcp_server(toolset, connection, {}))
    toolset.connection_set.filter(pk=connection.pk).delete()
    if has_grant and not is_revoked:
        return render(request, "connect.html", {"toolset": toolset, "unrevoked": True})
    return redirect("settings")


@require_safe
def client_metadata(request: HttpRequest, pk: int) -> HttpResponse:
    """A client-id metadata document, which a sign-in service fetches in place of a registration."""
    if not (url := metadata_url(get_object_or_404(Toolset, pk=pk, sign_in=SignIn.OAUTH))):
        raise Http404
    return JsonResponse(
        {
            "client_id": url,
            "client_name": mcp.CLIENT_NAME,
            "client_uri": absolute(request, "/"),
            "redirect_uris": [absolute(request, reverse("connected", args=[pk]))],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": "none",
        }
    )


@transaction.atomic
def renew(request: HttpRequest, user: User, toolset: Toolset, key: str) -> Connection | None:
    """Replaces the user's connection, unless the toolset's address is no longer the one that they were shown."""
    chain.lock()
    current = Toolset.objects.select_for_update(no_key=True).get(pk=toolset.pk)
    if (current.address, current.sign_in) != (request.POST.get("address"), toolset.sign_in):
        return None
    current.connection_set.filter(user=user).delete()
    back = absolute(request, reverse("connected", args=[toolset.pk]))
    return Connection.objects.create(user=user, toolset=current, key=key, redirect_url=back)


def begin(request: HttpRequest, connection: Connection, scopes: list[str]) -> HttpResponse:
    """The page goes on by `Refresh`, since its content security policy lets no form lead to another site."""
    toolset = connection.toolset
    try:
        onward = async_to_sync(mcp.begin_authorization)(mcp_server(toolset, connection, {}), scopes)
    except Failed as error:
        return render(request, "connect.html", {"toolset": toolset, "fault": say(error.phrase)})
    response = render(request, "connect.html", {"toolset": toolset, "onward": onward})
    response["Refresh"] = f"0; url={onward}"
    return response


@never_cache
@login_required
def connected(request: HttpRequest, pk: int) -> HttpResponse:
    begun = Connection.objects.filter(user=from_page(request).user, toolset__sign_in=SignIn.OAUTH)
    connection = get_object_or_404(begun, toolset=pk)
    try:
        async_to_sync(mcp.finish_authorization)(
            mcp_server(connection.toolset, connection, {}), {name: request.GET.get(name, "") for name in request.GET}
        )
    except Failed as error:
        return render(request, "connect.html", {"toolset": connection.toolset, "fault": say(error.phrase)})
    return complete(connection)


def complete(connection: Connection) -> HttpResponse:
    connection.complete = True
    with transaction.atomic():
        chain.lock()
        get_object_or_404(Connection.objects.select_for_update(no_key=True), pk=connection.pk)
        connection.save()
    if connection.user.is_admin and connection.toolset.source.is_read_as_user:
        toolsets.refresh(connection.toolset)
        return redirect("toolset", connection.toolset_id)
    return redirect("connect", connection.toolset_id)
