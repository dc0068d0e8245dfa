"""A call's effect is shown before the signature, and it runs only on the preview that was seen."""

import json
from functools import partial
from threading import Event

import pytest
from django.db import transaction
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.calls.models import ToolCall
from chatapp.calls.trying import try_tool, wait_for
from chatapp.catalog.models import Tool
from chatapp.common.errors import TooMany
from chatapp.review.verification import integrity
from tests.support.peers import Response, json_response
from tests.support.server import until
from tests.support.signing import add_links, decide_all, refunds
from tests.support.streams import answer, calls


@pytest.fixture
def shop(site):
    yield add_links(site)
    assert list(integrity.verify())


@pytest.fixture
def ask(shop, clerk, model):
    def ask(*amounts):
        model.script(refunds(*amounts), answer())
        return clerk.ask()

    return ask


def fields(call):
    return [(each["label"], each["was"], each["value"]) for each in call["preview"]["fields"]]


def test_the_shown_fields_are_on_the_card_and_are_read_again_before_the_start(ask, shop, model):
    [call] = (chat := ask(20)).calls
    assert (call["status"], json.loads(call["preview"]["result"])) == ("pending", {"total": 1000, "refunded": 0})
    assert (fields(call), call["summary"]) == ([("Total", None, "1000"), ("Refunded", None, "0")], "Refund 20 on A0")
    assert chat.approve().rest().statuses == ["succeeded"]
    assert [seen.path.split("/")[-1] for seen in shop.service.requests] == ["order", "order", "refund"]
    assert "refunded" not in json.dumps(model.last["messages"])
    previews = ToolCall.objects.filter(preview_of=call["id"])
    assert list(previews.values_list("name", "user__username", "status")) == [("order", "clerk", "succeeded")] * 2


def test_the_preview_of_a_tried_call_does_not_count_as_a_try(site, shop, clerk):
    site.apply("settings.max_messages_per_minute = 2")
    try_refund = partial(try_tool, User.objects.get(username="clerk"), "refund", '{"order_id": "A0", "amount": 5}')
    for _ in range(2):
        wait_for(try_refund(), 30)
    assert ToolCall.objects.exclude(preview_of=None).exists()
    with pytest.raises(TooMany):
        try_refund()


def test_a_change_sends_a_signed_call_back_and_no_old_signature_counts_again(site, ask, shop, clerk):
    site.rule("true")
    signer, chat = site.client("signer"), ask(20).approve()
    shop.refunded["A0"] = 300
    signer.decide(seen := chat.calls[0])
    [call] = chat.rest().calls
    assert (call["status"], call["warning"], fields(call)[1]) == ("pending", True, ("Refunded", "0", "300"))
    assert [clerk.decide(call).status_code, clerk.decide(call, digest=seen["digest"]).status_code] == [409, 409]
    clerk.decide(call, digest=call["digest"])
    shop.refunded["A0"] = 0  # as it was when both first agreed
    signer.decide(call, digest=call["digest"])
    assert (chat.rest().statuses, shop.paths("refund")) == (["pending"], [])
    for client in (clerk, signer):
        client.decide(call, digest=chat.calls[0]["digest"]).raise_for_status()
    assert chat.rest().statuses == ["succeeded"]


def test_a_rule_reads_the_preview_and_an_allowed_call_needs_only_one(site, ask, shop):
    site.permit("refund", "allow", group="support")
    site.rule("args.amount > preview.total - preview.refunded", "deny", message="Not more than is left.")
    shop.refunded.update({"A0": 990, "A1": 980})
    chat = ask(20, 20)
    assert (chat.statuses, shop.paths("refund")) == (["blocked", "succeeded"], ["A1"])
    assert chat.calls[0]["reason"] == "The rule “large” forbids this call. Not more than is left."
    before = len(shop.paths("order"))
    assert (ask(1).statuses, len(shop.paths("order")) - before) == (["succeeded"], 1)


def test_two_calls_on_one_order_take_turns_so_the_second_sees_the_first(shop, clerk, model):
    model.script(calls(*(("refund", {"order_id": "A0", "amount": amount}) for amount in (600, 700))))
    decide_all(clerk, (chat := clerk.ask()).calls).raise_for_status()
    assert (chat.rest().statuses, fields(chat.calls[1])[1]) == (["succeeded", "pending"], ("Refunded", "0", "600"))


