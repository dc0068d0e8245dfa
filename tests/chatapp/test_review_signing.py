"""Previews, signatures, comments, undos and large batches, in the transcript, the ledger and the reports."""

import csv
import io
import json
from urllib.parse import urldefrag

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from chatapp.audit.models import Entry
from chatapp.calls.models import Assertion, ToolCall
from chatapp.review.lists import query_plans
from tests.support.pages import visitor
from tests.support.payments import IBAN, Desk
from tests.support.reviewing import find, texts
from tests.support.streams import answer, calls


@pytest.fixture
def desk(server, site):
    return Desk(site)


@pytest.fixture
def reviewer(server, site):
    return site.client("reviewer")


def ledger(client, query=""):
    """The ids in the list, which its two exports must also have."""
    listed = [row["id"] for row in client.ok("GET", f"/review/tool-calls?{query}")["items"]]
    lines = client.request("GET", f"/review/tool-calls.jsonl?{query}").text.splitlines()
    assert [json.loads(line)["id"] for line in lines] == [row["id"] for row in table(client, query)] == listed
    return set(listed)


def table(client, query=""):
    text = client.request("GET", f"/review/tool-calls.csv?{query}").content.decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text, newline="")))


def landing(browser, address):
    """The id of the call at which a link ends, which must be on its page and not folded away."""
    path, fragment = urldefrag(address)
    if (page := browser.get(path)).status_code == 302:
        return landing(browser, page.url)
    assert find(page, f"//section[@id='{fragment}'][not(ancestor::details[not(@open)])]"), address
    return fragment.removeprefix("call-")


def test_a_ledger_row_has_the_whole_story_of_its_call(desk, reviewer):
    story = desk.play()
    rows = {row["id"]: row for row in reviewer.ok("GET", "/review/tool-calls?kind=all")["items"]}
    row = rows[story.call]
    assert (row["kind"], row["summary"], row["outlived"], row["undone"]) == ("call", "Pay 900 on A1", True, True)
    assert row["preview"]["fields"][1] == {"label": "Refunded", "value": "40", "was": "0"}
    assert row["previews"] == [{"id": each, "status": "succeeded"} for each in story.previews]
    assert row["traces"] == [{"argument": "account", "text": IBAN, "source": "invoice.txt"}]
    assert row["shown_to_signers"] == {
        "message": "Settle this invoice\n[invoice.txt]",
        "earlier_message": "Good morning",
    }
    assert [(each["user"], each["text"]) for each in row["comments"]][1] == ("clerk", "On Monday")
    assert [each["on_earlier_preview"] for each in row["decisions"]] == [True] * 3 + [False] * 3
    own, signed, delegated = row["decisions"][3:]
    assert (own["reason"], own["files"]) == ("The lamp was broken", [{"id": story.file, "name": "invoice.txt"}])
    assert (own["passkey"], signed["on_behalf_of"], signed["passkey_name"]) == (False, None, "Key of signer")
    assert (delegated["user"], delegated["on_behalf_of"], delegated["group"]) == ("deputy", "away", "finance")
    [ended], [undone] = row["told_later"], rows[story.undos[1]]["told_later"]
    assert ended["message"] == undone["message"] == story.chat.last["id"]
    assert all(each["text"] in desk.site.model.last["messages"][-1]["content"] for each in (ended, undone))
    assert row["undos"] == [{"id": story.undos[0], "status": "denied"}, {"id": story.undos[1], "status": "succeeded"}]
    assert {(rows[each]["kind"], rows[each]["undoes"]) for each in story.undos} == {("undo", story.call)}
    assert {(rows[each]["kind"], rows[each]["preview_of"]) for each in story.previews} == {("preview", story.call)}
    assert rows[story.undos[0]]["shown_to_signers"] is None

    [line] = table(reviewer, "kind=undone")
    names = list(line)
    assert names[25:30] == ["unreadable", "arguments.account", "arguments.amount", "arguments.order_id", "kind"]
    assert (line["summary"], json.loads(line["undos"])) == ("Pay 900 on A1", row["undos"])


@pytest.mark.parametrize("few", [query_plans.FEW, 0])
def test_the_ledger_leaves_previews_out_until_asked_and_finds_a_delegate_under_both_names(
    desk, reviewer, monkeypatch, few
):
    story, browser = desk.play(), visitor("reviewer")
    monkeypatch.setattr(query_plans, "FEW", few)
    monkeypatch.setattr(query_plans, "FEW_WORDS", few or 1)
    for query, expected in {
        "": [story.call, *story.undos],
        "kind=all": [story.call, *story.undos, *story.previews],
        "kind=preview": story.previews,
        "kind=preview&q=A1": story.previews,
        "kind=preview&q=B2": [],
        "kind=undo": story.undos,
        "kind=undone": [story.call],
        "tool=order": [],
        "signer=deputy": [story.call],
        "signer=Away&stage=countersign": [story.call],
        "signer=away&stage=user": [],
    }.items():
        assert ledger(reviewer, query) == set(expected), query
        links = find(browser.get(f"/review/tool-calls?{query}"), "//tbody/tr/td[1]/a/@href")
        assert {each.rpartition("#call-")[2] for each in links} == set(expected), query
    [summary] = reviewer.ok("GET", "/review/conversations")["items"]
    assert (summary["calls"], summary["tools"]) == (3, ["pay", "void"])
    assert reviewer.ok("GET", "/review/conversations?tool=order")["items"] == []


