"""Whose secret a toolset is sent: everyone's, or the user's own."""

from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import receiver

from agents.tools import mcp
from agents.wording import Phrase
from chatapp.audit import chain
from chatapp.audit.changesets import Changeset, saving
from chatapp.catalog.models import Connection, GrantRecord, Toolset
from chatapp.catalog.models.toolsets import SignIn
from chatapp.db.threads import in_thread

DISCONNECTED = Phrase("The user has disconnected.")
WANTED_SCOPES = "wanted scopes"  # the name of a record of ours among the SDK's
GRANTED_FOR = ("address", "sign_in", "client_id", "issuer", "scopes")


@dataclass(frozen=True)
class GrantStore:
    """The lock makes one refresh win, whichever process asks."""

    connection_id: int

    async def get(self, key: str) -> str | None:
        return await in_thread(self.read, key)

    async def compare_and_set(self, key: str, expected: str | None, value: str | None) -> bool:
        return await in_thread(self.swap, key, expected, value)

    def records(self, name: str) -> QuerySet[GrantRecord]:
        return GrantRecord.objects.filter(connection=self.connection_id, name=name)

    def read(self, name: str) -> str | None:
        return self.records(name).values_list("value", flat=True).first()

    @transaction.atomic
    def swap(self, name: str, expected: str | None, value: str | None) -> bool:
        if not Connection.objects.select_for_update(no_key=True).filter(pk=self.connection_id).exists():
            raise mcp.NotConnected(DISCONNECTED)
        if self.read(name) != expected:
            return False
        self.records(name).delete()
        if value is not None:
            GrantRecord.objects.create(connection_id=self.connection_id, name=name, value=value)
        return True


@transaction.atomic
def ask_for_scopes(connection_id: int, scopes: tuple[str, ...]) -> None:
    """Brings “Connect” back. Only the next attempt asks for them, so a refusal does not shut the user out."""
    chain.lock()
    if connection := Connection.objects.select_for_update(no_key=True).filter(pk=connection_id).first():
        store = GrantStore(connection_id)
        store.swap(WANTED_SCOPES, store.read(WANTED_SCOPES), " ".join(scopes))
        connection.complete = False
        connection.save()


def wanted_scopes(toolset: Toolset, username: str) -> list[str]:
    connection = toolset.connection_set.filter(user__username=username).first()
    return (GrantStore(connection.pk).read(WANTED_SCOPES) or "").split() if connection else []


def connection_of(toolset: Toolset, username: str) -> Connection | None:
    if not toolset.is_personal:
        return None
    return toolset.connection_set.filter(user__username=username, complete=True).first()


def lacks_connection(toolset: Toolset | None, username: str) -> bool:
    return bool(toolset and toolset.is_personal and not connection_of(toolset, username))


def secret_for(toolset: Toolset, connection: Connection | None) -> str:
    """The shared secret never stands in for a user's own."""
    return toolset.secret if toolset.sign_in == SignIn.SHARED else connection.key if connection else ""


@receiver(saving, sender=Toolset)
def end_connections(row: Toolset, before: Toolset | None, changeset: Changeset, **_: Any) -> None:
    """A user's key was given for one address, and a grant to one client."""
    if before and any(getattr(before, name) != getattr(row, name) for name in GRANTED_FOR):
        changeset.delete([each for each in changeset.rows(Connection) if each.toolset == row])
