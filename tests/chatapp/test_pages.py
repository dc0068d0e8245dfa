"""Sign-in, the admin and the review pages, through Django's test client. tests/browser has them in Chromium."""

import json

import pytest
from django.contrib import admin
from django.urls import reverse

from chatapp.accounts.models import Group, User
from chatapp.audit.models import Entry
from chatapp.catalog.models import Assistant, Provider, Tool
from chatapp.common.assets import without_comments
from chatapp.permissions.models import Permission
from tests.support.forms import open_form
from tests.support.pages import visitor
from tests.support.peers import API_KEY, DROP, json_response
from tests.support.server import ROOT
from tests.support.site import ORDER, REFUND
from tests.support.streams import answer, calls, stream, text


def latest(action):
    return Entry.objects.filter(action=action).latest("number")


@pytest.mark.parametrize(
    ("path", "statuses"),
    [("/", (302, 200, 200, 200)), ("/admin/", (302, 302, 200, 302)), ("/review/", (302, 403, 403, 200))],
)
def test_who_may_open_what(site, path, statuses):
    assert tuple(visitor(name).get(path).status_code for name in (None, "clerk", "admin", "reviewer")) == statuses


def test_there_is_no_sign_up_and_no_way_round_the_sign_in_page(site):
    assert visitor().get("/accounts/signup/").status_code == 404
    assert visitor().post("/admin/login/", {"username": "admin"}).url.startswith("/accounts/login/")
    assert visitor().get("/", headers={"Host": "evil.test"}).status_code == 400


def test_failed_sign_ins_are_limited_and_recorded(site):
    user = User.objects.get(username="clerk")
    user.set_password("the right password")
    user.save()

    def sign_in(password):
        return visitor().post("/accounts/login/", {"login": "Clerk", "password": password})

    assert sign_in("the right password").status_code == 302
    assert latest("user.signed_in").actor == "clerk"
    for _ in range(5):
        assert "not correct" in sign_in("a guess").text
    assert "Too many failed" in sign_in("the right password").text
    assert latest("user.sign_in_failed").subject.endswith(" clerk")


def test_a_session_needs_its_csrf_token(site):
    browser = visitor("clerk", enforce_csrf_checks=True)
    assert browser.post("/api/conversations", {}, "application/json").status_code == 403
    headers = {"X-CSRFToken": browser.get("/").cookies["countersign_csrf"].value}
    assert browser.post("/api/conversations", {}, "application/json", headers=headers).status_code == 201


def test_each_admin_page_opens_and_shows_no_secret(clerk, site):
    site.apply('[tools.refund]\nsecret_headers_env = { X-Key = "TEST_API_KEY" }')
    browser = visitor("admin")
    for model in admin.site._registry:
        if model._meta.app_label in ("auth", "account"):
            pytest.fail(f"{model} is in the admin, where changes to it would go unrecorded")
        name = f"admin:{model._meta.app_label}_{model._meta.model_name}"
        paths = [reverse(f"{name}_change", args=[each.pk]) for each in model.objects.all()]
        for path in [reverse(f"{name}_changelist"), *paths]:
            page = browser.get(path, follow=True)
            assert (page.status_code, API_KEY in page.text) == (200, False), path
            assert "default-src 'none'" in page.headers["Content-Security-Policy"]


def tool_form(**fields):
    return {
        **{"name": "act", "description": "Acts.", "parameters": json.dumps(ORDER), "method": "POST", "enabled": "on"},
        **{"url": "http://127.0.0.1:9/{order_id}", "timeout_seconds": 60, "max_result_bytes": 1000},
        **{"max_parallel": 8, "permission_set-TOTAL_FORMS": 0, "permission_set-INITIAL_FORMS": 0, **fields},
    }


def test_secret_headers_are_write_only_and_do_not_follow_a_new_url(site):
    browser = visitor("admin")
    refused = browser.post("/admin/catalog/tool/add/", tool_form(headers="X-Key: hush-hush", parameters="{"))
    assert ("not valid JSON" in refused.text, "hush-hush" in refused.text) == (True, False)
    assert "Name: value" in browser.post("/admin/catalog/tool/add/", tool_form(headers="hush-hush")).text
    browser.post("/admin/catalog/tool/add/", tool_form(headers="X-Key: hush-hush\r\n\r\nX-Shop:7"))
    path = f"/admin/catalog/tool/{Tool.objects.get(name='act').pk}/change/"
    browser.post(path, tool_form(title="Act"))
    assert Tool.objects.get(title="Act").headers == {"X-Key": "hush-hush", "X-Shop": "7"}
    page = browser.post(path, tool_form(url="http://127.0.0.1:10/{order_id}"), follow=True)
    assert (Tool.objects.get(name="act").headers, "secret was removed" in page.text) == ({}, True)
    assert not Entry.objects.filter(content__contains="hush-hush").exists()


