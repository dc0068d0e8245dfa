"""axe, and a check that nothing is wider than a phone, on every page of the administration."""

import json
from datetime import date

from django.contrib import admin
from django.urls import reverse
from playwright.sync_api import expect

from chatapp.accounts.models import IdentityProvider, User
from chatapp.catalog.models import Provider, Tool, Toolset
from chatapp.permissions.models import NamedList
from chatapp.routines.models import Routine
from tests.support.browsing import button
from tests.support.peers import json_response
from tests.support.site import ORDER, REFUND
from tests.support.streams import answer, calls


def visit(page, check, *paths):
    for path in paths:
        assert page.goto(path).ok
        check(page, path.replace("?", ""))


def test_each_models_list_and_form(furnished, clerk, page, check):
    provider = IdentityProvider.objects.create(name="company", issuer="https://login.example.com")
    provider.identity_set.create(user=User.objects.get(username="clerk"), subject="u1")
    signer, day = User.objects.get(username="signer"), date(2099, 1, 1)
    signer.delegations.create(delegate=User.objects.get(username="colleague"), first_day=day, last_day=day)
    NamedList.objects.create(name="repos", items=["shop/web", 7])
    Routine.objects.create(name="morning", user=signer, prompt="List the lost parcels.")
    for model in admin.site._registry:
        name = f"admin:{model._meta.app_label}_{model._meta.model_name}"
        listed, form = reverse(f"{name}_changelist"), reverse(f"{name}_change", args=[model.objects.last().pk])
        if page.goto(listed).url.endswith(listed):  # the one row of settings has no list
            check(page, listed)
        assert page.goto(form).ok
        for summary in page.locator(".collapse summary").all():
            summary.click()
        check(page, form)


def test_adding_and_deleting(furnished, page, model, check):
    provider, user = Provider.objects.get().pk, User.objects.get(username="signer").pk
    model.pages["/v1/models"] = json_response({"data": [{"id": "glm-5.3"}, {"id": "glm-4.7", "context_length": 9000}]})
    visit(page, check, "/admin/accounts/user/add/", f"/admin/accounts/user/{user}/password/")
    visit(page, check, *(f"/admin/catalog/{name}/add/" for name in ("assistant", "provider", "toolset")))
    visit(page, check, "/admin/catalog/toolset/add/?kind=openapi")
    visit(page, check, *(f"/admin/catalog/provider/{provider}/{action}/" for action in ("pick", "history", "delete")))
    page.goto("/admin/catalog/tool/add/")
    page.get_by_label("Secret headers").fill("X-Key: a secret")
    page.get_by_label("Parameters").fill(json.dumps(ORDER))
    page.get_by_text("Add another Permission").click()
    check(page, "admin-new-tool")
    page.get_by_label("Level").first.select_option("countersign")
    page.get_by_label("Expires").first.fill("2099-03-04")
    button(page, "Save").click()
    expect(page.locator(".errornote")).to_be_visible()
    expect(page.get_by_label("Expires").first).to_have_value("2099-03-04")
    check(page, "admin-errors")


def test_the_console(furnished, page, site, service, check):
    for summary in ("Lists the orders.", "Lists the orders, and mails them."):
        paths = {"/orders": {"get": {"operationId": "orders", "summary": summary}}}
        document = {"openapi": "3.1.0", "info": {"title": "Shop"}, "servers": [{"url": service.url}], "paths": paths}
        (site.folder / "shop.json").write_text(json.dumps(document))
        site.apply('[toolsets.shop]\nopenapi = "shop.json"')
    tools = [reverse("tool", args=[Tool.objects.get(name=name).pk]) for name in ("refund", "shop_orders")]
    visit(
        page, check, "/admin/", reverse("grid"), reverse("toolset", args=[Toolset.objects.get(name="shop").pk]), *tools
    )
    expect(page.locator(".difference ins")).to_contain_text("mails")
    page.goto(reverse("invite"))
    page.get_by_label("Username").fill("newcomer")
    button(page, "Make the link").click()
    expect(page.locator(".secret")).to_be_visible()
    check(page, "admin-invited")


def test_a_verdict_and_a_rules_preview(furnished, page, clerk, model, check):
    model.script(calls(("refund", REFUND)), answer())
    clerk.ask().approve().rest()
    page.goto(reverse("tester"))
    page.get_by_label("User:").select_option(label="clerk")
    page.get_by_label("Tool:").select_option(label="refund")
    page.get_by_label("Arguments").fill(json.dumps(REFUND | {"amount": 900}))
    button(page, "Judge").click()
    expect(page.locator(".finding")).to_contain_text("countersign")
    check(page, "admin-verdict")
    page.goto("/admin/permissions/rule/add/")
    page.get_by_label("Name:").fill("small")
    page.get_by_label("Tool:").select_option(label="refund")
    page.get_by_label("When:").fill("args.amount > 5")
    page.get_by_label("Level:").select_option("deny")
    button(page, "Save").click()
    expect(page.locator(".finding a")).to_be_visible()
    check(page, "admin-preview")
