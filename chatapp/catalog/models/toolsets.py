import json
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agents.addresses import check_address
from agents.providers.facts import PRESETS
from chatapp.accounts.models import User
from chatapp.audit.changes import recorded
from chatapp.catalog.models.checks import checking, valid_bound_headers, valid_name
from chatapp.catalog.models.providers import Provider
from chatapp.common.secrets import SecretField

BUILT_IN = "agents.tools.builtin"
SOURCES = ("module", "command", "url", "openapi", "searxng", "provider")
READ_EVERY = timedelta(minutes=5)

valid_secret = RegexValidator(r"\A[!-~]([ -~]{0,8000}[!-~])?\Z", _("A secret is one line of ASCII characters."))


class SignIn(models.TextChoices):
    SHARED = "shared", _("One secret for everyone, or none")
    KEY = "key", _("Each user's own key")
    OAUTH = "oauth", _("Each user signs in, with OAuth")


@recorded
class Toolset(models.Model):
    """Many tools from one source. A module and a command are code, which only the operator's file can name."""

    name = models.CharField(
        _("name"), max_length=100, unique=True, validators=[valid_name], help_text=_("It begins its tools' names.")
    )
    enabled = models.BooleanField(_("enabled"), default=True)

    module = models.CharField(_("module"), max_length=200, blank=True)
    folder = models.TextField(_("folder"), blank=True)  # where else the module is looked for, or the command runs
    version = models.CharField(_("version"), max_length=64, blank=True)  # a digest of the module's source
    command = models.JSONField(_("command"), default=list, blank=True)
    secret_variables = SecretField(blank=True)  # the command's environment, as a JSON object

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
    secret = SecretField(_("secret"), blank=True, validators=[valid_secret])
    secret_header = models.CharField(
        _("header for the secret"),
        max_length=100,
        blank=True,
        validators=[RegexValidator(r"\A[A-Za-z0-9_-]+\Z", _("Give only the header's name."))],
        help_text=_("Such as X-API-Key. Left empty, a secret or key is sent as a bearer token."),
    )
    bound_headers = models.JSONField(_("bound headers"), default=dict, blank=True, validators=[valid_bound_headers])

    class Meta:
        ordering = ["name"]
        verbose_name, verbose_name_plural = _("toolset"), _("toolsets")

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if sum(bool(getattr(self, source)) for source in SOURCES) != 1:
            raise ValidationError(_("A toolset has one source: %(sources)s."), params={"sources": ", ".join(SOURCES)})
        if self.provider and not PRESETS[self.provider.preset].own_tools:
            raise ValidationError({"provider": _("Only Z.ai has tools of its own.")})
        for field in ["url", "base_url", "searxng"] + ["openapi"] * self.is_fetched:
            with checking(field):
                if address := getattr(self, field):
                    check_address(address)
        if self.sign_in == SignIn.OAUTH and not self.url:
            raise ValidationError({"sign_in": _("OAuth is only for an MCP server on HTTP.")})
        if (self.sign_in != SignIn.SHARED or self.bound_headers or self.secret) and not (self.url or self.openapi):
            raise ValidationError(_("Only an MCP server on HTTP, or an OpenAPI service, is sent keys and headers."))

    @property
    def kind(self) -> str:
        return next((source for source in SOURCES if getattr(self, source)), "")

    @property
    def is_built_in(self) -> bool:
        return self.module == BUILT_IN

    @property
    def is_mcp(self) -> bool:
        return bool(self.command or self.url)

    @property
    def is_fetched(self) -> bool:
        return self.openapi.lower().startswith(("http:", "https:"))

    @property
    def address(self) -> str:
        """Where calls go, and secrets with them."""
        code = self.module or " ".join(self.command)
        return self.provider.address if self.provider else self.url or self.base_url or self.searxng or code

    @property
    def variables(self) -> dict[str, str]:
        return dict(json.loads(self.secret_variables or "{}"))

    @property
    def source(self) -> list[object]:
        details = [self.folder, self.version, self.model, self.knowledge_id, self.sign_in, self.bound_headers]
        return [self.address, self.command, *details]

    def set_secrets(self, secret: str | None, variables: dict[str, str] | None = None) -> None:
        """Call it after any edit. With None, what is stored is kept, unless it would now go elsewhere."""
        stored = Toolset.objects.filter(pk=self.pk).first()
        # Until its document has named a server, a toolset has no address, and its secret was given for none.
        unplaced = stored and not stored.address and stored.openapi == self.openapi
        kept = stored if stored and (unplaced or (stored.address and stored.address == self.address)) else Toolset()
        self.secret = kept.secret if secret is None else secret
        self.secret_variables = kept.secret_variables if variables is None else json.dumps(variables) * bool(variables)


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
    def server_moved(self) -> bool:
        return self.server not in ("", self.accepted_server, self.toolset.base_url)


class Document(models.Model):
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
