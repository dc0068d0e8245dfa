"""The file as the whole truth: `--prune`, `--check`, held tools, and an export's variables."""

import sqlite3
import tomllib
from contextlib import closing

import pytest
import tomli_w
from django.core.management import CommandError

from chatapp.accounts.models import User
from chatapp.audit.models import Entry
from chatapp.calls.models import ToolCall
from chatapp.catalog import toolsets
from chatapp.catalog.models import Assistant, Provider, Tool, Toolset
from chatapp.config.export import export
from chatapp.config.variables import variable_name
from chatapp.permissions.models import Budget, NamedList, Permission, Rule
from tests.chatapp.test_toolsets import document
from tests.support.mcp_server import HttpServer
from tests.support.server import Server, until
from tests.support.site import REFUND
from tests.support.streams import answer, calls

LEAN = 'permissions = [{ tool = "refund", group = "support" }]\n[tools.refund]\n'
RULE = '[[rules]]\nname = "large"\ntool = "refund"\nwhen = "args.amount > 5"\n'
PING = '@tool\ndef ping() -> str:\n    "Ping."\n    return ""\n'


def names(model):
    return sorted(map(str, model.objects.all()))


@pytest.fixture
def full(site, service):
    (site.folder / "shop.json").write_text(document(service.url))
    site.tool("void")
    site.apply(f"""
        lists.closed = ["A9"]
        toolsets.shop = {{ openapi = "shop.json", secret_env = "TEST_API_KEY" }}
        toolsets.sx.searxng = "{service.url}"
        toolsets.web.provider = "zai"
        tools.shop_refund = {{ trusted = true, undo = {{ tool = "shop_orders" }} }}
        assistants.desk = {{ tools = ["void"], groups = ["support"] }}
        budgets = [{{ tokens = 1000000 }}]
        permissions = [{{ toolset = "shop", only = "reads", expires = 2099-01-01 }}, {{ tool = "shop_refund" }}]
        rules = [{{ name = "closed", tool = "refund", when = "args.order_id in lists.closed", level = "deny" }}]
    """)


def test_prune_removes_what_is_not_named_and_keeps_people_and_what_ships(site, full):
    users, entries = names(User), Entry.objects.count()
    said = site.apply(LEAN, "--prune", "--dry-run").splitlines()
    assert {"- toolset shop", "- tool shop_refund", "- permission void · group support", "- rule closed"} <= set(said)
    assert Entry.objects.count() == entries
    site.apply(LEAN, "--prune")
    assert names(Tool) == ["current_time", "read_attachment", "read_page", "refund", "run_python", "search_attachments"]
    assert names(Permission) == ["current_time · everyone", "refund · group support"]
    assert [names(model) for model in (Rule, Budget, NamedList, Assistant)] == [[], [], [], []]
    assert names(User) == users
    assert Entry.objects.count() - entries == sum(line[0] in "+~-" for line in said)
    assert "Nothing would change" in site.apply(LEAN, "--prune", "--check")


def test_an_export_prunes_nothing(site, full):
    Assistant.objects.get().groups.clear()  # it stays closed to everyone
    assert "Nothing would change" in site.apply(export(), "--prune", "--check")


def test_what_ships_is_no_drift_and_neither_is_an_installed_package(site, monkeypatch):
    (site.folder / "prune_package.py").write_text("from agents.tools import tool\n" + PING)
    (found := site.folder / "stock-1.dist-info").mkdir()
    (found / "METADATA").write_text("Name: stock\nVersion: 1\n")
    (found / "entry_points.txt").write_text("[countersign.toolsets]\nstock = prune_package\n")
    monkeypatch.syspath_prepend(site.folder)
    toolsets.add_installed()
    site.apply(text := LEAN + '[toolsets.sx]\nsearxng = "http://127.0.0.1:9"', "--prune")
    assert {"stock_ping", "sx_web_search"} <= set(names(Tool))
    assert "sx_web_search · everyone" in names(Permission)
    assert "Nothing would change" in site.apply(text, "--prune", "--check")


