import json
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from django.core.validators import RegexValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agents.tools.web.client_credentials import ClientCredentials
from chatapp.accounts.models import User
from chatapp.audit.changes import recorded
from chatapp.catalog.models.checks import valid_bound_headers, valid_name, valid_plain_headers, valid_variables
from chatapp.catalog.models.providers import Model, Provider
from chatapp.common.secrets import SecretField

if TYPE_CHECKING:
    from chatapp.catalog.sources import Source

BUILT_IN = "agents.tools.builtin"
UPLOADS = "(uploads)"  # in place of a folder of documents
NOT_READ_YET = datetime.fromtimestamp(0, UTC)  # the time of a first reading that is left to the background
READ_EVERY = timedelta(minutes=5)

valid_secret = RegexValidator(r"\A[!-~]([ -~]{0,8000}[!-~])?\Z", _("A secret is one line of ASCII characters."))

valid_scopes = RegexValidator(r"\A[ !#-\[\]-~]*\Z", _("Give the scopes on one line, with spaces between."))


class SignIn(models.TextChoices):
    SHARED = "shared", _("One secret for everyone, or none")
    KEY = "key", _("Each user's own key")
    OAUTH = "oauth", _("Each user signs in, with OAuth")
    CLIENT = "client", _("One OAuth client for everyone (client credentials)")


PERSONAL = (SignIn.KEY, SignIn.OAUTH)


@recorded
class Toolset(models.Model):
    """Many tools from one source. Only the operator's file can name a module, a command or a folder."""

    name = models.CharField(
        _("name"), max_length=100, unique=True, validators=[valid_name], help_text=_("It begins its tools' names.")
    )
    enabled = models.BooleanField(_("enabled"), default=True)

    module = models.CharField(_("module"), max_length=200, blank=True)
    folder = models.TextField(_("folder"), blank=True)  # where else the module is looked for, or the command runs
    version = models.CharField(_("version"), max_length=64, blank=True)  # a digest of the module's source
    command = models.JSONField(_("command"), default=list, blank=True)
    # Plain values: a command's environment, or those of an OpenAPI server's address.
    variables = models.JSONField(_("variables"), default=dict, blank=True, validators=[valid_variables])
    # The rest of a command's environment, as a JSON object. A plain variable may say where these are sent.
    secret_variables = SecretField(sent_to="address_and_variables", blank=True)

    url = models.CharField(
        _("MCP server"), max_length=2000, blank=True, help_text=_("Such as https://example.com/mcp.")
    )
    openapi = models.CharField(_("OpenAPI document"), max_length=2000, blank=True)  # an address, or a file's name
    base_url = models.CharField(
        _("base URL"), max_length=2000, blank=True, help_text=_("Leave it empty for the document's own server.")
    )
    searxng = models.CharField(
        _("SearXNG address"), max_length=2000, blank=True, help_text=_("Its settings must allow the json format.")
    )

    documents = models.TextField(_("documents"), blank=True)  # a folder, or UPLOADS
    embedding_model = models.ForeignKey(
        Model,
        models.SET_NULL,
        verbose_name=_("embedding model"),
        null=True,
        blank=True,
        related_name="+",
        help_text=_(
            "With one, search also goes by meaning. Its provider is sent the documents and each query, "
            "and it is no longer offered for chat."
        ),
    )

    provider = models.ForeignKey(
        Provider,
        models.CASCADE,
        verbose_name=_("provider"),
        null=True,
        blank=True,
        help_text=_("A provider with the Z.ai preset. Its web search becomes a tool that any model can call."),
    )
    model = models.CharField(
        _("model"), max_length=200, default="glm-5.3", help_text=_("The text model that sums up what is found.")
    )
    knowledge_id = models.CharField(
        _("knowledge base id"), max_length=200, blank=True, help_text=_("With one, retrieval becomes a tool too.")
    )

    sign_in = models.CharField(_("signing in"), max_length=10, choices=SignIn, default=SignIn.SHARED)
    # Until its document has named a server, a toolset has no address, and its secret was given for that document.
    secret = SecretField(_("secret"), sent_to=("address", "openapi"), blank=True, validators=[valid_secret])
    secret_header = models.CharField(
        _("header for the secret"),
        max_length=100,
        blank=True,
        validators=[RegexValidator(r"\A[A-Za-z0-9_-]+\Z", _("Give only the header's name."))],
        help_text=_("Such as X-API-Key. Left empty, a secret or key is sent as a bearer token."),
    )
    bound_headers = models.JSONField(_("bound headers"), default=dict, blank=True, validators=[valid_bound_headers])
    headers = models.JSONField(_("plain headers"), default=dict, blank=True, validators=[valid_plain_headers])

    client_id = models.CharField(
        _("client id"),
        max_length=500,
        blank=True,
        validators=[RegexValidator(r"\A[ -~]*\Z", _("A client id is one line of ASCII characters."))],
        help_text=_("Of the OAuth client that you have registered with the sign-in service."),
    )
    client_secret = SecretField(
        _("client secret"),
        sent_to=("address", "openapi"),
        pinned_to=("sign_in_addresses",),
        blank=True,
        validators=[valid_secret],
    )
    scopes = models.CharField(
        _("scopes"),
        max_length=2000,
        blank=True,
        validators=[valid_scopes],
        help_text=_("With spaces between. Left empty, the server or its sign-in service chooses."),
    )
    token_url = models.CharField(
        _("token URL"), max_length=2000, blank=True, help_text=_("Where client credentials are exchanged for a token.")
    )
    issuer = models.CharField(
        _("issuer"),
        max_length=2000,
        blank=True,
        help_text=_("The service at which users sign in, such as https://github.com/login/oauth."),
    )

    class Meta:
        ordering = ["name"]
        verbose_name, verbose_name_plural = _("toolset"), _("toolsets")

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        self.source.clean()

    @property
    def source(self) -> "Source":
        """The object that does all that depends on the toolset's kind."""
        from chatapp.catalog.sources import source_of  # which imports the models

        return source_of(self)

    @property
    def is_built_in(self) -> bool:
        return self.module == BUILT_IN

    @property
    def address(self) -> str:
        """Where calls go, and secrets with them."""
        return self.source.address

    @property
    def address_and_variables(self) -> tuple[str, dict[str, str]]:
        return self.address, self.variables

    @property
    def sign_in_addresses(self) -> tuple[str, str] | None:
        """Where its client's secret may go. The first of them can be given after the secret, once it is known."""
        return (self.token_url, self.issuer) if self.token_url or self.issuer else None

    @property
    def variable_secrets(self) -> dict[str, str]:
        """`secret_variables`, by name."""
        return dict(json.loads(self.secret_variables or "{}"))

    @property
    def is_personal(self) -> bool:
        """Whether each user connects an account of their own."""
        return self.sign_in in PERSONAL

    @property
    def client_credentials(self) -> ClientCredentials | None:
        if self.sign_in != SignIn.CLIENT:
            return None
        return ClientCredentials(self.token_url, self.client_id, self.client_secret, self.scopes)

    @property
    def definition(self) -> list[object]:
        """All of it that decides what a call does. Approvals hold a digest of this list, so its form must stay."""
        details = [self.folder, self.version, self.model, self.knowledge_id, self.sign_in, self.bound_headers]
        later = ("variables", "headers", "client_id", "scopes", "token_url", "issuer")
        given = {name: value for name in later if (value := getattr(self, name))}
        return [self.address, self.command, *details, *([given] if given else [])]


