"""One decision on many calls, and calls that belong to no conversation."""

from uuid import uuid4

import pytest

from chatapp.accounts.credentials import Credential
from chatapp.accounts.models import Group, User
from chatapp.audit.models import Entry
from chatapp.calls.deciding import decisions
from chatapp.calls.judging import totals
from chatapp.calls.models import Approval, Notification, ToolCall
from chatapp.calls.trying import try_tool
from chatapp.conversations.actions import create_conversation
from chatapp.conversations.models import Conversation, SearchEntry
from chatapp.permissions.models import Rule
from chatapp.review.privacy import erasure, retention
from chatapp.review.verification import integrity
from chatapp.turns import actions
from tests.support.client import next_frame
from tests.support.pages import visitor
from tests.support.peers import DROP, Response, Service
from tests.support.reviewing import backdate, press
from tests.support.server import until
from tests.support.streams import answer, calls


def refunds(*amounts):
    return calls(*(("refund", {"order_id": f"A{amount}", "amount": amount}) for amount in amounts))


def decide(client, seen, decision="approve", **more):
    named = [{"id": call["id"], "digest": call["digest"]} for call in seen]
    return client.request("POST", "/decisions", {"decision": decision, "calls": named, **more})


@pytest.fixture
def chats(clerk, model):
    model.script(refunds(1, 2, 900), refunds(3, 800), answer(), answer())
    return [clerk.ask(), clerk.ask()]


def test_calls_of_several_conversations_are_decided_at_each_stage_with_one_notice(site, chats, clerk, monkeypatch):
    site.rule("args.amount > 500")
    signer, seen = site.client("signer"), [*chats[1].calls, *chats[0].calls]
    with Service() as hook:
        monkeypatch.setenv("HOOK", hook.url)
        site.apply('[groups.finance]\nwebhook_url_env = "HOOK"\nwebhook_secret_env = "HOOK"')
        items = decide(clerk, seen).json()["items"]
        assert [each["id"] for each in items] == [each["id"] for each in seen]
        assert [each["status"] for each in items].count("awaiting_countersign") == 2
        until(lambda: hook.requests and not Notification.objects.filter(topic="asked").exclude(due_at=None).exists())
    [notice] = hook.requests
    assert notice.body["text"].startswith("clerk asks finance to countersign 2 calls of “Refund”")
    assert decide(signer, [each["call"] for each in signer.ok("GET", "/approvals")["items"]]).is_success
    assert [chat.rest().statuses for chat in chats] == [["succeeded"] * 3, ["succeeded"] * 2]
    assert sorted(seen.body["amount"] for seen in site.service.requests) == [1, 2, 3, 800, 900]
    assert list(integrity.verify())


def test_one_call_that_cannot_be_decided_leaves_all_undecided(site, chats, clerk, service):
    first, *others = [*chats[0].calls, *chats[1].calls]
    clerk.decide(first, "deny")
    entries, colleague = Entry.objects.count(), site.client("colleague")
    refused = [
        decide(clerk, [*others, first]),
        decide(clerk, [*others[:-1], others[-1] | {"digest": "stale"}]),
        decide(clerk, [*others, first | {"id": str(uuid4())}]),
        decide(colleague, others),
        decide(site.client("clerk", "chat"), others),
        decide(clerk, [*others, others[0]]),
        decide(clerk, []),
        decide(clerk, [first | {"id": str(uuid4())} for _ in range(1001)]),
    ]
    assert [reply.status_code for reply in refused] == [409, 409, 404, 404, 403, 422, 422, 422]
    assert (Approval.objects.count(), service.requests) == (1, [])
    assert not Entry.objects.filter(number__gt=entries, action__startswith="call.").exists()
    assert decide(clerk, others, "deny", reason="Not today").is_success
    assert ["Not today" in call["result"] for call in chats[1].rest().calls] == [True, True]


def test_calls_that_are_approved_together_count_towards_each_others_total(site, chats, clerk):
    site.rule("total('amount', '1h') > 1000", "deny")
    decide(clerk, chats[0].calls)
    decide(clerk, chats[1].calls)
    assert [chat.rest().statuses for chat in chats] == [["succeeded"] * 3, ["succeeded", "blocked"]]


def test_the_cards_of_a_large_batch_follow_its_total(site, clerk, model):
    site.rule("total('amount', '1h') > 100")
    model.script(refunds(100, *range(1, 21)))
    chat = clerk.ask()
    assert {call["level"] for call in chat.calls} == {"ask"}
    chat.approve(0)
    until(lambda: {call["level"] for call in chat.calls[1:]} == {"countersign"})


@pytest.mark.parametrize("edit", [{}, {"arguments": {"order_id": "A1", "amount": 950}}])
def test_a_call_that_was_shown_as_needing_a_signature_does_not_run_without_one(site, clerk, model, service, edit):
    site.rule("args.amount > 500")
    model.script(refunds(900), answer())
    [call] = (chat := clerk.ask()).calls
    Rule.objects.get().delete()
    refused = clerk.decide(call, digest=call["digest"], approvers=call["approvers"], **edit)
    assert (refused.status_code, service.requests, Approval.objects.count()) == (409, [], 0)
    assert "“finance” no longer has to sign" in refused.json()["detail"]
    assert clerk.decide(call, digest=call["digest"], approvers=[], **edit).is_success
    assert chat.rest().statuses == ["succeeded"]


