"""The console's pages where permissions and rules cover many tools: reach, new tools, the grid and lists."""

import lxml.html
import pytest

from chatapp.accounts.models import Group
from chatapp.catalog.models import Tool
from chatapp.permissions.models import NamedList, Permission, Rule
from tests.support.forms import following, open_form, words_of
from tests.support.pages import visitor
from tests.support.wide import add_git, entry, level, new_tool, pk

LISTED = "has(args.repo) && !(args.repo in lists.repos)"


@pytest.fixture
def admin(site):
    return visitor("admin")


@pytest.fixture
def git(site):
    return add_git(site)


def support():
    return Group.objects.get(name="support").pk


def texts(reply, path):
    return [" ".join(each.text_content().split()) for each in lxml.html.fromstring(reply.text).xpath(path)]


def test_a_permission_for_a_toolsets_writes_lists_them_and_names_a_denial(admin, site, git):
    site.permit("git_star", "deny")
    values = {"toolset": git.pk, "only": "writes", "group": support(), "level": "ask"}
    page = following(admin, open_form(admin, "/admin/permissions/permission/add/").send(values))
    assert "It covers: git_pay, git_push, git_star." in page
    assert "git_star is still not permitted to group support. Everyone is denied" in page
    assert [level(name) for name in ("git_push", "git_read")] == ["ask", "deny"]
    assert "already a permission" in words_of(open_form(admin, "/admin/permissions/permission/add/").send(values))


def test_a_toolsets_denial_is_named_when_one_of_its_tools_is_permitted(admin, site, git):
    entry(site, "permissions", toolset="git", only="writes", level="deny")
    form = open_form(admin, "/admin/permissions/permission/add/")
    assert "git_push is still not permitted" in following(admin, form.send(tool=pk("git_push"), group=support()))


def test_ticking_a_tool_keeps_the_level_that_its_toolset_gives(admin, site, git):
    entry(site, "permissions", toolset="git", only="reads", group="support", level="allow")
    page = following(admin, admin.post(f"/admin/toolsets/{git.pk}/", {"function": ["read", "push"], "who": support()}))
    assert [level(name) for name in ("git_read", "git_push")] == ["allow", "ask"]
    assert "group support: allow (the reads of git)" in page


def test_a_rule_that_would_fail_on_a_tool_is_saved_only_once_that_has_been_seen(admin, git):
    form = open_form(admin, "/admin/permissions/rule/add/")
    reply = form.send(name="ours", toolset=git.pk, only="writes", when="args.repo != 'a'", level="deny")
    assert "would fail on 1 tool" in words_of(reply)
    assert "git_star · Line 1, column 6: there is no “repo” here" in words_of(reply)
    assert not Rule.objects.exists()
    wider = form.again(reply).send(toolset="")
    assert not Rule.objects.exists(), "it now fails on others too"
    assert "no longer fits" in following(admin, form.again(wider).send())


def test_saving_a_rule_names_the_tools_that_it_covers_and_those_that_it_never_matches(admin, git):
    reply = open_form(admin, "/admin/permissions/rule/add/").send(name="ours", toolset=git.pk, when=LISTED)
    assert "It covers: git_pay, git_push, git_read. It never matches: git_star." in following(admin, reply)


def test_the_lists_filter_by_what_covers_a_tool(admin, site, git):
    for name, covered in {
        "every": {},
        "reads": {"toolset": "git", "only": "reads"},
        "own": {"tool": "git_push"},
    }.items():
        entry(site, "rules", name=name, when="true", level="ask", **covered)

    def names(**query):
        return texts(admin.get("/admin/permissions/rule/", query), "//th[@class='field-name']")

    assert names(covers=pk("git_push")) == ["every", "own"]
    assert names(covers=pk("git_read")) == ["every", "reads"]
    assert names(covers=pk("refund")) == names(breadth="all") == ["every"]
    assert names(within=git.pk, breadth="tool") == ["own"]
    assert names(covers="x") == []


