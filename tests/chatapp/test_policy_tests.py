"""`policy test`, as CI runs it: a process of its own, with the file and nothing else."""

import json
import re
import subprocess
import tomllib

import pytest
import tomli_w
from django.core.management import CommandError, call_command

from chatapp.catalog.models import Tool
from chatapp.config.export import export
from tests.chatapp.test_toolsets import document
from tests.support.mcp_server import HttpServer
from tests.support.peers import json_response
from tests.support.server import Server, free_port
from tests.support.site import ORDER, REFUND

POLICY = """
users.clerk = { groups = ["support"], password_env = "UNSET_PASSWORD" }
users.signer.groups = ["finance"]
users.temp = {}
lists.closed = ["A9"]
permissions = [
    { toolset = "shop", group = "support", level = "allow" },
    { tool = "shop_refund", user = "temp", level = "ask", expires = 2031-01-01 },
    { tool = "shop_undescribed", level = "deny" },
]
assistants.desk.tools = ["shop_refund", "shop_undescribed"]
tools.shop_look.read_only = true
tools.shop_refund.preview = { tool = "shop_look", arguments = { order_id = "args.order_id" }, show = ["total"] }
[toolsets.shop]
command = ["touch", "started"]
secret_variables_env = { TOKEN = "UNSET_TOKEN" }
schemas.look.parameters = '{"type": "object", "properties": {"order_id": {"type": ["string", "null"]}}}'
[toolsets.shop.schemas.refund.parameters]
type = "object"
properties = { order_id = { type = "string" }, amount = { type = "number" } }
required = ["order_id", "amount"]
[[rules]]
name = "large"
tool = "shop_refund"
when = "total('amount', '24h') > preview.total"
level = "countersign"
approvers = "finance"
[[rules]]
name = "night"
toolset = "shop"
only = "writes"
when = "now.getHours('Asia/Tokyo') >= 18 || origin == 'routine' || args.order_id in lists.closed"
level = "deny"
[[rules]]
name = "elsewhere"
toolset = "shop"
when = "has(args.repo) && args.repo == 'x'"
level = "deny"
"""
DAY, NIGHT = "2030-03-01T10:00:00+09:00", "2030-03-01T10:00:00Z"


def case(name, expect, **keys):
    usual = {"user": "clerk", "tool": "shop_refund", "arguments": REFUND, "at": DAY, "preview": {"total": 100}}
    return {key: value for key, value in (usual | {"name": name, "expect": expect} | keys).items() if value is not None}


@pytest.fixture
def run_tests(tmp_path):
    (folder := tmp_path / "ci").mkdir()
    away = f"127.0.0.1:{free_port()}"
    machine = Server(folder, DATABASE_URL=f"postgresql://{away}/none", REDIS_URL="nonsense", COUNTERSIGN_SECRET_KEY="x")
    machine.env["COUNTERSIGN_DATA_DIR"] = str(folder / "data")

    def run_tests(policy, *cases) -> subprocess.CompletedProcess:
        (folder / "policy.toml").write_text(tomli_w.dumps(tomllib.loads(policy) | {"tests": list(cases)}))
        done = machine.run("policy", "test", "policy.toml")
        assert "Traceback" not in done.stderr, done.stderr
        assert [path.name for path in folder.iterdir()] == ["policy.toml"]
        return done

    return run_tests


def failures(done):
    return dict(re.findall(r"^FAILED tests\[\d+\]: (.*)\n((?:    .*\n)+)", done.stdout, re.M))


def test_each_circumstance_reaches_the_gates_function_with_no_data_secret_or_server(run_tests):
    done = run_tests(
        POLICY,
        case("small", "allow", rules=[], approvers=[]),
        case("total", "countersign", earlier=['{"order_id": "A2", "amount": 81}'], approvers=["Finance"]),
        case("failed preview", "countersign", preview=None, rules=["large"]),
        case("night", "deny", at=NIGHT, rules=["night"]),
        case("routine", "deny", origin="routine"),
        case("listed", "deny", arguments=REFUND | {"order_id": "A9"}),
        case("untrusted", "ask", untrusted=True),
        case("null", "allow", tool="shop_look", arguments='{"order_id": null}', at=None, preview=None),
        case("before expiry", "ask", user="Temp"),
        case("after expiry", "deny", user="temp", at="2031-01-02T10:00:00+09:00", rules=[]),
        case("what ships", "ask", tool="current_time", arguments=None, at=None, preview=None),
    )
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "policy.toml: 11 passed, 0 failed."), done
    assert "it does not describe shop_undescribed" in done.stdout
    assert "The rule “elsewhere” fits no tool that the file describes" in done.stdout


