"""What each kind of toolset must say and do."""

from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path
from typing import Any, ClassVar

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from agents.addresses import check_address, is_https_or_loopback
from agents.messages import ToolSpec
from agents.providers.models import Model
from agents.text import json_text
from agents.tools import base
from agents.tools.openapi.schemas import checkable
from agents.tools.schemas.schema import InvalidSchema
from chatapp.catalog.forms import ToolsetForm
from chatapp.catalog.models import Connection, Tool, Toolset
from chatapp.catalog.models.checks import checking
from chatapp.catalog.models.toolsets import SignIn
from chatapp.common.phrases import say

SIGN_IN_FIELDS = ["sign_in", "key", "remove_secret"]
CLIENT_FIELDS = ["client_id", "client_key", "scopes", "token_url"]


@dataclass(frozen=True)
class Definition:
    """A tool, as its fields hold it."""

    description: str
    parameters: str
    request: str = ""
    method: str = ""


@dataclass
class Offer:
    """What a source has, and what else it said when it was read."""

    tools: dict[str, Definition] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # the reason, by the name of what cannot be a tool
    toolset_values: dict[str, str] = field(default_factory=dict)  # of the toolset's fields that the source decides
    document: bytes = b""
    operations: list[tuple[str, str, str]] = field(default_factory=list)
    credential: str = ""
    server: str = ""
    claimed_reads: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, *specs: ToolSpec) -> "Offer":
        return cls({spec.name: Definition(spec.description, json_text(spec.parameters)) for spec in specs})

    def skip_bad_schemas(self) -> None:
        """Leaves what cannot be checked here to the tool itself, and skips a tool only if that does not help."""
        for name, definition in list(self.tools.items()):
            try:
                self.tools[name] = replace(definition, parameters=checkable(definition.parameters))
            except InvalidSchema as error:
                self.skipped[name] = say(error.phrase) or ""
                del self.tools[name]


class Source:
    """Where a toolset's tools come from. It keeps nothing but its toolset, and never changes that."""

    field: ClassVar[str]  # the toolset's field that names such a source
    protocol: ClassVar[str] = ""  # sources that have the same one define a tool in the same way

    form: ClassVar[type[ToolsetForm]] = ToolsetForm
    form_fields: ClassVar[list[str]] = []  # with none, only the operator's file can name it
    runs_code = False  # on this computer, in the toolset's `folder`
    rereadable = True  # from the console
    read_every: timedelta | None = None
    holds_changes = False  # its definitions are someone else's, so a changed one waits for an administrator
    has_operations = False  # of which only the chosen ones become tools
    starts_permitted = False  # its tools start at `ask` for everyone
    takes_credentials = False  # a secret, each user's key, and bound headers
    takes_oauth = False  # each user's sign-in
    takes_variables = False
    takes_headers = False  # plain ones
    takes_embedding_model = False

    def __init__(self, toolset: Toolset) -> None:
        self.toolset = toolset

    def __str__(self) -> str:
        return self.address or str(getattr(self.toolset, self.field, ""))

    @property
    def address(self) -> str:
        """Where calls go, and secrets with them."""
        return str(getattr(self.toolset, self.field))

    @property
    def is_remote(self) -> bool:
        """Whether reading it can fail through no fault of the operator's."""
        return False

    @property
    def is_read_as_user(self) -> bool:
        """Whether it cannot be read until an administrator has connected to it."""
        return False

    def clean(self) -> None:
        """Checks the toolset's fields. Raises ValidationError."""
        toolset = self.toolset
        if toolset.sign_in == SignIn.OAUTH and not self.takes_oauth:
            raise ValidationError({"sign_in": _("OAuth is only for an MCP server on HTTP.")})
        has_keys = toolset.sign_in != SignIn.SHARED or toolset.bound_headers or toolset.secret
        has_client = toolset.client_id or toolset.client_secret or toolset.token_url or toolset.issuer
        if (has_keys or has_client) and not self.takes_credentials:
            raise ValidationError(_("Only an MCP server on HTTP, or an OpenAPI service, is sent keys and headers."))
        if toolset.variables and not self.takes_variables:
            raise ValidationError({"variables": _("Only a command, or an OpenAPI service, has variables.")})
        if toolset.headers and not self.takes_headers:
            raise ValidationError({"headers": _("Only an MCP server on HTTP is sent plain headers.")})
        self.check_client()
        if toolset.embedding_model and not self.takes_embedding_model:
            raise ValidationError({"embedding_model": _("Only a toolset of documents has an embedding model.")})

    def check_client(self) -> None:
        toolset = self.toolset
        if not toolset.client_id and (toolset.sign_in == SignIn.CLIENT or toolset.client_secret):
            raise ValidationError({"client_id": _("Give the id of the client that you have registered.")})
        self.check_addresses("token_url", "issuer")
        for name in ("token_url", "issuer"):
            if getattr(toolset, name) and not is_https_or_loopback(getattr(toolset, name)):
                raise ValidationError({name: _("It is sent the client's secret, so it must use https.")})

    def check_present(self) -> None:
        """Checks what a file names on this computer, and `read` does not look at. Raises ValidationError."""

    def check_addresses(self, *fields: str) -> None:
        for name in fields:
            with checking(name):
                if address := getattr(self.toolset, name):
                    check_address(address)

    def read(self, upload: bytes = b"") -> Offer:
        """Asks what tools it has. It can be slow, so never call it within a transaction. Raises ValidationError."""
        raise NotImplementedError

    def stored_offer(self) -> Offer | None:
        """What it had when it was last read, if that may be more than has become tools."""
        return None

    def tool_defaults(self, function: str) -> dict[str, Any]:
        """The values with which a new tool starts."""
        return {}

    def bound_arguments(self, tool: Tool) -> list[str]:
        """Those of the tool's arguments that the toolset fills in."""
        return []

    def runnable(self, tool: Tool, connection: Connection | None, headers: dict[str, str]) -> base.Tool:
        raise NotImplementedError

    def billed_model(self) -> Model | None:
        """The model that each call asks, if its user's budgets must allow that."""
        return None

    def paths(self, table: dict[str, Any], folder: Path) -> dict[str, str]:
        """The fields that a file's table gives as paths from the file's folder, made absolute."""
        if "folder" not in table and not (self.runs_code and self.field in table):
            return {}
        given = table.get("folder", ".")
        return {"folder": given and str((folder / given).resolve())}

    def exported(self, table: dict[str, Any]) -> dict[str, Any]:
        """The toolset's table in an export, from the one that has all of its fields."""
        table = {key: value for key, value in table.items() if key != "model"}  # only a provider's tools use it
        return table | {"folder": self.toolset.folder} if self.runs_code else table
