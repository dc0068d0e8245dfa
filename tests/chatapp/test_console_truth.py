"""What the administration says is so, and a save that says it took effect has."""

import json

import pytest

from chatapp.accounts.models import Group, User
from chatapp.audit.versions import current_config
from chatapp.catalog.models import Model, Provider, Tool, Toolset
from chatapp.permissions.access import permitted_tools
from chatapp.routines.models import Routine
from tests.support.forms import following, open_form, words_of
from tests.support.pages import visitor
from tests.support.peers import json_response
from tests.support.site import ORDER
from tests.support.streams import answer, calls


@pytest.fixture
def admin(site):
    site.model.keep_alive = site.service.keep_alive = False
    return visitor("admin")


def test_permitting_a_tool_renews_what_has_expired_and_names_a_denial(admin, site):
    site.python_tools('@tool\ndef a() -> str:\n    "A."\n@tool\ndef b() -> str:\n    "B."')
    site.permit("py_a", "allow", group="support", expires="2020-01-01")
    site.permit("py_b", "deny", group="support")
    form = {"function": ["a", "b"], "who": Group.objects.get(name="support").pk}
    page = following(admin, admin.post(f"/admin/toolsets/{Toolset.objects.get(name='py').pk}/", form))
    assert (
        "1 tool is permitted. py_b is still not permitted to group support. Members of “support” are denied"
        in page.replace(".py_b", ". py_b")
    )
    assert "py_a" in map(str, permitted_tools(current_config(), User.objects.get(username="clerk").pk))
    assert "group support: ask" in page


def test_unticking_only_for_these_groups_is_not_passed_over(admin, site):
    site.apply('[models."glm-5.3"]\ngroups = ["finance"]')
    form = open_form(admin, f"/admin/catalog/model/{Model.objects.get().pk}/change/", "restricted")
    assert "also remove the groups" in words_of(form.send(restricted=None))
    form.send(restricted=None, groups=None)
    assert not Model.objects.get().restricted


def test_a_rule_that_no_longer_fits_and_an_empty_signing_group_are_named_at_the_save_and_afterwards(admin, site):
    site.rule("args.amount > 500")
    form = open_form(admin, f"/admin/catalog/tool/{Tool.objects.get(name='refund').pk}/change/", "parameters")
    misfit, empty = "This rule no longer fits refund", "This group must sign calls, and has no active member"
    assert misfit in following(admin, form.send(parameters=json.dumps(ORDER).replace("amount", "sum")))
    assert f"finance: {empty}" in site.apply("[users.signer]\nactive = false")
    home = words_of(admin.get("/admin/"))
    assert misfit in home
    assert empty in home


def test_a_document_that_names_another_server_is_shown_until_someone_chooses(admin, site, service):
    paths = {"/orders": {"get": {"operationId": "orders"}}}
    servers = ("https://staging.example", "https://live.example")
    service.script(
        *(json_response({"openapi": "3.1.0", "info": {}, "servers": [{"url": url}], "paths": paths}) for url in servers)
    )
    site.apply(f'[toolsets.shop]\nopenapi = "{service.url}/staging.json"')
    pk, words = (
        Toolset.objects.get(name="shop").pk,
        "names the server https://live.example, but calls still go to https://staging",
    )
    form = open_form(admin, f"/admin/catalog/toolset/{pk}/change/", "address")
    assert words in following(admin, form.send(address=f"{service.url}/live.json"))
    assert words in words_of(admin.get("/admin/"))
    open_form(admin, f"/admin/toolsets/{pk}/", "server").send()
    assert words not in words_of(admin.get("/admin/"))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("[settings]\ntools_enabled = false", "turned all tools off"),
        ("[users.clerk]\nactive = false", "is deactivated"),
    ],
)
def test_the_grid_and_the_tester_give_the_real_reason(admin, site, change, reason):
    site.apply(change)
    tried = {"user": User.objects.get(username="clerk").pk, "tool": Tool.objects.get(name="refund").pk}
    for page in (admin.get("/admin/grid/?by=user&who=clerk&tool=refund"), admin.post("/admin/tester/", tried)):
        assert reason in page.text
        assert "No permission" not in page.text


def test_what_ships_cannot_be_deleted(admin):
    tool = Tool.objects.get(name="current_time")
    admin.post(f"/admin/catalog/toolset/{tool.toolset_id}/delete/", {"post": "yes"})
    admin.post(f"/admin/catalog/tool/{tool.pk}/delete/", {"post": "yes"})
    admin.post("/admin/catalog/tool/", {"action": "delete_selected", "_selected_action": tool.pk, "post": "yes"})
    assert Tool.objects.filter(toolset__name="builtin").count() == 5


def test_deleting_a_group_lists_what_goes_in_words(admin):
    page = words_of(admin.get(f"/admin/accounts/group/{Group.objects.get(name='support').pk}/delete/"))
    assert "refund · group support" in page
    assert "relationship" not in page
    assert "User_groups" not in page


def test_deleting_a_routine_lists_no_inner_table(admin, site):
    site.apply('[routines.morning]\nuser = "clerk"\nprompt = "Look."')
    page = words_of(admin.get(f"/admin/routines/routine/{Routine.objects.get().pk}/delete/"))
    assert ("Routine: morning" in page, "Timer" in page) == (True, False)


def test_one_model_can_be_added_at_two_providers(admin, site, clerk, model):
    site.apply(f'[providers.spare]\npreset = "zai"\nbase_url = "{model.url}/spare"\napi_key_env = "TEST_API_KEY"')
    model.pages["/spare/models"] = json_response({"data": [{"id": "glm-5.3"}]})
    model.script(calls(("current_time", {})))
    picked = admin.post(f"/admin/catalog/provider/{Provider.objects.get(name='spare').pk}/pick/", {"name": "glm-5.3"})
    assert "Added glm-5.3 (spare)." in following(admin, picked)
    chat = clerk.chat(model="glm-5.3 (spare)").send().rest()
    assert (model.requests[-1].path, model.last["model"]) == ("/spare/chat/completions", "glm-5.3")
    assert (chat.last["model"], chat.last["cost"] is not None) == ("glm-5.3 (spare)", True)


def test_a_message_leaves_a_models_name_as_it_is(admin, model):
    model.script(answer())
    assert (
        '<li class="warning">glm-5.3: '
        in admin.post(f"/admin/catalog/model/{Model.objects.get().pk}/test/", follow=True).text
    )


def test_levels_and_built_in_tools_are_translated(site, clerk):
    page = visitor("clerk").get("/settings/", headers={"Accept-Language": "pt-BR"}).text
    assert '<span class="level ask">ask<' not in page
    assert "Current time" not in page
    clerk.headers["Accept-Language"] = "zh-CN"
    [clock] = [tool for tool in clerk.ok("GET", "/choices")["tools"] if tool["name"] == "current_time"]
    assert (clock["title"], clock["description"].isascii()) == ("当前时间", False)
