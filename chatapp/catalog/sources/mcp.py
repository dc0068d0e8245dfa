"""An MCP server: one on HTTP, or a command that is run here."""

import asyncio
import json
from dataclasses import dataclass, replace
from datetime import timedelta

from django.conf import settings
from django.core.exceptions import ValidationError
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.text import clean, json_text, mask, shorten
from agents.tools import base, mcp
from agents.wording import Phrase
from chatapp.catalog.connections import GrantStore, ask_for_scopes, secret_for
from chatapp.catalog.models import Connection, Reading, Tool, Toolset
from chatapp.catalog.models.tools import MAX_DESCRIPTION
from chatapp.catalog.models.toolsets import READ_EVERY, SignIn
from chatapp.catalog.secrets import SHORTEST_OF_ANOTHER, all_secrets
from chatapp.catalog.sources.base import CLIENT_FIELDS, SIGN_IN_FIELDS, Definition, Offer, Source
from chatapp.common.phrases import say
from chatapp.db.threads import in_thread


class Mcp(Source):
    """A tool's `request` is the digest of what the server listed, and then its schema's if that has been converted."""

    protocol = "mcp"
    read_every: timedelta | None = READ_EVERY
    holds_changes = True

    @property
    def is_remote(self) -> bool:
        return True

    @property
    def is_read_as_user(self) -> bool:
        return self.toolset.is_personal

    def read(self, upload: bytes = b"") -> Offer:
        toolset, connection, offer = self.toolset, self.reader(), Offer()
        try:
            specs = asyncio.run(mcp.list_tools(mcp_server(toolset, connection, {})))
        except base.Failed as error:
            whose = _("It was read as %(user)s.") % {"user": connection.user} if connection else ""
            said = _("It wrote: %(words)s") % {"words": error.detail} if error.detail else ""
            raise ValidationError({self.field: f"{say(error.phrase)} {whose or said}".strip()}) from None
        own = [toolset.secret, toolset.client_secret, *toolset.variable_secrets.values()]
        own = [each for each in own if len(each) >= SHORTEST_OF_ANOTHER]
        secrets = [*own, *all_secrets(connection.user if connection else None)]
        for spec in specs:
            name, written = clean(mask(spec.name, secrets)), json_text([spec.name, spec.description, spec.parameters])
            if spec.fault:
                offer.skipped[name] = say(spec.fault) or ""
            elif mask(written, secrets) != written:
                offer.skipped[name] = _("Its definition holds a secret.")
            else:
                description = shorten(clean(spec.description.strip() or spec.name), MAX_DESCRIPTION)
                accepted = mcp.definition_digest(spec.description, spec.parameters)
                offer.tools[name] = Definition(description, json_text(spec.parameters), json_text(accepted))
                if spec.claims_to_only_read:
                    offer.claimed_reads.append(name)
        offer.skip_bad_schemas()
        for spec in specs:
            if (stored := offer.tools.get(spec.name)) and json.loads(stored.parameters) != spec.parameters:
                digests = f"{json.loads(stored.request)} {mcp.schema_digest(spec.parameters)}"
                offer.tools[spec.name] = replace(stored, request=json_text(digests))
        return offer

    def reader(self) -> Connection | None:
        """The connection with which the server's tools are listed.

        A server at which each user signs in is read as the administrator who did so last.
        """
        if not self.is_read_as_user:
            return None
        stored = Toolset.objects.filter(name=self.toolset.name, url=self.toolset.url, sign_in=self.toolset.sign_in)
        connections = Connection.objects.filter(
            toolset__in=stored, complete=True, user__is_admin=True, user__is_active=True
        )
        if connection := connections.order_by("id").last():
            return connection
        raise ValidationError(_("An administrator must connect, so that its tools can be read."))

    def runnable(self, tool: Tool, connection: Connection | None, headers: dict[str, str]) -> base.Tool:
        """The tool, ready to be called.

        A server that knows who is asking may word a tool for them. The model sees only the accepted wording.
        """
        server, knows_user = mcp_server(self.toolset, connection, headers), bool(connection or headers)
        of_definition, _space, of_schema = str(json.loads(tool.request)).partition(" ")
        accepted = (of_schema or mcp.schema_digest(json.loads(tool.parameters))) if knows_user else of_definition
        return Watched(mcp.McpTool(server, tool.function, accepted), self.toolset.pk, connection)


class McpCommand(Mcp):
    field = "command"
    runs_code = takes_variables = True

    @property
    def address(self) -> str:
        return " ".join(self.toolset.command)

    def clean(self) -> None:
        for name in sorted(self.toolset.variables.keys() & self.toolset.variable_secrets.keys()):
            raise ValidationError({"variables": _("%(name)s is also a secret variable.") % {"name": name}})
        super().clean()


class McpServer(Mcp):
    field = "url"
    form_fields = ["url", *SIGN_IN_FIELDS, "secret_header", "headers", "bound_headers", *CLIENT_FIELDS, "issuer"]
    takes_credentials = takes_oauth = takes_headers = True

    def clean(self) -> None:
        self.check_addresses("url")
        super().clean()


def metadata_url(toolset: Toolset) -> str:
    """The address of this site's client-id metadata document for the toolset. It can have one only on https."""
    return settings.PUBLIC_URL + reverse("oauth_client", args=[toolset.pk]) if settings.HTTPS else ""


def mcp_server(toolset: Toolset, connection: Connection | None, headers: dict[str, str]) -> mcp.Server:
    if secret := secret_for(toolset, connection):
        name = toolset.secret_header
        headers = headers | ({name: secret} if name else {"Authorization": f"Bearer {secret.removeprefix('Bearer ')}"})
    grant = None
    if connection and toolset.sign_in == SignIn.OAUTH:
        scopes = tuple(toolset.scopes.split())
        client = mcp.OAuthClient(
            toolset.client_id, toolset.client_secret, toolset.issuer, scopes, metadata_url(toolset)
        )
        grant = mcp.OAuthGrant(str(connection.user_id), connection.redirect_url, GrantStore(connection.pk), client)
    return mcp.Server(
        command=tuple(toolset.command),
        folder=toolset.folder,
        variables=tuple(toolset.variables.items()),
        env=tuple(toolset.variable_secrets.items()),
        url=toolset.url,
        plain_headers=tuple(toolset.headers.items()),
        headers=tuple(headers.items()),
        grant=grant,
        client_credentials=toolset.client_credentials,
    )


@dataclass(frozen=True)
class Watched:
    """What a call learns of its MCP server reaches the console, and a lapsed grant brings “Connect” back."""

    tool: base.Tool
    toolset_id: int
    connection: Connection | None

    def destination(self, arguments: base.Arguments) -> Phrase:
        return self.tool.destination(arguments)

    def secrets(self) -> list[str]:
        return self.tool.secrets()

    async def run(self, arguments: base.Arguments, context: base.Context) -> base.Result:
        connection_id = self.connection.pk if self.connection else 0
        try:
            return await self.tool.run(arguments, context)
        except mcp.GrantTooNarrow as error:
            await in_thread(ask_for_scopes, connection_id, error.scopes)
            raise
        except mcp.NotConnected:
            await in_thread(Connection.objects.filter(pk=connection_id).delete)
            raise
        except (base.Failed, base.CutOff) as error:
            if not getattr(error, "detail", ""):  # with one, the server is well, and has refused the call
                await in_thread(Reading.objects.filter(toolset=self.toolset_id).update, due_at=timezone.now())
            raise
