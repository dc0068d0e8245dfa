"""The top bar, the administration's menu, and the steps on its first page."""

import re

import pytest
from django.contrib import admin

from chatapp.accounts.models import User
from chatapp.audit.versions import new_version
from chatapp.catalog.models import Model, Tool
from chatapp.console.menu import JOBS
from chatapp.permissions.models import Permission, Rule
from tests.support.pages import visitor


def sections(page):
    bar = re.search(r'<header class="top-bar".*?</header>', page.text, re.DOTALL)[0]
    return re.findall(r'href="(.*?)"', bar)[1:]


@pytest.mark.parametrize(
    ("username", "own"), [("clerk", []), ("reviewer", ["/review/", "/usage/"]), ("admin", ["/usage/", "/admin/"])]
)
def test_each_section_leads_to_all_that_the_role_has(site, username, own):
    browser, expected = visitor(username), ["/", "/approvals", *own, "/settings/"]
    for path in expected:
        assert sections(browser.get(path)) == expected, path


def test_the_menu_has_each_model_once():
    listed = [key for _job, keys in JOBS for key in keys if "." in key]
    assert sorted(listed) == sorted(model._meta.label_lower for model in admin.site._registry)


def test_a_tools_own_page_is_under_tools_in_the_menu(site):
    page = visitor("admin").get(f"/admin/tools/{Tool.objects.get(name='refund').pk}/")
    assert re.findall(r'id="menu-(\w+)"[^>]* aria-current', page.text) == ["tool"]


def done():
    return re.findall(r'<li class="done">\s*<h3>(.*?)</h3>', visitor("admin").get("/admin/").text)


def test_each_step_is_done_only_while_what_it_asks_for_is_there(site):
    site.rule("true")
    steps = ["Add a model", "Connect a system", "Permit a tool", "Invite someone to sign", "Add a rule"]
    assert done() == steps
    site.rule("true", enabled=False)
    assert done() == steps[:4]
    User.objects.exclude(username="admin").update(is_active=False)
    assert done() == steps[:3]
    Permission.objects.filter(tool__name="refund").update(level="deny")
    assert done() == steps[:2]  # the clock is still permitted
    Rule.objects.all().delete()
    Tool.objects.get(name="refund").delete()
    new_version()
    assert done() == steps[:1]
    Model.objects.all().delete()
    assert done() == []


@pytest.mark.parametrize(
    ("path", "title"),
    [("/admin/", "Administration"), ("/admin/catalog/tool/", "Tools"), ("/admin/invite/", "Invite by link")],
)
def test_a_tab_is_named_after_its_page(site, path, title):
    assert f"<title>{title} · Countersign</title>" in visitor("admin").get(path).text
