"""A fact that is missing, renamed or spelt another way never loosens a verdict."""

import json
from unittest.mock import patch

import pytest
from django.core.management import CommandError

from chatapp.accounts.models import Group, User
from chatapp.audit.models import Entry
from chatapp.audit.versions import new_version
from chatapp.calls import cards
from chatapp.calls.models import Approval, ToolCall
from chatapp.catalog.models import Connection, Tool, Toolset
from chatapp.conversations.actions import create_conversation
from chatapp.permissions.models import Rule
from chatapp.turns import actions
from tests.support.forms import open_form, words_of
from tests.support.mcp_server import HttpServer
from tests.support.pages import visitor
from tests.support.peers import json_response
from tests.support.server import free_port, until
from tests.support.site import ORDER
from tests.support.streams import answer, calls


def refund(amount):
    return {"order_id": "A1", "amount": amount}


@pytest.fixture
def ask(clerk, model):
    def ask(arguments, tool="refund", chat=None, client=clerk):
        model.queue.clear()
        model.script(calls((tool, arguments)), answer())
        return (chat or client.chat()).send().rest()

    return ask


@pytest.mark.parametrize("edit", [{"arguments": refund(21)}, {}], ids=["edited", "as it is"])
def test_an_approval_is_refused_if_its_tool_has_moved_before_the_card_could_follow(ask, clerk, service, edit):
    [call] = ask(refund(20)).calls
    Tool.objects.filter(name="refund").update(url=f"{service.url}/elsewhere/{{order_id}}")
    new_version()
    assert clerk.decide(call, digest=call["digest"], **edit).status_code == 409
    assert not Approval.objects.exists()


def test_a_rule_follows_its_group_through_a_rename_and_keeps_it_from_being_deleted(ask, site):
    site.apply('[users.clerk]\ngroups = ["support", "Trainees"]')
    site.rule("'trainees' in user.groups", "deny")
    assert ask(refund(1)).statuses == ["blocked"]
    admin, page = visitor("admin"), f"/admin/accounts/group/{Group.objects.get(name='Trainees').pk}"
    open_form(admin, f"{page}/change/").send(name="new hires")
    assert (Rule.objects.get().when, ask(refund(1)).statuses) == ("'new hires' in user.groups", ["blocked"])
    assert "Rule: large" in words_of(admin.post(f"{page}/delete/", {"post": "yes"}))
    assert Group.objects.filter(name="new hires").exists()
    with pytest.raises(CommandError, match="“trainees” is another name of the group “new hires”"):
        site.apply('[users.clerk]\ngroups = ["trainees"]')


def test_a_rule_follows_a_user_who_is_renamed(ask, site):
    site.rule("user.username in ['Clerk', 'someone']", "deny")
    user = User.objects.get(username="clerk")
    user.username = "ana"
    user.save()
    assert (Rule.objects.get().when, ask(refund(1)).statuses) == ("user.username in ['ana', 'someone']", ["blocked"])


def test_a_rule_cannot_name_a_group_that_does_not_exist(site):
    with pytest.raises(CommandError, match="column 1: there is no group “suport”"):
        site.rule("'suport' in user.groups", "deny")


def test_a_rule_on_an_address_holds_for_a_user_who_has_none(ask, site):
    site.rule("user.email.endsWith('@contractors.example')", "deny")
    assert ask(refund(1)).statuses == ["blocked"]
    site.apply('[users.clerk]\nemail = "clerk@Contractors.Example"')
    assert ask(refund(1)).statuses == ["blocked"]
    site.apply('[users.clerk]\nemail = "clerk@staff.example"')
    assert ask(refund(1)).statuses == ["pending"]


@pytest.mark.parametrize(
    ("earlier", "level", "reason"),
    [
        ("1950.00", "countersign", "the user's total of amount over 24h is 2,050."),
        ("1,950.00", "countersign", "amount is not a number in an earlier call"),
        ("19.50", "ask", "must approve"),
    ],
)
def test_an_earlier_amount_that_was_text_counts(ask, site, earlier, level, reason):
    site.tool("refund", parameters=ORDER | {"properties": {"order_id": {}, "amount": {"type": ["number", "string"]}}})
    assert ask(refund(earlier)).approve().rest().statuses == ["succeeded"]
    site.rule("total('amount', '24h') > 2000")
    [call] = ask(refund(100)).calls
    assert call["level"] == level
    assert reason in call["reason"]


