"""Previews, undos, summaries and quorums: in the file, the rule's form and the tester, and when they go wrong."""

import json
import tomllib

import pytest
from django.core.management import CommandError

from chatapp.accounts.models import User
from chatapp.audit.models import Entry
from chatapp.catalog.models import Toolset
from chatapp.permissions.models import Rule
from tests.chatapp.test_export import run
from tests.chatapp.test_toolsets import document
from tests.support.forms import following, open_form, words_of
from tests.support.linking import LINKS, add_tools, takes, tool
from tests.support.pages import visitor
from tests.support.passkeys import Passkey
from tests.support.site import REFUND

PAY = '@tool\ndef pay(amount: int) -> str:\n    "Pay."'


@pytest.fixture
def admin(site):
    add_tools(site)
    site.service.keep_alive = False
    return visitor("admin")


@pytest.fixture
def shop(site, admin):
    def shop(text=None, more=""):
        (site.folder / "shop.json").write_text(text or document(site.service.url))
        return site.apply(f'[toolsets.shop]\nopenapi = "shop.json"\n{more}')

    return shop


def test_the_new_keys_are_exported_and_apply_again_with_no_change(site, shop):
    keys = LINKS + 'summary = "Refund {amount}"\nmax_parallel = 3\n'
    shop(more=keys + keys.replace("tools.refund", "tools.shop_refund"))
    site.rule("args.amount > preview.total", signatures=2, passkey=True, message="Two sign.")
    site.apply('users.colleague.delegate_for = ["finance"]')
    exported, entries = tomllib.loads(text := run("export")), Entry.objects.count()
    for name in ("refund", "shop_refund"):
        assert exported["tools"][name].items() >= tomllib.loads(keys)["tools"]["refund"].items()
    assert exported["rules"][0].items() >= {"signatures": 2, "passkey": True, "message": "Two sign."}.items()
    assert exported["users"]["colleague"]["delegate_for"] == ["finance"]
    assert site.apply(text, "--dry-run").splitlines()[0] == "Nothing would change."
    site.apply(text)
    assert Entry.objects.count() == entries
    Toolset.objects.get(name="shop").delete()
    site.apply(text)
    assert tomllib.loads(run("export"))["tools"] == exported["tools"]


def test_false_removes_a_link_and_a_dry_run_only_says_so(site, admin):
    site.apply(LINKS)
    lines = site.apply("tools.refund.undo = false", "--dry-run").splitlines()
    assert lines[1].startswith("    undo: {")
    assert lines[1].endswith("-> {}")
    assert tool().undo["tool"] == "void"
    site.apply("tools.refund.preview = false")
    assert tomllib.loads(run("export"))["tools"]["refund"].keys() & {"preview", "undo"} == {"undo"}


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ("tools.refund.preview = true", "tools.refund.preview: This should be a table."),
        ("tools.refund.preview = { tool = 1 }", "tools.refund.preview: tool: Give the name of a tool."),
        ('tools.refund.preview = { tool = "nope" }', "tools.refund.preview: There is no tool named “nope”."),
        ('tools.refund.preview = { tool = "void" }', "tools.refund.preview: “void” changes data."),
        ('tools.refund.preview = { tool = "look_up" }', "tools.refund.preview: arguments: look_up also needs"),
        (LINKS.replace("args.order_id", "args.oder_id"), "tools.refund.preview: arguments.order_id: "),
        (LINKS.replace("refund_id", "id"), "tools.refund.undo: arguments.id: void has no such argument"),
        ('tools.refund.undo = { tool = "void", show = [] }', "tools.refund.undo: show: There is no such key"),
        ('tools.refund.summary = "{sum}"', "tools.refund.summary: The tool has no argument “sum”."),
        ("tools.refund.max_parallel = 0", "tools.refund.max_parallel: "),
        ('rules = [{ name = "r", tool = "refund", when = "true", level = "ask", passkey = true }]', "rules[1].passkey"),
        ('rules = [{ name = "r", tool = "refund", when = "true", signatures = 11 }]', "rules[1].signatures: "),
        ('rules = [{ name = "r", tool = "refund", when = "preview.total > 1" }]', "rules[1].when: "),
    ],
)
def test_a_mistake_in_the_file_is_refused_with_its_place(site, admin, toml, words):
    for options in ([], ["--dry-run"]):
        with pytest.raises(CommandError) as refusal:
            site.apply(toml, *options)
        assert words in str(refusal.value)


def test_a_link_may_name_a_tool_that_is_unknown_until_someone_has_connected(site, admin, service):
    output = site.apply(f"""
        toolsets.desk = {{ url = "{service.url}/mcp", sign_in = "key" }}
        tools.refund.preview = {{ tool = "desk_look_up" }}
    """)
    assert "refund: Its preview cannot be taken. There is no tool named “desk_look_up”." in output
    assert Toolset.objects.filter(name="desk").exists()


