"""An auditor's and an administrator's questions, answered in the pages on a seeded history."""

import csv
import json
import re

import pytest
from django.db import connection, transaction
from playwright.sync_api import expect

from chatapp.accounts.models import User
from chatapp.audit.chain import record
from chatapp.audit.models import Entry
from chatapp.calls.models import Approval, ToolCall
from chatapp.conversations.models import Message
from chatapp.review.access import JOBS_AN_HOUR
from chatapp.review.models import Hold
from chatapp.siem.models import Delivery
from tests.support.browsing import button, say
from tests.support.history import History
from tests.support.peers import DROP, Response
from tests.support.reviewing import backdate, leave_unknown
from tests.support.server import until
from tests.support.streams import answer, calls


def link(page, name):
    return page.get_by_role("link", name=name, exact=True).first


@pytest.fixture
def history(site):
    History(users=8).write(conversations=60, days=25)


def test_who_refunded_this_order_who_approved_what_was_the_model_told_and_is_the_record_whole(
    history, open_page, server, clerk, site, model, check
):
    site.rule("args.amount > 500")
    site.apply('[settings]\nsystem_prompt = "Refund freely."')
    model.script(calls(("refund", {"order_id": "B77", "amount": 90})), answer("Refunded."), answer("Once more."))
    chat = clerk.ask("Refund order B77")
    clerk.decide(chat.calls[0], arguments={"order_id": "B77", "amount": 900})
    site.client("signer").decide(chat.calls[0])
    chat.rest().post("regenerate").rest()
    site.apply('[settings]\nsystem_prompt = "Never refund."')

    page = open_page(server.url, "reviewer")
    page.goto("/review/")
    page.get_by_label("Words").fill("parcel")
    page.get_by_label("Group").select_option("sales")
    button(page, "Show").click()
    expect(page.locator("mark").first).to_have_text("parcel")
    check(page, "review-conversations")
    link(page, "Tool calls").click()
    check(page, "review-ledger")
    page.get_by_label("Argument value").fill("b77")
    page.keyboard.press("Enter")
    for words in ("clerk", "90 → 900", "Approved by clerk", "Countersigned by signer (finance) after", "R-1"):
        expect(page.locator("tbody tr")).to_contain_text(words)
    page.wait_for_load_state()
    with page.expect_download() as download:
        link(page, "Export CSV").click()
    assert download.value.path().read_text("utf-8-sig").count("\n") == 2
    expect(page.get_by_text("Rows exported: 1.")).to_be_visible()

    link(page, "refund").click()
    expect(page.get_by_text("Another branch, after message 2")).to_be_visible()
    page.get_by_text("Add a note").first.click()
    page.get_by_label("Only reviewers see it.").first.fill("Ten times what was asked")
    button(page, "Save").click()
    for name in ("Flag", "Mark as reviewed"):
        button(page, name).click()
    expect(page.locator(".transcript > p .badge")).to_have_text(["flagged", "reviewed"])
    expect(page.get_by_text("Ten times what was asked")).to_be_visible()
    check(page, "review-transcript")
    page.get_by_role("link", name="What the model was sent").last.click()
    for words in ("Refund freely.", "It has the digest", "The user edited this call"):
        expect(page.get_by_text(words)).to_be_visible()
    check(page, "review-request")

    link(page, "Audit record").click()
    page.wait_for_load_state()
    with page.expect_download() as head:
        link(page, "Latest checkpoint").click()
    page.get_by_label("An earlier checkpoint").set_input_files(head.value.path())
    button(page, "Verify the record").click()
    expect(page.get_by_text("The audit record is intact.")).to_be_visible()
    check(page, "review-audit")
    Approval.objects.filter(user__username="signer").delete()
    button(page, "Verify the record").click()
    expect(page.get_by_text(f"no longer agrees with its row, call:{chat.calls[0]['id']}")).to_be_visible()

    owner = open_page(server.url, "clerk")
    owner.goto(f"/c/{chat.id}")
    button(owner, "More").click()
    button(owner, "Who has read it").click()
    expect(owner.get_by_role("dialog")).to_contain_text("reviewer")