@pytest.mark.parametrize(
    "drift",
    [
        RULE + "enabled = false",
        'permissions = [{ tool = "refund", group = "support", expires = 2099-01-01 }]',
        'permissions = [{ tool = "refund", group = "support", level = "countersign", approvers = "finance" }]',
        'permissions = [{ tool = "current_time", level = "allow" }]',
        "tools.refund = { trusted = true, read_only = true }",
        "tools.read_page = { trusted = true, open_destination = false }",
        "toolsets.builtin.enabled = false",
    ],
)
def test_a_key_that_is_left_out_is_drift_only_with_prune(site, drift):
    site.apply(LEAN + RULE)
    before = export()
    site.apply(drift)
    site.apply(LEAN + RULE, "--check")
    with pytest.raises(CommandError, match="differs from"):
        site.apply(LEAN + RULE, "--check", "--prune")
    site.apply(LEAN + RULE, "--prune")
    assert export() == before


@pytest.mark.parametrize(
    ("rest", "removed"),
    [
        ('[[rules]]\nname = "closed"\ntool = "refund"', "list “closed”"),
        ('undo = { tool = "void" }', "tool “void”"),
        ('[assistants.desk]\ntools = ["void"]', "tool “void”"),
        ("[tools.shop_refund]\ntrusted = true", "tool “shop_refund”"),
        ('[[rules]]\nname = "a"\ntoolset = "shop"\nwhen = "true"', "toolset “shop”"),
    ],
)
def test_a_file_that_refers_to_what_it_would_prune_is_refused(site, full, rest, removed):
    entries = Entry.objects.count()
    with pytest.raises(CommandError, match=f"--prune removes the {removed}"):
        site.apply(LEAN + rest, "--prune")
    assert Entry.objects.count() == entries


def test_operations_are_the_whole_list_and_a_secret_stays(site, full):
    site.apply(LEAN + '[toolsets.shop]\nopenapi = "shop.json"\noperations = ["refund"]', "--prune")
    [tool] = Tool.objects.filter(toolset__name="shop")
    assert (tool.function, tool.trusted, tool.undo) == ("refund", False, {})
    assert Toolset.objects.get(name="shop").secret


def test_a_source_that_is_down_costs_no_tool_or_rule(site):
    with HttpServer() as remote:
        text = f'{LEAN}[toolsets.desk]\nurl = "{remote.url}"\n[[rules]]\nname = "a"\ntool = "desk_echo"\nwhen = "true"'
        site.apply(text)
    said = site.apply(text, "--prune")
    assert ("Nothing would change" in said, "toolsets.desk: " in said, names(Rule)) == (True, True, ["a"])


@pytest.mark.parametrize("text", ["", "[users.clerk]", 'permissions = [{ tool = "read_page" }]\n[toolsets.builtin]'])
def test_a_file_that_would_leave_it_bare_must_ask_for_that(site, text):
    with pytest.raises(CommandError, match="add --allow-empty"):
        site.apply(text, "--prune")
    assert "refund" in names(Tool)
    site.apply(text, "--prune", "--allow-empty")
    assert "refund" not in names(Tool)


def test_the_last_rule_can_be_deleted(site):
    site.apply(LEAN + RULE)
    assert "! Loosens: rule large (refund): it is removed." in site.apply(LEAN, "--prune")
    assert names(Rule) == []


def test_a_waiting_call_of_a_pruned_tool_never_runs(site, clerk, model, service):
    site.tool("void")
    site.rule("total('amount', '24h') > 500", tool="void")
    model.script(calls(("void", REFUND)), answer())
    chat = clerk.ask()
    assert chat.statuses == ["pending"]
    said = site.apply(LEAN, "--prune")
    assert "void is removed, so its calls that have not started never will: 1." in said
    assert "The totals of void go too" in said
    until(lambda: chat.state == "idle")
    assert (chat.statuses, chat.calls[0]["notice"]) == (["blocked"], "An administrator has removed this tool.")
    assert (ToolCall.objects.get().started_at, service.requests) == (None, [])