def test_a_providers_key_does_not_follow_it_to_a_new_address(site):
    provider, browser = Provider.objects.get(), visitor("admin")
    for base_url, key in [(provider.base_url + "/", API_KEY), ("http://127.0.0.1:9", "")]:
        open_form(browser, f"/admin/catalog/provider/{provider.pk}/change/").send(base_url=base_url)
        assert (Provider.objects.get().base_url, Provider.objects.get().api_key) == (base_url, key)


def test_a_permission_row_that_is_left_as_it_is_counts_and_a_second_is_refused(site):
    browser, row = visitor("admin"), {"permission_set-0-level": "ask", "permission_set-1-level": "deny"}
    twice = browser.post("/admin/catalog/tool/add/", tool_form(**row, **{"permission_set-TOTAL_FORMS": 2}))
    assert "already a permission" in twice.text
    browser.post("/admin/catalog/tool/add/", tool_form(**row, **{"permission_set-TOTAL_FORMS": 1}))
    assert [(each.subject, each.level) for each in Permission.objects.filter(tool__name="act")] == [("everyone", "ask")]


def test_what_an_administrator_changes_is_recorded_cascades_included(site):
    browser, group, own = visitor("admin"), Group.objects.get(name="support"), User.objects.get(username="admin")
    form = {"username": "admin", "is_reviewer": "on", "groups": [group.pk]}
    browser.post(f"/admin/accounts/user/{own.pk}/change/", form)
    joined, promoted = Entry.objects.filter(action="user.changed").order_by("-number")[:2]
    assert (promoted.actor, json.loads(promoted.content)) == ("admin", {"is_reviewer": {"from": False, "to": True}})
    assert json.loads(joined.content) == {"groups added": ["support"]}
    browser.post(f"/admin/accounts/group/{group.pk}/delete/", {"post": "yes"})
    assert (latest("group.deleted").actor, latest("permission.deleted").actor) == ("admin", "admin")


def test_a_reviewer_reads_all_that_happened_as_text_and_the_read_is_recorded(clerk, site, model, service):
    service.script(json_response({"note": "<script>r</script>"}))
    model.script(calls(("refund", REFUND)), stream(text("A first try"), DROP), answer("<img src=x>"))
    chat = clerk.ask("<script>q</script>").approve().rest().post("regenerate").rest()
    clerk.ok("DELETE", chat.path)
    assert [visitor(name).get(f"/review/{chat.id}").status_code for name in ("clerk", "admin")] == [404, 404]
    assert site.client("admin").request("GET", f"/review{chat.path}").status_code == 404

    browser = visitor("reviewer")
    assert chat.id in browser.get("/review/", {"user": "CLERK"}).text
    assert chat.id not in browser.get("/review/", {"q": "nothing\0"}).text
    page = browser.get(f"/review/{chat.id}").text
    for words in ("A tool will do it.", "must approve each", "Approved by", "&lt;script&gt;r", "A first try"):
        assert words in page
    assert ("<script>" in page, "<img src=x" in page, "deleted by its user" in page) == (False, False, True)
    assert len(site.client("reviewer").ok("GET", f"/review{chat.path}")["messages"]) == 3
    reads = Entry.objects.filter(action="review.read", subject=f"conversation:{chat.id}")
    assert [entry.actor for entry in reads] == ["reviewer", "reviewer"]


def test_an_asset_is_compressed_and_asked_for_again_and_no_other_file_is_served(database):
    first = visitor().get("/static/js/dom.js", headers={"Accept-Encoding": "gzip"})
    assert (first["Content-Encoding"], "javascript" in first["Content-Type"]) == ("gzip", True)
    assert visitor().get("/static/js/dom.js", headers={"If-None-Match": first["ETag"]}).status_code == 304
    assert visitor().get("/static/../manage.py").status_code == 404


def test_a_script_loses_its_comments_and_keeps_its_line_numbers(database):
    source = b'/**\n * Why.\n */\nif (a) {\n  // How.\n  /** @type {any} */ (b).go("//c"); /* d */\n}\n'
    assert without_comments(source) == b'\n\n\nif (a) {\n\n/** @type {any} */ (b).go("//c"); /* d */\n}\n'
    assert "@param" not in visitor().get("/static/js/dom.js").text
    assert "/*!" in visitor().get("/static/admin/js/vendor/jquery/jquery.js").text  # its licence


def test_no_string_in_a_script_spans_lines(database):
    """Or serving it would change the string."""
    for path in ROOT.glob("static/js/**/*.js"):
        lines = without_comments(path.read_bytes()).splitlines()
        assert not [line for line in lines if line.count(b"`") % 2 or line.endswith(b"\\")], path


def test_a_browsers_line_ends_are_stored_and_counted_as_one_character(site):
    lines = ["x" * 9] * 1000
    visitor("clerk").post("/settings/", {"preferences": "", "instructions": "\r\n".join(lines)})
    assert User.objects.get(username="clerk").instructions == "\n".join(lines)
    visitor("admin").post("/admin/catalog/assistant/add/", {"name": "Desk", "prompt": "a\r\nb"})
    assert Assistant.objects.get().prompt == "a\nb"