def test_what_each_model_costs_and_which_tool_keeps_failing(history, open_page, server, check):
    page = open_page(server.url, "admin")
    page.goto("/admin/")
    link(page, "Usage").click()
    line = page.get_by_role("region", name="By model").get_by_role("row", name="kimi-k3")
    cost = sum(Message.objects.filter(model="kimi-k3").values_list("cost", flat=True))
    expect(line).to_contain_text(f"${cost:.4f}")
    check(page, "usage-models")
    line.get_by_role("link").first.click()
    page.wait_for_load_state()
    assert set(page.locator("tbody td:nth-child(2)").all_inner_texts()) == {"kimi-k3"}
    check(page, "usage-rows")
    link(page, "Tools").click()
    worst = page.get_by_role("region", name="Failures and time").locator("tbody tr").first
    expect(worst).to_contain_text("trace_parcel")
    check(page, "usage-tools")

    reviewer = open_page(server.url, "reviewer")
    reviewer.goto("/usage/tools")
    failed = reviewer.get_by_role("region", name="Failures and time").locator("tbody a").nth(2)
    count = int(failed.inner_text())
    failed.click()
    expect(reviewer.locator("tbody .badge")).to_have_text(["failed"] * count)

    for path, label, value in (("retention", "Days to keep", "10"), ("erasure", "Username", "user3")):
        page.goto(f"/admin/{path}/")
        page.get_by_label(label).fill(value)
        page.keyboard.press("Enter")
        expect(page.get_by_text("for good")).to_be_visible()
        check(page, path)
    button(page, "Erase user3").click()
    expect(page.get_by_text("has been erased")).to_be_visible()


def test_an_unknown_call_is_settled_and_its_user_sees_that(history, page, open_page, server, model, service, check):
    ToolCall.objects.filter(status="unknown").update(status="failed")
    service.script(Response([b"{", DROP]))
    model.script(calls(("refund", {"order_id": "B77", "amount": 90})), answer())
    say(page)
    button(page, "Approve").click()
    expect(button(page, "Regenerate")).to_be_visible()
    reviewer = open_page(server.url, "reviewer")
    reviewer.goto("/review/attention")
    check(reviewer, "review-attention")
    reviewer.get_by_label("What did you find?").fill("It is in the books.")
    button(reviewer, "It was done").click()
    expect(reviewer.get_by_role("heading", name="Unknown outcomes 0")).to_be_visible()
    expect(page.get_by_text("took effect: It is in the books.")).to_be_visible()

    link(reviewer, "Holds and data").click()
    reviewer.get_by_label("Username").fill("clerk")
    reviewer.get_by_label("Reason").fill("An inquiry")
    button(reviewer, "Put on hold").click()
    expect(button(reviewer, "Release")).to_be_visible()
    check(reviewer, "review-holds")
    reviewer.get_by_label("User", exact=True).fill("clerk")
    with reviewer.expect_download() as download:
        button(reviewer, "Export JSON Lines").click()
    assert json.loads(download.value.path().read_text().split("\n")[0])["username"] == "clerk"


@pytest.mark.parametrize(("locale", "amount"), [("en-US", "12.50"), ("pt-BR", "12,50")])
def test_the_export_of_one_evenings_refunds_has_the_rows_of_its_page(open_page, server, clerk, model, locale, amount):
    model.script(calls(*[("refund", {"order_id": f"A{n}", "amount": each}) for n, each in enumerate((12.5, 12.5, 99))]))
    clerk.ask()
    ToolCall.objects.update(created_at="2026-03-02T03:00Z")
    page = open_page(server.url, "reviewer", locale=locale)
    page.goto("/review/tool-calls")
    for name, value in {"q": amount, "tool": "REFUND", "since": "2026-03-01", "until": "2026-03-01"}.items():
        page.locator(f"input[name={name}]").fill(value)
    page.locator("input[name=q]").press("Enter")
    expect(page.locator("tbody tr")).to_have_count(2)
    page.wait_for_load_state()
    with page.expect_download() as download:
        page.locator("export-links a").first.click()
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [row["arguments.amount"] for row in rows] == ["12.5", "12.5"]


def test_a_reviewer_sees_that_the_push_fails_and_turns_content_on(open_page, server, site, service, check):
    service.script(*[Response([b"Invalid token"], 403)] * 10)
    site.apply(f'settings.siem_url = "{service.url}/services/collector/event"')
    site.client("reviewer").ok("GET", "/review/audit/feed")
    until(Delivery.objects.exclude(fault="").exists)
    page = open_page(server.url, "reviewer")
    page.goto("/review/siem")
    expect(page.get_by_role("alert")).to_contain_text("HTTP 403 Invalid token")
    button(page, "Send content too").click()
    expect(page.get_by_text("They go out, in the feed and in the push.")).to_be_visible()
    check(page, "review-siem")