def test_check_writes_nothing_and_exits_with_1_on_drift(tmp_path):
    machine = Server(tmp_path)
    machine.env["COUNTERSIGN_DATA_DIR"] = str(data := tmp_path / "data")
    (tmp_path / "a.toml").write_text("[users.ana]")
    (tmp_path / "b.toml").write_text("[users.bo]")
    done = machine.run("apply", "--check", "a.toml")
    assert (done.returncode, "no installation" in done.stderr, data.exists()) == (1, True, False)

    def contents():
        return {path.name: path.read_bytes() for path in data.iterdir()}

    machine.run("apply", "a.toml")
    for lock in data.glob("*.lock"):
        lock.unlink()
    with closing(sqlite3.connect(data / "countersign.sqlite3")) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    before = contents()
    assert machine.run("apply", "--check", "--prune", "a.toml").returncode == 0
    done = machine.run("apply", "--check", "b.toml")
    assert (done.returncode, "+ user bo" in done.stdout) == (1, True)
    assert contents() == before
    with closing(sqlite3.connect(data / "countersign.sqlite3")) as database, database:
        database.execute("DELETE FROM django_migrations WHERE id = (SELECT max(id) FROM django_migrations)")
    assert "earlier version" in machine.run("apply", "--check", "a.toml").stderr


@pytest.fixture
def held(site):
    site.python_tools(PING)
    site.apply('permissions = [{ toolset = "py", level = "allow" }]')
    site.python_tools(PING + PING.replace("ping", "wipe"))
    return lambda: Tool.objects.get(name="py_wipe").is_new


@pytest.mark.parametrize("naming", ["[tools.py_wipe]", 'permissions = [{ tool = "py_wipe" }]'])
def test_a_new_tool_is_held_until_a_file_names_it(site, held, naming):
    assert "are held: py_wipe." in site.apply('permissions = [{ tool = "py_wipe", level = "deny", user = "clerk" }]')
    assert "Nothing would change" in site.apply(export(), "--prune")
    assert held()
    assert "! Loosens: tool py_wipe: it is no longer held." in site.apply(naming, "--dry-run")
    assert "are held" not in site.apply(naming)
    assert not held()


def test_a_change_to_a_denial_that_leaves_out_its_level_accepts_no_tool(site, held):
    site.apply('permissions = [{ tool = "py_wipe", user = "clerk", level = "deny" }]')
    site.apply('permissions = [{ tool = "py_wipe", user = "clerk", expires = 2099-01-01 }]')
    assert held()


def test_an_export_holds_a_new_tool_elsewhere_too(site, held):
    text = export()
    Toolset.objects.get(name="py").delete()
    site.apply(text)
    assert held()


def test_an_exports_variables_give_its_secrets_and_those_not_set_keep_theirs(site, monkeypatch):
    monkeypatch.setenv("OLD", "staging")
    site.apply('tools.refund.secret_headers_env = { Authorization = "OLD", X-Account = "OLD" }')
    tables = tomllib.loads(text := export())
    assert tables["providers"]["zai"]["api_key_env"] == "COUNTERSIGN_PROVIDERS__ZAI__API_KEY?"
    monkeypatch.setenv("COUNTERSIGN_PROVIDERS__ZAI__API_KEY", "production-key")
    monkeypatch.setenv("COUNTERSIGN_TOOLS__REFUND__SECRET_HEADERS__AUTHORIZATION", "production")
    assert "missing" not in site.apply(text)
    assert Provider.objects.get().api_key == "production-key"
    assert Tool.objects.get(name="refund").headers == {"Authorization": "production", "X-Account": "staging"}

    tables["tools"]["refund"]["url"] = "http://127.0.0.1:9/{order_id}"
    said = site.apply(tomli_w.dumps(tables))
    assert "Set the variable COUNTERSIGN_TOOLS__REFUND__SECRET_HEADERS__X_ACCOUNT," in said
    assert Tool.objects.get(name="refund").headers == {"Authorization": "production"}


def test_variables_of_lookalike_names_are_valid_and_differ():
    labels = ["a_b", "a-b", "a b", "A_b", "a__b", "a_b_", "财务", "销售", "x", "é"]
    headers = ["X-Key", "x-key", "X_Key", "X-KEY"]
    found = [variable_name("tools", label, "secret_headers_env", header) for label in labels for header in headers]
    assert len(set(found)) == len(found)
    assert all(name.isascii() and name.isidentifier() and name.isupper() for name in found)
