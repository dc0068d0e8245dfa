from playwright.sync_api import expect

from chatapp.conversations.models import LastUse
from tests.support.site import REFUND
from tests.support.streams import answer, calls


def test_the_browser_chooses_the_language_until_the_user_does(open_page, server, site, model):
    site.apply("[users.clerk]\nadmin = true")
    model.script(calls(("refund", REFUND)))
    page = open_page(server.url, "clerk", locale="zh-CN")
    page.goto("/")
    page.locator(".draft").fill("退款")
    page.keyboard.press("Enter")
    expect(page.locator("approval-card .approve")).to_have_text("批准")
    expect(page.locator("approval-card .reason")).to_contain_text("批准")
    page.goto("/settings/")
    page.locator("[name=language]").select_option("pt-br")
    page.locator("[name=preferences]").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Configurações")
    page.goto("/admin/catalog/assistant/")
    expect(page.locator("html")).to_have_attribute("lang", "pt-br")
    expect(page.get_by_role("heading", level=1)).to_have_text("Assistentes")


def test_times_are_in_the_browsers_zone(open_page, server, clerk, model):
    model.script(answer())
    clerk.ask()
    LastUse.objects.update(at="2026-03-01T20:30Z")
    page = open_page(server.url, "reviewer", timezone_id="Asia/Shanghai")
    page.goto("/")
    page.goto("/review/")
    expect(page.get_by_text("2026-03-02 04:30")).to_be_visible()
