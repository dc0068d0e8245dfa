"""A list finds what was meant, its export has the same rows, and a row that cannot be read stops neither."""

import csv
import io
import json
from decimal import Decimal

import pytest
from django.db import connection

from chatapp.accounts.credentials import from_token, issue_token
from chatapp.accounts.models import User
from chatapp.audit.models import Entry
from chatapp.calls.models import ToolCall
from chatapp.catalog.models import Tool
from chatapp.review import access
from chatapp.review.lists import kinds
from tests.support.pages import visitor
from tests.support.reviewing import alert, find, leave_unknown, texts
from tests.support.site import ORDER, REFUND
from tests.support.streams import answer, calls

NO_DATE = "2026-13-45 00:00:00" if connection.vendor == "sqlite" else "infinity"
BAD_DATES = [NO_DATE, "0001-01-01 00:00:00", *(["yesterday"] if connection.vendor == "sqlite" else [])]


def exported(client, path, zone="UTC"):
    client.headers["Cookie"] = f"countersign_zone={zone}"
    return list(csv.DictReader(io.StringIO(client.request("GET", path).content.decode("utf-8-sig"), newline="")))


def sql(statement, *values):
    with connection.cursor() as cursor:
        cursor.execute(statement, values)


def in_los_angeles(username):
    browser = visitor(username)
    browser.cookies["countersign_zone"] = "America/Los_Angeles"
    return browser


@pytest.fixture
def reviewer(clerk, site):
    return site.client("reviewer")


@pytest.fixture
def refund(clerk, site, model):
    site.tool("refund", title="Refund order")
    model.script(calls(("refund", {"order_id": "A1", "amount": 12.5})), answer())
    return clerk.ask().approve().rest()


def test_an_export_takes_its_days_in_the_zone_of_its_page(refund, reviewer):
    ToolCall.objects.update(created_at="2026-03-02T03:00:00.5Z")  # the evening before, in Los Angeles
    for day, count in (("2026-03-01", 1), ("2026-03-02", 0)):
        query = f"since={day}&until={day}"
        assert len(find(in_los_angeles("reviewer").get(f"/review/tool-calls?{query}"), "//tbody/tr")) == count
        rows = exported(reviewer, f"/review/tool-calls.csv?{query}", zone="America/Los_Angeles")
        assert len(rows) == count


def test_an_export_keeps_the_days_of_its_page_when_the_browsers_zone_has_changed(refund, reviewer):
    ToolCall.objects.update(created_at="2026-03-02T03:00Z")
    page = in_los_angeles("reviewer").get("/review/tool-calls?since=2026-03-01&until=2026-03-01")
    path = find(page, "//export-links/a/@href")[0].removeprefix("/api")
    assert len(exported(reviewer, path, zone="Europe/Oslo")) == 1
    assert reviewer.request("GET", "/review/tool-calls?zone=Atlantis").status_code == 422


def test_a_csv_has_times_that_load_as_times_and_amounts_that_can_be_summed(clerk, reviewer, model):
    given = [12.5, -2, "-0.50", "=1+1"]
    odd = {"body": {"total": 7}, "x;=1": "-1+1"}
    model.script(calls(*[("refund", REFUND | {"amount": each}) for each in given], ("other", odd)))
    clerk.ask()
    ToolCall.objects.update(created_at="2026-03-02T03:00:00.5Z")
    rows = exported(reviewer, "/review/tool-calls.csv", zone="Asia/Shanghai")

    assert {row["created_at"] for row in rows} == {"2026-03-02 03:00:00"}
    assert list(rows[0])[:6] == ["id", "created_at", "user", "tool", "arguments", "original_arguments"]
    amounts = {row["arguments.amount"] for row in rows}
    assert sum(map(Decimal, amounts - {"", "'=1+1"})) == 10
    assert "'=1+1" in amounts
    [other] = [row for row in rows if row["tool"] == "other"]
    assert other["arguments.body.total"] == "7"
    assert other["arguments.x;'=1"] == "'-1+1"


def test_an_export_past_the_limit_is_refused_in_words_wherever_it_was_asked_for(site, monkeypatch):
    monkeypatch.setattr(access, "JOBS_AN_HOUR", 1)
    reviewer = visitor("reviewer")
    words = "The limit is 1 exports and verifications an hour. Try again in 60 minutes."
    assert reviewer.get("/api/review/audit.csv").status_code == 200
    assert reviewer.get("/api/review/audit.csv?ticket=1-2").status_code == 429
    assert reviewer.get("/api/review/exports/1-2").json().get("detail") == words
    assert alert(reviewer.get("/review/holds?export=clerk", follow=True)) == words
    assert words in texts(reviewer.get("/api/me/data.jsonl", headers={"Accept": "text/html,*/*"}), "//p")


@pytest.mark.parametrize(
    ("name", "query"),
    [
        *(("conversations", each) for each in ("model=GLM-5.3", "tool=Refund order", "q=12.50", "group=SUPPORT")),
        *(("tool-calls", each) for each in ("model=GLM-5.3", "tool=REFUND", "tool=refund ORDER", "outcome=Succeeded")),
        *(("tool-calls", each) for each in ("q=12.50", "q=12,50", 'q="a1 12.500"')),
        ("model-use", "model=GLM-5.3"),
        ("tool-use", "tool=Refund order"),
        ("audit", "action=call.pending&actor=(System)"),
    ],
)
def test_a_filter_ignores_case_takes_a_title_and_reads_a_number(refund, reviewer, name, query):
    assert len(reviewer.ok("GET", f"/review/{name}?{query}")["items"]) == 1


