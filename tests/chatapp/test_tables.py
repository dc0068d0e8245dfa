"""Results and files as tables, and the charts of calls, through the API and in a transcript."""

import io
import json

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import html

from agents.tables import chart_data
from chatapp.conversations.models import File
from chatapp.usage.call_charts import plot_of
from tests.support.data import code, upload
from tests.support.documents import xlsx
from tests.support.pages import visitor
from tests.support.peers import json_response
from tests.support.site import REFUND
from tests.support.streams import answer, calls


@pytest.fixture
def returning(site, clerk, model, service):
    site.tool("query", "allow", method="GET")

    def returning(value):
        service.script(json_response(value))
        model.script(calls(("query", REFUND)), answer())
        return f"/tool-calls/{clerk.chat().send().rest().calls[0]['id']}"

    return returning


def test_a_small_result_is_a_table_and_a_spreadsheet_without_formulas(returning, clerk):
    path = returning({"next": None, "items": [{"id": 2**53 + 1, "note": "=1+1"}, {"id": 2, "box": {"kg": 3}}]})
    table = clerk.ok("GET", f"{path}/table")
    assert table["columns"] == ["id", "note", "box"]
    assert table["rows"] == [["9007199254740993", "=1+1", None], [2, None, '{"kg": 3}']]
    reply = clerk.request("GET", f"{path}/table.xlsx")
    assert reply.headers["Content-Disposition"].endswith('.xlsx"')
    cells = openpyxl.load_workbook(io.BytesIO(reply.content)).active[2]
    assert [(cell.value, cell.data_type) for cell in cells[:2]] == [("9007199254740993", "s"), ("=1+1", "s")]


def test_what_is_no_table_or_no_chart_is_refused_with_the_cause(returning, clerk):
    reply = clerk.request("GET", f"{returning({'status': 'sent'})}/table")
    assert (reply.status_code, reply.json()["detail"]) == (422, "The JSON holds no array of objects or of lists.")
    file = upload(clerk, "a.xlsx", xlsx([["Id", "Sum"], ["01", 2.5]]))
    assert clerk.ok("GET", f"/files/{file}/table?sheet=0")["rows"] == [["01", 2.5]]
    assert "There is no sheet" in clerk.request("GET", f"/files/{file}/table?sheet=1").json()["detail"]
    assert clerk.request("GET", f"/files/{file}/chart").status_code == 422


def test_a_chart_is_inert_and_a_reviewer_sees_it_with_the_files(site, clerk, model):
    site.permit("run_python", "allow")
    rows = [{"<i>": "<script>x</script>", "<u>": -1234.5}, {"<i>": "b", "<u>": None}]
    model.script(code(f"chart('bar', {rows}, x='<i>', y='<u>', title='<b>')\nsave('a.txt', 'x')"), answer())
    chat = clerk.chat().send().rest()
    [call] = chat.calls
    reviewer = visitor("reviewer")
    transcript = html.fromstring(reviewer.get(f"/review/{chat.id}").content)
    for page in (html.fromstring(clerk.ok("GET", f"/files/{call['charts'][0]['id']}/chart")["html"]), transcript):
        [chart] = page.find_class("chart")
        assert not chart.xpath(".//script | .//b | .//i | .//u")
        assert chart.xpath(".//tbody//text()") == ["<script>x</script>", "-1,234.5", "b", "–"]
    [link] = transcript.xpath("//a[bdi = 'a.txt']/@href")
    assert reviewer.get(link).status_code == 200


def plot(kind, rows):
    data = chart_data(kind, rows, "x", "y", "")
    return plot_of(File(data=data, size=len(data)))


def share(text):
    return float(text.removesuffix("%"))


VALUES = st.integers(-(10**18), 10**18) | st.floats(-1e30, 1e30) | st.integers(-5, 5)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(["bar", "line", "scatter"]), st.lists(st.tuples(VALUES, VALUES), min_size=1, max_size=8))
def test_marks_lie_in_the_plot_and_a_bar_is_as_long_as_its_value(kind, points):
    drawn = plot(kind, [{"x": x, "y": y} for x, y in points])
    [series] = drawn.series
    assert 2 <= len(drawn.y_labels) == len(set(drawn.y_labels)) <= 8
    assert drawn.x_labels
    for mark in series.marks:
        assert 0 <= share(mark.x) <= 100
        assert 0 <= share(mark.y) + share(mark.height or "0") <= 100.02
    if kind == "bar":
        span = drawn.ticks[-1] - drawn.ticks[0]
        lengths = [100 * abs(y) / span for _x, y in points if y]
        assert [share(mark.height) for mark in series.marks] == pytest.approx(lengths, abs=0.02)


def test_a_line_keeps_the_gaps_between_its_months_and_breaks_where_a_value_is_missing():
    values = {"2026-02": 1, "2026-01": 0, "2026-05": 2, "2026-06": None, "2026-07": 2, "2026-12": 2}
    [series] = plot("line", [{"x": month, "y": value} for month, value in values.items()]).series
    assert series.lines == ["6.00,100.00 14.00,50.00 38.00,0.00", "54.00,0.00 94.00,0.00"]


def test_the_stored_chart_is_json():
    assert json.loads(chart_data("line", [{"x": "a", "y": 1, "z": 2}], "x", "y", "")) == {
        "kind": "line",
        "title": "y",
        "columns": ["x", "y"],
        "rows": [["a", 1]],
    }