def test_each_page_of_a_tool_counts_what_covers_it_through_its_toolset(admin, site, git):
    before = words_of(admin.get("/admin/"))
    entry(site, "permissions", toolset="git", group="support", level="allow")
    entry(site, "rules", name="ours", when=LISTED, level="deny")
    assert "1 of 5 permitted" in before
    assert "5 of 5 permitted" in words_of(admin.get("/admin/"))
    for page in (f"/admin/tools/{pk('git_push')}/", f"/admin/catalog/tool/{pk('git_push')}/change/"):
        assert "all of git · group support" in words_of(admin.get(page))
    assert "all of git (allow)" in words_of(admin.get(f"/admin/accounts/group/{support()}/change/"))
    assert words_of(visitor("clerk").get("/settings/")).count("The rule “ours” can raise it to deny") == 3


def test_a_previews_page_counts_wide_permissions_and_rules(admin, site, git):
    entry(site, "permissions", toolset="git", group="support", level="ask")
    site.apply('[tools.git_push]\npreview = { tool = "git_read" }')
    entry(site, "rules", name="locked", when="tool.name == 'git_push' && preview.locked", level="deny")
    page = words_of(admin.get(f"/admin/tools/{pk('git_push')}/preview/"))
    assert "get no preview: 2 of 2" in page
    assert "locked" in page


def test_deleting_a_tools_own_permission_says_which_wider_one_takes_over(admin, site, git):
    entry(site, "permissions", toolset="git", group="support", level="allow")
    entry(site, "permissions", toolset="git", group="finance", level="allow")
    site.permit("git_push", "ask", group="support")
    page = admin.get(f"/admin/permissions/permission/{Permission.objects.get(tool=pk('git_push')).pk}/delete/")
    assert texts(page, "//*[@class='finding']//li") == ["all of git · group support allow"]


@pytest.fixture
def held(admin, site, git):
    """Gives the page's form, and the value of each new tool's box."""
    entry(site, "permissions", toolset="git", only="writes", group="support", level="allow")
    entry(site, "rules", name="ours", toolset="git", when=LISTED, level="deny")
    new_tool("merge"), new_tool("wipe")
    form = open_form(admin, "/admin/", "new")
    return form, form.element.xpath(".//*[@name='new']/@value")


def test_new_tools_are_shown_with_what_would_cover_them_and_accepted_as_ticked(admin, git, held):
    form, (merge, wipe) = held
    for page in ("/admin/", f"/admin/toolsets/{git.pk}/", f"/admin/tools/{pk('git_merge')}/"):
        [shown] = texts(admin.get(page), "//form[contains(@class, 'new-tools')]")
        assert "the writes of git · group support allow" in shown
        assert "Rules: ours (deny)" in shown
    assert "Accepted: git_merge." in following(admin, form.send(new=merge))
    assert [level(name) for name in ("git_merge", "git_wipe")] == ["allow", "deny"]
    assert level("git_merge", {"repo": "other"}) == "deny"
    assert "Accepted: git_wipe." in following(admin, form.send(new=[merge, wipe]))


@pytest.mark.parametrize("changed", ["tool", "permission", "rule"])
def test_a_new_tool_is_not_accepted_if_anything_shown_has_changed(admin, site, held, changed):
    form, (merge, _wipe) = held
    if changed == "tool":
        (tool := Tool.objects.get(name="git_merge")).description = "It deletes."
        tool.save()
    elif changed == "permission":
        entry(site, "permissions", toolset="git", level="allow")
    else:
        Rule.objects.get().delete()
    assert "Not accepted" in following(admin, form.send(new=merge))
    assert Tool.objects.get(name="git_merge").is_new


