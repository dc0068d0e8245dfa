"""What counts as use, what a purge leaves, and that a preview is what then happens."""

from datetime import timedelta

import pytest
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.audit.chain import record
from chatapp.audit.models import Entry
from chatapp.calls.models import ToolCall
from chatapp.catalog.models import Settings
from chatapp.conversations.models import Conversation, File, Message
from chatapp.review.models import Hold
from chatapp.review.privacy import retention
from tests.support.pages import visitor
from tests.support.reviewing import alert, backdate, find, leave_unknown, press, status, texts
from tests.support.site import REFUND
from tests.support.streams import answer, calls

THIRTY_DAYS = "[settings]\nretention_days = 30"


def kept():
    return {str(pk) for pk in Conversation.objects.values_list("pk", flat=True)}


def counts_on(page):
    return dict(zip(texts(page, "//main//table//th"), map(int, texts(page, "//main//table//td")), strict=True))


def await_signature(clerk, site):
    site.rule("args.amount > 500")
    site.model.script(calls(("refund", REFUND | {"amount": 900})))
    return clerk.ask().approve()


def countersigned(clerk, site):
    chat = await_signature(clerk, site)
    site.model.script(answer())
    site.client("signer").decide(chat.calls[0])
    return chat.rest()


def answered(client, site):
    site.model.script(answer())
    return client.ask()


def hold(username):
    visitor("reviewer").post("/review/holds", {"act": "hold", "user": username, "text": "An inquiry"})


def test_a_signature_a_settlement_and_a_thumb_each_count_as_use_and_leave_the_sidebar_alone(clerk, site, model):
    signed, settled = await_signature(clerk, site), leave_unknown(clerk, site)
    rated, idle, reviewer = answered(clerk, site), answered(clerk, site), site.client("reviewer")
    backdate(40)
    sidebar = [(each["id"], each["updated_at"]) for each in clerk.ok("GET", "/conversations")["items"]]

    clerk.ok("POST", f"/messages/{rated.last['id']}/feedback", {"rating": 1})
    finding = {"settlement": "done", "note": "In the books"}
    reviewer.ok("POST", f"/review/tool-calls/{settled.calls[0]['id']}/settlement", finding)
    model.script(answer())
    site.client("signer").decide(signed.calls[0])
    signed.rest()
    idle.choose(pinned=False, title="Renamed")

    assert [(each["id"], each["updated_at"]) for each in clerk.ok("GET", "/conversations")["items"]] == sidebar
    since = timezone.now().date() - timedelta(1)
    listed = find(visitor("reviewer").get(f"/review/?since={since}"), "//tbody//a/@href")
    assert listed == [f"/review/{each.id}" for each in (signed, settled, rated)]
    assert texts(visitor("reviewer").get("/review/"), "//tbody/tr[1]/td[last()]")[0] >= str(since)
    site.apply(THIRTY_DAYS)
    retention.enforce()
    assert kept() == {signed.id, settled.id, rated.id}


def test_an_approval_counts_as_use_while_its_call_still_waits_and_a_new_rule_does_not(clerk, site, model):
    model.script(calls(("refund", REFUND)))
    chat, reviewer = clerk.ask(), site.client("reviewer")
    backdate(40)
    recent = f"/review/conversations?since={timezone.now().date() - timedelta(1)}"
    with chat.watch() as watcher:
        site.rule("args.amount > 5")
        watcher.hear("finance")
    assert reviewer.ok("GET", recent)["items"] == []
    assert chat.approve().statuses == ["awaiting_countersign"]
    assert [each["id"] for each in reviewer.ok("GET", recent)["items"]] == [chat.id]


def test_retention_leaves_an_unknown_call_until_it_is_settled(clerk, site):
    chat = leave_unknown(clerk, site)
    backdate(40)
    site.apply(THIRTY_DAYS)
    retention.enforce()
    assert kept() == {chat.id}
    finding = {"settlement": "done", "note": "In the books"}
    site.client("reviewer").ok("POST", f"/review/tool-calls/{chat.calls[0]['id']}/settlement", finding)
    backdate(40)
    retention.enforce()
    assert kept() == set()


def test_retention_leaves_a_call_that_someone_on_hold_has_signed_and_the_pages_say_why(clerk, site):
    chat = countersigned(clerk, site)
    answered(clerk, site)
    hold("signer")
    backdate(40)
    site.apply(THIRTY_DAYS)
    retention.enforce()
    assert kept() == {chat.id}
    assert [each["id"] for each in site.client("reviewer").ok("GET", "/review/conversations?flag=held")["items"]] == [
        chat.id
    ]
    assert (
        "someone who decided or commented on a call in it is on hold"
        in visitor("reviewer").get(f"/review/{chat.id}").text
    )


