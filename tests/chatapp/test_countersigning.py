"""Rules, a second signature, edits, standing approvals and expiry, through the API."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from chatapp.accounts.models import Group, User
from chatapp.audit.versions import current_config, new_version
from chatapp.calls.judging import totals
from chatapp.calls.models import Approval, Series, StandingApproval, ToolCall
from chatapp.catalog.models import Tool
from chatapp.permissions.access import permitted_tools
from chatapp.permissions.models import Permission, Rule
from tests.support.client import next_frame
from tests.support.forging import marking_approved
from tests.support.pages import visitor
from tests.support.peers import Response, json_response
from tests.support.server import until
from tests.support.site import REFUND
from tests.support.streams import answer, calls

LONG_AGO = "2000-01-01T00:00Z"


def refund(amount):
    return {"order_id": "A1", "amount": amount}


@pytest.fixture
def ask(clerk, model):
    def ask(amount, tool="refund", chat=None, client=clerk):
        model.queue.clear()
        model.script(calls((tool, refund(amount))), answer())
        return (chat or client.chat()).send().rest()

    return ask


@pytest.fixture
def signer(server, site):
    site.rule("args.amount > 500")
    return site.client("signer")


@pytest.fixture
def awaiting(signer, ask):
    return ask(900).approve()


def test_the_signer_sees_the_call_and_its_message_and_nothing_else(awaiting, signer, site, service):
    [call] = awaiting.calls
    assert (awaiting.state, call["status"], call["awaited"], service.requests) == (
        "waiting",
        "awaiting_countersign",
        ["finance"],
        [],
    )
    [item] = signer.ok("GET", "/approvals")["items"]
    assert (item["user"], item["message"], item["call"]["arguments"]) == (
        "clerk",
        "Refund 20 on order A1.",
        refund(900),
    )
    assert "rule “large”" in item["call"]["reason"]
    assert [signer.request("GET", path).status_code for path in (awaiting.path, f"/tool-calls/{call['id']}/form")] == [
        404,
        404,
    ]
    assert [site.client(name).decide(call).status_code for name in ("colleague", "admin")] == [404, 404]
    assert site.client("signer", "chat").decide(call).status_code == 403
    assert signer.decide(call, arguments=refund(901)).status_code == 422
    assert (signer.decide(call).json()["result"], signer.decide(call).status_code) == (None, 409)
    assert (awaiting.rest().statuses, len(service.requests), signer.ok("GET", "/approvals")["count"]) == (
        ["succeeded"],
        1,
        0,
    )


def test_a_signer_cannot_go_first(signer, ask):
    assert signer.decide(ask(900).calls[0]).status_code == 409


def test_nobody_signs_their_own_call(awaiting, clerk, site, service):
    site.apply('[users.clerk]\ngroups = ["support", "finance"]\nadmin = true')
    assert (clerk.decide(awaiting.calls[0]).status_code, clerk.ok("GET", "/approvals")["count"]) == (409, 0)
    sign_behind_the_api("clerk")
    assert (awaiting.rest().statuses, service.requests) == (["awaiting_countersign"], [])


def sign_behind_the_api(username):
    """Leaves the call as a signature would, just before the runner starts it."""
    user, group = User.objects.get(username=username), Group.objects.get(name="finance")
    with marking_approved() as call:
        digests = {"arguments_digest": call.arguments_digest, "definition_digest": call.definition_digest}
        Approval.objects.create(call=call, user=user, stage="countersign", group=group, approved=True, **digests)


@pytest.mark.parametrize(
    ("change", "status"),
    [("", "succeeded"), ("groups = []", "awaiting_countersign"), ("active = false", "awaiting_countersign")],
)
def test_a_signer_who_has_left_by_the_start_does_not_count(awaiting, site, change, status):
    site.apply(f'[users.colleague]\ngroups = ["finance"]\n[users.signer]\n{change}')
    sign_behind_the_api("signer")
    assert awaiting.rest().statuses == [status]


def test_a_countersignature_does_not_stand_in_for_the_users_own_approval(signer, ask, service):
    chat = ask(900)
    sign_behind_the_api("signer")
    assert (chat.rest().statuses, service.requests) == (["pending"], [])


def test_each_group_must_sign_and_a_denial_reaches_the_model(signer, ask, site, model, service):
    site.apply('[users.colleague]\ngroups = ["legal"]')
    site.permit("refund", "countersign", approvers="legal")
    chat = ask(900).approve()
    assert signer.decide(chat.calls[0]).json()["awaited"] == ["legal"]
    assert (signer.decide(chat.calls[0]).status_code, signer.ok("GET", "/approvals")["count"]) == (409, 0)
    site.client("colleague").decide(chat.calls[0], "deny", reason="No contract")
    assert (chat.rest().statuses, service.requests, "No contract" in model.results()[0]) == (["denied"], [], True)


def test_with_nobody_else_to_sign_the_call_is_blocked_saying_so(signer, ask, site):
    site.apply('[users.signer]\nactive = false\n[users.clerk]\ngroups = ["support", "finance"]')
    [call] = ask(900).calls
    assert (call["status"], "nobody else who could sign" in call["notice"]) == ("blocked", True)


def test_the_requester_withdraws_and_the_badge_follows(signer, ask, clerk):
    with signer.socket() as socket:
        socket.send('{"type": "watch_user"}')
        counts = iter(lambda: next_frame(socket, "approvals")["count"], None)
        assert next(counts) == 0
        chat = ask(900).approve()
        assert next(counts) == 1
        path = f"/tool-calls/{chat.calls[0]['id']}/withdraw"
        assert (signer.request("POST", path).status_code, clerk.ok("POST", path)["status"], next(counts)) == (
            409,
            "cancelled",
            0,
        )
    assert signer.decide(chat.calls[0]).status_code == 409


def test_a_redefined_tool_sends_a_call_back_to_its_user(awaiting, signer, site, service):
    site.tool("refund", url=f"{service.url}/elsewhere")
    assert (awaiting.statuses, signer.decide(awaiting.calls[0]).status_code) == (["pending"], 409)


def test_a_waiting_call_expires_and_the_model_does_not_go_on_alone(awaiting, signer, model):
    assert timedelta(hours=23) < ToolCall.objects.get().expires_at - timezone.now() <= timedelta(hours=24)
    ToolCall.objects.update(expires_at=LONG_AGO)
    assert signer.decide(awaiting.calls[0]).status_code == 409
    until(lambda: awaiting.state == "idle")
    assert (awaiting.statuses, len(model.requests)) == (["expired"], 1)
    assert awaiting.post("regenerate").rest().last["text"] == "Done."


def test_a_call_that_was_approved_long_ago_does_not_start(awaiting, service):
    with transaction.atomic():  # so that the sweep sees neither change alone
        sign_behind_the_api("signer")
        ToolCall.objects.update(expires_at=LONG_AGO)
    assert (awaiting.rest().statuses, service.requests) == (["expired"], [])


@pytest.mark.parametrize(("expires", "status"), [(0, "blocked"), (1, "succeeded")])
def test_a_permission_ends_on_its_date(site, ask, expires, status):
    chat = ask(1)
    until(lambda: (timezone.now() + timedelta(seconds=20)).date() == timezone.now().date())  # clear of midnight
    site.permit("refund", "ask", group="support", expires=timezone.now().date() + timedelta(expires))
    assert chat.approve().rest().statuses == [status]


@pytest.mark.parametrize("whose", ["", ", 'everyone'"])
def test_twenty_calls_that_race_for_the_last_of_a_total_let_through_only_what_fits(clerk, site, model, service, whose):
    site.rule(f"total('amount', '24h'{whose}) > 700", "deny")
    model.script(*[calls(("refund", refund(100)))] * 20)
    clients = [clerk, site.client("colleague") if whose else clerk] * 10
    chats = [client.ask() for client in clients]
    service.script(*[Response([hold := threading.Event(), b"{}"])] * 20)
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda chat: chat.approve(), chats))
    until(lambda: not ToolCall.objects.filter(status="approved").exists())
    hold.set()
    assert sorted(chat.rest().statuses[0] for chat in chats) == ["blocked"] * 13 + ["succeeded"] * 7
    assert len(service.requests) == 7


def test_a_total_counts_what_may_have_taken_effect_within_its_window_for_its_user(ask, site, service):
    site.permit("refund", "allow", group="support")
    site.rule("total('amount', '24h') > 100", "ask")
    service.script(json_response({}, 422), json_response({}, 500))
    assert [ask(amount).statuses[0] for amount in (90, 90, 10, 1)] == ["failed", "unknown", "succeeded", "pending"]
    assert ask(100, client=site.client("colleague")).statuses == ["succeeded"]
    with transaction.atomic():
        totals.lock(ToolCall.objects.values_list("tool", flat=True))  # or the sweep may be summing the old times
        ToolCall.objects.filter(status="unknown").update(started_at=timezone.now() - timedelta(hours=25))
        Series.objects.all().delete()
    assert ask(90).statuses == ["succeeded"]


def test_an_edit_runs_and_the_model_keeps_its_own_call_and_is_told(ask, clerk, model, service):
    chat = ask(10)
    refused = clerk.decide(chat.calls[0], arguments={"order_id": "A1", "amount": "one"})
    assert (refused.status_code, "amount" in refused.json()["detail"], chat.calls[0]["arguments"]) == (
        422,
        True,
        refund(10),
    )
    twice = b'{"decision": "approve", "arguments": {"order_id": "A1", "amount": 1, "amount": 9}}'
    assert clerk.request("POST", f"/tool-calls/{chat.calls[0]['id']}/decision", content=twice).status_code == 422
    clerk.decide(chat.calls[0], arguments=refund(1))
    [call] = chat.rest().calls
    assert ([seen.body for seen in service.requests], [row["was"] for row in call["shown"]]) == (
        [{"amount": 1}],
        [None, "10"],
    )
    assert json.loads(model.last["messages"][-2]["tool_calls"][0]["function"]["arguments"]) == refund(10)
    assert model.results()[0].startswith(
        '[The user edited this call, on purpose. Its arguments were instead: {"order_id":"A1","amount":1}]'
    )


def test_an_edit_is_judged_afresh_and_one_that_is_forbidden_leaves_the_call_as_it_was(signer, ask, clerk, site):
    site.rule("args.amount > 10000", "deny", "huge")
    [call] = (chat := ask(1)).calls
    refused = clerk.decide(call, arguments=refund(20_000))
    assert (refused.status_code, chat.calls) == (422, [call])
    assert "“huge” forbids this call. The call still waits" in refused.json()["detail"]
    assert clerk.decide(call, arguments=refund(900)).json()["status"] == "awaiting_countersign"


def test_a_signer_can_read_what_became_of_a_call_but_not_its_result(signer, ask, clerk):
    path = f"/tool-calls/{(chat := ask(900)).calls[0]['id']}"
    assert signer.request("GET", path).status_code == 404
    signer.decide(chat.approve().calls[0])
    assert chat.rest().calls == [clerk.ok("GET", path)]
    assert signer.ok("GET", path) == chat.calls[0] | {"result": None, "conversation": None}


def test_an_edit_that_repeats_a_write_is_shown_as_that_first(ask, clerk, service):
    chat = ask(2, chat=ask(1).approve().rest())
    edited = clerk.decide(chat.calls[1], arguments=refund(1)).json()
    assert (edited["status"], edited["warning"], len(service.requests)) == ("pending", True, 1)
    assert chat.approve().rest().statuses == ["succeeded", "succeeded"]


@pytest.mark.parametrize("within", ["conversation", "30d"])
@pytest.mark.parametrize("arguments", ["any", "exact"])
def test_a_standing_approval_covers_what_it_says_and_no_more(ask, clerk, site, within, arguments):
    site.tool("lookup", method="GET")
    chat = ask(1, "lookup")
    assert clerk.decide(chat.calls[0], standing={"within": within, "arguments": arguments}).is_success
    chat.rest()
    tries = [(1, chat, clerk), (2, chat, clerk), (1, None, clerk), (1, None, site.client("colleague"))]
    unasked = [ask(amount, "lookup", where, who).statuses[-1] == "succeeded" for amount, where, who in tries]
    assert unasked == [True, arguments == "any", within == "30d", False]


@pytest.mark.parametrize(
    "end",
    [
        lambda site: None,
        lambda site: site.tool("refund", description="Another."),
        lambda site: (Tool.objects.filter(name="refund").update(description="Changed unseen."), new_version()),
        lambda site: site.apply("[tools.refund]\nstanding_approvals = false"),
        lambda site: site.rule("args.amount > 1", "ask"),
        lambda site: (StandingApproval.objects.update(expires_at=LONG_AGO), new_version()),
        lambda site: visitor("clerk").post(f"/settings/standing/{StandingApproval.objects.get().pk}/revoke"),
    ],
    ids=["holds", "redefined", "redefined unseen", "turned off", "rule", "expired", "revoked"],
)
def test_a_standing_approval_for_a_write_needs_an_administrator_and_can_end(ask, clerk, site, end, request):
    standing = {"within": "30d", "arguments": "any"}
    chat = ask(1)
    assert (clerk.decide(chat.calls[0], standing=standing).status_code, chat.statuses) == (422, ["pending"])
    site.apply("[tools.refund]\nstanding_approvals = true")
    assert clerk.decide(chat.calls[0], standing=standing).is_success
    chat.rest()
    visitor("colleague").post(f"/settings/standing/{StandingApproval.objects.get().pk}/revoke")
    end(site)
    assert ask(2).statuses == ["succeeded" if "holds" in request.node.name else "pending"]


@pytest.mark.parametrize(
    ("keys", "target", "status"),
    [
        ({}, "A2", "succeeded"),
        ({}, "https://evil.test/?secret", "pending"),
        ({"open_destination": True}, "evil.test", "pending"),
    ],
)
def test_a_result_cannot_send_data_elsewhere_unasked(clerk, site, model, service, keys, target, status):
    site.tool("mail", "allow", method="GET")
    site.tool("fetch", "allow", method="GET", url=f"{service.url}/fetch", **keys)
    model.script(calls(("mail", REFUND)), calls(("fetch", {"order_id": target, "amount": 1})), answer())
    call = clerk.ask().calls[1]
    assert (call["status"], "“Mail · A1”" in call["reason"]) == (status, status == "pending")


def test_listing_tools_takes_the_same_queries_at_any_size(ask, site):
    def queries():
        new_version()
        config, call = current_config(), ToolCall.objects.get()
        with CaptureQueriesContext(connection) as listing:
            permitted_tools(config, call.user_id)
        return len(listing)

    site.rule("total('amount', '24h') + count('1h', 'everyone') > 1")
    ask(5)
    few, clerk = queries(), User.objects.get(username="clerk")
    tools = Tool.objects.bulk_create(
        Tool(name=f"t{n}", description="T.", method="GET", url="http://127.0.0.1:9") for n in range(500)
    )
    groups = Group.objects.bulk_create(Group(name=f"g{n}") for n in range(50))
    for user in (clerk, User.objects.get(username="signer")):
        user.groups.add(*groups)
    tool = Tool.objects.get(name="refund")
    Permission.objects.bulk_create(
        Permission(tool=each, group=groups[n % 50]) for n, each in enumerate(tools + [tool] * 50)
    )
    whens = (f"total('amount', '{n + 1}h') > {n}" for n in range(200))
    Rule.objects.bulk_create(
        Rule(tool=tool, name=when, when=when, level="countersign", approvers=groups[n % 50])
        for n, when in enumerate(whens)
    )
    assert (queries(), len(permitted_tools(current_config(), clerk.pk))) == (few, 502)