@pytest.mark.parametrize(
    ("spoil", "status", "words"),
    [
        (lambda site, shop: shop.replies.update(order=json_response({}, 404)), "failed", "404"),
        (lambda site, shop: shop.replies.update(order=Response([b"Fine."])), "failed", "none of the fields"),
        (lambda site, shop: shop.replies.update(order=json_response({"total": "x" * 21_000})), "too_large", "20000"),
        (lambda site, shop: shop.replies.update(order=json_response({"other": "x" * 60_000})), "too_large", "large"),
        (lambda site, shop: site.permit("order", "ask", group="support"), "needs_approval", "needs no approval"),
        (lambda site, shop: site.permit("order", "deny", group="support"), "blocked", "denied"),
        (lambda site, shop: site.apply("[tools.order]\nread_only = false"), "blocked", "changes data"),
        (
            lambda site, shop: (
                site.apply("[tools.order]\ntimeout_seconds = 1"),
                shop.replies.update(order=Response([Event()])),
            ),
            "failed",
            "time limit",
        ),
    ],
)
def test_a_preview_that_cannot_be_shown_says_why_and_its_rule_matches(site, ask, shop, spoil, status, words):
    site.rule("false && preview.total > 0")
    spoil(site, shop)
    [call] = (chat := ask(20)).calls
    assert (call["preview"]["status"], call["preview"]["result"], call["approvers"]) == (status, None, ["finance"])
    assert words in call["preview"]["notice"]
    site.client("signer").decide(chat.approve().calls[0]).raise_for_status()
    assert chat.rest().statuses == ["succeeded"]
    assert bool(shop.paths("order")) == (status in ("failed", "too_large"))


def test_until_its_preview_is_in_a_call_cannot_be_decided_and_stop_ends_both(shop, clerk, model):
    shop.replies["order"] = Response([Event()])
    model.script(refunds(*range(1, 11)))
    chat = clerk.chat().send()
    until(lambda: shop.service.held == 8)
    assert (chat.state, set(chat.statuses), clerk.decide(chat.calls[0]).status_code) == ("running", {"previewing"}, 409)
    assert set(chat.post("stop").rest().statuses) == {"cancelled"}
    until(lambda: not ToolCall.objects.filter(finished_at=None).exists())
    assert len(shop.paths("order")) == 8


def test_previews_that_get_no_turn_in_time_are_given_up(shop, clerk, model):
    shop.replies["order"] = Response([hold := Event(), b'{"total": 1}'])
    model.script(refunds(*range(1, 11)))
    chat = clerk.chat().send()
    until(lambda: shop.service.held == 8)
    ToolCall.objects.filter(status="approved").update(expires_at=timezone.now())
    until(lambda: chat.statuses[-1] == "pending")
    hold.set()
    assert [call["preview"]["status"] for call in chat.rest().calls] == ["succeeded"] * 8 + ["expired"] * 2


def test_an_edit_is_shown_again_only_if_it_changes_what_is_previewed(ask, clerk, shop):
    chat = ask(20, 30)
    clerk.decide(chat.calls[0], arguments={"order_id": "A0", "amount": 25}).raise_for_status()
    clerk.decide(chat.calls[1], arguments={"order_id": "B7", "amount": 30}).raise_for_status()
    assert (chat.rest().statuses, shop.refunded) == (["succeeded", "pending"], {"A0": 25})


def test_a_preview_that_is_added_while_a_call_waits_is_shown_and_starts_nothing(site, clerk, model):
    model.script(refunds(20))
    chat = clerk.ask()
    site.permit("refund", "allow", group="support")
    shop = add_links(site)
    until(lambda: chat.calls[0]["preview"])
    assert (chat.rest().statuses, shop.paths("refund")) == (["pending"], [])


def test_a_preview_is_taken_though_its_tool_is_not_picked_and_a_watcher_sees_what_a_snapshot_has(shop, clerk, model):
    model.script(refunds(1, 2), answer())
    with (chat := clerk.chat(tools=["refund"])).watch() as watcher:
        decide_all(clerk, chat.send().rest().calls)
        assert [call["preview"]["status"] for call in chat.rest().calls] == ["succeeded"] * 2
        watcher.read_until(lambda: watcher.view == chat.snapshot())