def test_each_failure_is_named_with_its_cause(run_tests):
    causes = {
        "2. The rule “large” does not match": case("level", "deny"),
        "expected “large”, but got “night”": case("reason", "deny", at=NIGHT, rules=["large"]),
        "expected “support”, but got “finance”": case("signers", "countersign", preview=None, approvers=["support"]),
        "The rule “night” reads the clock": case("clock", "allow", at=None),
        "no user “nobody”": case("user", "deny", user="nobody"),
        "no tool “refnud”": case("tool", "deny", tool="refnud"),
        "add [toolsets.shop.schemas.undescribed]": case("undescribed", "deny", tool="shop_undescribed"),
        "arguments: ": case("invalid though denied", "deny", user="signer", arguments={"amount": "1"}),
        "earlier[1]: ": case("earlier", "allow", earlier=[{"amont": 1}]),
        "has no preview": case("preview", "allow", tool="shop_look", arguments={}),
    }
    done = run_tests(POLICY, case("fine", "allow"), *causes.values())
    assert (done.returncode, "1 passed, 10 failed" in done.stderr) == (1, True)
    for cause, each in causes.items():
        assert cause in failures(done)[each["name"]]


def test_a_file_without_tests_or_with_a_rule_that_cannot_be_right_fails(run_tests):
    empty, broken = run_tests(POLICY), run_tests(POLICY.replace('lists.closed"', 'lists.shut"'), case("a", "allow"))
    assert (empty.returncode, "It has no tests" in empty.stderr) == (1, True)
    assert (broken.returncode, "rules[2].when" in broken.stderr) == (1, True)


def test_an_export_is_tested_without_its_servers(site, service, run_tests):
    service.script(json_response(json.loads(document(service.url))))
    with HttpServer() as remote:
        site.apply(f"""
            toolsets.desk.url = "{remote.url}"
            toolsets.shop.openapi = "{service.url}/openapi.json"
            permissions = [{{ toolset = "desk" }}, {{ toolset = "shop", only = "reads", level = "allow" }}]
        """)
    done = run_tests(
        export(),
        case("mcp", "ask", tool="desk_echo", arguments={"text": "hi"}, preview=None),
        case("a read", "allow", tool="shop_orders", arguments={}, preview=None),
        case("a write", "deny", preview=None),
        case("unsendable", "allow", tool="shop_orders", arguments={"X-User": "é"}, preview=None),
    )
    assert (list(failures(done)), len(service.requests)) == (["unsendable"], 1), done


def test_an_export_leaves_out_schemas_that_would_make_it_too_large_to_apply(site, monkeypatch):
    with HttpServer() as remote:
        site.apply(f'toolsets.desk.url = "{remote.url}"')
    monkeypatch.setattr("chatapp.config.export.MAX_BYTES", len(export()) - 1)
    assert "schemas" not in tomllib.loads(text := export())["toolsets"]["desk"]
    assert text.startswith("# The toolsets' schemas")


def test_apply_takes_the_servers_word_and_says_where_the_file_differs(site):
    with HttpServer() as remote:
        schemas = {name: {"parameters": ORDER} for name in ("echo", "invented")}
        output = site.apply(tomli_w.dumps({"toolsets": {"desk": {"url": remote.url, "schemas": schemas}}}))
    assert "toolsets.desk.schemas: its source says otherwise of echo, invented" in output
    assert list(Tool.objects.get(name="desk_echo").schema["properties"]) == ["text"]
    assert not Tool.objects.filter(name="desk_invented").exists()


@pytest.mark.parametrize(
    ("key", "named"),
    [
        ("at = 2027-03-01T22:00:00", r"tests\[1\].at: Give a time with its zone"),
        ("arguments = '{'", r"tests\[1\].arguments: .*not valid JSON"),
        ("earlier = ['[]']", r"tests\[1\].earlier\[1\]: Give a table"),
        ("arguments.day = 2027-03-01", "Put each in quotes"),
        ("rule = []", r"tests\[1\].rule: There is no such key"),
    ],
)
def test_apply_checks_the_form_of_tests_and_no_more(site, key, named):
    entry = '[[tests]]\nname = "a"\nuser = "nobody"\ntool = "none"\nexpect = "deny"\n'
    assert "Nothing would change" in site.apply(entry + "at = 2027-03-01T22:00:00Z", "--dry-run")
    with pytest.raises(CommandError, match=named):
        site.apply(entry + key)


def test_it_refuses_to_run_on_a_real_database(site):
    (path := site.folder / "policy.toml").write_text(tomli_w.dumps({"tests": [case("a", "deny")]}))
    with pytest.raises(CommandError, match="leave your data alone"):
        call_command("policy", "test", path)
