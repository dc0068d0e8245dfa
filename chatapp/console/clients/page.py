"""The page "Other clients" in a user's settings: what to paste into each, and those that are connected."""

import json
import shlex
from typing import NamedTuple

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache

from chatapp.accounts.authentication import from_page
from chatapp.accounts.credentials import issue_token, may_use_clients
from chatapp.accounts.models import Scope, User
from chatapp.audit.versions import current_config
from chatapp.common.addresses import origin_of
from chatapp.console.personal import TokenForm
from chatapp.db.transactions import writing


class Recipe(NamedTuple):
    client: str
    hint: str
    lines: str


class ToolsTokenForm(TokenForm):
    def __init__(self, user: User, data: QueryDict | None = None) -> None:
        super().__init__(user, data)
        del self.fields["scopes"]
        self.fields["name"].help_text = _("The cards of its calls show it.")
        self.fields["name"].widget.attrs["autofocus"] = self.is_bound


def recipes(url: str, secret: str) -> list[Recipe]:
    """What to paste into each client.

    With no secret, each client signs in through the browser. docs/compatibility.md says how these were checked.
    """
    in_terminal, in_file = _("Run this in a terminal."), _("Add this to %(file)s.")
    claude = f"claude mcp add --transport http --scope user countersign {shlex.quote(url)}"
    codex = f"codex mcp add countersign --url {shlex.quote(url)}"
    server = {"url": url} | ({"headers": {"Authorization": f"Bearer {secret}"}} if secret else {})
    editors = [
        Recipe(
            "VS Code",
            in_file % {"file": "mcp.json (MCP: Open User Configuration)"},
            json.dumps({"servers": {"countersign": {"type": "http", **server}}}, indent=2),
        ),
        Recipe(
            "Cursor",
            in_file % {"file": "~/.cursor/mcp.json"},
            json.dumps({"mcpServers": {"countersign": server}}, indent=2),
        ),
    ]
    if secret:
        return [
            Recipe("Claude Code", in_terminal, f'{claude} --header "Authorization: Bearer {secret}"'),
            Recipe(
                "Codex CLI",
                _("Run this in a terminal. The variable must be set wherever Codex starts."),
                f"export COUNTERSIGN_TOKEN={secret}\n{codex} --bearer-token-env-var COUNTERSIGN_TOKEN",
            ),
            *editors,
            Recipe(_("Any other"), _("Give it the address above, and this header."), f"Authorization: Bearer {secret}"),
        ]
    desktop = _(
        "Under Connectors, add a custom connector with this address. "
        "Claude connects from Anthropic's servers, which must be able to reach it."
    )
    return [
        Recipe("Claude Code", _("Run this in a terminal. Then type /mcp in Claude Code to sign in."), claude),
        Recipe("Claude Desktop", desktop, url),
        Recipe("Codex CLI", in_terminal, f"{codex}\ncodex mcp login countersign"),
        *editors,
    ]


@never_cache
@login_required
def clients(request: HttpRequest) -> HttpResponse:
    user, url, secret = from_page(request).user, f"{origin_of(request)}/mcp", ""
    is_allowed = may_use_clients(current_config(), user.pk)
    form = ToolsTokenForm(user, request.POST or None)
    if is_allowed and form.is_valid():
        with writing():
            secret = issue_token(user, [Scope.TOOLS], **form.cleaned_data)  # shown in this reply, and stored nowhere
        form = ToolsTokenForm(user)
    context = {
        "is_allowed": is_allowed,
        "url": url,
        "secret": secret,
        "recipes": recipes(url, secret),
        "tokens": [each for each in user.tokens.order_by("-id") if Scope.TOOLS in each.scopes or each.last_used_at],
        "now": timezone.now(),
        "form": form,
    }
    return render(request, "clients/settings.html", context)
