"""Takes the pictures in docs/pictures: each step of docs/walkthrough.md, and then the README's.

The server, the shop and Chromium are real, and the model is scripted. It fails if a step no longer works as described.
"""

import io
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
from PIL import Image
from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

from tests.support.browsing import button, say, sign_in
from tests.support.peers import API_KEY, Response, ScriptedModel, Seen
from tests.support.server import ROOT, Server
from tests.support.streams import answer, finish, fragment, stream, text, thought

FOLDER = ROOT / "docs/pictures"
PASSWORD = "a long example password"  # noqa: S105
SCALE, COLOURS = 1.5, 128


def open_page(browser: Browser, server: Server, width: int = 1100, height: int = 760) -> Page:
    size = {"width": width, "height": height}
    return browser.new_page(base_url=server.url, viewport=size, device_scale_factor=SCALE, reduced_motion="reduce")


def link(page: Page, name: str) -> Locator:
    return page.get_by_role("link", name=name, exact=True).first


def take(page: Page, name: str, part: Locator | None = None, last: Locator | None = None) -> None:
    """Saves the window, or a part of the page down to the end of `last`, in few colours to keep the file small."""
    page.mouse.move(0, 0)
    page.wait_for_timeout(1600)  # a button that has just moved is inert for this long
    clip = None
    if part:
        page.evaluate("scrollTo(0, 0)")
        clip, end = part.bounding_box(), (last or part).bounding_box()
        clip["height"] = end["y"] + end["height"] - clip["y"]
    picture = Image.open(io.BytesIO(page.screenshot(clip=clip, full_page=bool(part)))).convert("RGB")
    picture.quantize(COLOURS, Image.Quantize.FASTOCTREE).save(FOLDER / f"{name}.png", optimize=True)


def calling(reasoning: str, words: str, tool: str, *calls: dict[str, object]) -> Response:
    """A reply of the model that calls one tool, once for each set of arguments."""
    parts = [fragment(index, f"id-{index}", name=tool, arguments=json.dumps(each)) for index, each in enumerate(calls)]
    return stream(thought(reasoning), text(words), *parts, finish("tool_calls"))


