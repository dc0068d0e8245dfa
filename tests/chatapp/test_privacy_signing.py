"""Holds, retention, erasure and exports, of previews, comments, delegations, assertions and undos."""

import json
from collections import defaultdict
from datetime import timedelta

import pytest
from django.utils import timezone

from chatapp.accounts.models import Delegation, User
from chatapp.audit.models import Entry
from chatapp.calls.models import Assertion, Batch, Comment, Notification, ToolCall
from chatapp.common.errors import Conflict
from chatapp.review.models import Hold
from chatapp.review.privacy import erasure, retention
from chatapp.review.verification import integrity
from tests.support.payments import Desk, user
from tests.support.peers import json_response
from tests.support.reviewing import backdate
from tests.support.streams import answer, calls


@pytest.fixture
def desk(server, site):
    return Desk(site)


def hold(name):
    return Hold.objects.create(user=user(name), reason="An inquiry", placed_by=user("reviewer"))


def data_of(client):
    found = defaultdict(list)
    for row in map(json.loads, client.request("GET", "/me/data.jsonl").text.splitlines()):
        found[row.pop("type")].append(row)
    return found


def fail_a_signed_call(desk):
    """Its signers get a notification."""
    desk.approve(call := desk.try_payment(600))
    desk.site.service.script(json_response({}, 404))
    desk.sign("signer", call)
    desk.sign("deputy", call)
    return desk.reaches(call, "failed")["id"]


def test_retention_takes_all_that_its_preview_counted_and_leaves_nothing_of_it(desk, site):
    desk.play()
    fail_a_signed_call(desk)
    count = ToolCall.objects.count()
    backdate(40)
    assert retention.preview(retention.older_than(30)).calls == count
    site.apply("[settings]\nretention_days = 30")
    retention.enforce()
    assert [kind.objects.count() for kind in (ToolCall, Batch, Comment, Assertion, Notification)] == [0] * 5
    assert not Entry.objects.filter(content__regex="returned|lamp|invoice").exists()
    list(integrity.verify())


def test_an_assertion_stays_until_the_last_call_that_it_signs_has_gone(desk, site):
    for call in (both := [desk.try_payment(600), desk.try_payment(700)]):
        desk.approve(call)
    desk.sign("signer", *both)
    for call in both:
        site.client("away").decide({"id": call}, "deny")
    retention.purge_batches([ToolCall.objects.get(pk=both[0]).batch_id], "a test")
    assert list(integrity.verify())[-1].signatures == Assertion.objects.count() == 1
    retention.purge_batches([ToolCall.objects.get(pk=both[1]).batch_id], "a test")
    assert Assertion.objects.count() == 0


@pytest.mark.parametrize("held", ["deputy", "away", "asker"])
@pytest.mark.parametrize("in_chat", [True, False])
def test_a_hold_on_a_delegate_their_signer_or_a_commenter_keeps_the_call(desk, site, model, held, in_chat):
    site.apply('[users.asker]\ngroups = ["finance"]')
    model.script(calls(("pay", {"order_id": "A1", "amount": 900})), answer())
    chat = in_chat and desk.clerk.ask()
    desk.approve(call := chat.calls[0]["id"] if chat else desk.try_payment(900))
    desk.comment("asker", call, "Why?")
    desk.sign("deputy", call)
    desk.sign("signer", call)
    desk.reaches(call, "succeeded")
    if chat:
        chat.rest()
    backdate(40)
    placed = hold(held)
    site.apply("[settings]\nretention_days = 30")
    assert retention.preview(retention.older_than(30)).calls == 0
    assert retention.preview(retention.freed_by(placed)).calls == 3
    with pytest.raises(Conflict, match="on hold has decided a call of this user, or commented"):
        erasure.erase_user(user("clerk"))


def test_a_lone_call_stays_as_long_as_its_undo_or_a_comment_keeps_it(desk, site):
    site.rule("true", name="voids", tool="void")
    desk.approve(call := desk.try_payment(20))
    desk.reaches(call, "succeeded")
    backdate(40)
    assert retention.preview(retention.older_than(30)).calls == 3
    desk.approve(undo := desk.clerk.ok("POST", f"/tool-calls/{call}/undo", {})["id"])
    site.client("signer").decide({"id": undo})
    desk.reaches(undo, "succeeded")
    assert retention.preview(retention.older_than(30)).calls == 0
    backdate(40)
    placed = hold("signer")
    site.apply("[settings]\nretention_days = 30")
    assert retention.preview(retention.older_than(30)).calls == 0
    assert retention.preview(retention.freed_by(placed)).calls == 4
    desk.comment("clerk", call, "For the record")
    assert retention.preview(retention.freed_by(placed)).calls == 0