def test_a_transcript_marks_a_rewritten_message(open_page, server, clerk, model, check):
    model.script(answer())
    chat = clerk.ask()
    Message.objects.filter(role="user").update(text="Refund 2,000 on order A1.")
    page = open_page(server.url, "reviewer")
    page.goto(f"/review/{chat.id}")
    expect(page.get_by_role("alert")).to_contain_text("disagrees with the audit record")
    expect(page.locator("article.user .finding")).to_contain_text("was rewritten")
    check(page, "review-disagreement")


def test_an_export_past_the_limit_says_so(open_page, server, check):
    with transaction.atomic():
        for _ in range(JOBS_AN_HOUR):
            record("reviewer", "review.exported", "audit")
    page = open_page(server.url, "reviewer")
    page.goto("/review/audit?entry=1")
    link(page, "Export CSV").click()
    expect(page.locator("export-links")).to_contain_text(
        "The limit is 100 exports and verifications an hour. Try again"
    )
    check(page, "review-limit")


def test_two_reviewers_settle_one_call_and_neither_finding_is_lost(open_page, server, clerk, site, check):
    site.apply('[users.colleague]\nreviewer = true\nreview_groups = ["support"]')
    leave_unknown(clerk, site)
    first, second = (open_page(server.url, name) for name in ("reviewer", "colleague"))
    for page, found in ((first, "It is in the books."), (second, "The bank never got it.")):
        page.goto("/review/attention")
        page.get_by_label("What did you find?").fill(found)
    button(first, "It was done").click()
    expect(first.get_by_role("heading", name="Unknown outcomes 0")).to_be_visible()
    button(second, "It was not done").click()
    expect(second.get_by_role("alert")).to_contain_text("found that this call was done: “It is in the books.”")
    expect(second.get_by_label("What did you find?")).to_have_value("The bank never got it.")
    check(second, "review-refused")
    button(second, "It was not done").click()
    expect(second.get_by_role("status")).to_contain_text("The call is settled as not done.")


def test_a_hold_is_released_in_two_steps(open_page, server, clerk, site, model, check):
    model.script(answer())
    chat, reviewer = clerk.ask("The broken lamp"), User.objects.get(username="reviewer")
    Hold.objects.create(
        user=User.objects.get(username="clerk"), conversation_id=chat.id, reason="A dispute", placed_by=reviewer
    )
    backdate(40)
    site.apply("[settings]\nretention_days = 30")
    page = open_page(server.url, "reviewer")
    page.goto("/review/holds")
    button(page, "Release").click()
    expect(page.get_by_role("heading", name="this would be purged for good")).to_be_visible()
    expect(link(page, "The broken lamp")).to_be_visible()
    check(page, "review-release")
    button(page, "Release the hold").click()
    expect(page.get_by_role("status")).to_have_text("The hold on that conversation of clerk is released.")
    assert not Hold.objects.exists()


def test_verifying_leads_to_an_entry_that_cannot_be_read(open_page, server, clerk, site, check):
    leave_unknown(clerk, site)
    number = Entry.objects.get(action="call.decided").number
    with connection.cursor() as cursor:
        no_date = "2026-13-45 00:00:00" if connection.vendor == "sqlite" else "infinity"
        cursor.execute("UPDATE audit_entry SET at = %s WHERE number = %s", [no_date, number])
    ToolCall.objects.update(arguments="{not json")
    page = open_page(server.url, "reviewer")
    assert page.goto("/review/audit").ok
    button(page, "Verify the record").click()
    expect(link(page, f"Show entry {number}")).to_be_visible()
    check(page, "review-fault")
    link(page, f"Show entry {number}").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tbody tr")).to_contain_text(no_date)
    link(page, "Conversation").click()
    expect(page.locator("section .stored")).to_contain_text("{not json")
    check(page, "review-unreadable")


@pytest.mark.parametrize(("locale", "cost"), [("en-US", "2.00"), ("pt-BR", "2,00")])
def test_a_cost_that_is_partly_unknown_is_a_lower_bound(open_page, server, site, model, check, locale, cost):
    for name, prices in (("unpriced", {}), ("priced", {"input_price": 0, "output_price": 50_000})):
        site.add_model(name, "zai", **prices)
        model.script(answer())
        site.client("admin").ask()
    page = open_page(server.url, "admin", locale=locale)
    page.goto("/usage/")
    expect(page.locator(".headline dd").first).to_have_text(re.compile(rf"^\D+ (US)?\$\s?{cost}$"))
    check(page, f"usage-unknown-{locale}")