def test_a_filter_does_not_find_what_only_looks_alike(refund, reviewer, site):
    site.tool("Refund")
    for query in ("q=12.51", "q=12.00 a2", "q=1.250", "tool=Refund", "tool=refun", "model=glm"):
        assert reviewer.ok("GET", f"/review/tool-calls?{query}")["items"] == [], query


def test_a_number_is_found_with_its_thousands_marked_and_where_it_was_given_as_text(site, clerk, reviewer, model):
    site.tool("refund", parameters=ORDER | {"properties": {"order_id": {}, "amount": {}}})
    model.script(calls(("refund", REFUND | {"amount": 1950}), ("refund", REFUND | {"amount": "7.50"})))
    clerk.ask()
    for query, amount in {"1,950.00": 1950, "1.950,00": 1950, "7.5": "7.50"}.items():
        found = reviewer.ok("GET", f"/review/tool-calls?q={query}")["items"]
        assert [row["arguments"]["amount"] for row in found] == [amount]


def test_a_name_is_found_in_any_case_beyond_ascii(site):
    site.apply('[users."joão"]')
    assert visitor("reviewer").get("/review/", {"user": "JOÃO"}).status_code == 200


def test_filters_suggest_their_values_also_of_a_removed_tool_and_only_people_whom_one_may_see(refund, site):
    def suggested(username, path, name):
        return find(visitor(username).get(path), f"//datalist[@id=//input[@name='{name}']/@list]/option/@value")

    Tool.objects.filter(name="refund").delete()
    site.apply('[users.limited]\nreviewer = true\nreview_groups = ["finance"]')
    assert "refund" in suggested("reviewer", "/review/tool-calls", "tool")
    assert suggested("limited", "/review/tool-calls", "user") == ["signer"]
    for username, name in (("clerk", "Laptop"), ("signer", "Phone")):
        from_token(issue_token(User.objects.get(username=username), ["tools"], name))
    assert suggested("reviewer", "/review/tool-calls", "client") == ["Laptop", "Phone"]
    assert suggested("limited", "/review/tool-calls", "client") == ["Phone"]
    assert "clerk" in suggested("reviewer", "/review/tool-calls", "signer")
    assert suggested("reviewer", "/review/audit", "action") == sorted(
        set(Entry.objects.values_list("action", flat=True))
    )


@pytest.mark.parametrize("bad", BAD_DATES)
def test_the_record_opens_with_a_bad_date_in_it_and_verifying_leads_to_that_entry(refund, reviewer, monkeypatch, bad):
    number, browser = Entry.objects.get(action="call.decided").number, in_los_angeles("reviewer")
    sql("UPDATE audit_entry SET at = %s WHERE number = %s", bad, number)
    path = f"/review/audit?conversation={refund.id}&kind=all"
    assert "Verify the record" in browser.get(path).text

    assert json.loads(reviewer.request("POST", "/review/audit/verification").text.splitlines()[-1])["entry"] == number
    [row] = texts(browser.get(f"/review/audit?entry={number}"), "//tbody/tr")
    for words in ("cannot be read", bad, "call.decided"):
        assert words in row

    monkeypatch.setattr(kinds, "PAGE", 1)
    walked, cursor = [], ""
    while cursor is not None:
        page = browser.get(f"/api{path}&cursor={cursor}").json()
        walked, cursor = walked + [row["id"] for row in page["items"]], page["next"]
    assert sorted(walked) == sorted(Entry.objects.filter(conversation=refund.id).values_list("pk", flat=True))
    assert [row["id"] for row in exported(reviewer, "/review/audit.csv") if row["unreadable"] == "True"] == [
        str(number)
    ]


@pytest.mark.parametrize(
    ("table", "column", "value"),
    [
        ("toolcall", "arguments", "{not json"),
        ("toolcall", "original_arguments", "5"),
        ("toolcall", "reason", "not a phrase"),
        *(("toolcall", "started_at", each) for each in BAD_DATES[:2]),
        *((table, "created_at", NO_DATE) for table in ("toolcall", "approval", "message", "conversation")),
    ],
)
def test_each_page_opens_with_a_row_that_cannot_be_read(clerk, reviewer, site, table, column, value):
    chat, browser = leave_unknown(clerk, site), in_los_angeles("reviewer")
    sql(f"UPDATE {'calls' if table in ('toolcall', 'approval') else 'conversations'}_{table} SET {column} = %s", value)
    pages = {path: browser.get(f"/review/{path}") for path in ("", "tool-calls", "attention", "audit", chat.id)}
    assert {page.status_code for page in pages.values()} == {200}
    assert "cannot be read" in pages[chat.id].text
    assert "A1" in pages[chat.id].text
    if table in ("toolcall", "approval"):
        assert find(pages["tool-calls"], "//tbody//a/@href")[0].startswith(f"/review/{chat.id}")
    assert len(exported(reviewer, "/review/tool-calls.csv")) == 1