def test_a_transcript_shows_the_story_as_text_and_each_link_lands_on_its_call(desk):
    story, browser = desk.play(), visitor("reviewer")
    desk.site.model.script(calls(("pay", {"order_id": "A1", "amount": 900, "account": IBAN})))
    repeat = desk.clerk.ask("Again")
    page = browser.get(f"/review/{story.chat.id}")
    [call] = texts(page, f"//section[@id='call-{story.call}']")
    for words in (
        *("Pay 900 on A1", "From untrusted content: invoice.txt", "Preview, which changed", "Refunded0→ 40"),
        *("2 signatures of finance", "deputy (finance) in place of away", "with a passkey (Key of deputy)"),
        *("on an earlier preview", "“The lamp was broken” · Files for signers: invoice.txt", "<b>returned</b>"),
        *("Do not make it again.", "has ended as succeeded", "The user asked to undo"),
    ):
        assert words in call
    assert "Good morning" in texts(page, "//details[contains(@class, 'signers-context')]")[0]
    nested = find(page, f"//section[@id='call-{story.call}']//section/@id")
    assert nested == [f"call-{each}" for each in (*story.previews, *story.undos)]
    assert "An identical call had started at" in browser.get(f"/review/{repeat.id}").text
    assert "An identical call had started at" in browser.get("/review/tool-calls").text

    listed = browser.get("/review/tool-calls?kind=all")
    for each in (story.call, *story.previews, *story.undos):
        assert landing(browser, f"/review/tool-calls/{each}") == each
        [row] = find(listed, f"//tr[td[1]/a[contains(@href, '{each}')]]")
        linked = {landing(browser, address) for address in row.xpath(".//a[contains(@href, '#call-')]/@href")}
        assert linked == ({each, *story.previews, *story.undos} if each == story.call else {each, story.call})
    [hit] = find(browser.get("/review/?q=R-1"), "//tbody//a/@href")
    assert landing(browser, hit) == story.undos[1]


def test_a_call_outside_a_conversation_has_one_page_with_its_previews_and_undos(desk):
    desk.approve(call := desk.try_payment(20))
    desk.reaches(call, "succeeded")
    desk.undo(call)
    browser, family = visitor("reviewer"), {str(each.id) for each in ToolCall.objects.all()}
    links = find(browser.get("/review/tool-calls?kind=all"), "//tbody/tr/td[1]/a/@href")
    assert ({landing(browser, each) for each in links}, len(family)) == (family, 4)
    assert all(len(find(browser.get(each), "//section[@class='call']")) == 4 for each in links)


def test_a_blocked_preview_needs_no_attention_and_the_reports_count_previews_apart(desk, reviewer, site):
    story = desk.play()
    site.permit("order", "deny", user="clerk")
    site.permit("void", "deny", user="clerk")
    desk.approve(call := desk.try_payment(20))
    desk.reaches(call, "succeeded")
    blocked = desk.clerk.ok("POST", f"/tool-calls/{call}/undo", {})["id"]
    browser = visitor("reviewer")
    assert [each["id"] for each in reviewer.ok("GET", "/review/attention")["blocked"]["items"]] == [blocked]
    assert landing(browser, find(browser.get("/review/attention"), "//tbody/tr/td[1]/a/@href")[0]) == blocked
    assert "There was none to show." in browser.get(f"/review/tool-calls/{call}").text

    sums = {row["name"]: row for row in reviewer.ok("GET", "/review/tool-use")["items"]}
    previews = [sums["order"][name] for name in ("calls", "ran", "blocked", "previews", "unsuccessful_previews")]
    assert (previews, sums["pay"]["calls"], sums["void"]["calls"]) == ([0, 0, 0, len(story.previews) + 2, 2], 2, 3)
    counts = [each for each in find(browser.get("/usage/tools"), "//td/a | //dd/a") if each.text_content().isdecimal()]
    checked = [each for each in counts if "tool-calls" in each.get("href") and "stage=" not in each.get("href")]
    assert any("kind=preview" in each.get("href") for each in checked)
    for link in checked:
        assert len(find(browser.get(link.get("href")), "//tbody/tr")) == int(link.text_content()), link.get("href")


