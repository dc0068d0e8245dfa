"""Walks every page, and holds each form that it finds to the three guards: see "Forms" in docs/architecture.md."""

import re
from collections import deque
from contextlib import contextmanager
from datetime import date
from urllib.parse import urljoin, urlsplit

import lxml.html
import pytest
from django.db import transaction
from django.template.base import Template
from django.test import override_settings

from chatapp.accounts.credentials import issue_token
from chatapp.accounts.models import IdentityProvider, User
from chatapp.calls.models import ToolCall
from chatapp.catalog.models import Tool, Toolset
from chatapp.console.accounts.invitations import new_link
from chatapp.documents import originals
from chatapp.documents.models import Collection
from chatapp.operations import setup
from chatapp.permissions.models import NamedList, Permission, Rule
from chatapp.review.models import Hold
from tests.support.consenting import OAuthClient
from tests.support.forms import forms_in, open_form
from tests.support.identity import code_for
from tests.support.pages import visitor
from tests.support.passkeys import Passkey
from tests.support.peers import json_response
from tests.support.server import ROOT
from tests.support.site import REFUND
from tests.support.streams import answer, calls

PASSWORD = "a long enough password"
# The forms that need no `seen`, by their target and their controls' names.
MAKES_SOMETHING_NEW = """
    /admin/catalog/provider/*/pick/?name /admin/invite/?email&groups&name&username /admin/invite/?renew
    /admin/tools/*/?argument-amount&argument-order_id /admin/tools/*/?argument-timezone
    /review/*?act&message&text /review/*?act&text /review/holds?act&text&user /settings/?days&name&scopes
    /setup/*?password&repeat&username /accounts/totp/on/?code /accounts/totp/codes/new/?
    /accounts/code/?code /accounts/login/?login&password /accounts/oidc/company/?
    /settings/clients?days&name /oauth/authorize?allow&deny
    /settings/delegates?delegate&first_day&last_day /admin/paste-json/?text
    /accounts/passkey/?credential /settings/sign-ins/passkeys/add?credential&name
    /accounts/password/?oldpassword&password1&password2 /invitation/*/set-password/?new_password1&new_password2
    /admin/accounts/user/*/password/?password1&password2&set-password&username
    /admin/accounts/user/*/password/?password1&password2&set-password&unset-password&usable_password&username
"""
NAMES_ITS_OBJECT_AND_THE_STATE_WANTED = """
    /admin/MODEL/?_selected_action&action&index&select_across
    /admin/switch/?all /admin/switch/?on&toolset /admin/switch/?tool /admin/switch/?toolset
    /admin/toolsets/*/?function&only_reads&who /review/*?act /settings/connections/*?address&key
    /settings/sign-ins/end? /settings/tokens/*/revoke? /accounts/logout/? /accounts/totp/off/?
    /settings/sign-ins/passkeys/*/remove? /settings/delegates/*/end? /admin/new-tools/?new
    /settings/clients/*/revoke?
    /admin/routines/*/act/?action /settings/routines/*/act?action
    /admin/toolsets/*/documents/?files /admin/toolsets/*/documents/?remove
"""
ONLY_READS = """
    /admin/catalog/model/*/test/? /admin/catalog/provider/*/test/? /admin/toolsets/*/?read /admin/erasure/?user
    /admin/toolsets/*/documents/?again /admin/accounts/identityprovider/*/test/?
    /admin/tester/?arguments&at&earlier&offline&origin&preview&repeat&tool&untrusted&user
"""


@pytest.fixture
def rendered(monkeypatch):
    names, render = set(), Template._render
    monkeypatch.setattr(Template, "_render", lambda self, context: names.add(self.name) or render(self, context))
    return names