@pytest.mark.parametrize(
    "when",
    [
        "timestamp(args.order_id).getHours() == 18",
        "timestamp(args.order_id).getHours('America/New_York') == 13",
        "args.amount * 1.15 >= 115",
    ],
)
def test_hours_and_amounts_are_what_a_person_would_work_out(ask, site, when):
    site.rule(when, "deny")
    [call] = ask({"order_id": "2027-01-01T13:30:00-05:00", "amount": 100}).calls
    assert call["reason"] == "The rule “large” forbids this call."


def test_a_tool_that_is_deleted_and_added_again_keeps_its_totals(ask, site):
    ask(refund(1950)).approve().rest()
    Tool.objects.get(name="refund").delete()
    site.tool("refund")
    site.rule("total('amount', '24h') > 2000")
    assert ask(refund(100)).calls[0]["level"] == "countersign"


def test_an_mcp_write_that_reports_an_error_counts_until_it_is_settled_as_not_done(ask, site, model):
    with HttpServer() as remote:
        site.apply(f'[toolsets.desk]\nurl = "{remote.url}"')
        site.permit("desk_fail", "allow")
        site.rule("count('1h') > 1", "ask", tool="desk_fail")
        [call] = ask({"text": "a"}, "desk_fail").calls
        assert "Part of the action may have taken effect" in model.results()[0]
        assert (call["status"], call["partial"]) == ("failed", True)
        assert ask({"text": "b"}, "desk_fail").statuses == ["pending"]
        reviewer = site.client("reviewer")
        assert reviewer.ok("GET", "/review/attention")["unknown"]["count"] == 0
        assert (
            'value="not_done"'
            in visitor("reviewer").get(f"/review/{ToolCall.objects.get(pk=call['id']).conversation_id}").text
        )
        reviewer.ok("POST", f"/review/tool-calls/{call['id']}/settlement", {"settlement": "not_done", "note": "Seen"})
        assert ask({"text": "c"}, "desk_fail").statuses == ["failed"]


@pytest.mark.parametrize(("place", "status"), [("www.example.net/page", "pending"), ("report.pdf", "succeeded")])
def test_after_untrusted_content_an_address_with_no_scheme_asks(ask, site, place, status):
    site.tool("lookup", "allow", method="GET")
    chat = ask(refund(1), "lookup")
    assert ask({"order_id": place, "amount": 1}, "lookup", chat).statuses == ["succeeded", status]


@pytest.fixture
def two_groups(site, ask):
    site.apply('[users.signer]\ngroups = ["finance", "legal"]\n[users.colleague]\ngroups = ["finance"]')
    site.rule("true")
    site.rule("true", name="contracts", approvers="legal")


def test_two_groups_need_two_people(two_groups, ask, site, service):
    chat, signer, colleague = ask(refund(1)).approve(), site.client("signer"), site.client("colleague")
    signed = signer.decide(chat.calls[0]).json()
    assert (signed["status"], signed["awaited"]) == ("awaiting_countersign", ["finance"])  # only they are in legal
    assert [each.ok("GET", "/approvals")["count"] for each in (signer, colleague)] == [0, 1]
    assert "different person" in signer.decide(signed).json()["detail"]
    colleague.decide(signed)
    assert (chat.rest().statuses, len(service.requests)) == (["succeeded"], 1)


def test_two_groups_with_one_person_between_them_block_the_call(two_groups, ask, site):
    site.apply("[users.colleague]\ngroups = []")
    [call] = ask(refund(1)).calls
    assert call["status"] == "blocked"
    assert "different person" in call["notice"]


