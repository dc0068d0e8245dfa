"""Which MCP server is meant, and on whose authority it is used."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from agents.messages import ToolSpec
from agents.tools.arguments import digest
from agents.tools.base import Failed
from agents.tools.web.client_credentials import ClientCredentials
from agents.wording import Phrase

CLIENT_NAME = "Countersign"
UNREADABLE = Phrase("The connection broke, or the reply could not be read.")
WORDING = ("title", "description")
LITERALS = ("const", "default", "enum")  # keywords whose values are data


class Store(Protocol):
    """One toolset's OAuth records, shared between processes. None stands for an absent record."""

    async def get(self, key: str) -> str | None: ...

    async def compare_and_set(self, key: str, expected: str | None, value: str | None) -> bool: ...


@dataclass(frozen=True)
class OAuthClient:
    """What an administrator has said of signing in. With no `client_id`, this site finds one for itself."""

    client_id: str = ""
    client_secret: str = field(default="", repr=False)
    issuer: str = ""
    scopes: tuple[str, ...] = ()
    metadata_url: str = ""  # of this site's client-id metadata document


@dataclass(frozen=True)
class OAuthGrant:
    user_id: str
    redirect_url: str
    store: Store
    client: OAuthClient = OAuthClient()


@dataclass(frozen=True)
class Server:
    """Either a command or an address. Equal values share a connection."""

    command: tuple[str, ...] = ()
    folder: str = ""
    variables: tuple[tuple[str, str], ...] = ()
    env: tuple[tuple[str, str], ...] = field(default=(), repr=False)  # the variables that are secret
    url: str = ""
    plain_headers: tuple[tuple[str, str], ...] = ()
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    grant: OAuthGrant | None = None
    client_credentials: ClientCredentials | None = None


@dataclass(frozen=True)
class Listed(ToolSpec):
    claims_to_only_read: bool  # a hint for the administrator, and no more
    fault: Phrase | None = None  # why it cannot be used

    def is_as(self, accepted: str) -> bool:
        """Takes a `definition_digest` or a `schema_digest`."""
        is_the_same = definition_digest(self.description, self.parameters) == accepted
        return is_the_same or schema_digest(self.parameters) == accepted


class NotConnected(Failed):
    """The user has no usable OAuth grant."""


class GrantTooNarrow(NotConnected):
    def __init__(self, scopes: tuple[str, ...]) -> None:
        super().__init__(Phrase("The MCP server needs more access to your account. Connect again to grant it."))
        self.scopes = scopes


def definition_digest(description: str, parameters: dict[str, Any]) -> str:
    return digest([description, parameters])


def schema_digest(parameters: dict[str, Any]) -> str:
    """Of a definition less its wording, for a server that words its tools for each user."""
    return digest([without_wording(parameters)])


def without_wording(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(without_wording, schema))
    if not isinstance(schema, dict):
        return schema
    return {
        key: value if key in LITERALS else without_wording(value)
        for key, value in schema.items()
        if not (key in WORDING and isinstance(value, str))  # and so is no argument of that name
    }
