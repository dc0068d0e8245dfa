"""Scheduling a prompt for oneself, and deciding a routine's calls as one of its approvers."""

from playwright.sync_api import expect

from chatapp.routines.models import Routine
from tests.support.browsing import button
from tests.support.client import Chat
from tests.support.server import until
from tests.support.site import REFUND
from tests.support.streams import answer, calls


def test_a_user_schedules_a_prompt_runs_it_and_is_asked(page, model, check):
    model.script(calls(("refund", REFUND)), answer("All refunded."))
    page.get_by_role("link", name="Routines").click()
    page.get_by_role("link", name="Schedule a prompt").click()
    page.get_by_label("Name").fill("Lost parcels")
    page.get_by_label("Prompt").fill("Find the lost parcels.")
    expect(page.get_by_label("Day of the week")).to_be_hidden()
    page.get_by_label("How often").select_option("weekly")
    page.get_by_label("Day of the week").select_option("Friday")
    check(page, "routine-form")
    button(page, "Save").click()
    expect(page.get_by_text("Each week, on Friday at 08:00 (America/Los_Angeles)")).to_be_visible()
    check(page, "routines")
    button(page, "Run now").click()
    expect(page.locator("conversation-list .owner")).to_have_text("Routine")
    expect(button(page, "Approve")).to_be_visible()
    check(page, "own-run")
    button(page, "Approve").click()
    expect(page.locator("assistant-message").last).to_contain_text("All refunded.")
    page.goto(f"/settings/routines/{Routine.objects.get().pk}")
    page.get_by_text("Delete this routine").click()
    button(page, "Delete it for good").click()
    expect(page.get_by_text("The routine “Lost parcels” is deleted.")).to_be_visible()


def test_an_approver_reads_a_run_and_edits_its_call(page, open_page, server, site, model, service, check):
    site.apply("""
        users.bot = {}
        permissions = [{ tool = "refund", user = "bot", level = "ask" }]
        [routines.morning]
        user = "bot"
        prompt = "Find the lost parcels."
        approvers = "support"
        schedule = "0 8 29 2 *"
    """)
    model.script(calls(("refund", REFUND)), answer())
    admin = open_page(server.url, "admin")
    admin.goto("/admin/routines/routine/")
    check(admin, "admin-routines")
    admin.get_by_role("link", name="morning").click()
    button(admin, "Run now").click()
    expect(admin.get_by_role("heading", name="Recent runs")).to_be_visible()
    check(admin, "admin-routine")

    expect(page.locator(".inbox .count")).to_have_text("1")
    page.locator(".inbox").click()
    page.get_by_role("link", name="Open the conversation").click()
    expect(page.get_by_text("Waiting for support to decide")).to_be_visible()
    check(page, "approvers-run")
    page.get_by_role("link", name="Decide under Approvals").click()
    expect(page.get_by_text("The routine “morning”, as bot", exact=True)).to_be_visible()
    check(page, "approvers-inbox")
    button(page, "Edit").click()
    page.get_by_label("amount").fill("5")
    button(page, "Approve as edited").click()
    expect(page.locator("approval-inbox tool-call")).to_have_attribute("data-status", "succeeded")
    assert [each.body for each in service.requests] == [{"amount": 5}]
    expect(page.locator(".inbox .count")).to_be_hidden()

    Routine.objects.update(name="W" * 100)
    admin.reload()
    check(admin, "admin-routine-long-name")


def test_a_call_that_a_colleague_has_approved_comes_again_to_be_signed(page, site, model):
    site.rule("true", approvers="support")
    site.apply('[routines.morning]\nuser = "admin"\nprompt = "Look."\napprovers = "support"')
    site.permit("refund", "ask", user="admin")
    model.script(calls(("refund", REFUND)), answer())
    page.goto("/approvals")
    client = site.client("admin")
    run = Chat(client, client.ok("POST", "/routines/morning/runs", {"text": "A1 is late."})["conversation"]).rest()
    expect(page.locator(".quoted .latest").first).to_have_text("Look.\n[request.txt]")
    expect(page.get_by_text("Signers see the arguments and the routine's prompt.")).to_be_visible()
    expect(button(page, "Approve and send to support")).to_be_visible()
    site.client("colleague").decide(run.calls[0]).raise_for_status()
    expect(page.get_by_text("as admin, approved by colleague")).to_be_visible()
    expect(page.locator(".signatures").last).to_contain_text("Approved by colleague.")
    page.get_by_role("link", name="Open the conversation").last.click()
    expect(button(page, "Stop the run")).to_be_visible()
    expect(page.get_by_role("link", name="Decide under Approvals")).to_be_hidden()
    page.go_back()
    button(page, "Countersign").click()
    until(lambda: run.statuses == ["succeeded"])
