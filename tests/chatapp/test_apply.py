import io
import json

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from chatapp.accounts.models import User
from chatapp.audit.models import Entry
from chatapp.catalog.models import Model, Provider, Settings, Tool
from chatapp.permissions.models import Permission
from tests.support.peers import API_KEY

TOOL = '[tools.new]\ndescription = "New."\nmethod = "GET"\nurl = "http://127.0.0.1:9/"\n'
FILE = f"""{TOOL}
[users.Clerk]
groups = ["Support", "nätverk"]
[[permissions]]
tool = "new"
group = "SUPPORT"
level = "allow"
"""


@pytest.mark.parametrize(
    "saved",
    [
        FILE,
        "\ufeff" + FILE.replace("\n", "\r\n"),
        "\n\n# A title\n" + FILE.replace('"GET"', '"get"').replace('"allow"', '"Allow "').rstrip(),
    ],
    ids=["clean", "windows", "typed"],
)
def test_a_file_as_people_save_it_gives_the_same_result_and_applying_it_again_changes_nothing(site, saved):
    site.apply(saved.encode())
    permission = Permission.objects.get(tool__name="new")
    assert (permission.level, permission.group.name, permission.tool.only_reads) == ("allow", "support", True)
    assert [group.name for group in User.objects.get(username="clerk").groups.all()] == ["nätverk", "support"]
    entries = Entry.objects.count()
    site.apply(saved.encode())
    assert Entry.objects.count() == entries


@pytest.mark.parametrize(
    ("rest", "named"),
    [
        ("[users.x\n", "line 8"),
        (b'[users.x]\nname = "\xe5"', "Line 9 is not UTF-8"),
        ("[users.ann.lee]", "needs quotes"),
        ("[users.NEW]", "users.NEW: this is the same name as “new”"),
        ('[permissions]\ntool = "new"', "[[permissions]]"),
        ('[providers."a\\u0000"]\npreset = "zai"', "providers.a⟨U+0000⟩: It holds a NUL"),
        pytest.param("[settings]\nmax_rounds = " + "9" * 5000, "not valid TOML", id="endless number"),
        ("[users.x]\r\nname =\u00a0'A'", "U+00A0 NO-BREAK SPACE"),
        ("[userz.x]", "userz: There is no such key"),
        ("[users.x]\nadmn = true", "users.x.admn: There is no such key"),
        ('[users.x]\nadmin = "no"', "users.x.admin: Input should be a valid boolean"),
        ('[users."a b"]', "users.a b.username"),
        ('[users.x]\npassword_env = "UNSET_NAME"', "users.x.password_env: The environment variable UNSET_NAME"),
        ('[models.glm-5.3]\nprovider = "zai"', "needs quotes"),
        ('[models."a.b"]\nprovider = "nope"', 'models."a.b".provider: There is no provider named “nope”'),
        ("[models.a]", "models.a.provider"),
        ('[models.a]\nprovider = "zai"\neffort = "lots"', "models.a.effort"),
        ('[providers.p]\npreset = "nope"', "providers.p.preset"),
        ('[providers.p]\npreset = "openai-compatible"', "providers.p.base_url"),
        ('[providers.zai]\napi_key = "sk-pasted-secret"', "providers.zai.api_key: There is no such key"),
        ('[providers.zai]\napi_key_env = "sk-pasted-secret"', "providers.zai.api_key_env"),
        ("[tools.refund]\nparameters = '{'", "tools.refund.parameters: The schema is not valid JSON"),
        ('[tools.refund]\nurl = "http://{order_id}/"', "tools.refund.url: The host is fixed"),
        ("[tools.refund]\ntimeout_seconds = 0", "tools.refund.timeout_seconds"),
        ('[tools.refund]\ntitle = "a\\u0000"', "tools.refund.title"),
        ("[tools.refnud]\nread_only = true", "tools.refnud.description"),
        ('[tools.current_time]\nurl = "http://127.0.0.1:9/"', "tools.current_time.url"),
        ('[toolsets.desk]\nmodule = "no_such_module"', "toolsets.desk.module: It could not be imported"),
        ('[toolsets.desk]\nmodule = "json"', "marked with @tool"),
        ('[[permissions]]\ntool = "nope"', "permissions[1].tool: There is no tool named “nope”"),
        ('[[permissions]]\ntool = "new"\nlevel = "maybe"', "permissions[1].level"),
        ('[[permissions]]\ntool = "new"\ngroup = ""', "permissions[1]"),
        ('[[permissions]]\ntool = "new"\ngroup = "a"\nuser = "clerk"', "not both"),
        (
            '[[permissions]]\ntool = "new"\nlevel = "deny"\n[[permissions]]\ntool = "new"\nlevel = "ask"',
            "permissions[2]",
        ),
        ('[models."glm-5.3".facts]\njson_mod = "none"', "facts: json_mod"),
        ("[providers.zai.facts]\nmax_tools = 0", "providers.zai.facts: max_tools"),
        ('[models."glm-5.3"]\ninput_price = 1.5', "both input and output"),
        ('[models."glm-5.3"]\ninput_price = -1\noutput_price = "x"', "input_price"),
        ("[toolsets.a]", "one source"),
        ('[[rules]]\nname = "a"\ntool = "refund"\nwhen = "args.amont > 5"', "rules[1].when: Line 1, column 6"),
        ('[[rules]]\nname = "a"\ntool = "refund"\nwhen = "true"\nlevel = "allow"', "rules[1].level"),
        ('[[rules]]\nname = "a"\ntool = "refund"\nwhen = "true"\nlevel = "countersign"', "rules[1].approvers"),
        ('[[rules]]\nname = "a"\ntool = "refund"\nwhen = "true"\n' * 2, "rules[2]"),
        ('[[permissions]]\ntool = "new"\nexpires = "soon"', "permissions[1].expires"),
        ('[[budgets]]\nuser = "clerk"', "Give an amount"),
        ('[groups.a]\nwebhook_url_env = "TEST_API_KEY"', "groups.a.webhook_url_env"),
        ('[settings]\nsmtp_url = "smtp://me:pasted-secret@mail.test"', "settings.smtp_url"),
        ("[settings]\nmax_rounds = -1", "settings.max_rounds"),
    ],
)
def test_a_bad_file_changes_nothing_and_names_the_key_or_line(site, rest, named):
    entries = Entry.objects.count()
    with pytest.raises(CommandError, match="nothing has changed") as caught:
        site.apply(
            f"{TOOL}[users.new]\ngroups = []\n\n".encode() + (rest if isinstance(rest, bytes) else rest.encode())
        )
    assert named in str(caught.value)
    assert "pasted-secret" not in str(caught.value)
    assert (Entry.objects.count(), Tool.objects.filter(name="new").count()) == (entries, 0)


