"""A quoted value is converted before anything judges or shows it."""

from chatapp.calls.models import ToolCall
from tests.support.client import HTTP
from tests.support.data import code
from tests.support.site import REFUND
from tests.support.streams import answer, calls

QUOTED = {"order_id": "7", "amount": "20"}


def test_the_rule_the_card_and_the_tool_all_get_the_number(site, clerk, model, service):
    site.rule("args.amount > 100", "deny")
    model.script(calls(("refund", QUOTED), ("refund", QUOTED | {"amount": "500"})), answer())
    chat = clerk.ask()
    assert chat.statuses == ["pending", "blocked"]
    assert chat.calls[0]["arguments"] == {"order_id": "7", "amount": 20}
    chat.approve(0).rest()
    assert [each.raw for each in service.requests] == [b'{"amount":20}']


def test_a_quoted_repeat_is_a_repeat(site, clerk, model):
    site.tool("pay", "allow", trusted=True)
    model.script(calls(("pay", REFUND), ("pay", REFUND | {"amount": "20"})), answer())
    assert clerk.ask().statuses == ["succeeded", "pending"]


def test_code_may_propose_a_quoted_value(site, clerk, model):
    site.permit("run_python", "allow")
    model.script(code(f"propose('refund', {QUOTED})"), answer())
    assert clerk.ask().calls[-1]["arguments"]["amount"] == 20


def test_an_edit_is_taken_as_it_was_typed(site, clerk, model, service):
    model.script(calls(("refund", REFUND)), answer())
    reply = clerk.decide(clerk.ask().calls[0], arguments=QUOTED)
    assert (reply.status_code, service.requests) == (422, [])
    assert "must be a number" in reply.text


def test_a_number_is_never_rounded(site, clerk, model):
    amounts = ['"1234567890123456.78"', "1234567890123456.78", "1e-999", "0.10000000000000001", '"19.90"']
    model.script(calls(*(("refund", f'{{"order_id": "7", "amount": {each}}}') for each in amounts)), answer())
    chat = clerk.ask()
    assert chat.statuses == ["invalid"] * 3 + ["pending"] * 2
    assert "more digits" in chat.calls[1]["notice"]


def test_a_clients_number_and_an_edits_are_never_rounded(site, server, clerk, model):
    def send(path, body, amount):
        content = body.replace("ARGUMENTS", f'"arguments": {{"order_id": "7", "amount": {amount}}}')
        headers = {"Content-Type": "application/json", "Accept": "application/json", "Prefer": "wait=0"}
        return HTTP.post(server.url + path, content=content, headers=clerk.headers | headers)

    model.script(calls(("refund", REFUND)), answer())
    [call] = clerk.ask().calls
    requests = [
        ("/api/tool-calls", '{"tool": "refund", ARGUMENTS}'),
        ("/mcp", '{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "refund", ARGUMENTS}}'),
        (f"/api/tool-calls/{call['id']}/decision", '{"decision": "approve", ARGUMENTS}'),
    ]
    refusals = [send(*each, "1234567890123456.78") for each in requests]
    assert [each.status_code for each in refusals] == [422, 400, 422]
    assert all("more digits" in each.text for each in refusals)
    assert ToolCall.objects.get().status == "pending"
    assert [send(*each, f"19.9{number}").status_code for number, each in enumerate(requests)] == [200] * 3