class Reading(models.Model):
    """What a toolset's source last said. It is no configuration, so its changes are not recorded."""

    toolset = models.OneToOneField(Toolset, models.CASCADE, primary_key=True)
    at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(null=True)
    fault = models.TextField(blank=True)
    skipped = models.JSONField(default=dict)  # the reason, by the name of what could not become a tool
    operations = models.JSONField(default=list)  # of a document, which is slow to parse: name, summary and route
    credential = models.TextField(blank=True)  # that the document asks for
    claimed_reads = models.JSONField(default=list)  # the tools of which an MCP server says that they only read
    server = models.TextField(blank=True)  # that the document names
    accepted_server = models.TextField(blank=True)  # that it named when the base URL was last chosen

    def __str__(self) -> str:
        return self.fault

    @property
    def is_awaited(self) -> bool:
        return self.at == NOT_READ_YET

    @property
    def server_moved(self) -> bool:
        return self.server not in ("", self.accepted_server, self.toolset.base_url)


class OpenApiDocument(models.Model):
    toolset = models.OneToOneField(Toolset, models.CASCADE, primary_key=True)
    data = models.BinaryField()

    def __str__(self) -> str:
        return self.toolset.openapi


@recorded
class Connection(models.Model):
    """A user's own key or grant for a toolset."""

    user = models.ForeignKey(User, models.CASCADE)
    toolset = models.ForeignKey(Toolset, models.CASCADE)
    key = SecretField(blank=True, validators=[valid_secret])
    redirect_url = models.TextField(blank=True)
    complete = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "toolset"], name="connection_of_user")]

    def __str__(self) -> str:
        return f"{self.user} · {self.toolset}"


class GrantRecord(models.Model):
    """What the OAuth client keeps for one connection."""

    connection = models.ForeignKey(Connection, models.CASCADE, db_index=False)
    name = models.TextField()
    value = SecretField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["connection", "name"], name="record_of_connection")]

    def __str__(self) -> str:
        return str(self.connection)
