"""An export holds no secret, so applying it to another installation says which are missing."""

import io
import re
import tomllib

import pytest
import tomli_w
from django.core.management import CommandError, call_command

from tests.chatapp.test_toolsets import document
from tests.support.peers import json_response
from tests.support.server import Server

SECRET = "https://a-secret.example/of-some-length"


@pytest.fixture
def exported(site, service, monkeypatch):
    monkeypatch.setenv("SECRET", SECRET)
    (site.folder / "shop.json").write_text(document(service.url))
    site.apply("""
        toolsets.shop = { openapi = "shop.json", operations = ["refund"], secret_env = "SECRET" }
        tools.refund.secret_headers_env = { Authorization = "SECRET", X-Account = "SECRET" }
        groups.finance = { webhook_url_env = "SECRET", webhook_secret_env = "SECRET" }
        identity_providers.staff = { issuer = "https://login.example", client_id = "a", client_secret_env = "SECRET" }
        [settings]
        smtp_url = "smtp://desk@mail.example"
        smtp_password_env = "SECRET"
        email_from = "desk@example.com"
    """)
    call_command("export", stdout=(output := io.StringIO()))
    assert SECRET not in output.getvalue()
    return tomllib.loads(output.getvalue())


@pytest.fixture
def apply_elsewhere(tmp_path):
    installation = Server(tmp_path / "empty", SECRET=SECRET)

    def apply(tables, *options):
        (installation.folder / "export.toml").write_text(tomli_w.dumps(tables))
        done = installation.run("apply", *options, "export.toml")
        assert done.returncode == 0, done.stderr
        return done.stdout

    return apply


def named_in(output):
    """Each table that is said to lack a secret, with the key to give."""
    unset = re.findall(r"^(\S+)\.(\w+_env\S*): a secret is missing. Set the variable", output, re.M)
    return {*unset, *re.findall(r'^(\S+): .* [Aa]dd (\S+) = "VARIABLE"', output, re.M)}


def test_an_export_names_each_missing_secret_until_its_key_is_given(exported, apply_elsewhere):
    missing = {
        ("settings", "smtp_password_env"),
        ("providers.zai", "api_key_env"),
        ("toolsets.shop", "secret_env"),
        ("tools.refund", "secret_headers_env.Authorization"),
        ("tools.refund", "secret_headers_env.X-Account"),
        ("groups.finance", "webhook_url_env"),
        ("groups.finance", "webhook_secret_env"),
        ("identity_providers.staff", "client_secret_env"),
    }
    assert named_in(apply_elsewhere(exported, "--dry-run")) == missing
    assert named_in(output := apply_elsewhere(exported)) == missing
    assert "users.admin: no administrator has a password. Add password_env" in output

    given = tomllib.loads(tomli_w.dumps(exported))
    for place, key in {*missing, ("users.admin", "password_env")}:
        *path, last = f"{place}.{key}".split(".")
        table = given
        for name in path:
            table = table.setdefault(name, {})
        table[last] = "SECRET"
    assert apply_elsewhere(given) == "Applied export.toml.\n"
    assert apply_elsewhere(exported) == "Applied export.toml.\n"  # now they are stored


def test_a_file_that_lists_no_secrets_applies_and_is_told_of_those_that_its_values_suggest(exported, apply_elsewhere):
    kinds = ("providers", "toolsets", "tools", "groups", "identity_providers")
    for table in [exported["settings"], *(table for kind in kinds for table in exported[kind].values())]:
        for needed in table.pop("needs_secrets", ()):
            table.pop(needed.partition(".")[0], None)
    exported["toolsets"]["shop"]["secret_header"] = "X-API-Key"
    exported["providers"]["local"] = {"preset": "ollama"}
    assert named_in(apply_elsewhere(exported)) == {
        ("settings", "smtp_password_env"),
        ("providers.zai", "api_key_env"),
        ("toolsets.shop", "secret_env"),
        ("identity_providers.staff", "client_secret_env"),
    }


def test_an_empty_key_says_that_there_is_to_be_no_secret(site):
    public = '[identity_providers.staff]\nissuer = "https://login.example"\nclient_id = "a"\n'
    assert named_in(site.apply(public)) == {("identity_providers.staff", "client_secret_env")}
    assert named_in(site.apply(public + 'client_secret_env = ""')) == set()


def test_a_toolset_that_cannot_be_read_without_its_secret_names_it(site, service):
    service.script(*[json_response({}, 401)] * 5)
    with pytest.raises(CommandError, match="was not applied") as refusal:
        site.apply(f"""
            toolsets.crm = {{ url = "{service.url}/mcp", needs_secrets = ["secret_env"] }}
            toolsets.git = {{ command = ["false"], needs_secrets = ["secret_variables_env.TOKEN"] }}
        """)
    assert named_in(str(refusal.value)) == {
        ("toolsets.crm", "secret_env"),
        ("toolsets.git", "secret_variables_env.TOKEN"),
    }


def test_only_a_tables_own_keys_can_be_listed(site):
    with pytest.raises(CommandError, match=r"providers\.zai\.needs_secrets: It may only list these keys: api_key_env"):
        site.apply('providers.zai.needs_secrets = ["base_url"]')