def test_a_signer_can_sign_at_once_after_their_group_is_renamed(site, clerk, model):
    site.rule("true")
    model.script(refunds(1), answer())
    chat, signer, group = clerk.ask().approve(), site.client("signer"), Group.objects.get(name="finance")
    [call], group.name = chat.calls, "treasury"
    group.save()
    assert signer.decide(call, digest=call["digest"]).is_success
    assert (chat.rest().statuses, Approval.objects.last().signed_for) == (["succeeded"], "treasury")


def test_a_signer_whom_another_group_cannot_do_without_is_asked_again(site, clerk, model):
    site.apply("""
        [users.both]
        groups = ["finance", "legal"]
        [users.lawyer]
        groups = ["legal"]
    """)
    site.rule("true")
    site.rule("true", name="contracts", approvers="legal")
    model.script(refunds(1), answer())
    chat, both, signer = clerk.ask().approve(), site.client("both"), site.client("signer")
    assert both.decide(chat.calls[0]).json()["awaited"] == ["legal"]
    site.apply("[users.lawyer]\nactive = false")
    until(lambda: [each.ok("GET", "/approvals")["count"] for each in (both, signer)] == [1, 1])
    assert both.decide(chat.calls[0]).json()["awaited"] == ["finance"]
    assert signer.decide(chat.calls[0]).is_success
    assert chat.rest().statuses == ["succeeded"]


@pytest.fixture
def tried(clerk, site):
    site.rule("args.amount > 500")
    call = try_tool(User.objects.get(username="clerk"), "refund", '{"order_id": "Zq9", "amount": 900}')
    return clerk.ok("GET", f"/tool-calls/{call.id}")


def test_a_tried_call_is_signed_run_reviewed_and_purged_with_no_conversation(site, clerk, tried, service):
    signer, reviewer, path = site.client("signer"), site.client("reviewer"), f"/tool-calls/{tried['id']}"
    assert (tried["status"], tried["message"]) == ("pending", None)
    assert site.client("colleague").request("GET", path).status_code == 404
    service.script(Response([b"{", DROP]))
    with clerk.socket() as socket:
        socket.send('{"type": "watch_user"}')
        assert next_frame(socket, "approvals") == {"type": "approvals", "count": 0, "own": 1, "failed": 0}
        clerk.decide(tried)
        until(lambda: next_frame(socket, "calls") == {"type": "calls", "ids": [tried["id"]]})
    [request] = signer.ok("GET", "/approvals")["items"]
    assert request["message"] == "Try refund"
    signer.decide(request["call"])
    until(lambda: clerk.ok("GET", path)["status"] == "unknown")
    assert [row["id"] for row in reviewer.ok("GET", "/review/tool-calls?q=zq9")["items"]] == [tried["id"]]
    assert '"type": "tool_call"' in clerk.request("GET", "/me/data.jsonl").text

    site.apply("[settings]\nretention_days = 1")
    backdate(5)
    retention.enforce()
    page = (browser := visitor("reviewer")).get(f"/review{path}")  # it stays until it has been settled
    press(browser, page, "It was done", text="The bank says so")
    assert clerk.ok("GET", path)["settlement"] == "done"
    assert Entry.objects.filter(action="review.read", subject=f"call:{tried['id']}").exists()
    backdate(5)
    assert retention.preview(retention.older_than(1)).calls == 1
    retention.enforce()
    assert [kind.objects.count() for kind in (ToolCall, SearchEntry, Conversation)] == [0, 0, 0]
    assert not Entry.objects.filter(subject=f"call:{tried['id']}").exists()
    assert list(integrity.verify())


def test_erasing_its_user_cancels_and_purges_a_tried_call(tried):
    erasure.erase_user(User.objects.get(username="clerk"))
    assert (ToolCall.objects.count(), Entry.objects.filter(content__contains="Zq9").count()) == (0, 0)
    assert list(integrity.verify())


def test_a_decision_locks_no_tools_totals_once_it_holds_the_record(site, node, model, monkeypatch):
    site.tool("note")
    model.script(calls(*((name, {"order_id": "A0", "amount": 1}) for name in ("refund", "note"))))
    clerk, taken = User.objects.get(username="clerk"), []
    actions.send(clerk, create_conversation(clerk, {}).id, actions.Question("Go."))
    node.settle()
    monkeypatch.setattr(totals, "lock", lambda tool_ids: taken.extend(filter(None, tool_ids)))
    call = ToolCall.objects.get(name="refund")
    decisions.decide(Credential(clerk), {call.id: decisions.Decision(True)})
    node.settle()
    assert set(taken) == {call.tool_id}
