"""No run without authority, and what was approved is what runs."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from chatapp.calls.models import Approval, ToolCall
from chatapp.catalog.models import Tool
from tests.support.forging import marking_approved
from tests.support.server import until
from tests.support.site import REFUND
from tests.support.streams import answer, calls, finish, stream, text, thought

OTHER = {"order_id": "B2", "amount": 5}


@pytest.fixture
def waiting(clerk, model):
    model.script(calls(("refund", REFUND)), answer())
    return clerk.ask()


def offered(model):
    return [tool["function"]["name"] for tool in model.requests[-1].body["tools"]]


def test_an_approved_call_runs_with_the_arguments_that_were_shown(waiting, service, model):
    [call] = waiting.calls
    assert (call["status"], call["arguments"], service.requests) == ("pending", REFUND, [])
    assert call["destination"] == f"Sends a POST to {service.url}/orders/A1/refund"
    assert call["reason"] == "Members of “support” must approve each of their own calls of this tool."
    assert waiting.approve().rest().statuses == ["succeeded"]
    assert [(seen.path, seen.body) for seen in service.requests] == [("/orders/A1/refund", {"amount": 20})]
    assert model.results() == ['{"receipt": "R-1"}']
    approval, stored = Approval.objects.get(), ToolCall.objects.get()
    assert (approval.user.username, approval.stage, approval.credential[:6]) == ("clerk", "user", "token ")
    assert (approval.arguments_digest, approval.definition_digest) == (
        stored.arguments_digest,
        stored.tool.definition_digest,
    )


def test_a_denial_runs_nothing_and_its_reason_reaches_the_model(waiting, clerk, service, model):
    assert clerk.decide(waiting.calls[0], "deny", reason="Wrong order").json()["status"] == "denied"
    assert (waiting.rest().last["text"], service.requests) == ("Done.", [])
    assert json.loads(model.results()[0])["reason"] == "Wrong order"


@pytest.mark.parametrize("username", ["clerk", "admin"])
def test_a_tool_without_permission_is_not_offered_not_run_and_not_described(server, site, model, service, username):
    site.tool("erase", level=None)
    model.script(calls(("erase", REFUND), ("erase", {}), ("imagined", {})), answer())
    assert site.client(username).ask().statuses == ["blocked", "blocked", "invalid"]
    assert ("erase" in offered(model), service.requests) == (False, [])
    assert all("No tool named" in result for result in model.results())


def test_the_clock_ships_at_ask_for_everyone(server, site, model):
    model.script(calls(("current_time", {"timezone": "Asia/Tokyo"}), ("current_time", {"timezone": "../x"})), answer())
    chat = site.client("reviewer").ask()
    assert (offered(model), chat.statuses) == (["current_time"], ["pending", "pending"])
    assert chat.approve(0).approve(1).rest().statuses == ["succeeded", "failed"]
    assert json.loads(model.results()[0])["time"].endswith("+09:00")


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ('[[permissions]]\ntool = "refund"\nlevel = "deny"', "is denied"),
        ("[users.clerk]\ngroups = []", "permission"),
        ("[tools.refund]\nenabled = false", "turned this tool off"),
    ],
)
def test_authority_that_is_withdrawn_while_the_card_is_open_stops_the_call(waiting, site, service, change, why):
    site.apply(change)
    assert (waiting.approve().rest().statuses, service.requests) == (["blocked"], [])
    assert why in waiting.calls[0]["notice"]


def test_a_call_whose_tool_is_deleted_cannot_be_approved_and_is_blocked(waiting, service):
    [call] = waiting.calls
    Tool.objects.filter(name="refund").delete()
    assert waiting.client.decide(call).status_code == 409
    until(lambda: waiting.state == "idle")
    assert (waiting.statuses, service.requests) == (["blocked"], [])
    assert "removed this tool" in waiting.calls[0]["notice"]


@pytest.mark.parametrize(
    "flaw",
    [
        {},
        {"approved": False},
        {"arguments_digest": "0"},
        {"definition_digest": "0"},
        {"user": "colleague"},
        {"stage": "countersign"},
    ],
)
def test_a_call_that_is_marked_approved_runs_only_with_a_fitting_approval(waiting, service, flaw):
    with marking_approved() as call:
        row = {"approved": True, "arguments_digest": call.arguments_digest, "definition_digest": call.definition_digest}
        user = type(call.user).objects.get(username=flaw.get("user", "clerk"))
        Approval.objects.create(call=call, **row | flaw | {"user": user})
    assert (waiting.rest().statuses, len(service.requests)) == ((["pending"], 0) if flaw else (["succeeded"], 1))


def test_arguments_that_change_after_the_approval_do_not_run(waiting, service):
    with marking_approved() as call:
        digests = {"arguments_digest": call.arguments_digest, "definition_digest": call.definition_digest}
        Approval.objects.create(call=call, user=call.user, approved=True, **digests)
        ToolCall.objects.update(arguments='{"order_id":"A1","amount":2000}')
    assert (waiting.rest().statuses, service.requests) == (["pending"], [])


def test_a_changed_tool_needs_a_fresh_look(waiting, clerk, site, service):
    [before] = waiting.calls
    site.apply(f'[tools.refund]\nurl = "{service.url}/elsewhere/{{order_id}}"')
    [after] = waiting.calls
    assert (after["redefined"], after["destination"]) == (True, f"Sends a POST to {service.url}/elsewhere/A1")
    assert [clerk.decide(before, **more).status_code for more in ({}, {"digest": before["digest"]})] == [409, 409]
    assert clerk.decide(after, digest=after["digest"]).is_success
    assert (waiting.rest().statuses, service.requests[0].path) == (["succeeded"], "/elsewhere/A1")


def test_of_racing_decisions_one_wins(waiting, clerk, service):
    [call] = waiting.calls
    with ThreadPoolExecutor(10) as pool:
        replies = list(pool.map(lambda decision: clerk.decide(call, decision), ["approve", "deny"] * 5))
    assert sorted(reply.status_code for reply in replies) == [200] + [409] * 9
    assert (waiting.rest().statuses == ["succeeded"]) == len(service.requests) == Approval.objects.get().approved


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ('{"order_id":"A1"', "not valid JSON"),
        ("{}", "“order_id” is required"),
        ('{"order_id":"A1","amount":1,"amount":9}', "“amount” is given twice"),
        ('{"order_id":"A1","amount":1,"admin":true}', "admin: there is no such argument"),
        ('{"order_id":"..","amount":1}', "“order_id” cannot be part of an address"),
    ],
)
def test_bad_arguments_bother_nobody_and_the_model_is_told_what_is_wrong(clerk, model, service, arguments, told):
    model.script(calls(("refund", arguments)), answer())
    chat = clerk.ask()
    assert (chat.state, chat.statuses, service.requests) == ("idle", ["invalid"], [])
    assert told in json.loads(model.results()[0])["message"]


@pytest.mark.parametrize("cut", ['{"timez', ""])
def test_a_call_that_the_output_cap_cut_off_is_invalid(clerk, model, cut):
    model.script(calls(("refund", REFUND), ("current_time", cut), reason="length"))
    chat = clerk.ask()
    assert chat.statuses == ["pending", "invalid"]
    assert "output cap" in chat.calls[1]["notice"]


def test_a_call_that_is_written_as_text_is_only_text(clerk, site, model, service):
    site.permit("refund", "allow", group="support")
    written = f"<tool_call>refund {json.dumps(REFUND)}</tool_call>"
    model.script(stream(text(written), finish()))
    reply = clerk.ask().last
    assert (reply["text"], reply["tool_calls"], service.requests) == (written, [], [])
    assert reply["notice"] == "The model wrote a tool call as text. No tool ran."
    model.script(stream(thought(written), text("It has been refunded."), finish()))
    assert ("ran no tool" in clerk.ask().last["notice"], service.requests) == (True, [])


def test_two_calls_of_one_tool_each_run_once(clerk, model, service):
    model.script(calls(("refund", REFUND), ("refund", OTHER)), answer())
    assert clerk.ask().approve(0).approve(1).rest().statuses == ["succeeded", "succeeded"]
    assert sorted(seen.path for seen in service.requests) == ["/orders/A1/refund", "/orders/B2/refund"]


def test_approving_one_call_releases_no_other(clerk, model, service):
    model.script(calls(*(("refund", {"order_id": "A1", "amount": amount}) for amount in (1, 2, 3))))
    chat = clerk.ask().approve(0).rest()
    assert (chat.state, chat.statuses) == ("waiting", ["succeeded", "pending", "pending"])
    assert [seen.body for seen in service.requests] == [{"amount": 1}]


def test_the_model_resumes_once_with_each_result_in_its_own_order(clerk, site, model):
    site.tool("lookup", "allow", method="GET")
    model.script(calls(("refund", REFUND), ("lookup", REFUND), ("refund", OTHER)), answer())
    chat = clerk.ask()
    assert chat.statuses == ["pending", "succeeded", "pending"]
    assert (chat.approve(2).rest().state, len(model.requests)) == ("waiting", 1)
    clerk.decide(chat.calls[0], "deny")
    assert (chat.rest().state, len(model.requests)) == ("idle", 2)
    assert ["denied" in result for result in model.results()] == [True, False, False]


def test_a_repeated_write_always_asks_and_says_why(clerk, site, model, service):
    site.tool("refund", "allow", trusted=True)
    same = '{"amount": 20.0, "order_id": "A1"}'
    model.script(calls(("refund", REFUND), ("refund", same)), calls(("refund", OTHER), ("refund", same)))
    chat = clerk.ask()
    clerk.decide(chat.calls[1], "deny")
    until(lambda: chat.statuses == ["succeeded", "denied", "succeeded", "pending"])
    for call in (chat.calls[1], chat.calls[3]):
        assert call["warning"]
        assert "identical call has already been started" in call["reason"]
    assert len(service.requests) == 2


def test_a_repeated_read_does_not_ask(clerk, site, model):
    site.tool("lookup", "allow", method="GET")
    model.script(calls(("lookup", REFUND), ("lookup", REFUND)), calls(("lookup", REFUND)), answer())
    assert clerk.ask().statuses == ["succeeded"] * 3


@pytest.mark.parametrize(("trusted", "status"), [(False, "pending"), (True, "succeeded")])
def test_after_an_untrusted_result_an_allowed_write_asks_also_in_later_turns(clerk, site, model, trusted, status):
    site.tool("read_mail", "allow", method="GET", trusted=trusted)
    site.permit("refund", "allow", group="support")
    model.script(calls(("read_mail", REFUND)), answer(), calls(("refund", REFUND)), answer())
    chat = clerk.ask().send("Go on.").rest()
    assert chat.statuses == ["succeeded", status]
    assert ("“Read mail · A1”" in chat.calls[1]["reason"]) is not trusted


def test_a_waiting_call_that_no_longer_fits_its_tool_ends_and_the_model_goes_on(waiting, site):
    site.tool("refund", parameters={"type": "object", "properties": {"order_id": {}}, "required": ["order_id"]})
    assert (waiting.rest().statuses, waiting.last["text"]) == (["invalid"], "Done.")


def test_once_its_twin_is_denied_a_call_is_no_repeat(clerk, model):
    model.script(calls(("refund", REFUND), ("refund", REFUND)))
    chat = clerk.ask()
    assert [call["warning"] for call in chat.calls] == [False, True]
    clerk.decide(chat.calls[0], "deny")
    assert not chat.calls[1]["warning"]


@pytest.mark.parametrize(("column", "value"), [("arguments", "{"), ("reason", "["), ("needs", "[1]")])
def test_a_damaged_call_does_not_hide_its_conversation(site, clerk, model, column, value):
    site.permit("refund", "allow", group="support")
    model.script(calls(("refund", REFUND), ("refund", REFUND | {"amount": 5})), answer("Both are paid."))
    chat = clerk.ask()
    with connection.cursor() as cursor:
        cursor.execute(f"UPDATE {ToolCall._meta.db_table} SET {column} = %s WHERE position = 0", [value])
    assert (chat.statuses, chat.last["text"]) == (["unknown", "succeeded"], "Both are paid.")
    assert "damaged" in chat.calls[0]["notice"]