def test_a_batch_of_1000_is_shown_fifty_at_a_time_in_as_many_queries_as_a_batch_of_two(clerk, site, model):
    site.apply("[settings]\nmax_calls_per_response = 1000\nmax_calls_per_conversation = 2000")
    browser, counts = visitor("reviewer"), []
    for size in (2, 1000):
        model.script(calls(*(("refund", {"order_id": f"B{n}x", "amount": 1}) for n in range(size))))
        chat = clerk.ask()
        ids = [each["id"] for each in chat.calls]
        browser.get(f"/review/{chat.id}")
        with CaptureQueriesContext(connection) as queries:
            page = browser.get(f"/review/{chat.id}")
        counts.append(len(queries))
    assert (counts[0], texts(page, "//p[@class='batch-outcomes']/a")[1]) == (counts[1], "waiting for approval · 1,000")

    def after(page, label):
        [address, _again] = find(page, f"//a[.='{label}']/@href")
        return browser.get(f"/review/{chat.id}{address}")

    def shown(page):
        return [each.removeprefix("call-") for each in find(page, "//section[@class='call']/@id")]

    second, last = after(page, "Later calls"), browser.get(f"/review/{chat.id}?at={ids[-1]}")
    assert (shown(page), shown(second), shown(after(second, "Earlier calls"))) == (ids[:50], ids[50:100], ids[:50])
    assert (shown(last), texts(last, "//div[@class='pages']")[0]) == (
        ids[950:],
        "Earlier calls Calls 951 to 1,000 of 1,000",
    )
    for listing in ("/review/?q=B777x", f"/review/tool-calls?q=B777x&batch={chat.last['id']}"):
        assert landing(browser, find(browser.get(listing), "//tbody/tr/td[1]/a/@href")[0]) == ids[777]


def test_more_stories_take_no_more_queries(desk):
    story, browser, counts = desk.play(), visitor("reviewer"), []
    for _round in range(2):
        browser.get("/review/")
        with CaptureQueriesContext(connection) as queries:
            assert browser.get(f"/review/{story.chat.id}").status_code == 200
            assert browser.get("/review/tool-calls?kind=all").status_code == 200
        counts.append(len(queries))
        desk.site.model.script(calls(*(("pay", {"order_id": f"C{n}", "amount": 600}) for n in range(3))), answer())
        ids = [each["id"] for each in story.chat.send("More").rest().calls[-3:]]
        for each in ids:
            desk.approve(each)
            desk.comment("signer", each, "Why?")
        desk.sign("signer", *ids)
        desk.sign("deputy", *ids)
        story.chat.rest()
        desk.undo(desk.reaches(ids[0], "succeeded")["id"])
    assert counts[0] == counts[1]


def test_a_limited_reviewer_gets_nothing_of_other_peoples_calls_by_the_new_ways(desk, reviewer, site):
    story = desk.play()
    site.apply('[users.limited]\nreviewer = true\nreview_groups = ["finance"]')
    limited, browser = site.client("limited"), visitor("limited")
    for query in ("kind=all", "kind=preview&q=A1", "signer=away", f"batch={desk.read(story.call)['batch']}"):
        assert (ledger(limited, query), bool(ledger(reviewer, query))) == (set(), True)
    for each in (*story.previews, *story.undos):
        assert browser.get(f"/review/tool-calls/{each}").status_code == 404
    for client, expected in ((limited, set()), (reviewer, {"comment", "assertion"})):
        lines = client.request("GET", "/review/users/signer/data.jsonl").text.splitlines()
        assert {json.loads(line)["type"] for line in lines} & {"account", "comment", "assertion"} == {
            "account",
            *expected,
        }
    path = f"/review/assertions/{Assertion.objects.first().pk}"
    assert limited.request("GET", path).status_code == 404
    assert list(json.loads(reviewer.ok("GET", path)["statement"])["calls"]) == [story.call]
    assert Entry.objects.get(action="review.read_assertion").actor == "reviewer"


def test_an_assertion_that_also_signs_an_unseen_call_is_kept_from_a_limited_reviewer(desk, site, model):
    site.apply("""
        [users.colleague]
        groups = ["support", "sales"]
        [users.limited]
        reviewer = true
        review_groups = ["sales"]
    """)
    desk.approve(unseen := desk.try_payment(600))
    model.script(calls(("pay", {"order_id": "B1", "amount": 700})))
    seen = site.client("colleague").ask().approve().calls[0]["id"]
    desk.sign("signer", seen, unseen)
    model.script(answer())
    desk.sign("deputy", seen)
    replies = {
        each.user.username: site.client("limited").request("GET", f"/review/assertions/{each.pk}").status_code
        for each in Assertion.objects.all()
    }
    assert replies == {"signer": 403, "deputy": 200}
    desk.reaches(seen, "succeeded")