def test_a_lapsed_delegation_goes_after_the_days_to_keep_unless_either_person_is_on_hold(desk, site):
    for name, days in (("signer", 40), ("colleague", 40), ("clerk", 20)):
        day = timezone.now().date() - timedelta(days)
        Delegation.objects.create(user=user("away"), delegate=user(name), first_day=day, last_day=day)
    hold("colleague")
    site.apply("[settings]\nretention_days = 30")
    retention.enforce()
    assert [each.delegate.username for each in Delegation.objects.all()] == ["colleague", "clerk", "deputy"]


def test_an_erased_signer_leaves_only_what_they_added_to_other_peoples_calls(desk, site):
    story, deputy = desk.play(), user("deputy")
    desk.comment("deputy", fail_a_signed_call(desk), "That went wrong")
    deputy.wants_emails = True
    deputy.save()
    assert Notification.objects.filter(user=deputy).exists()
    erasure.erase_user(deputy)
    deputy = User.objects.get(pk=deputy.pk)
    assert (deputy.wants_emails, deputy.delegate_for.count(), Delegation.objects.count()) == (False, 0, 0)
    assert not Notification.objects.filter(user=deputy).exists()
    assert "deputy" not in Entry.objects.get(action="delegation.deleted").subject
    assert Comment.objects.get(user=deputy).text == "That went wrong"
    assert desk.read(story.call)["decisions"][-1]["user"] == f"erased-{deputy.pk}"
    assert list(integrity.verify())[-1].signatures == 6


def test_erasing_a_user_takes_their_calls_with_what_others_added_even_while_one_waits(desk):
    desk.play()
    desk.approve(desk.try_payment(600))
    erasure.erase_user(user("clerk"))
    assert [kind.objects.count() for kind in (ToolCall, Batch, Comment, Assertion)] == [0] * 4
    assert not Entry.objects.filter(content__regex="returned|lamp|invoice").exists()
    list(integrity.verify())


def test_each_person_can_download_their_part_and_no_more(desk, site):
    story, failed = desk.play(), fail_a_signed_call(desk)
    clerk, signer, deputy, away = (data_of(site.client(name)) for name in ("clerk", "signer", "deputy", "away"))
    assert {*story.previews, *story.undos, failed} <= {each["id"] for each in clerk["tool_call"]}
    assert [each["preview_of"] for each in clerk["tool_call"]].count(story.call) == len(story.previews)
    assert "Good morning" in [each["earlier_message"] for each in clerk["signers_context"]]
    [call] = [call for message in clerk["message"] for call in message["tool_calls"]]
    assert (len(call["comments"]), call["decisions"][3]["files"][0]["name"]) == (2, "invoice.txt")

    assert [(each["call"], each["text"]) for each in signer["comment"]] == [(story.call, "Was it <b>returned</b>?")]
    assert [(each["call"], each["topic"]) for each in signer["notification"]] == [(failed, "failed")]
    assert [each["name"] for each in signer["authenticator"]] == ["Key of signer"]
    assert {each["digest"] for each in signer["assertion"]} == {each["assertion"] for each in signer["signature"]}
    assert (deputy["account"][0]["delegate_for"], deputy["account"][0]["wants_emails"]) == (["finance"], False)
    assert [each["on_behalf_of"] for each in deputy["signature"]] == ["away"] * 3
    assert [each["user"] for each in away["delegated_signature"]] == ["deputy"] * 3
    assert away["delegation"] == deputy["delegation"] != []
    assert not any(words in json.dumps([signer, deputy, away]) for words in ("On Monday", "invoice", "receipt"))


def test_a_conversations_export_has_summaries_previews_comments_and_each_undo(desk):
    story = desk.play()
    markdown = desk.clerk.request("GET", f"{story.chat.path}/export.md").text
    for words in (
        *("### Pay (undone)\n\nSummary: Pay 900 on A1", "Preview:\n\n```\nTotal: 1000\nRefunded: 0 → 40\n```"),
        *("Comment by signer:\n\n```\nWas it <b>returned</b>?\n```", "#### Undo: Void (denied)"),
        "#### Undo: Void (succeeded)\n\n```\nReceipt: R-1\n```",
    ):
        assert words in markdown
    whole = desk.clerk.ok("GET", f"{story.chat.path}/export.json")
    assert [call for message in whole["messages"] for call in message["tool_calls"]] == [desk.read(story.call)]
    assert [(each["id"], each["undoes"]) for each in whole["undos"]] == [(each, story.call) for each in story.undos]