@contextmanager
def running_shop() -> Iterator[tuple[str, str]]:
    """The address of the shop's document, and its key."""
    command = [sys.executable, ROOT / "examples/order-desk/shop.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as shop:  # noqa: S603
        try:
            yield shop.stdout.readline().split()[-1], shop.stdout.readline().split()[-1]
        finally:
            shop.terminate()


def fill_set_up(page: Page, server: Server, model: ScriptedModel) -> None:
    model.script(answer("OK"))
    page.goto(server.setup_link())
    page.get_by_label("Username").fill("olivia")
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_label("Password again").fill(PASSWORD)
    page.get_by_label("Provider", exact=True).select_option("openai-compatible")
    page.get_by_label("Base URL").fill(model.url)
    page.get_by_label("API key").fill(API_KEY)
    page.get_by_label("Model", exact=True).fill("scripted")


def start(page: Page) -> None:
    button(page, "Test and start").click()
    expect(page.get_by_text("What do you need done?")).to_be_visible()


def invite(admin: Page, guest: Page, username: str, group: str) -> None:
    admin.locator(".model-group .addlink:visible").first.click()
    admin.get_by_label("Name:").fill(group)
    button(admin, "Save").click()
    link(admin, "Users").click()
    link(admin, "Invite by link").click()
    admin.get_by_label("Username").fill(username)
    admin.get_by_label(group).check()
    button(admin, "Make the link").click()
    guest.goto(admin.locator(".secret").inner_text())
    for field in guest.locator("[type=password]").all():
        field.fill(PASSWORD)
    button(guest, "Start").click()
    expect(guest.get_by_label("Message", exact=True)).to_be_visible()


def connect(admin: Page, document: str, key: str) -> None:
    admin.goto("/admin/")
    link(admin, "OpenAPI service").click()
    admin.get_by_label("Name:").fill("shop")
    admin.get_by_label("Document URL").fill(document)
    admin.get_by_label("Shared secret").fill(key)
    button(admin, "Save and read its tools").click()
    for operation in ("look_up_order", "refund_order"):
        admin.get_by_label(operation).check()
    admin.get_by_label("For:").select_option(label="support")
    take(admin, "tools", admin.locator("#content"))
    button(admin, "Import and permit the ticked ones").click()
    expect(admin.get_by_text("2 tools are permitted.")).to_be_visible()


def add_rule(admin: Page) -> None:
    link(admin, "Add a rule").click()
    admin.get_by_label("Name:").fill("large refunds")
    admin.get_by_label("It matches a call").select_option("above")
    admin.get_by_label("Argument:").select_option(label="amount (in 1 of 2 tools)")
    admin.get_by_label("Above:").fill("500")
    admin.locator("#id_level").select_option("countersign")
    admin.locator("#id_approvers").select_option(label="finance")
    expect(admin.get_by_label("When:")).to_have_value("has(args.amount) && args.amount > 500")
    take(admin, "rule", admin.locator("#content"), admin.locator(".form-row.field-approvers"))
    button(admin, "Save").click()
    expect(admin.locator(".messagelist .success").first).to_be_visible()


def refund(sam: Page, fiona: Page, model: ScriptedModel) -> None:
    order = {"order_id": "A1001"}
    in_full = order | {"amount": 640, "reason": "Arrived broken"}
    model.script(
        calling("I need the total.", "I will look the order up.", "shop_look_up_order", order),
        calling(
            "Nothing is refunded yet.", "The order came to $640. I will refund that.", "shop_refund_order", in_full
        ),
        answer("I refunded $640 on order A1001. The receipt is R-7001."),
    )
    sam.reload()
    say(sam, "Order A1001 arrived broken. Refund it in full.")
    button(sam, "Approve").click()
    expect(button(sam, "Approve and send to finance")).to_be_visible()
    take(sam, "approve")
    button(sam, "Approve and send to finance").click()
    expect(sam.get_by_text("Waiting for finance")).to_be_visible()
    fiona.get_by_role("link", name=re.compile("^Approvals")).click()
    expect(button(fiona, "Countersign")).to_be_visible()
    take(fiona, "countersign")
    button(fiona, "Countersign").click()
    expect(sam.locator(".prose").get_by_text("The receipt is R-7001.")).to_be_visible()
    expect(sam.get_by_text("countersigned by fiona")).to_be_visible()


def review(admin: Page) -> None:
    link(admin, "Review").click()
    admin.get_by_role("link", name="Order A1001 arrived broken.").click()
    expect(admin.get_by_text("R-7001").first).to_be_visible()
    take(admin, "review", admin.locator("section.call").last)


def walk_through(browser: Browser, folder: Path, model: ScriptedModel) -> None:
    with running_shop() as (document, key), Server(folder / "data") as server:
        admin, sam, fiona = (open_page(browser, server, height=height) for height in (760, 700, 620))
        fill_set_up(admin, server, model)
        take(admin, "set-up", admin.locator("main"))
        start(admin)
        link(admin, "Administration").click()
        take(admin, "administration")
        invite(admin, sam, "sam", "support")
        invite(admin, fiona, "fiona", "finance")
        connect(admin, document, key)
        add_rule(admin)
        refund(sam, fiona, model)
        review(admin)
        url, headers = document.replace("openapi.json", "orders/A1001"), {"Authorization": f"Bearer {key}"}
        paid = httpx.get(url, headers=headers, trust_env=False).json()["refunds"]
        assert [each["amount"] for each in paid] == [640], paid
        verified = server.run("audit", "verify")
        assert verified.returncode == 0, verified
        print(verified.stdout, end="")


def refund_each(request: Seen) -> Response:
    orders = json.loads(request.body["messages"][-1]["content"])
    refunds = [{"order_id": each["id"], "amount": each["left_to_refund"], "reason": "Lost parcel"} for each in orders]
    return calling(
        "Each needs a refund.", f"{len(orders)} orders are lost. Here is a refund for each.", "refund_order", *refunds
    )


def show_batch(browser: Browser, folder: Path, model: ScriptedModel) -> None:
    command = [shutil.which("bash"), ROOT / "scripts/demo"]
    with Server(folder, command, (), COUNTERSIGN_DEMO_DIR=str(folder / "demo")) as demo:
        page = open_page(browser, demo)
        fill_set_up(page, demo, model)
        start(page)
        page = open_page(browser, demo, 1280, 860)
        sign_in(page, "support", json.loads((folder / "demo/demo.json").read_text())["support"])
        model.script(
            calling("I need the list.", "I will list the lost orders.", "list_orders", {"status": "lost"}), refund_each
        )
        button(page, "Order desk").click()
        button(page, "Refund each lost order in full.").click()
        expect(page.get_by_role("button", name="Approve 40 and send 3 to finance")).to_be_enabled()
        take(page, "batch")


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    expect.set_options(timeout=60_000)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright, ScriptedModel() as model:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium-headless-shell"))
        walk_through(browser, Path(folder), model)
        show_batch(browser, Path(folder), model)


if __name__ == "__main__":
    main()