def test_a_misspelt_group_is_pointed_out(site):
    said = site.apply('[[permissions]]\ntool = "refund"\ngroup = "suport"\n[users.clerk]\ngroups = ["sales"]')
    assert said.splitlines()[:-1] == ["The group “suport” is new, and has no members."]


def test_a_missing_file_is_named(database):
    with pytest.raises(CommandError, match="No such file"):
        call_command("apply", "nowhere.toml")


def test_keys_that_are_left_out_keep_their_values_and_the_latest_default_wins(site):
    site.apply('[models.next]\nprovider = "zai"\ndefault = true\n[tools.refund]\ntitle = "Pay back"\n[users.admin]')
    assert [(model.name, model.default) for model in Model.objects.all()] == [("next", True), ("glm-5.3", False)]
    assert (Tool.objects.get(name="refund").method, User.objects.get(username="admin").is_admin) == ("POST", True)
    assert (Provider.objects.get().api_key, User.objects.get(username="admin").is_reviewer) == (API_KEY, False)


def test_a_new_permission_starts_at_ask_and_a_new_tool_has_none(site):
    site.python_tools('@tool\ndef a():\n    """A."""\n@tool\ndef b():\n    """B."""')
    site.apply('[[permissions]]\ntool = "py_a"')
    assert [(each.tool.name, each.level) for each in Permission.objects.filter(tool__toolset__name="py")] == [
        ("py_a", "ask")
    ]
    assert [(tool.only_reads, tool.trusted) for tool in Tool.objects.filter(toolset__name="py")] == [(False, False)] * 2


def test_a_password_is_set_once_so_that_applying_again_signs_nobody_out(site, monkeypatch):
    assert not User.objects.get(username="clerk").has_usable_password()
    monkeypatch.setenv("PASSWORD", " correct horse ")
    hashes = set()
    for _ in range(2):
        site.apply('[users.clerk]\npassword_env = "PASSWORD"')
        hashes.add((user := User.objects.get(username="clerk")).password)
    assert (len(hashes), user.check_password(" correct horse ")) == (1, True)
    assert json.loads(Entry.objects.latest("number").content) == {"password": {"from": "(secret)", "to": "(secret)"}}


def test_secrets_are_encrypted_at_rest_and_cleared_when_their_address_changes(site):
    site.apply('[tools.refund]\nsecret_headers_env = { X-Key = "TEST_API_KEY" }')
    assert Tool.objects.get(name="refund").headers == {"X-Key": API_KEY}
    assert API_KEY not in "".join(connection.connection.iterdump())
    call_command("dumpdata", "catalog", stdout=(dump := io.StringIO()))
    assert API_KEY not in dump.getvalue()
    said = site.apply('[providers.zai]\nbase_url = "http://127.0.0.1:9"\n[tools.refund]\nurl = "http://127.0.0.1:9"')
    assert (Provider.objects.get().api_key, Tool.objects.get(name="refund").headers) == ("", {})
    assert said.count("secret was removed") == 2


def test_a_cleared_secret_is_named_although_its_table_keeps_another(site):
    site.apply("""
        [settings]
        smtp_url = "smtp://desk@mail.example"
        smtp_password_env = "TEST_API_KEY"
        email_from = "desk@example.com"
        siem_url = "http://127.0.0.1:9/old"
        siem_headers_env = { X-Key = "TEST_API_KEY" }
    """)
    said = site.apply('settings.siem_url = "http://127.0.0.1:9/new"')
    assert "settings.siem_headers_env: its stored secret was removed" in said
    assert "smtp" not in said


def test_an_unset_optional_variable_keeps_its_header_beside_a_list_of_groups(site):
    site.apply('settings.siem_headers_env = { X-Old = "TEST_API_KEY" }')
    site.apply("""
        [settings]
        client_groups = ["finance"]
        siem_headers_env = { X-Old = "TEST_UNSET?", X-New = "TEST_API_KEY" }
    """)
    assert Settings.objects.get().headers == {"X-Old": API_KEY, "X-New": API_KEY}


def test_what_a_source_says_cannot_steer_the_terminal(site):
    paths = {"/a": {"get": {"operationId": "a", "parameters": [{"$ref": "#/\x1b[2J"}]}}, "/b": {"get": {}}}
    document = {"openapi": "3.1.0", "servers": [{"url": "http://127.0.0.1:9"}], "paths": paths}
    (site.folder / "shop.json").write_text(json.dumps(document))
    assert "⟨U+001B⟩[2J" in site.apply('[toolsets.shop]\nopenapi = "shop.json"')
    with pytest.raises(CommandError, match=r"U\+001B"):
        site.apply('[toolsets.shop]\noperations = ["a"]')