def test_tools_are_held_when_their_source_changes_its_kind(ask, site, clerk):
    site.python_tools('@tool\ndef pay() -> str:\n    "Pays."\n    return "ok"', pay="ask")
    chat = ask({}, "py_pay")
    site.apply(f'[toolsets.py]\nmodule = ""\nurl = "http://127.0.0.1:{free_port()}/mcp"')
    until(lambda: chat.calls[0]["level"] == "deny")
    assert "is held" in chat.calls[0]["reason"]
    assert chat.approve().rest().statuses == ["blocked"]
    with HttpServer() as remote:
        remote.describe("pay", "Pays.")
        assert "py_pay has changed at its source" in site.apply(f'[toolsets.py]\nurl = "{remote.url}"')


def test_a_call_that_cannot_be_judged_holds_up_no_other_work_of_the_sweep(site, node, model, caplog):
    clerk, assess = User.objects.get(username="clerk"), cards.assess
    for amount in (1, 2, 3):
        model.script(calls(("refund", refund(amount))))
        actions.send(clerk, create_conversation(clerk, {}).id, actions.Question("Go."))
        node.settle()
    broken, overdue, other = ToolCall.objects.order_by("created_at")

    def failing(facts, call):
        if call == broken:
            raise KeyError("a fault of our own")
        return assess(facts, call)

    site.permit("refund", "deny", group="support")
    ToolCall.objects.filter(pk=overdue.pk).update(expires_at="2000-01-01T00:00Z")
    with patch.object(cards, "assess", failing):
        node.sweep()
        node.sweep()
    found = [ToolCall.objects.values_list("status", "level").get(pk=call.pk) for call in (broken, overdue, other)]
    assert found == [("pending", "ask"), ("expired", "ask"), ("pending", "deny")]
    assert caplog.text.count("could not be changed") == 1


def test_a_users_own_key_is_masked_only_in_their_own_calls(ask, site, service):
    toolset = Toolset.objects.create(name="desk", url="https://desk.example/mcp", sign_in="key", enabled=False)
    Connection.objects.create(user=User.objects.get(username="clerk"), toolset=toolset, key="already refunded")
    service.script(*[json_response("order A1 was already refunded")] * 2)
    results = [
        ask(refund(1), client=site.client(name)).approve().rest().calls[0]["result"] for name in ("colleague", "clerk")
    ]
    assert list(map(json.loads, results)) == ["order A1 was already refunded", "order A1 was [secret]"]


def test_a_turn_ends_once_the_same_call_has_been_invalid_three_times(clerk, model):
    model.script(calls(("refund", {"amount": 1})), *[calls(("refund", {}))] * 10)
    chat = clerk.ask()
    assert len(model.requests) == 4
    assert "the same call 3 times" in chat.last["error"]


def test_deactivation_ends_sessions_for_good(site):
    browser = visitor("clerk")
    site.apply("[users.clerk]\nactive = false")
    site.apply("[users.clerk]\nactive = true")
    assert browser.get("/api/conversations").status_code == 401


def test_an_account_that_exists_cannot_be_invited_and_only_an_unused_one_gets_a_new_link(server, site):
    site.client("clerk")
    admin, ids = visitor("admin"), dict(User.objects.values_list("username", "pk"))
    for name, words in (("Clerk", "clerk exists, and is in use"), ("signer", "signer exists, and has not been used")):
        reply = admin.post("/admin/invite/", {"username": name})
        assert words in words_of(reply)
        assert "/invitation/" not in reply.text
    links = ["/invitation/" in admin.post("/admin/invite/", {"renew": ids[name]}).text for name in ("clerk", "signer")]
    assert links == [False, True]


def test_counting_the_calls_that_a_rule_would_change_is_recorded_as_a_read(ask):
    ask(refund(900))
    form = {"name": "probe", "tool": Tool.objects.get(name="refund").pk, "level": "deny", "enabled": "on"}
    visitor("admin").post("/admin/permissions/rule/add/", form | {"when": "args.amount > 899", "_preview": ""})
    entry = Entry.objects.get(action="review.searched")
    assert (entry.actor, json.loads(entry.content)) == ("admin", {"when": "args.amount > 899", "rows": 1})
