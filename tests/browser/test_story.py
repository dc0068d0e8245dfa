"""The main job, from an empty folder, on what users install."""

import json
import re
import shutil
import subprocess
import sys
import threading

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.browsing import button, say, set_up, sign_in
from tests.support.peers import API_KEY, Response
from tests.support.server import ROOT, Server
from tests.support.site import ORDER
from tests.support.streams import answer, calls, finish, fragment, stream, text, thought


@pytest.fixture
def installed(tmp_path):
    """The `countersign` command of a wheel that is built from the source distribution, outside the checkout."""
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT], check=True, capture_output=True
    )
    [wheel] = tmp_path.glob("*.whl")
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "site", wheel]
    subprocess.run(install, check=True, capture_output=True)
    with Server(tmp_path / "data", [tmp_path / "site/bin/countersign"], PYTHONPATH=str(tmp_path / "site")) as server:
        yield server


def test_set_up_configure_ask_approve_and_review(installed, open_page, model, service, check):
    owner = open_page(installed.url)
    set_up(owner, installed.setup_link(), model.url, "a-wrong-key")
    expect(owner.get_by_role("alert")).to_contain_text("did not accept the API key")
    check(owner, "setup")
    model.script(answer("OK"))
    owner.get_by_label("API key").fill(API_KEY)
    button(owner, "Test and start").click()
    expect(owner.get_by_text("What do you need done?")).to_be_visible()
    assert httpx.get(installed.setup_link()).status_code == 404

    owner.get_by_role("link", name="Administration").click()
    owner.locator(".model-group .addlink:visible").first.click()
    owner.get_by_label("Name:").fill("support")
    button(owner, "Save").click()
    owner.locator(".model-user .addlink:visible").first.click()
    owner.get_by_label("Username").fill("clerk")
    owner.get_by_label("Password:").fill("a long second password")
    owner.get_by_label("Password confirmation").fill("a long second password")
    owner.locator("#id_groups_from").select_option(label="support")
    owner.locator("#id_groups_add").click()
    expect(owner.locator("#id_groups_to option")).to_have_text(["support"])
    button(owner, "Save").click()
    owner.locator(".model-tool .addlink:visible").first.click()
    owner.wait_for_load_state()  # the parameter editor moves its field
    owner.get_by_label("Name:").fill("refund_order")
    owner.get_by_label("Description").fill("Refund an order.")
    owner.get_by_label("Parameters").fill(json.dumps(ORDER))
    owner.get_by_label("Method").select_option("POST")
    owner.get_by_label("URL:").fill(service.url + "/orders/{order_id}/refunds")
    owner.get_by_label("Secret headers").fill("X-Key: shop-secret")
    owner.get_by_text("Add another Permission").click()
    owner.locator("#id_permission_set-0-group").select_option(label="support")
    button(owner, "Save").click()
    expect(owner.get_by_text("was added successfully")).to_be_visible()

    thinking, writing, running = (threading.Event() for _ in range(3))
    start = fragment(0, "call_1", name="refund_order", arguments='{"order_id": "A1001"')
    parts = [thought("They want 20 back."), thinking, text("I will refund it."), start, writing]
    model.script(stream(*parts, fragment(arguments=', "amount": 20}'), finish()), answer("Refunded **20**."))
    service.script(Response([running, b'{"receipt": "R-77"}']))
    clerk = open_page(installed.url)
    sign_in(clerk, "clerk", "a long second password")
    say(clerk, "Refund 20 on order A1001.")
    expect(clerk.get_by_text("They want 20 back.")).to_be_visible()
    thinking.set()
    expect(clerk.get_by_text('{"order_id": "A1001"')).to_be_visible()
    expect(clerk.get_by_text("They want 20 back.")).to_be_hidden()
    expect(clerk.get_by_text(re.compile(r"Thought for \d+ s"))).to_be_visible()
    writing.set()
    card = clerk.get_by_role("group", name="Refund order")
    expect(card.locator("dd")).to_have_text(["A1001", "20"])
    expect(card).to_contain_text(f"Sends a POST to {service.url}/orders/A1001/refunds")
    expect(card).to_contain_text("Members of “support” must approve")
    assert service.requests == []
    button(card, "Approve").click()
    expect(clerk.get_by_text(re.compile(r"running · [1-9]\d* s"))).to_be_visible()
    running.set()
    expect(clerk.locator(".prose strong")).to_have_text("20")
    expect(clerk.get_by_text("approved by you")).to_be_visible()
    assert [(seen.body, seen.headers["x-key"]) for seen in service.requests] == [({"amount": 20}, "shop-secret")]
    expect(clerk.locator("app-sidebar")).to_have_css("background-color", "rgb(241, 239, 234)")

    owner.get_by_role("link", name="Review").click()
    owner.get_by_role("link", name="Refund 20 on order A1001.").click()
    for words in ("They want 20 back.", "must approve each", "Approved by", "R-77", "Refunded 20."):
        expect(owner.get_by_text(words)).to_be_visible()
    assert installed.run("audit", "verify").returncode == 0


