import pytest

LINES = """(links) => links.map((link) => {
    const text = document.createRange();
    text.selectNodeContents(link);
    return text.getClientRects().length;
})"""


@pytest.mark.parametrize("width", [375, 1280])
def test_a_tools_name_stays_readable_and_leaves_room_for_a_cell(open_page, server, site, check, width):
    site.apply("[groups.marketing]\n[groups.contractors]\n[groups.legal]\n[groups.trainees]")
    site.tool("shop_" + "very_long_name_" * 3, None)
    page = open_page(server.url, "admin", viewport={"width": width, "height": 800})
    page.goto("/admin/grid/")
    names = page.locator(".grid tbody th a")
    lines = dict(zip(names.all_inner_texts(), names.evaluate_all(LINES), strict=True))
    assert lines["current_time"] == 1
    assert page.locator(".grid tbody th").first.bounding_box()["width"] < width / 2
    check(page, "grid-wide")