def test_the_record_verifies_while_a_call_whose_verdict_has_changed_takes_its_last_preview(site, ask, shop, clerk):
    site.apply("[tools.refund]\nmax_parallel = 1")
    shop.holds_writes, chat = True, ask(1, 2)
    decide_all(clerk, chat.calls)
    until(lambda: shop.service.held)
    site.rule("true", "ask")
    shop.holds_writes, shop.replies["order"] = False, Response([Event()])
    shop.service.release()
    until(lambda: len(shop.paths("order")) == 4)
    assert list(integrity.verify())
    chat.post("stop").rest()


def on_one_order(*amounts):
    return calls(*(("refund", {"order_id": "A0", "amount": amount}) for amount in amounts))


def delay_previews(shop, which):
    """The shop reads at once, and its answer is held."""
    hold = Event()

    def answer(seen):
        reply = shop.answer(seen)
        return Response([hold, *reply.parts]) if seen.path.endswith("/order") and which(seen) else reply

    shop.service.answer = answer
    return hold


def previews_ended():
    return ToolCall.objects.exclude(preview_of=None).exclude(finished_at=None).count()


def test_no_call_starts_on_a_preview_that_began_before_another_call_changed_the_order(site, shop, clerk, model):
    site.permit("refund", "allow", group="support")
    site.rule("args.amount > preview.total - preview.refunded", "deny")
    hold = delay_previews(shop, lambda seen: len(shop.paths("order")) == 1)
    model.script(on_one_order(600), on_one_order(700), answer(), answer())
    slow = clerk.chat().send()
    until(lambda: shop.service.held)
    assert site.client("colleague").ask().statuses == ["succeeded"]
    hold.set()
    assert (slow.rest().statuses, shop.refunded) == (["blocked"], {"A0": 700})


def test_calls_on_one_order_take_turns_across_conversations(site, shop, clerk, model):
    site.rule("true")
    model.script(on_one_order(600), on_one_order(700), answer())
    one, two = clerk.ask().approve(), site.client("colleague").ask().approve()
    decide_all(site.client("signer"), one.calls + two.calls).raise_for_status()
    assert sorted(one.rest().statuses + two.rest().statuses) == ["pending", "succeeded"]


def test_calls_start_in_their_order_whichever_preview_comes_first(ask, shop, clerk):
    chat, hold = ask(1, 2, 3), delay_previews(shop, lambda seen: "/A0/" in seen.path and len(shop.paths("order")) > 3)
    decide_all(clerk, chat.calls)
    until(lambda: previews_ended() == 5)
    assert chat.statuses == ["approved"] * 3
    hold.set()
    assert (chat.rest().statuses, previews_ended()) == (["succeeded"] * 3, 6)


def test_renaming_the_previews_tool_voids_no_approval(site, ask):
    site.rule("true")
    [seen] = (chat := ask(1).approve()).calls
    with transaction.atomic():
        (tool := Tool.objects.get(name="order")).name = "look_up"
        tool.save()
    site.client("signer").decide(seen, digest=seen["digest"]).raise_for_status()
    assert chat.rest().statuses == ["succeeded"]


@pytest.mark.parametrize(("source", "status"), [("args.items.map(k, k)", "pending"), ("MAP", "blocked")])
def test_a_link_that_goes_through_a_map_does_not_preview_for_ever(site, shop, clerk, model, source, status):
    source = source.replace("MAP", " + ".join(f"args.items.map(k, k)[{number}]" for number in range(9)))
    loose = {"type": "object", "required": ["order_id"], "properties": {"order_id": {}}, "additionalProperties": True}
    site.tool("order", "allow", loose, method="GET")
    site.tool("restock", "ask", loose)
    site.apply(
        f"""[tools.restock]\npreview = {{ tool = "order", arguments = {{ order_id = "'A0'", all = "{source}" }} }}"""
    )
    model.script(calls(("restock", {"order_id": "A0", "items": dict.fromkeys("abcdefghij", 1)})), answer())
    assert clerk.ask().statuses == [status]


def test_review_tells_an_approval_of_earlier_arguments_from_the_last(site, ask, clerk):
    chat = ask(20)
    for amount in (30, 40):
        [call] = chat.rest().calls
        clerk.decide(call, digest=call["digest"], arguments={"order_id": "B7", "amount": amount}).raise_for_status()
    chat.rest()
    [row] = site.client("reviewer").ok("GET", "/review/tool-calls")["items"]
    assert [each["on_earlier_arguments"] for each in row["decisions"]] == [True, False]
