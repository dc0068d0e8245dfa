"""The demo's forty refunds, on its own file and its own shop."""

import json
import shutil
from decimal import Decimal

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.browsing import button, set_up, sign_in
from tests.support.passkeys import add_virtual_authenticator, on_localhost
from tests.support.peers import API_KEY
from tests.support.server import ROOT, Server
from tests.support.streams import answer, calls

COUNT_CLICKS = "window.clicks = 0; addEventListener('pointerdown', () => clicks++, true)"


@pytest.fixture
def demo(tmp_path, open_page, model):
    command = [shutil.which("bash"), ROOT / "scripts/demo"]
    with Server(tmp_path, command, (), COUNTERSIGN_DEMO_DIR=str(tmp_path / "demo")) as demo:
        model.script(answer("OK"))
        set_up(owner := open_page(demo.url), demo.setup_link(), model.url, API_KEY)
        expect(owner.get_by_text("What do you need done?")).to_be_visible()
        demo.state = json.loads((tmp_path / "demo/demo.json").read_text())
        yield demo


def left_to_refund(demo):
    url, key = f"http://127.0.0.1:{demo.state['port']}/orders?status=lost", demo.state["key"]
    orders = httpx.get(url, headers={"Authorization": f"Bearer {key}"}).json(parse_float=Decimal)
    return {order["id"]: order["left_to_refund"] for order in orders}


def refund_each(request):
    listed = json.loads(request.body["messages"][-1]["content"])
    refunds = [{"order_id": each["id"], "amount": each["left_to_refund"], "reason": "Lost parcel"} for each in listed]
    return calls(*(("refund_order", refund) for refund in refunds))


def test_forty_refunds_take_two_clicks_a_person_and_one_is_undone(demo, open_page, model, check):
    support, finance = (open_page(on_localhost(demo.url)) for _ in range(2))
    add_virtual_authenticator(finance)
    for page, name in ((support, "support"), (finance, "finance")):
        sign_in(page, name, demo.state[name])
        expect(page.get_by_text("What do you need done?")).to_be_visible()
    finance.goto("/settings/sign-ins/passkeys/add?next=/")
    finance.get_by_label("Name").fill("Laptop")
    button(finance, "Add a passkey").click()
    finance.wait_for_url(lambda url: "passkeys" not in url)
    finance.goto("/")
    button(support, "Order desk").click()
    owed = left_to_refund(demo)
    model.script(calls(("list_orders", {"status": "lost"})), refund_each, answer("All forty are refunded."))
    for page in (support, finance):
        page.evaluate(COUNT_CLICKS)

    button(support, "Refund each lost order in full.").click()
    card = support.get_by_role("group", name="Refund order · 40 calls")
    expect(card.locator("batch-row").first.get_by_role("cell")).to_have_text(
        ["", "B2027", "2,500.00", "Lost parcel", "2,500.00", "0", "needs finance"]
    )
    check(support, "forty-to-approve")
    button(card, f"Approve 40 and send 3 to finance · Amount {sum(owed.values()):,.2f}").click()
    expect(card.locator(".tally")).to_contain_text("37 done")
    check(support, "forty-waiting")

    finance.get_by_role("link", name="Approvals 3").click()
    expect(finance.locator(".latest")).to_have_text("Refund each lost order in full.")
    sign = button(finance, "Countersign 3 with a passkey · Amount 7,340")
    expect(sign).to_be_enabled()
    check(finance, "forty-to-sign")
    sign.click()
    expect(finance.locator(".tally")).to_have_text("3 done")
    expect(finance.locator(".signatures")).to_have_text("finance: 1 of 1 signed, by finance (passkey).")
    expect(support.locator(".prose").get_by_text("All forty are refunded.")).to_be_visible()
    assert [page.evaluate("clicks") for page in (support, finance)] == [2, 2]
    assert left_to_refund(demo) == dict.fromkeys(owed, 0)
    check(finance, "forty-signed")

    button(card, "Details of Refund 4200 on B2034").click()
    button(card, "Undo: Refund 4200 on B2034").click()
    undo = card.get_by_role("group", name="Void refund")
    expect(undo.get_by_role("link", name="Undo of: Refund 4200 on B2034")).to_be_visible()
    check(support, "forty-undoing")
    button(undo, "Approve").click()
    expect(card.locator(".tally")).to_contain_text("1 undone · Amount 4,200")
    check(support, "forty-undone")
    assert left_to_refund(demo) == dict.fromkeys(owed, 0) | {"B2034": 4200}
