"""Permissions and rules that cover a toolset or every tool, named lists, and totals for one record."""

import tomllib

import pytest
from django.core.management import CommandError
from django.db import transaction
from django.db.models import ProtectedError

from chatapp.calls.models import RunningTotal, Series
from chatapp.catalog import toolsets
from chatapp.catalog.models import Tool
from chatapp.config.export import export
from chatapp.permissions.models import NamedList, Rule
from tests.support.server import until
from tests.support.signing import Shop, decide_all, refunds
from tests.support.streams import answer, calls

SOURCE = '''
@tool
def read(repo: str) -> str:
    """Reads."""
    return "read"
@tool
def push(repo: str, branch: str) -> str:
    """Pushes."""
    return "pushed"
@tool
def star(user: str) -> str:
    """Stars."""
    return "starred"
'''
ONE_OF_EACH = [("py_read", {"repo": "x"}), ("py_push", {"repo": "x", "branch": "b"}), ("py_star", {"user": "u"})]
LISTED = "has(args.repo) && !(args.repo in lists.repos)"


@pytest.fixture
def levels(site, clerk, model):
    site.python_tools(SOURCE)
    site.apply('[tools.py_read]\nread_only = true\n[lists]\nrepos = ["shop/web"]')

    def levels(wanted=ONE_OF_EACH):
        model.queue.clear()
        model.script(calls(*wanted), answer())
        return [call["level"] for call in clerk.ask().calls]

    return levels


def entry(section, **keys):
    return f"[[{section}]]\n" + "".join(f"{key} = {value!r}\n" for key, value in keys.items())


def permit(site, level, **keys):
    site.apply(entry("permissions", level=level, **({} if "tool" in keys else {"toolset": "py"}), **keys))


def test_for_one_subject_the_narrowest_permission_counts_but_a_denial_anywhere_wins(site, levels):
    permit(site, "ask", group="support")
    assert levels() == ["ask"] * 3
    permit(site, "allow", group="support", only="reads")
    permit(site, "allow", group="support", tool="py_star")
    assert levels() == ["allow", "ask", "allow"]
    permit(site, "countersign", group="support", only="writes", approvers="finance")
    assert levels() == ["allow", "countersign", "countersign"]
    permit(site, "deny", only="reads")
    assert levels() == ["deny", "countersign", "countersign"]


def test_a_rule_covers_a_toolsets_writes_and_follows_its_list(site, levels):
    permit(site, "allow")
    site.apply(entry("rules", name="ours", toolset="py", only="writes", when=LISTED, level="deny"))
    assert levels() == ["allow", "deny", "allow"]
    site.apply('[lists]\nrepos = ["x"]')
    assert levels() == ["allow"] * 3
    with transaction.atomic():
        (named := NamedList.objects.get()).name = "ours"
        named.save()
    assert (Rule.objects.get().when, levels()) == (LISTED.replace("repos", "ours"), ["allow"] * 3)
    with pytest.raises(ProtectedError), transaction.atomic():
        named.delete()


def test_a_rule_for_every_tool_matches_where_it_fails_and_says_so(site, levels):
    permit(site, "allow")
    said = site.apply(entry("rules", name="all", when="args.repo == 'y'", level="ask"))
    assert ("py_star" in said, levels()) == (True, ["allow", "allow", "ask"])


@pytest.mark.parametrize(
    ("section", "keys", "words"),
    [
        (
            "rules",
            {"toolset": "py", "when": "has(args.rpo) && args.rpo == 'x'"},
            "none of the tools that it covers has “rpo”",
        ),
        ("rules", {"toolset": "py", "when": "preview.total > 1"}, "has no preview"),
        ("rules", {"toolset": "py", "tool": "py_read", "when": "true"}, "not both"),
        ("rules", {"tool": "py_read", "only": "reads", "when": "true"}, "narrows a toolset"),
        ("rules", {"when": "tool.name in lists.none"}, "there is no list “none”"),
        ("permissions", {"group": "support"}, "Choose a tool or a toolset"),
    ],
)
def test_a_mistake_is_refused(site, levels, section, keys, words):
    with pytest.raises(CommandError, match=words):
        site.apply(entry(section, **keys, **({"name": "r"} if section == "rules" else {})))


def test_a_tool_that_appears_in_a_permitted_toolset_is_held_and_then_under_its_rules(site, levels):
    permit(site, "allow")
    site.apply(entry("rules", name="ours", toolset="py", when=LISTED, level="ask"))
    site.python_tools(SOURCE + '@tool\ndef wipe(repo: str) -> str:\n    """Wipes."""\n    return ""')
    for _ in range(2):
        assert levels([("py_wipe", {"repo": "x"})]) == ["deny"]
        site.apply("[toolsets.py]")  # reading its source again accepts nothing
    with transaction.atomic():
        toolsets.accept(Tool.objects.get(name="py_wipe"))
    assert levels([("py_wipe", {"repo": "x"})]) == ["ask"]


def test_an_export_applies_with_no_change(site, levels):
    permit(site, "allow", only="reads", group="support")
    site.apply(
        entry("rules", name="ours", only="writes", when=LISTED, level="deny") + "[lists]\nids = [1, 2.5]\nnone = []"
    )
    assert tomllib.loads(export())["lists"] == {"ids": [1, 2.5], "none": [], "repos": ["shop/web"]}
    assert "Nothing would change" in site.apply(export(), "--dry-run")


def test_one_records_total_holds_whoever_asks_also_within_a_batch_and_for_earlier_calls(site, clerk, model):
    shop = Shop(site)
    model.script(refunds(600, 5), answer())
    decide_all(clerk, (first := clerk.ask()).calls)
    first.rest()
    site.rule("total_for('order_id', 'amount', '30d') > 1000", "deny")
    until(lambda: Series.objects.filter(key="order_id").exists() and RunningTotal.objects.count() == 2)
    wanted = [
        ("refund", {"order_id": order, "amount": amount}) for order, amount in (("a0", 300), ("A0", 101), ("A1", 995))
    ]
    model.script(calls(*wanted), answer())
    decide_all(colleague := site.client("colleague"), (chat := colleague.ask()).calls)
    assert chat.rest().statuses == ["succeeded", "blocked", "succeeded"]
    assert "for this order_id over 30d is 1,001" in chat.calls[1]["reason"]
    assert shop.refunded == {"A0": 600, "a0": 300, "A1": 1000}


def test_a_wide_rule_counts_each_tools_own_calls(site, levels):
    permit(site, "allow")
    site.apply(entry("rules", name="rate", toolset="py", when="count('1h') > 1", level="deny"))
    assert (levels(), levels(ONE_OF_EACH[:1])) == (["allow"] * 3, ["deny"])
