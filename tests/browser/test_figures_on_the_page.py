"""What only a browser can tell of a reply's figures: that they are on the page, whole and in their place."""

import threading

import pytest
from playwright.sync_api import expect

from tests.support.browsing import say
from tests.support.streams import answer, finish, stream, text

LINES = """(element) => {
    const range = new Range();
    range.selectNodeContents(element);
    return new Set([...range.getClientRects()].map((box) => box.top)).size;
}"""
MARKER_FITS = """(item) => {
    const context = document.createElement("canvas").getContext("2d");
    context.font = getComputedStyle(item).font;
    const room = item.getBoundingClientRect().left - item.closest(".prose").getBoundingClientRect().left;
    return room >= context.measureText(`${item.parentElement.start}. `).width;
}"""


@pytest.fixture
def open_reply(open_page, server, clerk, model):
    def open_reply(reply, **options):
        model.script(answer(reply))
        page = open_page(server.url, "clerk", **options)
        page.goto(f"/c/{clerk.ask().id}")
        return page

    return open_reply


@pytest.mark.parametrize("locale", ["en-US", "pt-BR"])
def test_figures_read_as_written(open_reply, check, locale):
    paragraphs = ["3~5 days, or 7~10, for 30*40*50 cm at $10 (R$ 55,00)", "<div>1.100</div>", "> 5 kg", "2024. Sold"]
    lists = "1. Ana\n1. Bo\n3. Cy\n999. Di\n\n- a bullet"
    page = open_reply("\n\n".join([*paragraphs, lists]), locale=locale)
    expect(page.locator(".prose > p")).to_have_text(paragraphs)
    assert page.locator(".prose ol").evaluate_all("lists => lists.map(list => list.start)") == [1, 1, 3, 999]
    check(page, f"figures-{locale}")


def test_a_long_number_of_a_list_is_not_clipped(open_reply):
    assert open_reply("999. Di").locator(".prose li").evaluate(MARKER_FITS)


def test_a_chinese_tables_columns_keep_their_words_on_a_phone(open_reply, check):
    long = "如果商品在运输途中损坏我们会在收到照片之后的三个工作日之内为您重新发货并承担全部运费"
    rows = ["商品名称|配送方式|预计时间|运费|售后说明", "-|-|-|-|-", f"无线耳机|顺丰快递|3~5天<br>加急1天|10元|{long}"]
    page = open_reply("\n".join(rows), viewport={"width": 375, "height": 800})
    assert page.get_by_role("cell", name="无线耳机").evaluate(LINES) == 1
    assert page.get_by_role("cell", name=long).bounding_box()["width"] < 375
    check(page, "chinese-table")


def test_a_figure_that_streams_into_a_table_stays_in_its_cell(page, model):
    first, last = threading.Event(), threading.Event()
    model.script(stream(text("| a | b | c |\n|-|-|-|\n| It costs 12"), first, text("34"), last, finish()))
    say(page)
    expect(page.locator(".prose td").first).to_have_text("It costs 12")
    first.set()
    expect(page.locator(".prose td").first).to_have_text("It costs 1234")
    last.set()
    expect(page.locator(".prose td")).to_have_text(["It costs 1234", "", ""])
