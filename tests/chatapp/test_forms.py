"""Each form acts once, on what its user saw, and loses nothing that they gave."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest
from allauth.mfa.models import Authenticator
from django.contrib.sessions.models import Session
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import override_settings

from chatapp.accounts.models import Group, Token, User
from chatapp.calls.models import ToolCall
from chatapp.catalog.models import Model, Provider, Settings, Tool, Toolset
from chatapp.operations import setup
from chatapp.permissions.models import Budget, Permission, Rule
from tests.support.forms import following, open_form, words_of
from tests.support.identity import code_for
from tests.support.pages import session_of, visitor
from tests.support.peers import API_KEY, json_response
from tests.support.server import until
from tests.support.site import ORDER
from tests.support.streams import answer, calls

PASSWORD = "a long enough password"
SETTINGS = "/admin/catalog/settings/1/change/"


def page_of(row):
    return f"/admin/{row._meta.app_label}/{row._meta.model_name}/{row.pk}/change/"


@pytest.fixture
def admin(site):
    return visitor("admin", enforce_csrf_checks=True)


def test_clicks_that_arrive_together_make_one_token_and_each_is_shown_it(server):
    cookies = {"countersign_session": session_of("clerk").session_key}
    with httpx.Client(base_url=server.url, cookies=cookies, trust_env=False, timeout=30) as browser:
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)', browser.get("/settings/").text)[1]
        form = {"csrfmiddlewaretoken": token, "name": "script", "scopes": "chat", "days": 7}
        with ThreadPoolExecutor(4) as pool:
            pages = list(pool.map(lambda _: browser.post("/settings/", data=form).text, range(4)))
        [secret] = {re.search(r'class="secret">(cs_[\w-]+)', page)[1] for page in pages}
        assert Token.objects.count() == 1
        assert f"{secret[:9]}…" in (listed := browser.get("/settings/").text)
        assert "made on" in listed
    assert secret not in httpx.post(f"{server.url}/settings/", data=form, trust_env=False).text


def test_a_form_that_is_sent_again_later_says_so_and_does_nothing(admin):
    form = open_form(admin, "/admin/permissions/budget/add/", "dollars")
    assert form.send(dollars="50")["Location"] == form.send(dollars="50")["Location"]
    assert Budget.objects.count() == 1
    with connection.cursor() as cursor:  # the first reply is kept for the shortest time
        cursor.execute("DELETE FROM webforms_memo WHERE expires_at = (SELECT min(expires_at) FROM webforms_memo)")
    assert "already been sent" in words_of(form.send(dollars="50"))
    assert Budget.objects.count() == 1
    assert open_form(admin, page_of(Budget.objects.get())).values["dollars"] == ["50"]
    assert ">50.00<" in admin.get("/admin/permissions/budget/").text


def test_trying_an_allowed_write_twice_runs_it_once(admin, server, site, service):
    site.permit("refund", "allow", user="admin")
    form = open_form(admin, f"/admin/tools/{Tool.objects.get(name='refund').pk}/", "argument-amount")
    for _ in range(2):
        form.send({"argument-order_id": "A1", "argument-amount": "1,100"})
    assert [call.arguments for call in ToolCall.objects.all()] == ['{"order_id":"A1","amount":1100}']
    until(lambda: service.requests)


@pytest.mark.parametrize(
    ("language", "typed", "large", "small", "amount"),
    [
        ("pt-br", "1.100", "1100", "1.1", 1.1),
        ("pt-br", "1.125", "1125", "1.1250", 1.125),
        ("en", "2.000", "2000", "2", 2),
    ],
)
def test_trying_refuses_json_that_may_be_meant_as_thousands(admin, server, site, language, typed, large, small, amount):
    number_or_text = {"anyOf": [{"type": "number"}, {"type": "string"}]}
    site.tool("pay", None, ORDER | {"properties": ORDER["properties"] | {"amount": number_or_text}})
    site.permit("pay", "ask", user="admin")
    admin.defaults["HTTP_ACCEPT_LANGUAGE"] = language
    page, order = f"/admin/tools/{Tool.objects.get(name='pay').pk}/", {"argument-order_id": "A1"}
    reply = open_form(admin, page, "argument-amount").send(order | {"argument-amount": typed})
    assert not ToolCall.objects.exists()
    assert re.search(rf"{large} o[ru] {small}\. ", words_of(reply))
    open_form(admin, page, "argument-amount").send(order | {"argument-amount": small})
    assert json.loads(ToolCall.objects.get().arguments)["amount"] == amount


def test_an_edit_on_a_card_refuses_such_json_too(clerk, site, model):
    site.tool("pay", "ask", ORDER | {"properties": ORDER["properties"] | {"amount": {"type": ["number", "string"]}}})
    model.script(calls(("pay", {"order_id": "A1", "amount": "50.00"})))
    [call] = clerk.ask().calls
    clerk.headers["Accept-Language"] = "pt-BR"
    reply = clerk.request("POST", f"/tool-calls/{call['id']}/form", {"typed": {"amount": "1.100"}})
    assert (reply.status_code, "1100 ou 1.1." in reply.text) == (422, True)
    for typed, advice in [("1.020,50", "Escreva o número como 1020.50."), ("vinte", "aspas")]:
        reply = clerk.request("POST", f"/tool-calls/{call['id']}/form", {"typed": {"amount": typed}})
        assert (reply.status_code, advice in reply.json()["detail"]) == (422, True)


@pytest.mark.parametrize(("kind", "written"), [(["number", "string"], json.dumps), ("string", str)])
def test_an_edit_refuses_such_an_amount_in_a_text_and_leaves_other_texts_alone(clerk, site, model, kind, written):
    site.tool("pay", "ask", ORDER | {"properties": ORDER["properties"] | {"amount": {"type": kind}}})
    model.script(calls(("pay", {"order_id": "A1", "amount": "2.500"})))
    path = f"/tool-calls/{clerk.ask().calls[0]['id']}/form"
    clerk.headers["Accept-Language"] = "pt-BR"
    reply = clerk.request("POST", path, {"typed": {"amount": written("1.100")}})
    assert (reply.status_code, "1100 ou 1.1." in reply.text) == (422, True)
    for typed, arguments in [
        ({"amount": written("20.50")}, {"order_id": "A1", "amount": "20.50"}),
        ({"order_id": "1.100"}, {"order_id": "1.100", "amount": "2.500"}),
    ]:
        assert json.loads(clerk.ok("POST", path, {"typed": typed})["arguments"]) == arguments


@override_settings(PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"])
def test_an_authenticator_keeps_its_key_and_survives_double_clicks(site):
    user, browser = User.objects.get(username="clerk"), visitor(enforce_csrf_checks=True)
    user.set_password(PASSWORD)
    user.save()
    open_form(browser, "/accounts/login/", "login").send(login="clerk", password=PASSWORD)
    [key] = {re.search(r'class="key">(\w+)', browser.get("/accounts/totp/on/").text)[1] for _ in range(2)}
    form, code = open_form(browser, "/accounts/totp/on/", "code"), code_for(key)
    form.send(code=code)
    codes = re.findall(r"<code>(\d+)", browser.get(form.send(code=code)["Location"]).text)
    assert (len(codes), Authenticator.objects.count()) == (10, 2)

    browser = visitor(enforce_csrf_checks=True)
    open_form(browser, "/accounts/login/", "login").send(login="clerk", password=PASSWORD)
    form, before = (
        open_form(browser, "/accounts/code/", "code"),
        {name: each.value for name, each in browser.cookies.items()},
    )
    form.send(code=codes[0])
    assert form.send(code=codes[0])["Location"] == "/"  # with the new cookies
    browser.cookies.load(before)  # and as if the first reply had been dropped
    assert form.send(code=codes[0])["Location"] == "/"
    assert browser.get("/api/conversations").status_code == 200


def test_a_stale_form_saves_nothing_and_comes_back_with_both_changes(admin, site):
    form = open_form(admin, SETTINGS, "max_rounds")
    site.apply("[settings]\ntools_enabled = false")
    reply = form.send(max_rounds="7")
    assert (Settings.objects.get().tools_enabled, Settings.objects.get().max_rounds) == (False, 20)
    assert "changed this after you opened it: Tools enabled." in words_of(reply)
    assert form.again(reply).send().status_code == 302
    assert (Settings.objects.get().tools_enabled, Settings.objects.get().max_rounds) == (False, 7)


def test_a_change_that_lands_while_a_form_is_being_checked_is_not_undone(admin, monkeypatch):
    form, checks = open_form(admin, SETTINGS, "max_rounds"), []

    def turn_tools_off():
        with closing(connection):
            Settings.objects.update(tools_enabled=False)

    def overtake(settings):
        if not checks:
            checks.append(other := threading.Thread(target=turn_tools_off))
            other.start()
            other.join(1)  # on SQLite it has to wait for the save

    monkeypatch.setattr(Settings, "clean", overtake)
    form.send(max_rounds="7")
    checks[0].join()
    assert not Settings.objects.get().tools_enabled


def test_a_stale_form_neither_reactivates_a_user_nor_takes_them_out_of_a_group(admin, site):
    user = User.objects.get(username="clerk")
    form = open_form(admin, page_of(user), "username")
    site.apply('[users.clerk]\nactive = false\nname = "Theirs"\ngroups = ["support", "contractors"]')
    reply = form.send(name="Mine", groups=[Group.objects.get(name="finance").pk])
    assert not User.objects.get(pk=user.pk).is_active
    assert "Someone has changed this to “Theirs”" in words_of(reply)
    form.again(reply).send()
    user.refresh_from_db()
    assert (user.is_active, user.name, list(map(str, user.groups.all()))) == (False, "Mine", ["contractors", "finance"])


def test_a_tools_stale_form_lifts_no_denial_and_brings_back_no_permission(admin, site):
    site.permit("refund", "allow", user="clerk")
    tool = Tool.objects.get(name="refund")
    form = open_form(admin, page_of(tool), "title")
    site.permit("refund", "deny", group="support")
    Permission.objects.get(user__username="clerk").delete()
    site.permit("refund", "deny", user="signer")
    reply = form.send(title="Refund it")
    assert [each.level for each in tool.permission_set.all()] == ["deny", "deny"]
    assert "changed successfully" in following(admin, form.again(reply).send())
    assert ([each.level for each in tool.permission_set.all()], Tool.objects.get(pk=tool.pk).title) == (
        ["deny", "deny"],
        "Refund it",
    )


def test_the_grid_saves_beside_a_colleague_and_never_over_them(admin, site):
    tool, groups = Tool.objects.get(name="refund"), dict(Group.objects.values_list("name", "pk"))
    support, everyone = f"{tool.pk}-Group-{groups['support']}", f"{tool.pk}-NoneType-0"
    form = open_form(admin, "/admin/grid/", support)
    site.permit("refund", "deny", group="support")
    refused = form.send({support: "allow"})
    assert tool.permission_set.get().level == "deny"
    assert "refund · support: Someone has changed this to “deny”" in words_of(refused)
    assert "Permissions changed: 1." in following(admin, form.send({everyone: f"countersign:{groups['finance']}"}))
    assert {each.subject: each.level for each in tool.permission_set.all()} == {
        "group support": "deny",
        "everyone": "countersign",
    }


@pytest.mark.parametrize(("page", "target"), [("/settings/", "tokens"), ("/settings/sign-ins", "sign-ins/end")])
def test_after_an_ended_sign_in_a_form_leads_back_to_its_page(server, site, page, target):
    site.client("clerk")
    browser = visitor("clerk", enforce_csrf_checks=True)
    form = open_form(browser, page, "csrfmiddlewaretoken")
    form.action = re.search(rf'action="(/settings/{target}[^"]*)', browser.get(page).text)[1]
    Session.objects.all().delete()
    login = browser.get(form.send()["Location"])
    assert f'name="next" value="{page}"' in login.text
    assert "so nothing was done" in login.text


def test_an_upload_and_its_key_are_kept_through_an_error_and_until_the_base_url_is_given(admin, service):
    paths = {"/orders": {"get": {"operationId": "orders"}}}
    upload = SimpleUploadedFile("shop.json", json.dumps({"openapi": "3.1.0", "info": {}, "paths": paths}).encode())
    form = open_form(admin, "/admin/catalog/toolset/add/?kind=openapi", "upload")
    refused = form.send(name="shop!", upload=upload, key="the-shops-own-key")
    assert "the-shops-own-key" not in refused.text
    assert "names no server" in following(admin, form.again(refused).send(name="shop"))
    form = open_form(admin, page_of(Toolset.objects.get(name="shop")), "base_url")
    assert "GET /orders" in following(admin, form.send(base_url=service.url))
    assert Toolset.objects.get(name="shop").secret == "the-shops-own-key"


def test_set_up_keeps_the_key_through_an_error_but_not_for_another_provider(site, model):
    model.keep_alive = False
    User.objects.update(is_admin=False)
    Model.objects.all().delete()
    form = open_form(visitor(), setup.new_link(), "api_key")
    model.script(json_response({"error": {"message": "No such model."}}, 404), answer())
    account = {"username": "owner", "password": PASSWORD, "repeat": PASSWORD}
    reply = form.send(account, base_url=f"{model.url}/v1", api_key=API_KEY, model="glm-typo")
    assert API_KEY not in reply.text
    assert "needs a key" in form.again(reply).send(preset="openai").text
    assert form.again(reply).send(model="glm-5.3").status_code == 302
    assert Provider.objects.get().api_key == API_KEY


def test_a_form_from_a_malformed_page_leads_to_the_first_page_after_signing_in(site):
    reply = visitor().post("/settings/delegates", {"csrfmiddlewaretoken": "any"}, headers={"Referer": "http://["})
    assert reply["Location"] == "/accounts/login/?next=%2F&unsent=1"


def test_a_form_that_does_not_say_what_it_showed_saves_nothing_until_it_is_sent_again(site):
    admin, clerk = visitor("admin"), User.objects.get(username="clerk")
    page = f"/admin/accounts/user/{clerk.pk}/change/"
    form = open_form(admin, page)
    site.apply("users.clerk.active = false")
    refusal = form.send(seen="")
    assert "Saving again would change: Active." in words_of(refusal)
    assert not User.objects.get(pk=clerk.pk).is_active
    assert form.again(refusal).send().status_code == 302
    site.rule("args.amount > 500")
    page = f"/admin/permissions/rule/{Rule.objects.get().pk}/delete/"
    assert "Nothing was deleted" in following(admin, open_form(admin, page).send(seen=""))


@pytest.mark.parametrize(
    ("language", "dollars", "tokens", "shown"),
    [("pt-br", "1.020,50", "900.000", "1020,5"), ("en", "1,020.50", "900,000", "1020.5")],
)
def test_numbers_are_read_and_shown_as_the_users_language_writes_them(admin, language, dollars, tokens, shown):
    admin.defaults["HTTP_ACCEPT_LANGUAGE"] = language
    following(admin, open_form(admin, "/admin/permissions/budget/add/", "tokens").send(dollars=dollars, tokens=tokens))
    form = open_form(admin, page_of(Budget.objects.get()))
    assert form.values["dollars"] == [shown]
    following(admin, form.send(period="day"))
    assert list(Budget.objects.values_list("dollars", "tokens", "period")) == [(1020.5, 900_000, "day")]


def test_a_second_budget_for_the_same_people_and_period_is_refused_but_stored_twins_can_be_changed(admin):
    first, _twin = Budget.objects.create(tokens=5), Budget.objects.create(tokens=6)
    assert "such a budget already" in words_of(
        open_form(admin, "/admin/permissions/budget/add/", "tokens").send(tokens=9)
    )
    following(admin, open_form(admin, page_of(first)).send(tokens=7))
    assert [each.tokens for each in Budget.objects.all()] == [7, 6]


def test_a_models_price_is_written_as_its_field_reads_it(site, admin):
    site.add_model("priced", "zai", input_price=1.125, output_price=2)
    admin.defaults["HTTP_ACCEPT_LANGUAGE"] = "pt-br"
    assert "US$ 1,125 entrada" in words_of(admin.get(page_of(Model.objects.get(name="priced"))))
