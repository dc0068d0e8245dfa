"""A card of 1,000 rows in Chromium: the time to open it, and its long tasks while the rows are decided and run."""

import shutil
import statistics
import time

from benchmarks.installation import installation

# isort: split
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.page import WATCH
from tests.support.pages import session_of
from tests.support.signing import add_links, refunds
from tests.support.site import Site
from tests.support.streams import answer

ROWS, RUNS = 1000, 9
PATIENCE_MS = 600_000
OPEN = """([path, rows]) => new Promise((done) => {
    const begun = performance.now();
    document.querySelector(`app-sidebar a[href$="${path}"]`).click();
    const look = () => document.querySelectorAll("batch-row").length === rows
        ? setTimeout(() => done(performance.now() - begun)) : requestAnimationFrame(look);
    requestAnimationFrame(look);
})"""
TICK = """() => new Promise((done) => {
    const begun = performance.now();
    document.querySelector("batch-table input").click();
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - begun)));
})"""


def page_of(browser: Browser, site: Site, username: str) -> Page:
    page = browser.new_context(base_url=site.server.url).new_page()
    cookie = {"name": "countersign_session", "value": session_of(username).session_key, "url": site.server.url}
    page.context.add_cookies([cookie])
    page.goto("/", wait_until="networkidle")
    return page


def time_opening(page: Page, path: str, place: str) -> None:
    """From the click in the sidebar until the table has been painted, with the server's part."""
    times = []
    for _ in range(RUNS):
        page.locator(".new").click()
        times.append(page.evaluate(OPEN, [path, ROWS]))
    ticks = [page.evaluate(TICK) for _ in range(2 * RUNS)]
    print(f"Opening {ROWS:,} rows {place}: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms")
    print(f"Ticking or unticking all of them: median {statistics.median(ticks):.0f} ms")


def main() -> None:
    with installation() as site, sync_playwright() as playwright:
        add_links(site)
        site.rule("true")
        site.apply(f"[settings]\nmax_calls_per_response = {ROWS}\nmax_calls_per_conversation = {ROWS}")
        site.model.script(refunds(*(number + 0.25 for number in range(ROWS))), answer())
        chat = site.client("clerk").chat(title="Refunds").send()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium-headless-shell"))
        pages = {name: page_of(browser, site, name) for name in ("clerk", "signer")}
        clerk, signer = pages.values()
        clerk.get_by_role("img", name="Waiting for a decision").wait_for(timeout=PATIENCE_MS)
        time_opening(clerk, f"/c/{chat.id}", "in the chat")
        clerk.locator(".approve").click()
        clerk.locator("call-batch[data-part=waiting]").wait_for(timeout=PATIENCE_MS)
        time_opening(signer, "/approvals", "under Approvals")
        for page in pages.values():
            page.evaluate(WATCH)
        begun = time.monotonic()
        signer.locator(".approve").click()
        for page in pages.values():
            # Playwright's own search of a large page would itself be a long task.
            done = f"document.querySelector('.tally').textContent === '{ROWS:,} done'"
            page.wait_for_function(f"() => {done}", polling=250, timeout=PATIENCE_MS)
        print(f"From the signature until both pages show all of them done: {time.monotonic() - begun:.1f} s")
        for name, page in pages.items():
            print(f"Tasks over 50 ms on the {name}'s page meanwhile: {page.evaluate('long') or 'none'}")


if __name__ == "__main__":
    main()
