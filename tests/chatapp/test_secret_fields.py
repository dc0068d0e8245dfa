"""A secret goes only to the address that it was given for, however its row is saved."""

import pytest

from chatapp.accounts.models import Group, IdentityProvider
from chatapp.catalog.models import Provider, Settings, Tool, Toolset

OLD, NEW = "https://old.example", "https://new.example"

every_secret = pytest.mark.parametrize(
    ("table", "secret", "address"),
    [
        (Provider, "api_key", "base_url"),
        (Provider, "secret_headers", "base_url"),
        (Tool, "secret_headers", "url"),
        (Toolset, "secret", "url"),
        (Toolset, "secret_variables", "url"),
        (Settings, "smtp_password", "smtp_url"),
        (Settings, "siem_headers", "siem_url"),
        (Group, "webhook_secret", "webhook_url"),
        (IdentityProvider, "client_secret", "issuer"),
    ],
)


@pytest.fixture
def row(site, table, secret, address):
    row = Settings.objects.get() if table is Settings else table(name="new")
    vars(row).update({secret: "hush", address: OLD})
    row.save()
    return row


@every_secret
@pytest.mark.parametrize("how", ["read again", "the same object", "only the address"])
def test_a_new_address_clears_the_secret(row, table, secret, address, how):
    row.save()
    assert getattr(table.objects.get(pk=row.pk), secret) == "hush"
    row = row if how == "the same object" else table.objects.get(pk=row.pk)
    setattr(row, address, NEW)
    row.save(update_fields=[address] if how == "only the address" else None)
    assert getattr(table.objects.get(pk=row.pk), secret) == ""


@every_secret
def test_a_secret_that_is_given_again_goes_to_the_new_address(row, table, secret, address):
    vars(row).update({secret: "hush", address: NEW})
    row.save()
    assert getattr(table.objects.get(pk=row.pk), secret) == "hush"
