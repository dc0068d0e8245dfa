"""Which MCP server is meant, and on whose authority it is used."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from agents.messages import ToolSpec
from agents.tools.arguments import digest
from agents.tools.base import Failed
from agents.wording import Phrase


class Store(Protocol):
    """One toolset's OAuth records, shared between processes. None stands for an absent record."""

    async def get(self, key: str) -> str | None: ...

    async def compare_and_set(self, key: str, expected: str | None, value: str | None) -> bool: ...


@dataclass(frozen=True)
class OAuthGrant:
    user_id: str
    redirect_url: str
    store: Store


@dataclass(frozen=True)
class Server:
    """Either a command or an address. Equal values share a connection."""

    command: tuple[str, ...] = ()
    folder: str = ""
    variables: tuple[tuple[str, str], ...] = ()
    env: tuple[tuple[str, str], ...] = field(default=(), repr=False)  # the variables that are secret
    url: str = ""
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    grant: OAuthGrant | None = None


@dataclass(frozen=True)
class Listed(ToolSpec):
    claims_to_only_read: bool  # a hint for the administrator, and no more


class NotConnected(Failed):
    """The user has no usable OAuth grant."""


class GrantTooNarrow(NotConnected):
    def __init__(self, scopes: tuple[str, ...]) -> None:
        super().__init__(Phrase("The MCP server needs more access to your account. Connect again to grant it."))
        self.scopes = scopes


def definition_digest(description: str, parameters: dict[str, Any]) -> str:
    return digest([description, parameters])
