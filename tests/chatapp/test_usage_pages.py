"""A figure equals its rows, and one that is unknown or partial says so."""

import csv
import io

import pytest
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.review import attention
from chatapp.review.privacy import retention
from tests.support.pages import visitor
from tests.support.peers import json_response
from tests.support.reviewing import backdate, find, leave_unknown, texts
from tests.support.site import REFUND
from tests.support.streams import answer, calls


def lines_of(page, title):
    """Of the table in the section with this title: by each line's heading, its figures."""
    rows = find(page, f"//section[h2='{title}']//tbody/tr")
    return {row[0].text_content(): [cell.text_content() for cell in row[1:]] for row in rows}


def headline(page):
    return dict(
        zip(texts(page, "//dl[@class='headline']//dt"), texts(page, "//dl[@class='headline']//dd"), strict=True)
    )


def ask(site, username):
    site.model.script(answer())
    return site.client(username).ask()


def test_the_cost_of_a_model_without_a_price_is_unknown_and_a_sum_with_it_is_a_lower_bound(server, site):
    site.add_model("unpriced", "zai")
    ask(site, "clerk")
    reviewer, browser = site.client("reviewer"), visitor("reviewer")
    assert texts(browser.get("/usage/model-use"), "//tbody/tr/td[last() - 1]") == ["unknown"]
    for name in ("model-use", "conversations"):
        assert reviewer.ok("GET", f"/review/{name}")["items"][0]["cost"] is None
        [row] = csv.DictReader(io.StringIO(reviewer.request("GET", f"/review/{name}.csv").text))
        assert row["cost"] == ""
    assert headline(browser.get("/usage/"))["Cost"] == "unknown"

    site.add_model("priced", "zai", input_price=0, output_price=50_000)
    ask(site, "clerk")
    page = browser.get("/usage/")
    assert headline(page)["Cost"] == "at least $2.00"
    assert lines_of(page, "Cost over time")[str(timezone.now().date())] == ["$2.00", "unknown", "at least $2.00"]


def test_each_count_of_calls_leads_to_as_many_rows(clerk, site, model, service):
    leave_unknown(clerk, site)
    site.rule("args.amount > 1000", "deny")
    service.script(json_response({}, 404))
    wanted = [("refund", REFUND | {"amount": amount}) for amount in (1, 2, 3, 5000, "many")]
    model.script(calls(*wanted, ("made_up", {})), answer())
    chat = clerk.ask().approve(0).approve(1)
    clerk.decide(chat.calls[2], "deny")
    assert sorted(chat.rest().statuses) == ["blocked", "denied", "failed", "invalid", "invalid", "succeeded"]

    browser = visitor("reviewer")
    page = browser.get("/usage/tools")
    figures = [(link.get("href"), link.text_content()) for link in find(page, "//a[contains(@href, 'utc=1')]")]
    for address, text in figures:
        if text.isdecimal():
            assert len(find(browser.get(address), "//tbody/tr")) == int(text), address
    [failing] = [address for address, text in figures if text == "67%"]
    assert len(find(browser.get(failing), "//tbody/tr")) == 2
    assert sum(int(line[0]) for line in lines_of(page, "Volume and denials").values()) == 7


def test_by_group_has_the_people_in_no_group_and_says_when_someone_counts_twice(server, site):
    for username in ("clerk", "admin"):
        ask(site, username)
    browser = visitor("admin")
    page = browser.get("/usage/")
    assert {name: figures[1] for name, figures in lines_of(page, "By group").items()} == {
        "support": "160",
        "(no group)": "160",
    }
    assert "counts in each" not in page.text
    rows = browser.get(find(page, "//tr[th='(no group)']//a/@href")[0])
    assert texts(rows, "//tbody/tr/td[2]") == ["admin"]
    site.apply('[users.clerk]\ngroups = ["support", "finance"]')
    assert "counts in each" in browser.get("/usage/").text


def test_a_reviewers_limit_holds_for_an_administrator_too_and_the_pages_say_so(server, site):
    for username in ("clerk", "signer"):
        ask(site, username)
    site.apply('[users.admin]\nreviewer = true\nreview_groups = ["finance"]')
    admin = visitor("admin")
    assert list(lines_of(admin.get("/usage/"), "By user")) == ["signer"]
    assert [row["user"] for row in admin.get("/api/review/model-use").json()["items"]] == ["signer"]
    for path in ("/usage/", "/usage/model-use", "/review/", "/review/attention"):
        assert "only the members of: finance" in admin.get(path).text
    User.objects.filter(username="admin").update(is_reviewer=False)
    page = admin.get("/usage/")
    assert set(lines_of(page, "By user")) == {"clerk", "signer"}
    assert "only the members" not in page.text


def test_sums_say_that_they_outlast_purged_calls(clerk, site, model):
    model.script(calls(("refund", REFUND)), answer())
    clerk.ask().approve().rest()
    assert "purged" not in visitor("reviewer").get("/usage/tools").text
    backdate(40)
    site.apply("[settings]\nretention_days = 30")
    retention.enforce()
    assert "still count calls that have been purged" in visitor("reviewer").get("/usage/tools").text


def test_a_count_under_needs_attention_leads_to_as_many_rows(clerk, site, model, monkeypatch):
    site.rule("args.amount > 5", "deny")
    model.script(*[calls(("refund", REFUND)), answer()] * 4)
    clerk.ask()
    backdate(40)
    reviewed, *_others = [clerk.ask() for _ in range(3)]
    site.client("reviewer").ok("POST", f"/review{reviewed.path}/mark", {"reviewed": True})
    monkeypatch.setattr(attention, "SHOWN", 1)
    browser = visitor("reviewer")
    page = browser.get("/review/attention")
    assert "Blocked attempts 2" in texts(page, "//h2")
    assert len(find(browser.get(find(page, "//a[.='Show all']/@href")[0]), "//tbody/tr")) == 2


@pytest.mark.parametrize(
    ("query", "period"),
    [
        ("until=2026-03-30", ["2026-03-01", "2026-03-30"]),
        ("since=&until=1970-01-05", ["1970-01-01", "1970-01-05"]),
        ("since=2999-01-01", ["2999-01-01", "2999-01-01"]),
    ],
)
def test_usage_takes_either_date_alone(site, query, period):
    page = visitor("admin").get(f"/usage/?{query}")
    assert page.status_code == 200
    assert find(page, "//input[@type='date']/@value") == period
