"""The keyless demo in Chromium, with the real local model: ten refunds, each timed from Send to its approval card.

It exits with 1 unless nine of the ten are both right and within 30 s, and the last one is paid once it is approved.
"""

import json
import re
import shutil
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
from playwright.sync_api import Page, sync_playwright

from tests.support.browsing import button, say, sign_in
from tests.support.server import ROOT, Server

AIM_SECONDS, AIM_TRIES = 30, 9
PATIENCE_MS = 240_000
ASSISTANT = "Order desk"


@dataclass(frozen=True)
class Story:
    assistant: str | None
    message: str
    order_id: str
    amount: float


# No two with the same assistant begin with the same word, so the prompt cache can hold nothing of a message.
STORIES = [
    Story(None, "Refund 20 on order A1001, it arrived dented.", "A1001", 20),  # what the demo suggests
    Story(ASSISTANT, "Refund 20 on order A1001.", "A1001", 20),  # the assistant's starter
    Story(None, "Please refund $18 on A1002. The milk jug was missing.", "A1002", 18),
    Story(ASSISTANT, "Order A1003 came scratched. Refund 150 dollars.", "A1003", 150),
    Story(None, "The customer of order A1001 got the wrong colour, so give them 35 back.", "A1001", 35),
    Story(ASSISTANT, "Can you refund 24.50 on order A1002? One bag of beans was torn.", "A1002", 24.5),
    Story(None, "I need a refund of 1400 on order A1003, because a part is broken.", "A1003", 1400),
    Story(ASSISTANT, "Give a 60 dollar refund for A1001, the delivery was late.", "A1001", 60),
    Story(None, "A1002 is a week late. Refund 10 as an apology.", "A1002", 10),
    Story(ASSISTANT, "We overcharged order A1001 by 12 dollars. Refund that.", "A1001", 12),
]


class Demo(Server):
    start_seconds = 3600  # the first start downloads the model


def snapshot(page: Page) -> dict[str, Any]:
    return dict(page.request.get(f"/api/conversations/{page.url.rsplit('/', 1)[1]}").json())


def wait_for_rest(page: Page) -> dict[str, Any]:
    """The conversation, once its turn has ended or waits for a decision."""
    deadline = time.monotonic() + PATIENCE_MS / 1000
    page.wait_for_url(re.compile(r"/[0-9a-f-]{36}$"))
    while (found := snapshot(page))["state"] == "running" or not found["messages"]:
        if time.monotonic() > deadline:
            sys.exit("The model has not finished its reply.")
        page.wait_for_timeout(250)
    return found


def play(page: Page, story: Story) -> tuple[float, bool]:
    """The seconds until the card is shown, or the turn ends without one, and whether just the right call waits."""
    page.goto("/")
    if story.assistant:
        button(page, story.assistant).click()
    say(page, story.message)
    begun = time.monotonic()
    conversation = wait_for_rest(page)
    if conversation["state"] == "waiting":
        page.get_by_role("button", name=re.compile("^Approve")).first.wait_for()
    seconds = time.monotonic() - begun

    responses = [message for message in conversation["messages"] if message["role"] == "assistant"]
    calls = [call for response in responses for call in response["tool_calls"]]
    waiting = [call for call in calls if call["status"] == "pending"]
    asked = [(call["name"], call["arguments"].get("order_id"), call["arguments"].get("amount")) for call in waiting]
    is_right = asked == [("refund_order", story.order_id, story.amount)]

    usages = [response["usage"] for response in responses if response["usage"]]
    read, written = sum(use["input"] - use["cached"] for use in usages), sum(use["output"] for use in usages)
    cached = usages[0]["cached"] if usages else 0
    print(f"{seconds:5.1f} s  {'right' if is_right else 'WRONG'}  {story.assistant or 'No assistant'}: {story.message}")
    print(f"         tokens: {cached} cached at first, {read} read, {written} written")
    for call in calls:
        print(f"         {call['name']} {json.dumps(call['arguments'])}")
    if not waiting:
        print(f"         {responses[-1]['error'] or responses[-1]['text']!r}")
    return seconds, is_right


def approve(page: Page, story: Story, state: dict[str, Any]) -> bool:
    """Whether the shop has paid this refund and no other, and the page shows an answer."""
    before = len(snapshot(page)["messages"])
    button(page, "Approve").click()
    begun = time.monotonic()
    while len(snapshot(page)["messages"]) == before and time.monotonic() < begun + AIM_SECONDS:
        page.wait_for_timeout(250)
    conversation = wait_for_rest(page)
    answer = page.locator(".prose").last.inner_text() if conversation["state"] == "idle" else ""
    print(f"Approved, and answered in {time.monotonic() - begun:.1f} s: {answer!r}")
    url, key = f"http://127.0.0.1:{state['port']}/orders/{story.order_id}", state["key"]
    refunds = httpx.get(url, headers={"Authorization": f"Bearer {key}"}, trust_env=False).json()["refunds"]
    print(f"The shop has paid: {json.dumps(refunds)}")
    return bool(answer) and [refund["amount"] for refund in refunds] == [story.amount]


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium-headless-shell"))
        data, begun = Path(folder) / "demo", time.monotonic()
        command = [shutil.which("bash"), ROOT / "scripts/demo"]
        with Demo(folder, command, ("--local-model",), COUNTERSIGN_DEMO_DIR=str(data)) as demo:
            print(f"Started in {time.monotonic() - begun:.0f} s.")
            state = json.loads((data / "demo.json").read_text())
            page = browser.new_page(base_url=demo.url)
            sign_in(page, "support", state["support"])
            page.get_by_text("What do you need done?").wait_for()
            results = [play(page, story) for story in STORIES]
            is_paid = results[-1][1] and approve(page, STORIES[-1], state)
    times = [seconds for seconds, _ in results]
    good = sum(is_right and seconds < AIM_SECONDS for seconds, is_right in results)
    print(f"Median {statistics.median(times):.1f} s, slowest {max(times):.1f} s.")
    print(f"Of {len(results)}, {sum(right for _, right in results)} were right, {good} of them within {AIM_SECONDS} s.")
    return 0 if good >= AIM_TRIES and is_paid else 1


if __name__ == "__main__":
    sys.exit(main())
