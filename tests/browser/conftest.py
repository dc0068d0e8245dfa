import os
import shutil
from pathlib import Path

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import Locator, expect, sync_playwright

from chatapp.accounts.models import User
from tests.support.latency import SlowNetwork
from tests.support.pages import session_of
from tests.support.server import until

ZONE = "America/Los_Angeles"
NO_OPTIMISER = "--js-flags=--max-optimized-bytecode-size=0"  # a page is closed before optimising its scripts has paid
RULES = {"type": "tag", "values": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]}
# To preload an imported style sheet, axe copies it into a style element, which breaches the CSP. No rule here reads it.
OPTIONS = {"runOnly": RULES, "resultTypes": ["violations"], "preload": {"assets": ["media"]}}
FAULTS = """async (options) => (await axe.run(options)).violations.flatMap(
    ({id, nodes}) => nodes.slice(0, 2).map((node) => `${id}: ${node.target} ${node.any[0]?.message ?? ""}`))"""
# Says whether a button that was pressed has moved away, or become inert or disabled, before it was let go.
WATCH_PRESSES = """{
  let pressed;
  addEventListener("pointerdown", ({target}) => { pressed = target.closest?.("button, .button") }, true);
  addEventListener("pointerup", ({target}) => {
    const missed = pressed?.isConnected && (pressed.disabled || !pressed.contains(target));
    console.debug(missed ? "The press missed." : "The press ended.");
  }, true);
}"""
FILL = Locator.fill

expect.set_options(timeout=20_000)


def browser_scope(fixture_name, config):
    """The whole run only if it has no other tests: while Playwright's event loop runs, Django's test client cannot."""
    return "session" if all("tests/browser" in path for path in config.args) else "module"


@pytest.fixture(scope=browser_scope)
def network():
    with SlowNetwork() as network:
        yield network


@pytest.fixture(scope=browser_scope)
def chromium(network):
    with sync_playwright() as playwright:
        proxy = {"server": network.url, "bypass": "<-loopback>"}
        program = shutil.which("chromium-headless-shell")
        browser = playwright.chromium.launch(executable_path=program, proxy=proxy, args=[NO_OPTIMISER])
        yield browser
        browser.close()


@pytest.fixture
def pages_gone_first(network, request):
    """Keeps the database from being emptied under a page, or under its last request."""
    if "server" in request.fixturenames:
        request.getfixturevalue("server")
    yield
    if "server" in request.fixturenames:
        until(lambda: not network.connections)


def fill_once_loaded(locator, *args, **options):
    """A form of the admin moves the focus to its first field as it loads, and the text would follow."""
    if "/admin/" in locator.page.url:
        locator.wait_for()
        locator.page.wait_for_load_state()
    FILL(locator, *args, **options)


@pytest.fixture
def open_page(chromium, pages_gone_first, monkeypatch):
    """Opens a page, signed in if a user is named: 200 ms from the server, and in Los Angeles unless told otherwise.

    A script error or a breach of the CSP fails the test.
    """
    contexts, faults, presses, click = [], [], [], Locator.click

    def click_again_if_missed(locator, **options):
        """As a person would. Playwright checks a button only up to the press, and the page may move it just then."""
        presses.clear()
        click(locator, **options)
        if presses[-1:] == ["The press missed."]:
            click(locator, **options)

    monkeypatch.setattr(Locator, "click", click_again_if_missed)
    monkeypatch.setattr(Locator, "fill", fill_once_loaded)

    def note(message):
        if message.text.startswith("The press "):
            presses.append(message.text)
        # A request that fails, as some tests make them, is not the page's fault.
        if message.type == "error" and not message.text.startswith(("Failed to load resource", "WebSocket connection")):
            faults.append(message.text)

    def open_page(url, username=None, **options):
        contexts.append(context := chromium.new_context(base_url=url, **{"timezone_id": ZONE} | options))
        context.on("console", note)
        context.add_init_script(WATCH_PRESSES)
        context.on("weberror", lambda error: faults.append(error.error.stack or error.error.message))
        if username:
            context.add_cookies(
                [{"name": "countersign_session", "value": session_of(username).session_key, "url": url}]
            )
        return context.new_page()

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(open_page, server):
    page = open_page(server.url, "clerk")
    page.goto("/")
    return page


@pytest.fixture
def check():
    """Light at a desktop's width, and dark at a phone's. SCREENSHOTS can name a folder for pictures of both."""
    faults = []

    def check(page, name):
        page.wait_for_load_state()  # a click does not wait for styles and scripts
        if not page.evaluate("'axe' in window"):
            page.evaluate(AXE_SCRIPT)
        for scheme, width in (("dark", 375), ("light", 1280)):
            page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
            page.set_viewport_size({"width": width, "height": 800})
            faults.extend(f"{name} {scheme} {fault}" for fault in page.evaluate(FAULTS, OPTIONS))
            if page.evaluate("document.documentElement.scrollWidth") > width:
                faults.append(f"{name} is wider than {width}")
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(path=Path(folder, f"{name.strip('/').replace('/', '-')}-{width}.png"), full_page=True)

    yield check
    assert not faults, "\n".join(faults)


@pytest.fixture
def furnished(site):
    site.rule("args.amount > 500")
    User.objects.filter(username="clerk").update(password="some hash")
    site.apply("""
        [users.clerk]
        admin = true
        reviewer = true
        groups = ["support", "finance"]
        [assistants."Order desk"]
        description = "Looks up orders and refunds them."
        tools = ["refund"]
        starters = ["Where is order A1?", "Refund order A1 in full"]
        [[budgets]]
        tokens = 1000000
    """)