def test_the_retention_preview_is_what_goes_and_gives_each_reason_for_staying(clerk, site, model, monkeypatch):
    leave_unknown(clerk, site)
    answered(site.client("colleague"), site)
    hold("colleague")
    answered(clerk, site)
    model.script(calls(("refund", REFUND)))
    clerk.ask()
    record("(system)", "retention.purged", "an earlier purge")
    monkeypatch.setattr(timezone, "now", lambda real=timezone.now: real() + timedelta(days=32))
    admin = visitor("admin")
    page = admin.post("/admin/retention/", {"days": 30})
    assert "The purge begins within the hour" in status(press(admin, page, "Purge after 30 days"))
    retention.enforce()

    assert counts_on(page) == {
        "Conversations": 1,
        "Messages": 2,
        "Tool calls": 0,
        "Files": 0,
        "Other audit entries, such as sign-ins": Entry.objects.filter(conversation="", erased_by__gt=0).count(),
        "On hold, or with a call that someone on hold has decided or commented on": 1,
        "With a call whose unknown outcome has not been settled": 1,
        "With a turn under way, or a call that waits": 1,
    }
    assert len(kept()) == 3


def test_retention_is_not_turned_on_for_more_than_was_previewed(clerk, site):
    answered(clerk, site)
    hold("clerk")
    backdate(40)
    admin = visitor("admin")
    page = admin.post("/admin/retention/", {"days": 30})
    Hold.objects.all().delete()
    page = press(admin, page, "Purge after 30 days")
    assert Settings.objects.get().retention_days is None
    assert "what would go has changed" in alert(page)
    assert counts_on(page)["Conversations"] == 1
    press(admin, page, "Purge after 30 days")
    assert Settings.objects.get().retention_days == 30


def test_the_erasure_preview_counts_a_conversation_that_waits_and_a_file_that_was_never_sent(clerk, site):
    answered(clerk, site)
    await_signature(clerk, site)
    clerk.request("POST", "/files", files={"file": ("draft.txt", b"unsent")})
    kinds = {"Conversations": Conversation, "Messages": Message, "Tool calls": ToolCall, "Files": File}
    stored, admin = {label: kind.objects.count() for label, kind in kinds.items()}, visitor("admin")
    page = admin.post("/admin/erasure/", {"user": "clerk"})
    assert {label: counts_on(page)[label] for label in kinds} == stored
    assert "has been erased" in status(press(admin, page, "Erase clerk"))
    assert not any(kind.objects.exists() for kind in kinds.values())


@pytest.mark.parametrize(
    ("obstacle", "step"), [("conversation", "release it"), ("signer", "release that hold"), ("unknown", "settle it")]
)
def test_an_erasure_that_would_be_refused_is_not_offered(clerk, site, obstacle, step):
    chat = leave_unknown(clerk, site) if obstacle == "unknown" else countersigned(clerk, site)
    if obstacle == "conversation":
        visitor("reviewer").post(f"/review/{chat.id}", {"act": "hold", "text": "A dispute"})
    elif obstacle == "signer":
        hold("signer")
    page = visitor("admin").post("/admin/erasure/", {"user": "clerk"})
    assert find(page, "//button[@name='confirm']") == []
    assert f"A reviewer must {step} first" in alert(page)


def test_the_erasure_preview_names_the_routines_that_would_go(site):
    site.apply('[routines.morning]\nuser = "clerk"\nprompt = "Find lost parcels."')
    page = visitor("admin").post("/admin/erasure/", {"user": "clerk"})
    assert "The routines that run as them are deleted: morning." in texts(page, "//p")


def test_an_erasure_does_not_take_what_came_after_its_preview(clerk, site):
    answered(clerk, site)
    admin = visitor("admin")
    page = admin.post("/admin/erasure/", {"user": "clerk"})
    answered(clerk, site)
    page = press(admin, page, "Erase clerk")
    assert len(kept()) == 2
    assert User.objects.get(username="clerk").is_active
    assert "what would go has changed" in alert(page)
    assert counts_on(page)["Conversations"] == 2


def test_releasing_a_hold_shows_what_would_go_asks_again_and_says_that_it_took_effect(clerk, site):
    twice_held, freed, reviewer = answered(clerk, site), answered(clerk, site), visitor("reviewer")
    answered(site.client("colleague"), site)  # due whatever becomes of the hold
    reviewer.post(f"/review/{twice_held.id}", {"act": "hold", "text": "A dispute"})
    hold("clerk")
    backdate(40)
    without_retention = press(reviewer, reviewer.get("/review/holds"), "Release")
    assert Hold.objects.count() == 2

    site.apply(THIRTY_DAYS)
    page = press(reviewer, without_retention, "Release the hold")
    assert "what would go has changed" in alert(page)
    assert counts_on(page)["Conversations"] == 1
    other_tab = press(reviewer, reviewer.get("/review/holds"), "Release")
    assert status(press(reviewer, page, "Release the hold")) == "The hold on all data of clerk is released."
    assert "no longer there" in alert(press(reviewer, other_tab, "Release the hold"))
    assert freed.id in kept()
    retention.enforce()
    assert kept() == {twice_held.id}


def test_a_hold_on_a_conversation_has_its_title(clerk, site):
    chat, reviewer = answered(clerk, site).choose(title="The <b>lamp</b>"), visitor("reviewer")
    reviewer.post(f"/review/{chat.id}", {"act": "hold", "text": "A dispute"})
    assert texts(reviewer.get("/review/holds"), "//tbody//a") == ["The <b>lamp</b>"]