def test_the_demo_works_with_its_real_shop_and_ships_the_rule_that_finance_must_sign(tmp_path, open_page, model):
    demo = Server(
        tmp_path, [shutil.which("bash"), ROOT / "scripts/demo"], (), COUNTERSIGN_DEMO_DIR=str(tmp_path / "demo")
    )
    with demo:
        model.script(answer("OK"))
        set_up(open_page(demo.url), demo.setup_link(), model.url, API_KEY)
        support, finance = open_page(demo.url), open_page(demo.url)
        for page, name in ((support, "support"), (finance, "finance")):
            sign_in(page, name, re.search(rf"{name}  (\S+)", demo.log.read_text())[1])
        use_each_tool(support, model)
        support.get_by_role("link", name="New conversation").click()
        refund_more_and_more(support, finance, model)
    assert not (tmp_path / "countersign.sqlite3").exists()


def use_each_tool(page, model):
    order, refund = {"order_id": "A1001"}, {"order_id": "A1001", "amount": 40.1, "reason": "Dented"}
    model.script(
        calls(("look_up_order", order), ("price_shipping", {"weight_kg": 2.5, "speed": "express"})),
        calls(("desk_trace_parcel", order), ("refund_order", refund)),
        answer("All done."),
    )
    say(page)
    button(page.get_by_role("group", name="Trace parcel"), "Approve").click()
    expect(page.get_by_text(re.compile(r"Reading depot \d of 8 · \d+ s"))).to_be_visible()
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_text("The result as a table")).to_be_visible()  # it moves the card, which then takes no click
    button(page, "Approve").click()
    expect(page.locator(".prose").get_by_text("All done.")).to_be_visible()
    found, price, scans, refunded = map(json.loads, model.results())
    assert (found["total"], price["price"], len(scans), refunded["left_to_refund"]) == (640, 19.5, 3, 599.9)


def refund_more_and_more(support, finance, model):
    def ask_for(amount):
        model.script(
            calls(("refund_order", {"order_id": "A1003", "amount": amount, "reason": "Broken"})),
            answer(f"After {amount}."),
        )
        say(support, f"Refund {amount} on A1003.")

    ask_for(500)
    button(support, "Approve").click()
    expect(support.locator(".prose").get_by_text("After 500.")).to_be_visible()

    ask_for(1400)
    expect(finance.locator(".count")).to_be_hidden()
    button(support, "Approve and send to finance").click()
    expect(support.get_by_text("Waiting for finance")).to_be_visible()
    finance.get_by_role("link", name="Approvals 1").click()
    for words in ("support asks", "Refund 1400 on A1003.", "rule “large refunds”"):
        expect(finance.get_by_text(words)).to_be_visible()
    expect(finance.locator("approval-card dd")).to_have_text(["A1003", "1400", "Broken", "12500", "500"])
    button(finance, "Countersign").click()
    expect(support.get_by_text("countersigned by finance")).to_be_visible()
    expect(finance.get_by_text("Nothing is waiting")).to_be_visible()
    expect(support.locator(".prose").get_by_text("After 1400.")).to_be_visible()

    ask_for(61)  # small, but it takes the day past 2,000
    button(support, "Approve and send to finance").click()
    button(finance, "Deny…").click()
    finance.keyboard.type("Enough for today")
    finance.keyboard.press("Enter")
    expect(support.get_by_text("denied by finance")).to_be_visible()
    expect(support.locator(".prose").get_by_text("After 61.")).to_be_visible()

    ask_for(10_001)
    expect(support.locator("tool-call > .call > .notice").last).to_have_text(
        "The rule “huge refunds” forbids this call."
    )
    expect(support.locator(".prose").get_by_text("After 10001.")).to_be_visible()
    assert [json.loads(result).get("left_to_refund") for result in model.results()] == [12_000, 10_600, None, None]
