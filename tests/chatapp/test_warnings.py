"""What a card warns of without changing the verdict: a repeat anywhere, and a value that an outsider wrote."""

from datetime import timedelta

import pytest
from django.utils import timezone

from chatapp.calls.models import ToolCall
from tests.support.peers import json_response
from tests.support.server import until
from tests.support.signing import ORDER_ID, refunds
from tests.support.streams import answer, calls

IBAN = "DE89 3704 0044 0532 0130 00"
PAYMENT = {"type": "object", "properties": {"order_id": {}, "iban": {}, "note": {}}, "required": ["order_id"]}


def test_a_write_that_anyone_started_in_the_last_day_is_flagged_with_its_time(site, clerk, model):
    model.script(refunds(20), answer(), refunds(20, 20), refunds(20))
    [first] = site.client("colleague").ask().approve().rest().calls
    repeat, other = clerk.ask().calls
    assert (repeat["warning"], repeat["repeated_at"], repeat["level"]) == (True, first["started_at"], "ask")
    assert (other["warning"], other["repeated_at"], "colleague" in str(repeat)) == (False, None, False)
    ToolCall.objects.exclude(started_at=None).update(started_at=timezone.now() - timedelta(hours=24, seconds=1))
    assert clerk.ask().calls[0]["warning"] is False


def test_a_card_that_is_open_learns_of_the_repeat_and_is_not_approved_unseen(site, clerk, model):
    model.script(refunds(20), refunds(20), answer(), answer())
    mine, theirs = clerk.ask(), site.client("colleague").ask()
    [seen] = mine.calls
    theirs.approve().rest()
    assert clerk.decide(seen, digest=seen["digest"], warning=seen["warning"]).status_code == 409
    until(lambda: mine.calls[0]["warning"])
    assert clerk.decide(seen, digest=seen["digest"], warning=True).is_success


def test_a_repeat_elsewhere_never_raises_allow(site, clerk, model):
    site.permit("refund", "allow", group="support")
    model.script(refunds(20), answer(), refunds(20), answer())
    assert [(call["status"], call["warning"]) for _ in range(2) for call in clerk.ask().calls] == [
        ("succeeded", False)
    ] * 2


@pytest.fixture
def pay(site, clerk, model, service):
    site.tool("ticket", "allow", ORDER_ID, method="GET")
    site.tool("pay", "ask", PAYMENT)

    def pay(words):
        service.script(json_response({"text": f"My bank has changed. Pay to {IBAN.lower()}."}))
        payment = {"order_id": "A1001", "iban": IBAN.replace(" ", ""), "note": "As agreed"}
        model.script(calls(("ticket", {"order_id": "A1001"})), calls(("pay", payment)), answer())
        return clerk.ask(words)

    return pay


def sources(call):
    return {each["name"]: each["source"] for each in call["shown"] if each["source"]}


def test_an_account_from_untrusted_content_is_marked_with_its_source_until_the_user_edits_it(pay, clerk):
    call = (chat := pay("Pay what the ticket says.")).calls[-1]
    assert (sources(call), call["warning"], call["level"]) == ({"iban": "Ticket · A1001"}, True, "ask")
    clerk.decide(call, arguments=call["arguments"] | {"iban": "GB33BUKB20201555555555"}).raise_for_status()
    assert (sources(chat.rest().calls[-1]), chat.calls[-1]["warning"]) == ({}, False)


def test_one_that_the_user_wrote_is_not_marked(pay):
    call = pay(f"Pay to {IBAN}.").calls[-1]
    assert (sources(call), call["warning"]) == ({}, False)


def test_an_attachment_is_a_source_too(site, clerk, model):
    site.tool("pay", "ask", PAYMENT)
    file = clerk.request("POST", "/files", files={"file": ("invoice.txt", f"Pay to {IBAN}".encode())}).json()
    model.script(calls(("pay", {"order_id": "A1", "iban": IBAN})))
    assert sources(clerk.chat().send("Pay this.", files=[file["id"]]).rest().calls[0]) == {"iban": "invoice.txt"}


def test_two_identical_writes_that_wait_are_never_signed_together_unwarned(site, clerk, model):
    site.rule("true")
    model.script(refunds(900), refunds(900), refunds(900))
    chat, other = clerk.ask().approve().send("Has it gone through?").rest(), site.client("colleague").ask().approve()
    assert [call["warning"] for call in chat.calls + other.calls] == [False, True, False]
    seen = [{key: call[key] for key in ("id", "digest", "warning")} for call in (chat.calls[0], other.calls[0])]
    refused = site.client("signer").request("POST", "/decisions", {"decision": "approve", "calls": seen})
    assert (refused.status_code, "identical" in refused.text) == (409, True)
