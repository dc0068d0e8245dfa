"""An administrator writes policy for a whole toolset."""

import pytest
from playwright.sync_api import expect

from chatapp.permissions.models import Rule
from tests.support.browsing import button
from tests.support.wide import add_git, entry, level, new_tool, pk


@pytest.fixture
def git(site):
    return add_git(site)


@pytest.fixture
def admin(open_page, server, git):
    return open_page(server.url, "admin")


def test_a_rule_is_built_said_edited_by_hand_and_reopened_as_built(admin, git, check):
    admin.goto(f"/admin/toolsets/{git.pk}/")
    admin.get_by_role("link", name="Add a rule").click()
    admin.get_by_label("Name:").fill("large")
    admin.get_by_label("It matches a call").select_option("total")
    admin.get_by_label("Argument:").select_option(label="amount (in 1 of 4 tools)")
    admin.get_by_label("Above:").fill("1.500")
    expect(admin.get_by_text("can be read in two ways")).to_be_visible()
    admin.get_by_label("Above:").fill("1,500")
    admin.get_by_label("Counted for").select_option("record")
    admin.get_by_label("Record named by").select_option(label="repo (in 3 of 4 tools)")
    when, sentence = admin.get_by_label("When:"), admin.locator(".sentence")
    expect(when).to_have_value("has(args.repo) && has(args.amount) && total_for('repo', 'amount', '24h') > 1500")
    expect(sentence).to_contain_text("for one “repo” in 24 hours above 1500, whoever asks")
    check(admin, "rule-total")
    when.fill("args.amount > 5")
    expect(admin.get_by_label("Above:")).to_be_hidden()
    button(admin, "Save").click()
    expect(admin.get_by_text("This rule would fail on 3 tools")).to_be_visible()
    check(admin, "rule-failing")
    when.fill("has(args.amount) && args.amount > 5")
    expect(admin.get_by_label("Above:")).to_have_value("5")
    admin.get_by_label("It matches a call").select_option("hours")
    expect(admin.get_by_label("Time zone")).to_have_value("America/Los_Angeles")
    admin.get_by_label("Friday").uncheck()
    expect(sentence).to_contain_text("on: Monday, Tuesday, Wednesday, Thursday.")
    button(admin, "Save").click()
    expect(admin.get_by_text("It covers: git_pay")).to_be_visible()
    check(admin, "rule-list")
    admin.locator("#result_list").get_by_role("link", name="large").click()
    expect(admin.get_by_label("Friday")).not_to_be_checked()
    expect(sentence).to_contain_text("from 09:00 until 18:00, in America/Los_Angeles")
    check(admin, "rule-hours")


def test_an_amount_in_portuguese_is_saved_also_before_its_condition_has_been_shown(open_page, server, git):
    page = open_page(server.url, "admin", locale="pt-BR")
    page.goto(f"/admin/permissions/rule/add/?tool={pk('git_pay')}")
    page.locator("#id_name").fill("grande")
    page.locator("#id_build-kind").select_option("above")
    page.locator("#id_build-argument").select_option(label="amount")
    page.locator("#id_build-amount").fill("5")
    expect(page.locator("#id_when")).to_have_value("args.amount > 5")
    page.locator("#id_build-amount").fill("1.250,50")
    page.keyboard.press("Enter")
    expect(page.locator(".messagelist .success")).to_be_visible()
    assert Rule.objects.get().when == "args.amount > 1250.5"


def test_the_grid_folds_and_keeps_its_unsaved_cells(admin, check):
    admin.goto("/admin/grid/?open=0")
    admin.get_by_label("the writes of git · support").select_option(label="countersign: finance")
    with admin.expect_navigation():
        admin.get_by_role("link", name="4 tools").click()
    admin.get_by_label("git_read · support").select_option("allow")
    button(admin, "Save").click()
    expect(admin.get_by_text("from the writes of git")).to_have_count(3)
    expect(admin.get_by_label("the writes of git · support").locator(":checked")).to_have_text("countersign: finance")
    assert [level(name) for name in ("git_read", "git_push")] == ["allow", "countersign"]
    check(admin, "grid-folded")
    with admin.expect_navigation():
        admin.get_by_role("link", name="4 tools").click()
    expect(admin.get_by_label("git_read · support")).to_have_count(0)
    admin.get_by_label("all of git · support").select_option("deny")
    button(admin, "Discard").click()
    expect(admin.get_by_label("all of git · support")).to_have_value("")


def test_new_tools_are_accepted_together_and_then_appear_in_who_can_do_what(admin, site, git, check):
    entry(site, "permissions", toolset="git", group="support", level="ask")
    signing = {"level": "countersign", "approvers": "finance"}
    entry(site, "rules", name="ours", when="has(args.repo) && !(args.repo in lists.repos)", **signing)
    new_tool("merge"), new_tool("wipe")
    for name, path in (("new-tool", f"tools/{pk('git_wipe')}/"), ("new-toolset", f"toolsets/{git.pk}/"), ("new", "")):
        admin.goto(f"/admin/{path}")
        check(admin, name)
    admin.get_by_label("Tick all new tools").check()
    button(admin, "Accept the ticked ones").click()
    expect(admin.get_by_text("Accepted: git_merge, git_wipe.")).to_be_visible()
    admin.get_by_role("link", name="Who can do what").click()
    admin.get_by_label("Tool:").select_option(label="git_wipe")
    button(admin, "Who can run it").click()
    expect(admin.get_by_role("link", name="clerk")).to_be_visible()
    check(admin, "access-tool")
    admin.get_by_role("link", name="signer").click()
    expect(admin.locator(".access table").last).to_contain_text("git_wipe")
    check(admin, "access-person")
    with admin.expect_download() as download:
        admin.get_by_role("link", name="Export this as CSV").click()
    assert "signer,git_wipe,sign,True" in download.value.path().read_text()


def test_the_tester_gives_a_test_with_the_time_in_the_users_zone(admin, site, check):
    entry(site, "permissions", toolset="git", level="allow")
    entry(site, "rules", name="late", when="now.getHours('UTC') >= 18", level="deny")
    admin.goto("/admin/tester/")
    admin.get_by_label("User:").select_option(label="clerk")
    admin.get_by_label("Tool:").select_option(label="git_push")
    admin.get_by_label("Time:").fill("2027-03-01T09:59")
    button(admin, "Judge").click()
    expect(admin.get_by_label("As a test, to paste")).to_contain_text(
        'at = 2027-03-01 09:59:00-08:00\nexpect = "allow"'
    )
    check(admin, "tester")