def test_a_toolsets_rows_in_the_grid_are_saved_and_its_tools_show_what_they_inherit(admin, git):
    reads, writes = (f"toolset{git.pk}{only}-Group-{support()}" for only in ("reads", "writes"))
    signed = f"countersign:{Group.objects.get(name='finance').pk}"
    following(admin, open_form(admin, "/admin/grid/").send({reads: "allow", writes: signed}))
    assert [level(name) for name in ("git_read", "git_push")] == ["allow", "countersign"]
    notes = texts(admin.get("/admin/grid/"), f"//select[@name='{pk('git_read')}-Group-{support()}']/../p")
    assert notes == ["allow from the reads of git"]
    folded = open_form(admin, "/admin/grid/?open=0")
    assert folded.values[writes] == [signed]
    assert f"{pk('git_read')}-Group-{support()}" not in folded.values
    following(admin, folded.send({reads: ""}))
    assert level("git_read") == "deny"


def list_form(admin):
    return open_form(admin, f"/admin/permissions/namedlist/{NamedList.objects.get().pk}/change/")


def test_a_list_is_taken_as_it_is_pasted(admin):
    form = open_form(admin, "/admin/permissions/namedlist/add/")
    assert "Line 2 has several columns" in words_of(form.send(name="codes", items="a\r\nb\tc"))
    following(admin, form.send(name="codes", items="\ufeff007\r\n\r\n  42\u00a0\t\r\n1,5\r\n007\r\nSão Paulo\r\n"))
    assert NamedList.objects.get().items == ["007", "42", "1,5", "São Paulo"]


@pytest.mark.parametrize(
    ("stored", "added"), [([7, 1.5], [8, "09"]), ([7, "7", " padded ", "two\nlines", "a\tb"], ["8", "09"])]
)
def test_what_the_file_gave_a_list_survives_an_edit(admin, stored, added):
    NamedList.objects.create(name="codes", items=stored)
    form = list_form(admin)
    following(admin, form.send(items=form.values["items"][0] + "\r\n8\r\n09"))
    assert NamedList.objects.get().items == stored + added


def test_a_list_names_the_rules_that_read_it_and_stays_while_they_do(admin, site, git):
    entry(site, "rules", name="ours", when=LISTED, level="deny", enabled=False)
    page, row = "/admin/permissions/namedlist/", NamedList.objects.get().pk
    assert texts(admin.get(page), "//td[@class='field-read_by']") == ["ours"]
    bulk = {"action": "delete_selected", "_selected_action": row, "post": "yes"}
    for reply in (admin.post(f"{page}{row}/delete/", {"post": "yes"}), admin.post(page, bulk)):
        assert "ours: It reads the list repos. Take that out of its condition" in words_of(reply)
    Rule.objects.get().delete()
    following(admin, admin.post(page, bulk))
    assert not NamedList.objects.exists()


def test_a_rule_that_comes_to_fail_through_a_list_or_a_tool_is_named_at_that_save(admin, site, git):
    entry(site, "rules", name="ours", when="tool.name in lists.repos && args.repo == 'a'", level="deny")
    assert "no longer fits" not in following(admin, list_form(admin).send(items="git_push"))
    assert "no longer fits git_star," in following(admin, list_form(admin).send(items="git_push\ngit_star"))
    (star := Tool.objects.get(name="git_star")).parameters = Tool.objects.get(name="git_push").parameters
    star.save()
    assert "no longer fits" not in words_of(admin.get("/admin/"))


def test_a_rule_is_refused_if_its_name_is_taken_or_it_names_both_a_tool_and_a_toolset(admin, site, git):
    entry(site, "rules", name="ours", when="true", level="ask")
    form = open_form(admin, "/admin/permissions/rule/add/")
    assert "A rule of this name already covers" in words_of(form.send(name="ours", when="true"))
    assert "not both" in words_of(form.send(name="both", when="true", tool=pk("git_push"), toolset=git.pk))
    assert "This field is required" in words_of(form.send(name="empty"))
    assert Rule.objects.count() == 1


def test_a_preview_whose_tool_is_still_held_as_new_is_named(admin, site, held):
    site.apply(
        '[tools.git_merge]\nread_only = true\naccepted = false\n[tools.git_push]\npreview = { tool = "git_merge" }'
    )
    assert "“git_merge” is new in its toolset, and is held" in words_of(admin.get("/admin/"))
