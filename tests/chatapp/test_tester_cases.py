"""The policy tester's time, origin and earlier calls, and its case as a test to paste."""

import json
import tomllib
from datetime import UTC, datetime

import lxml.html
import pytest

from chatapp.accounts.models import User
from chatapp.audit.versions import new_version
from chatapp.calls.models import StandingApproval
from chatapp.catalog.models import Tool
from tests.support.forms import open_form, words_of
from tests.support.pages import visitor
from tests.support.site import REFUND
from tests.support.streams import answer, calls
from tests.support.wide import add_git, entry, pk


@pytest.fixture
def judge(site):
    add_git(site)
    entry(site, "permissions", toolset="git", level="allow")
    admin = visitor("admin")
    admin.cookies["countersign_zone"] = "America/Sao_Paulo"

    def judge(tool="git_pay", **values):
        """Gives the verdict's level, the test if there is one, and the page's words."""
        user = User.objects.get(username="clerk").pk
        reply = open_form(admin, "/admin/tester/", "arguments").send(values, user=user, tool=pk(tool))
        page = lxml.html.fromstring(reply.text)
        test = tomllib.loads(page.xpath("string(//*[@id='as-test'])")).get("tests", [None])[0]
        return page.xpath("string(//h2/*[contains(@class, 'level')])"), test, words_of(reply)

    return judge


def test_a_time_is_read_in_the_users_zone_and_a_test_of_the_clock_always_has_one(site, judge):
    entry(site, "rules", name="late", when="now.getHours('UTC') >= 18", level="deny")
    assert judge(at="2027-03-01T14:59")[0] == "allow"
    level, test, _words = judge(at="2027-03-01T15:00")
    assert level == test["expect"] == "deny"
    assert test["at"] == datetime.fromisoformat("2027-03-01T18:00Z")
    assert judge()[1]["at"].tzinfo


def test_the_origin_and_earlier_calls_count_and_go_into_the_test(site, judge):
    site.rule("origin == 'routine' && total('amount', '24h') > 100", "deny", tool="git_pay")
    case = {"arguments": '{"amount": 1, "it\'s-due": 2}', "earlier": '{"amount": 60}\r\n\r\n{"amount": 40}'}
    assert judge(**case)[0] == "allow"
    _level, test, _words = judge(**case, origin="routine", untrusted="on")
    assert test.pop("name")
    assert test == {
        "user": "clerk",
        "tool": "git_pay",
        "arguments": {"amount": 1, "it's-due": 2},
        "origin": "routine",
        "earlier": [{"amount": 60}, {"amount": 40}],
        "untrusted": True,
        "expect": "deny",
    }
    assert "one JSON object a line" in judge(earlier="[1]")[2]
    assert "Call 2:" in judge(earlier='[{}, {"amonut": 1}]')[2]


def test_what_toml_cannot_hold_is_given_as_json(site, judge):
    site.apply('[tools.git_pay]\npreview = { tool = "git_read" }')
    sent = {"note": None, "repo": 'a "b"\n\\'}
    _level, test, _words = judge(arguments=json.dumps(sent), earlier=json.dumps([sent, {}]), preview="[1, null]")
    assert json.loads(test["arguments"]) == json.loads(test["earlier"][0]) == sent
    assert json.loads(test["preview"]) == [1, None]


def test_no_test_is_given_whose_verdict_would_differ_for_want_of_real_calls_or_a_repeat(site, judge, clerk, model):
    model.script(calls(("refund", REFUND)), answer())
    clerk.ask().approve().rest()
    site.rule("total('amount', '24h') > 30", "deny")
    level, test, words = judge("refund", arguments=json.dumps(REFUND))
    assert (level, test) == ("deny", None)
    assert "A test would give ask instead" in words
    level, test, _words = judge("refund", arguments=json.dumps(REFUND), offline="on")
    assert level == test["expect"] == "ask"
    assert judge(repeat="on")[:2] == ("ask", None)


def test_no_test_is_given_that_a_file_would_judge_under_other_permissions_or_refuse(site, judge):
    site.permit("git_pay", "deny", expires="2099-01-01")
    assert judge(at="2098-12-31T20:59")[1]["expect"] == "deny"
    assert "ends on 2099-01-01" in judge(at="2098-12-31T21:00")[2]
    assert "mend the arguments" in judge(arguments='{"amonut": 1}')[2]


def test_a_standing_approval_counts_in_the_tester_but_never_in_its_test(site, judge):
    site.permit("git_read", "ask")
    tool, until = Tool.objects.get(name="git_read"), datetime(2099, 1, 1, tzinfo=UTC)
    clerk = User.objects.get(username="clerk")
    StandingApproval.objects.create(user=clerk, tool=tool, definition_digest=tool.definition_digest, expires_at=until)
    new_version()
    assert judge("git_read")[:2] == ("allow", None)
    assert judge("git_read", offline="on")[1]["expect"] == "ask"
