"""The page "Who can do what", and its export."""

import csv
import io
from datetime import UTC, datetime

import httpx
import lxml.html
import pytest

from chatapp.accounts.models import User
from chatapp.audit.versions import current_config
from chatapp.catalog import cached
from chatapp.console.policy.access import verdicts_by_user
from chatapp.permissions.access import verdicts_by_tool
from tests.support.pages import session_of, visitor
from tests.support.passkeys import Passkey
from tests.support.wide import add_git, entry, pk


def user(name):
    return User.objects.get(username=name)


@pytest.fixture
def policy(site):
    add_git(site)
    site.apply("""
        users.second = { groups = ["finance"] }
        users.gone = { groups = ["finance", "support"], active = false }
        users.deputy = { delegate_for = ["finance"] }
        users.spare = { delegate_for = ["finance"] }
    """)
    entry(site, "permissions", toolset="git", only="writes", group="support", level="ask")
    site.permit("git_pay", "deny", user="colleague")
    signing = {"level": "countersign", "approvers": "finance", "signatures": 2, "passkey": True}
    entry(site, "rules", name="large", toolset="git", when="has(args.amount) && args.amount > 5", **signing)
    today = datetime.now(UTC).date()
    user("signer").delegations.create(delegate=user("deputy"), first_day=today, last_day=today)
    Passkey(user("signer")), Passkey(user("deputy")), Passkey(user("spare"))


def rows(**query):
    page = lxml.html.fromstring(visitor("admin").get("/admin/access/", query).text)
    return [[" ".join(cell.text_content().split()) for cell in row] for row in page.xpath("//main//tr")]


def test_a_tools_page_has_who_can_run_it_and_who_can_sign_with_each_source(policy):
    clerk, colleague, *signers = rows(tool=pk("git_pay"))
    assert clerk[:2] == ["clerk", "ask"]
    assert "all tools of “git” that change data" in clerk[2]
    assert colleague == ["colleague", "deny", "colleague is denied this tool."]
    assert signers == [
        ["deputy", "stands in for signer today", "has a passkey"],
        ["second", "member", "has no passkey"],
        ["signer", "member", "has a passkey"],
        ["spare", "may stand in, once a member names them", "has a passkey"],
    ]
    assert [row[0] for row in rows(tool=pk("git_push"))] == ["clerk", "colleague"], "the rule never matches it"


def test_a_persons_page_has_what_they_can_run_and_sign(policy):
    levels = {row[0]: row[1] for row in rows(user=user("colleague").pk) if row[0].startswith("git")}
    assert levels == {"git_push": "ask", "git_star": "ask", "git_pay": "deny"}
    signs = rows(user=user("second").pk)[-1][1]
    assert "The rule “large”, for all of git. It needs 2 signatures of “finance”" in signs
    assert "until they add a passkey" in signs
    assert signs.endswith("1 toolgit_pay")
    assert rows(user=user("gone").pk) == [["Nothing."], ["Nothing."]]


def test_its_verdicts_are_those_that_the_gate_reads_for_each_user(policy):
    config = current_config()
    for each in User.objects.all():
        shown = {key: verdicts_by_user(config, tool).get(each) for key, tool in cached.tools(config).items()}
        assert {key: verdict for key, verdict in shown.items() if verdict} == verdicts_by_tool(config, each.pk)


def test_the_export_has_the_same_answers_and_no_formula(policy, site, server):
    site.apply('[users."@sum"]\ngroups = ["support"]')

    def export(**query):
        cookie = {"Cookie": f"countersign_session={session_of('admin').session_key}"}
        reply = httpx.get(f"{server.url}/admin/access/", params=query | {"export": "csv"}, headers=cookie)
        return list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))

    of_tool, everything = export(tool=pk("git_pay")), export()
    assert {(row["user"], row["action"]): row["allowed"] for row in of_tool} == {
        ("'@sum", "run"): "True",
        ("clerk", "run"): "True",
        ("colleague", "run"): "False",
        ("deputy", "sign"): "True",
        ("second", "sign"): "False",
        ("signer", "sign"): "True",
        ("spare", "sign"): "False",
    }
    assert of_tool == [row for row in everything if row["tool"] == "git_pay"]
    own = export(user=user("deputy").pk)
    assert sorted(map(str, own)) == sorted(str(row) for row in everything if row["user"] == "deputy")
