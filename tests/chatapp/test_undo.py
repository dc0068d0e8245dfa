"""An undo is a new call through the same gate."""

import pytest

from chatapp.review.verification import integrity
from tests.support.peers import DROP, Response, json_response
from tests.support.server import until
from tests.support.signing import add_links, refunds
from tests.support.streams import answer


@pytest.fixture
def shop(site):
    yield add_links(site)
    assert list(integrity.verify())


@pytest.fixture
def chat(site, shop, clerk, model):
    site.rule("total('amount', '24h') > 1000", "deny")
    model.script(refunds(900), answer())
    return clerk.ask().approve().rest()


def undo(chat, client=None):
    return (client or chat.client).request("POST", f"/tool-calls/{chat.calls[0]['id']}/undo", {})


def run_undo(chat, status):
    chat.client.decide(asked := undo(chat).json()).raise_for_status()
    until(lambda: chat.calls[0]["undo"]["status"] == status)
    return asked


def passes_the_total(chat, model):
    model.script(refunds(800), answer())
    return chat.client.ask().statuses == ["pending"]


def test_it_always_asks_runs_once_frees_the_total_and_the_model_is_told(chat, shop, model):
    with chat.watch() as watcher:
        asked = undo(chat).json()
        assert (asked["status"], asked["arguments"], asked["may_stand"]) == ("pending", {"receipt": "R-A0"}, False)
        assert (asked["undoes"], chat.calls[0]["undo"], chat.calls[0]["may_undo"]) == (
            chat.calls[0]["id"],
            asked,
            False,
        )
        assert (undo(chat).status_code, chat.state, passes_the_total(chat, model)) == (409, "idle", False)
        chat.client.decide(asked).raise_for_status()
        until(lambda: chat.calls[0]["undone"])
        watcher.read_until(lambda: watcher.view == chat.snapshot())
    assert (undo(chat).status_code, shop.paths("void"), passes_the_total(chat, model)) == (409, ["R-A0"], True)
    assert chat.client.request("POST", f"/tool-calls/{asked['id']}/undo", {}).status_code == 409
    model.queue.clear()
    model.script(answer(), answer())
    chat.send("And now?").rest().send("And then?").rest()
    assert str(model.last["messages"]).count("That has ended as succeeded") == 1


def test_it_can_be_asked_for_again_only_after_it_had_no_effect(site, chat, shop):
    chat.client.decide(undo(chat).json(), "deny")
    shop.replies["void"] = json_response({}, 422)
    run_undo(chat, "failed")
    shop.replies["void"] = Response([b"{", DROP])
    doubtful = run_undo(chat, "unknown")
    assert (undo(chat).status_code, chat.calls[0]["undone"]) == (409, False)
    for finding, undone in (("done", True), ("not_done", False)):
        body = {"settlement": finding, "note": "The bank says so."}
        site.client("reviewer").ok("POST", f"/review/tool-calls/{doubtful['id']}/settlement", body)
        assert (chat.calls[0]["undone"], chat.calls[0]["may_undo"]) == (undone, not undone)
    assert undo(chat).json()["status"] == "pending"


def test_it_is_judged_like_any_call_and_cannot_be_edited(site, chat, shop):
    site.permit("void", "deny", group="support")
    assert undo(chat).json()["status"] == "blocked"
    site.permit("void", "countersign", group="support", approvers="finance")
    asked, signer = undo(chat).json(), site.client("signer")
    assert chat.client.decide(asked, arguments={"receipt": "R-other"}).status_code == 422
    chat.client.decide(asked).raise_for_status()
    [item] = signer.ok("GET", "/approvals")["items"]
    assert (item["message"], shop.paths("void")) == ("Undo: Refund 900 on A0", [])
    signer.decide(item["call"]).raise_for_status()
    until(lambda: chat.calls[0]["undone"])


def test_only_its_own_user_undoes_a_call_that_has_succeeded_and_fits(site, chat, shop, model):
    assert undo(chat, site.client("colleague")).status_code == 404
    assert undo(chat, site.client("clerk", "approve")).status_code == 403
    model.script(refunds(1), answer())
    other = chat.client.ask()
    assert undo(other).status_code == 409
    shop.replies["refund"] = json_response({"id": 7})
    refused = undo(other.approve().rest())
    assert (refused.status_code, "'receipt' is missing" in refused.text) == (422, True)
    site.apply("[tools.refund]\nundo = false")
    assert undo(chat).status_code == 409


def test_an_undo_with_a_preview_of_its_own_and_one_in_a_deleted_conversation(site, chat, shop, model):
    site.apply("""[tools.void]\npreview = { tool = "order", arguments = { order_id = "args.receipt.trim()" } }""")
    asked = undo(chat).json()
    until(lambda: chat.calls[0]["undo"]["status"] == "pending")
    assert chat.calls[0]["undo"]["preview"]["status"] == "succeeded"
    chat.client.ok("DELETE", chat.path)
    chat.post("restore")
    assert (chat.calls[0]["undo"]["status"], chat.client.decide(asked).status_code) == ("cancelled", 409)


def test_a_doubtful_undo_that_turns_out_done_bars_a_second_and_the_model_hears_each_turn_of_it(site, chat, shop, model):
    def news_after(finding):
        if finding:
            body = {"settlement": finding, "note": "The bank says so."}
            site.client("reviewer").ok("POST", f"/review/tool-calls/{first['id']}/settlement", body)
        model.script(answer())
        chat.send("And?").rest()
        return model.last["messages"][-1]["content"]

    shop.replies["void"] = Response([b"{", DROP])
    first = run_undo(chat, "unknown")
    assert ("ended as unknown" in news_after(None), "had no effect" in news_after("not_done")) == (True, True)
    second = undo(chat).json()
    assert "took effect" in news_after("done")
    assert chat.client.decide(second).json()["status"] == "blocked"
    assert (chat.calls[0]["undone"], chat.calls[0]["may_undo"], len(shop.paths("void"))) == (True, False, 1)


def test_the_credential_that_made_a_call_cannot_approve_its_undo(site, shop, clerk):
    maker = site.client("clerk")
    call = maker.ok("POST", "/tool-calls", {"tool": "refund", "arguments": {"order_id": "A0", "amount": 5}})
    address = f"/tool-calls/{call['id']}"
    until(lambda: clerk.ok("GET", address)["status"] == "pending")
    clerk.decide(clerk.ok("GET", address)).raise_for_status()
    until(lambda: clerk.ok("GET", address)["status"] == "succeeded")
    asked = maker.ok("POST", f"{address}/undo", {})
    assert (maker.decide(asked).status_code, clerk.decide(asked).status_code) == (403, 200)
    until(lambda: clerk.ok("GET", address)["undo"]["status"] == "succeeded")
