"""An MCP server's questions on the card."""

import json
from concurrent.futures import ThreadPoolExecutor

from django.db import connection
from playwright.sync_api import expect

from tests.support.asking_server import FORM, LINK, Asking
from tests.support.browsing import button, say
from tests.support.mcp_server import HttpServer
from tests.support.streams import answer, calls


def test_a_form_and_then_the_links_of_a_batch(page, site, model, check):
    with HttpServer(handlers=Asking()) as remote, ThreadPoolExecutor() as pool:
        toml = f'[toolsets.desk]\nurl = "{remote.url}"\n[[permissions]]\ntoolset = "desk"\nlevel = "ask"'
        pool.submit(lambda: (site.apply(toml), connection.close())).result()  # this thread has Playwright's event loop
        pay = calls(*(("desk_pay", {"text": f"Pay for {what}."}) for what in ("the seats", "the meals")))
        model.script(calls(("desk_book", {"text": "<b>How many</b> seats?"})), pay, answer("Booked."))
        say(page, "Book a flight.")
        button(page, "Approve").click()
        form = page.get_by_role("form", name="A question from")
        expect(form.locator(".message")).to_have_text("<b>How many</b> seats?")
        form.get_by_label("Seats").fill("12")
        form.get_by_label("Cabin").select_option(label="Business")
        form.get_by_label("dinner").check()
        button(form, "Send the answer").click()
        expect(form.get_by_role("alert")).to_have_text("Seats: Ensure this value is less than or equal to 9.")
        expect(form.get_by_role("alert")).to_be_in_viewport()
        expect(page.get_by_placeholder("Answer the tool's question first")).to_be_visible()
        check(page, "question-form")
        form.get_by_label("Seats").fill("3")
        button(form, "Send the answer").click()
        expect(page.locator(".answered strong")).to_have_text(
            "Seats: 3 · Cabin: Business · Meals: dinner · Insured: no"
        )

        button(page, "Approve 2").click()
        expect(form).to_have_count(2)
        expect(page.locator("batch-row").get_by_text("has a question")).to_have_count(2)
        expect(form.first.get_by_role("link", name="Open pay.example.com")).to_have_attribute("href", LINK)
        check(page, "question-links")
        button(form.filter(has_text="Pay for the seats."), "I have done that").click()
        button(form.filter(has_text="Pay for the meals."), "Decline").click()
        expect(page.locator(".prose").get_by_text("Booked.")).to_be_visible()
        assert [json.loads(told.splitlines()[0])["action"] for told in model.results()] == [
            "accept",
            "accept",
            "decline",
        ]


def test_a_tables_questions_are_answered_in_the_inbox_and_its_undos_beneath_it(page, site, model, check):
    with HttpServer(handlers=Asking()) as remote, ThreadPoolExecutor() as pool:
        toml = f"""
            toolsets.desk.url = "{remote.url}"
            tools.desk_book = {{ max_parallel = 2, undo = {{ tool = "desk_pay" }} }}
            permissions = [{{ toolset = "desk", level = "ask" }}]
        """
        pool.submit(lambda: (site.apply(toml), connection.close())).result()
        model.script(calls(*(("desk_book", {"text": f"Flight {n}?"}) for n in range(3))), answer("Booked."))
        say(page, "Book three flights.")
        button(page, "Approve 3").click()
        form, conversation = page.get_by_role("form", name="A question from"), page.url
        expect(form).to_have_count(2)
        page.get_by_role("link", name="Approvals 2 questions").click()
        expect(page.locator("inbox-list").get_by_role("form", name="A question from")).to_have_count(2)
        check(page, "questions-in-inbox")
        for n in range(3):
            button(form.filter(has_text=f"Flight {n}?"), "Send the answer").click()
        page.goto(conversation)
        expect(page.locator(".prose").get_by_text("Booked.")).to_be_visible()

        page.locator("batch-row [aria-expanded]").first.click()
        page.locator("batch-row .undo").click()
        button(page, "Approve").click()
        button(form, "I have done that").click()
        expect(page.locator("batch-row .state").first).to_have_text("undone")


def test_an_unsent_answer_is_kept_and_is_read_in_the_users_language_and_zone(
    open_page, server, site, model, monkeypatch
):
    monkeypatch.setitem(FORM["properties"], "weight", {"type": "number"})
    leaves = {"type": "string", "format": "date-time", "default": "2030-07-01T12:00:00Z"}
    monkeypatch.setitem(FORM["properties"], "leaves", leaves)
    with HttpServer(handlers=Asking()) as remote, ThreadPoolExecutor() as pool:
        toml = f'[toolsets.desk]\nurl = "{remote.url}"\n[[permissions]]\ntoolset = "desk"\nlevel = "allow"'
        pool.submit(lambda: (site.apply(toml), connection.close())).result()
        model.script(calls(("desk_book", {})), answer("Booked."))
        page = open_page(server.url, "clerk", locale="pt-BR", timezone_id="America/Sao_Paulo")
        page.goto(f"/c/{site.client('clerk').ask().id}")
        expect(page.get_by_label("Leaves")).to_have_value("2030-07-01T09:00")
        page.get_by_label("Leaves").fill("2030-07-01T22:30")
        page.get_by_label("Weight").fill("1,125")
        page.get_by_label("Cabin").select_option(label="Business")
        page.get_by_label("dinner").check()
        page.reload()
        page.locator("call-questions .accept").click()
        expect(page.locator(".answered strong")).to_contain_text("Weight: 1,125 · Leaves: 1 de jul. de 2030, 22:30")
        expect(page.locator(".prose").get_by_text("Booked.")).to_be_visible()
    sent = json.loads(model.results()[0].splitlines()[0])["content"]
    assert (sent["cabin"], sent["meals"]) == ("j", ["dinner"])
    assert (sent["weight"], sent["leaves"]) == (1.125, "2030-07-02T01:30:00.000Z")
