"""A result as a table, and the charts and files that code makes of it."""

import csv
import io
from collections import Counter

import openpyxl
from playwright.sync_api import expect

from tests.support.browsing import button, say
from tests.support.data import code
from tests.support.peers import json_response
from tests.support.site import REFUND
from tests.support.streams import answer, calls

CENTS = [n * 7919 % 100_003 - 40_000 - 4000 * (n % 12 > 8) * (n % 12) for n in range(5000)]
ORDERS = [
    {
        "order": f"{n:05}",
        "day": f"2026-{n % 12 + 1:02}-{n % 28 + 1:02}",
        "customer": f"<b>{n % 9}",
        "amount": cents / 100,
    }
    for n, cents in enumerate(CENTS)
]
BY_MONTH = """
totals = {}
for row in rows(-1):
    totals[row["day"][:7]] = totals.get(row["day"][:7], 0) + row["amount"]
months = [{"month": month, "total": round(total, 2)} for month, total in sorted(totals.items())]
chart("bar", months, x="month", y="total", title="Total by month")
save("months.csv", months)
"""


def downloaded(page, link):
    with page.expect_download() as download:
        link.click()
    return io.BytesIO(download.value.path().read_bytes())


def test_5000_rows_total_by_month_chart_download(site, page, model, service, check):
    site.tool("query", "allow", method="GET")
    site.permit("run_python", "allow")
    service.script(json_response(ORDERS))
    model.script(calls(("query", REFUND)), code(BY_MONTH), answer())
    assert not page.evaluate("customElements.get('data-table')")
    say(page, "Total the orders by month, with a chart and a file.")
    expect(page.locator(".chart rect")).to_have_count(12)

    table = page.locator("data-table").first
    table.scroll_into_view_if_needed()
    expect(table.locator("summary")).to_contain_text("5,000 rows")
    first_row = table.locator("tbody tr").first.locator("td")
    expect(first_row).to_have_text(["00000", "2026-01-01", "<b>0", "-400.00"])
    ranked = sorted(ORDERS, key=lambda order: -order["amount"])
    button(table, "amount").click()
    expect(first_row.first).to_have_text(ranked[-1]["order"])
    button(table, "amount").click()
    button(table, "Next").click()
    expect(table.get_by_role("status")).to_have_text("11–20 of 5,000")
    expect(first_row.first).to_have_text(ranked[10]["order"])
    check(page, "data-table")
    sheet = openpyxl.load_workbook(downloaded(page, table.get_by_role("link", name="as a spreadsheet"))).active
    assert (sheet.max_row, sheet["A2"].value, sheet["D5001"].value) == (5001, "00000", ORDERS[-1]["amount"])

    cents = Counter()
    for order, amount in zip(ORDERS, CENTS, strict=True):
        cents[order["day"][:7]] += amount
    page.get_by_text("As a table", exact=True).click()
    expect(page.locator(".chart td")).to_have_text([f"{total / 100:,.2f}" for total in cents.values()])
    saved = downloaded(page, page.locator("call-outputs .files").get_by_role("link", name="months.csv"))
    _header, *lines = csv.reader(io.TextIOWrapper(saved, "utf-8-sig"))
    assert {month: round(100 * float(total)) for month, total in lines} == cents
    page.locator(".chart-title").scroll_into_view_if_needed()
    check(page, "data-chart")


def test_the_charts_of_a_batch_follow_it_and_a_small_table_opens_with_a_click(site, page, model):
    site.permit("run_python", "allow")
    drawn = [("run_python", {"code": f"chart('line', [dict(a=1, b={n})], x='a', y='b')"}) for n in range(6)]
    model.script(calls(*drawn), code("print('name;sum\\nb;-10,5\\nc;\\na;-9')"), answer())
    page.route("**/chart", lambda route: route.abort(), times=1)
    say(page)
    button(page.locator(".chart-frame"), "Retry").click()
    expect(page.locator("call-batch ~ call-outputs .chart")).to_have_count(6)
    page.get_by_text("The result as a table").click()
    button(page, "sum").click()
    button(page, "sum").click()
    expect(page.locator("data-table td")).to_have_text(["a", "-9.0", "b", "-10.5", "c", ""])
    model.script(code("import json\nfor n in (7, 8): print(json.dumps({'id': n}, indent=2))"), answer())
    say(page)
    expect(page.get_by_text("The result as a table")).to_have_count(2)
    page.get_by_text("The result as a table").last.click()
    expect(page.locator("data-table").last.locator("td")).to_have_text(["7", "8"])