def test_a_file_can_follow_a_renamed_argument_of_its_own_code_in_one_go(site, admin):
    keys = """
        [tools.py_pay]
        summary = "Pay {amount}"
        undo = { tool = "void", arguments = { refund_id = "result", amount = "args.amount" } }
    """
    site.python_tools(PAY)
    site.apply(keys)
    with pytest.raises(CommandError, match=r"tools\.py_pay\.summary: The summary names “amount”"):
        site.python_tools(PAY.replace("amount", "sum"))
    module = f'toolsets.py.module = "tools_{site.folder.name}"\n'
    site.apply(module + keys.replace("{amount}", "{sum}").replace("args.amount", "args.sum"))
    assert tool("py_pay").summary == "Pay {sum}"
    assert tool("py_pay").undo["arguments"]["amount"] == "args.sum"


def test_accepting_a_change_names_the_summary_and_the_link_that_it_breaks(site, admin, shop):
    shop(more=LINKS.replace("tools.refund", "tools.shop_refund") + 'summary = "Refund {order_id}"')
    shop(document(site.service.url).replace("order_id", "order"))
    page = f"/admin/tools/{tool('shop_refund').pk}/"
    assert "Change the summary first." in following(admin, open_form(admin, page).send())
    site.apply('tools.shop_refund.summary = ""')
    assert "shop_refund: Its preview cannot be taken. arguments.order_id" in following(
        admin, open_form(admin, page).send()
    )
    assert not tool("shop_refund").held


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("tools.look_up.enabled = false", "Its preview cannot be taken. “look_up” is turned off."),
        ("tools.look_up.read_only = false", "Its preview cannot be taken. “look_up” changes data."),
        (
            f"tools.void.parameters = '{json.dumps(takes('refund_id', 'why'))}'",
            "Its calls cannot be undone. arguments: void also needs “why”.",
        ),
    ],
)
def test_a_link_that_no_longer_works_is_named_by_apply_and_on_the_first_page(site, admin, change, words):
    assert "refund: " not in site.apply(LINKS)
    assert f"refund: {words}" in site.apply(change, "--dry-run")
    assert f"refund: {words}" in site.apply(change)
    assert words in words_of(admin.get("/admin/"))


def test_a_link_whose_tool_is_gone_does_not_keep_a_file_from_turning_its_own_off(site, admin):
    site.apply(LINKS)
    tool("void").delete()
    assert "Its calls cannot be undone. There is no tool named “void”." in site.apply('tools.refund.title = "Pay"')
    assert "cannot be undone" not in site.apply("tools.refund.enabled = false")
    with pytest.raises(CommandError, match=r"tools\.refund\.undo: There is no tool"):
        site.apply(LINKS)


def test_a_summary_that_has_lost_an_argument_is_named(site, shop):
    shop(more='[tools.shop_orders]\nsummary = "Orders of {X-User}"')
    assert "shop_orders: Its summary names “X-User”" in shop(more='bound_headers = { X-User = "username" }')


def test_a_rule_that_wants_more_people_or_passkeys_than_there_are_is_named(site, admin):
    output = site.rule("args.amount > 500", signatures=2, passkey=True)
    assert "large: This rule needs 2 signatures of “finance”, whose active members number 1." in output
    Passkey(User.objects.get(username="signer"))
    output = site.apply('users.colleague.groups = ["finance"]')
    assert "needs 2 of “finance” to sign with a passkey, and those who have one number 1." in output
    Passkey(User.objects.get(username="colleague"))
    assert "This rule needs" not in words_of(admin.get("/admin/"))


def test_the_rules_form_and_list_have_its_quorum_and_message(site, admin):
    site.rule("args.amount > 500")
    form = open_form(admin, f"/admin/permissions/rule/{Rule.objects.get().pk}/change/", "when")
    assert "Only the level countersign takes this." in words_of(form.send(level="ask", approvers="", signatures=2))
    assert "greater than or equal to 1" in words_of(form.send(signatures=0))
    listed = following(admin, form.send(signatures=2, passkey="on", message="Two sign."))
    assert "countersign Two sign." in listed
    assert "2 of finance, with a passkey" in listed
    assert Rule.objects.get().passkey


def test_the_tester_takes_a_preview_and_shows_the_quorums(site, admin):
    site.apply(LINKS + '[users.colleague]\ngroups = ["finance"]')
    site.rule("args.amount > preview.total - preview.refunded", signatures=2, passkey=True)
    form, quorum = open_form(admin, "/admin/tester/", "preview"), "It needs 2 signatures of “finance”. Each needs a"

    def judge(preview, name="refund"):
        clerk = User.objects.get(username="clerk")
        return words_of(form.send(user=clerk.pk, tool=tool(name).pk, arguments=json.dumps(REFUND), preview=preview))

    assert "The rule “large” does not match." in judge('{"total": 100, "refunded": 0}')
    assert quorum not in judge('{"total": 100, "refunded": 0}')
    assert quorum in judge('{"total": 100, "refunded": 90}')
    assert "so it counts as matched" in judge("")
    assert "This is not valid JSON." in judge("{")
    assert "none of the fields to show" in judge('{"sum": 1}')
    assert "This tool has no preview." in judge("{}", "void")
