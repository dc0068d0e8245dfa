"""A reload, a second tab, a dropped socket or a restart loses nothing."""

import json
import threading

import pytest
from playwright.sync_api import expect

from tests.support.browsing import button, say
from tests.support.client import Chat
from tests.support.peers import Response
from tests.support.proxy import Proxy
from tests.support.server import until
from tests.support.site import REFUND
from tests.support.streams import answer, calls, finish, stream, text


@pytest.fixture
def proxy(server):
    with Proxy(server.port) as proxy:
        yield proxy


def test_a_second_tab_follows_and_a_restart_loses_no_approval(page, server, model, service):
    model.script(calls(("refund", REFUND)), answer())
    say(page)
    expect(button(page, "Approve")).to_be_visible()
    second = page.context.new_page()
    second.goto(page.url)
    server.kill()
    expect(page.get_by_text("Offline. Reconnecting…")).to_be_visible()
    server.start()
    button(second, "Approve").click()
    for tab in (page, second):
        expect(tab.locator(".prose").get_by_text("Done.")).to_be_visible()
        expect(tab.get_by_text("Offline. Reconnecting…")).to_be_hidden()
    assert len(service.requests) == 1


def test_what_finished_while_the_socket_was_down_is_shown_exactly_once(open_page, proxy, clerk, model, service):
    service.script(Response([hold := threading.Event(), b"Finished offline"]))
    model.script(calls(("refund", REFUND)), calls(("refund", {"order_id": "B2", "amount": 5})))
    page = open_page(proxy.url, "clerk")
    page.goto("/")
    say(page)
    button(page, "Approve").click()
    expect(page.locator("tool-call")).to_have_attribute("data-status", "running")
    proxy.drop_sockets()
    hold.set()
    assert Chat(clerk, page.url.split("/")[-1]).rest().statuses == ["succeeded", "pending"]
    proxy.refusing = False
    expect(page.locator("approval-card")).to_have_count(1)
    page.locator("tool-call summary").click()
    expect(page.get_by_text("Finished offline")).to_have_count(1)
    expect(page.locator("tool-call")).to_have_count(2)


def test_a_socket_that_is_dead_but_looks_open_is_noticed(open_page, proxy, clerk, model):
    model.script(stream(text("Before"), hold := threading.Event(), text(" and after"), finish()))
    page = open_page(proxy.url, "clerk")
    page.clock.install()
    page.goto("/")
    say(page)
    expect(page.locator(".prose")).to_have_text("Before")
    proxy.mute_sockets()
    hold.set()
    Chat(clerk, page.url.split("/")[-1]).rest()
    expect(page.locator(".prose")).to_have_text("Before")
    page.clock.run_for(27_000)
    expect(page.locator(".prose")).to_have_text("Before and after")


def test_a_gap_in_the_numbers_brings_a_new_snapshot(open_page, server, model):
    def lose_one(socket):
        upstream = socket.connect_to_server()
        upstream.on_message(
            lambda frame: (lost.append if json.loads(frame).get("text") == " two" else socket.send)(frame)
        )

    lost, holds = [], [threading.Event() for _ in range(3)]
    model.script(stream(text("One"), holds[0], text(" two"), holds[1], text(" three"), holds[2]))
    page = open_page(server.url, "clerk")
    page.route_web_socket("**/ws", lose_one)
    page.goto("/")
    say(page)
    expect(page.locator(".prose")).to_have_text("One")
    holds[0].set()
    until(lambda: page.evaluate("0") or lost)
    holds[1].set()
    expect(page.locator(".prose")).to_have_text("One two three")


def test_an_open_page_says_that_its_user_has_been_deactivated(page, site):
    expect(button(page, "Tools 2")).to_be_visible()
    site.apply("[users.clerk]\nactive = false")
    expect(page.get_by_role("heading", name="This account is deactivated")).to_be_visible()


def test_an_open_page_follows_when_an_authenticator_becomes_required(open_page, server, site):
    page = open_page(server.url, "admin")
    page.goto("/")
    expect(page.get_by_text("will be listed here")).to_be_visible()
    site.apply("[settings]\ntotp_for_admins = true")
    expect(page.get_by_text("Your role requires an authenticator app.")).to_be_visible()
