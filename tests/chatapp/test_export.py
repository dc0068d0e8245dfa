"""Configuration as code: a dry run, and a file that applies with no change."""

import io
import tomllib

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command

from chatapp.accounts.models import Group, User
from chatapp.audit.models import Entry
from chatapp.catalog.models import Assistant, Model, Settings, Tool, Toolset
from chatapp.config.export import as_toml
from chatapp.permissions.models import Budget, Permission
from tests.chatapp.test_toolsets import document
from tests.support.pages import visitor

SECRET = "a-secret-of-some-length"


def run(*command):
    call_command(*command, stdout=(output := io.StringIO()))
    return output.getvalue()


def test_a_dry_run_prints_the_difference_and_leaves_nothing(site):
    path, entries = site.folder / "next.toml", Entry.objects.count()
    path.write_text('[tools.refund]\ntimeout_seconds = 5\n[[permissions]]\ntool = "refund"\nlevel = "deny"')
    lines = run("apply", "--dry-run", path).splitlines()
    assert lines[:3] == ["~ tool refund", "    timeout_seconds: 60 -> 5", "+ permission refund · everyone"]
    assert (Tool.objects.get(name="refund").timeout_seconds, Entry.objects.count()) == (60, entries)
    assert not Permission.objects.filter(level="deny").exists()


def test_an_export_has_no_secret_and_applies_from_any_folder_with_no_change(site, service, monkeypatch):
    monkeypatch.setenv("SECRET", SECRET)
    site.python_tools('@tool\ndef ping() -> str:\n    "Ping."\n    return ""', ping="allow")
    (site.folder / "shop.json").write_text(document(service.url))
    site.rule("args.amount > 500 &&\n args.order_id != '\"\\\\'")
    site.permit("refund", "countersign", user="clerk", approvers="finance", expires="2099-01-01")
    site.apply(f"""
        settings.system_prompt = ""
        toolsets.shop = {{ openapi = "shop.json", operations = ["refund"], secret_env = "SECRET" }}
        toolsets.web = {{ provider = "zai" }}
        toolsets.sx = {{ searxng = "{service.url}" }}
        tools.refund = {{ secret_headers_env = {{ Authorization = "SECRET" }}, bound_headers = {{ X-User = "name" }} }}
        models."glm-5.3" = {{ groups = ["support"], input_price = 0.15, output_price = 2, facts.json_mode = "none" }}
        budgets = [{{ group = "support", dollars = 19.99, each = true }}, {{ tokens = 0 }}]
    """)
    (elsewhere := site.folder / "elsewhere").mkdir()
    (path := elsewhere / "export.toml").write_text(text := run("export"))
    exported, entries = tomllib.loads(text), Entry.objects.count()
    assert (SECRET in text, exported["settings"]["system_prompt"], len(exported["budgets"])) == (False, "", 2)
    assert run("apply", "--dry-run", path).splitlines()[0] == "Nothing would change."
    run("apply", path)
    assert (Entry.objects.count(), run("export")) == (entries, text)


def test_an_export_carries_an_uploaded_document_to_an_installation_that_lacks_it(site, service):
    text = document(service.url).replace(", ", ",\r\n")
    form = {"name": "shop", "sign_in": "shared", "upload": SimpleUploadedFile("shop.json", text.encode())}
    assert visitor("admin").post("/admin/catalog/toolset/add/?kind=openapi", form).status_code == 302
    site.apply('toolsets.shop.operations = ["refund"]\n[[permissions]]\ntool = "shop_refund"')
    (path := site.folder / "export.toml").write_text(exported := run("export"))
    assert run("apply", "--dry-run", "--prune", path).splitlines()[0] == "Nothing would change."
    Toolset.objects.get(name="shop").delete()
    run("apply", path)
    assert Toolset.objects.get(name="shop").source.stored_document() == text.encode()
    assert tomllib.loads(run("export")) == tomllib.loads(exported)
    for table, fault in [('openapi_text = "[]"', "OpenAPI"), ('openapi_text = "{}", openapi = "a"', "no other source")]:
        with pytest.raises(CommandError, match=fault):
            site.apply(f"toolsets.shop = {{ {table} }}")


def test_what_is_limited_to_no_group_stays_so_wherever_its_export_is_applied(site):
    limits = """
        models."glm-5.3".groups = GROUPS
        assistants.Desk.groups = GROUPS
        users.reviewer.review_groups = GROUPS
        settings.client_groups = GROUPS
    """
    site.apply(limits.replace("GROUPS", '["pilots"]'))
    Group.objects.get(name="pilots").delete()
    exported = run("export")
    assert site.apply(exported, "--dry-run", "--prune").splitlines()[0] == "Nothing would change."
    site.apply(limits.replace("GROUPS", "[]"))
    assert not Model.objects.get().restricted
    site.apply(exported)
    assert Model.objects.get().restricted
    assert Assistant.objects.get().restricted
    assert User.objects.get(username="reviewer").review_limited
    assert Settings.objects.get().clients_restricted
    assert run("export") == exported


def test_a_permission_can_be_appended_to_an_export(site):
    site.apply(run("export") + '[[permissions]]\ntool = "refund"\ngroup = "finance"\nlevel = "deny"\n')
    assert Permission.objects.get(tool__name="refund", group__name="finance").level == "deny"


def test_budgets_with_one_identity_are_exported_as_their_lowest_amounts(site):
    Budget.objects.bulk_create(
        [Budget(tokens=5, dollars=100), Budget(tokens=900, dollars=20.5), Budget(tokens=7, each=True)]
    )
    site.apply(run("export"))
    assert list(Budget.objects.values_list("tokens", "dollars")) == [(5, 20.5), (900, 20.5), (7, None)]


def test_entries_of_a_list_keep_their_nested_tables():
    sections = {"tests": [{"name": "a", "arguments": {"x": {"y": 1}}}, {"arguments": {"x": 2}}, {}], "lists": {"a": {}}}
    assert tomllib.loads(as_toml(sections)) == sections


def test_a_removal_that_misses_its_budget_says_that_the_budget_holds(site):
    site.apply('[[budgets]]\ngroup = "support"\ndollars = 20\neach = true')
    (path := site.folder / "next.toml").write_text('[[budgets]]\ngroup = "support"\ndollars = false')
    assert "which this file does not name, holds too" in run("apply", path)
