from playwright.sync_api import expect

from tests.support.browsing import say
from tests.support.many_tools import add_many_tools
from tests.support.streams import answer, calls


def test_a_search_for_tools_is_one_quiet_line_of_text(site, page, model, check):
    add_many_tools(site, 150)
    page.reload()
    model.script(calls(("find_tools", {"query": "<b>create</b> repo branch"})))
    model.script(calls(("git_repoCreateBranch", {"owner": "shop"})), answer("The branch is there."))
    say(page, "Make a branch for the fix.")
    expect(page.locator(".prose").last).to_have_text("The branch is there.")
    line = page.locator("assistant-message > .notice").first
    expect(line).to_contain_text("Looked for tools: “<b>create</b> repo branch”. Loaded: Repo create branch, ")
    expect(page.locator("tool-call")).to_have_count(1)
    expect(page.locator("reply-actions:visible")).to_have_count(1)
    expect(page.locator(".caveat")).to_be_hidden()
    check(page, "tools-on-demand")