@pytest.fixture
def furnished(site, clerk, model, service):
    model.keep_alive = service.keep_alive = False
    site.rule("args.amount > 500")
    site.apply("[users.admin]\nreviewer = true\n[[budgets]]\ntokens = 1000000\n[assistants.Desk]")
    site.permit("refund", "ask", user="admin")
    service.script(json_response({}, 500))
    model.script(calls(("refund", REFUND)), answer())
    model.pages["/v1/models"] = json_response({"data": [{"id": "glm-4.7"}]})
    clerk.ask().approve().rest()
    admin = User.objects.get(username="admin")
    issue_token(admin, ["tools"])
    site.apply("""
        users.admin.groups = ["finance"]
        users.colleague.delegate_for = ["finance"]
        tools.current_time.undo = { tool = "current_time" }
        tools.refund.preview = { tool = "current_time" }
    """)
    day = date(2099, 1, 1)
    admin.delegations.create(delegate=User.objects.get(username="colleague"), first_day=day, last_day=day)
    Passkey(admin)
    admin.routines.create(name="mine", prompt="Look.", schedule="0 0 29 2 *", is_personal=True, paused=True)
    admin.routines.create(name="morning", prompt="Look.", paused=True)
    Hold.objects.create(user=User.objects.get(username="signer"), placed_by=admin, reason="A dispute")
    IdentityProvider.objects.create(name="company", issuer=service.url).identity_set.create(
        user=ToolCall.objects.get().user, subject="u1"
    )
    toolset = Toolset.objects.create(name="desk", url=f"{service.url}/mcp", sign_in="key", enabled=False)
    Tool.objects.create(name="desk_gone", toolset=toolset, function="gone", description="Gone.", held="null")
    Permission.objects.create(toolset=toolset)
    Tool.objects.create(name="desk_new", toolset=toolset, function="new", description="New.", is_new=True)
    site.apply("[toolsets.handbook]\ndocuments = true\nenabled = false")
    originals.store(Collection.objects.get(), "leave.md", b"25 days")
    NamedList.objects.create(name="repos", items=["shop/web"])
    with override_settings(PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"]):
        admin.set_password(PASSWORD)
        admin.save()
        yield


def shape(address):
    return re.sub(r"[\w-]{20,}|\b\d+\b|(?<=^/invitation/)\w+", "*", urlsplit(address).path)


def walk(browser, *starts):
    """Each page that links lead to, with at most three of one shape."""
    waiting, met = deque(starts), {}
    while waiting:
        if (page := waiting.popleft()) in (alike := met.setdefault(shape(page), [])) or len(alike) == 3:
            continue
        alike.append(page)
        if (reply := browser.get(page)).status_code == 302:
            waiting.append(reply["Location"])
        elif reply["Content-Type"].startswith("text/html"):
            yield page, reply
            links = [
                urljoin(page, href).partition("#")[0] for href in lxml.html.fromstring(reply.text).xpath("//a/@href")
            ]
            waiting += [link for link in links if link.startswith("/") and not re.match(r"/api/|.*\?", link)]


def pages():
    """Also those that only a form, or no sign-in, leads to."""
    admin = visitor(enforce_csrf_checks=True)
    yield from ((admin, *found) for found in walk(admin, "/", new_link(User.objects.get(username="colleague"), by="")))
    open_form(admin, "/accounts/login/", "login").send(login="admin", password=PASSWORD)
    yield admin, (consent := OAuthClient().page()), admin.get(consent)
    yield from (
        (admin, *found)
        for found in walk(admin, "/", "/accounts/logout/", f"/review/holds?release={Hold.objects.get().pk}")
    )
    for page, having, values in (
        ("/admin/retention/", "days", {"days": 30}),
        ("/admin/erasure/", "user", {"user": "colleague"}),
        (
            "/admin/permissions/rule/",
            "action",
            {"action": "delete_selected", "_selected_action": Rule.objects.get().pk},
        ),
    ):
        yield admin, page, open_form(admin, page, having).send(values)
    form = open_form(admin, "/accounts/totp/on/", "code")
    form.send(code=code_for(form.element.xpath("//code[@class='key']")[0].text))
    yield from ((admin, page, admin.get(page)) for page in ("/accounts/totp/off/", "/accounts/totp/codes/new/"))
    stranger = visitor(enforce_csrf_checks=True)
    open_form(stranger, "/accounts/login/", "login").send(login="admin", password=PASSWORD)
    yield stranger, "/accounts/code/", stranger.get("/accounts/code/")
    clerk = visitor("clerk", enforce_csrf_checks=True)
    yield clerk, "/accounts/totp/on/", clerk.get("/accounts/totp/on/")  # whose sign-in is not recent
    User.objects.update(is_admin=False)
    yield stranger, (link := setup.new_link()), stranger.get(link)


@contextmanager
def undone(browser):
    cookies = {name: cookie.value for name, cookie in browser.cookies.items()}
    with transaction.atomic():
        yield
        transaction.set_rollback(True)
    browser.cookies.clear()
    browser.cookies.load(cookies)


def acts_twice(form):
    with undone(form.browser):
        first, second = form.send(), form.send()
    return first.status_code < 400 and second.wsgi_request.resolver_match is not None


def test_each_form_acts_once_on_what_was_seen_and_has_buttons_that_hold_still(furnished, rendered):
    tried, without_seen = set(), set()
    for browser, page, reply in pages():
        for form in forms_in(browser, page, reply):
            assert "js/moving-buttons.js" in reply.text, page
            assert "js/unsaved-input.js" in reply.text, page
            names = sorted(
                {*form.element.xpath(".//*[self::input or self::select or self::textarea or self::button]/@name")}
                - {"csrfmiddlewaretoken", "next"}
            )
            if (key := f"{shape(form.action)}?{'&'.join(names)}") not in tried:
                tried.add(key)
                assert not acts_twice(form), key
            if "seen" in names:  # or Back would put the old values under a new `seen`
                assert form.element.get("autocomplete") == "off", key
            else:
                without_seen.add(re.sub(r"^/admin/\w+/\w+/(?=\?)", "/admin/MODEL/", key))
    assert without_seen == {*f"{MAKES_SOMETHING_NEW} {NAMES_ITS_OBJECT_AND_THE_STATE_WANTED} {ONLY_READS}".split()}
    templates = ROOT / "templates"
    with_forms = {
        str(path.relative_to(templates)) for path in templates.rglob("*.html") if 'method="post"' in path.read_text()
    }
    assert with_forms - rendered == set(), "the walk must reach these"
