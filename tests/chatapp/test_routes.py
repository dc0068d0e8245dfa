"""Every address, as each kind of visitor.

What they name is the clerk's, who has shared it with the reader. The limited reviewer is not theirs.
"""

import io
import json
import re
from datetime import date
from itertools import product

import pytest
from django.db import transaction
from django.urls import URLResolver, get_resolver
from websockets.exceptions import InvalidStatus

from chatapp.accounts.credentials import issue_token
from chatapp.accounts.models import Group, Scope, User
from chatapp.api.root import api
from chatapp.calls.models import Approval, Assertion, Image, ToolCall
from chatapp.catalog.models import Tool, Toolset
from chatapp.conversations.models import FilePicture
from tests.support.client import Chat, Client
from tests.support.consenting import OAuthClient
from tests.support.mcp_clients import PlainClient
from tests.support.pages import session_of, visitor
from tests.support.passkeys import Passkey
from tests.support.site import REFUND
from tests.support.streams import calls

VISITORS = (None, "clerk", "reader", "colleague", "limited", "reviewer", "admin")
USERS = set(VISITORS) - {None}
REVIEWERS = {"limited", "reviewer"}

# Who gets in. Everyone else is sent to sign in, or gets 401, 403 or 404.
ROUTES = [
    (
        set(VISITORS),
        """/translations.js /api/openapi.json /accounts/inactive/ /accounts/logout/
        /accounts/no-password/ /accounts/totp/ /invitation/{uidb64}/{token}/
        POST:/accounts/passkey/ POST:/accounts/passkey/options
        /.well-known/oauth-protected-resource /.well-known/oauth-protected-resource/mcp
        /.well-known/oauth-authorization-server""",
    ),
    ({None}, "/accounts/login/"),
    (set(), "/setup/{token} /api/ /settings/connections/{toolset} /settings/connections/{toolset}/return"),
    (set(), "/oauth/clients/{toolset}.json"),  # which test_mcp_toolsets.py has
    (set(), "POST:/api/tool-calls"),  # it takes only a token, so it is walked with the socket and /mcp
    # These need documents, which test_documents.py and test_large_attachments.py have.
    (set(), "/documents/files/{file}/{pk}/{pk} /documents/{toolset}/{token}/original"),
    (set(), "/admin/toolsets/{toolset}/documents/"),
    (REVIEWERS, "/documents/{toolset}/{token}.{token}/{pk}/{pk}"),  # who are told that it has gone
    # These need an identity provider, which test_oidc.py has.
    (set(), "POST:/accounts/oidc/{token}/ /accounts/oidc/{token}/return"),
    (
        USERS,
        """/ /c/{conversation} /calls/{call} /approvals /settings/ /accounts/password/
        POST:/settings/tokens/{pk}/revoke POST:/settings/standing/{pk}/revoke
        /api/conversations POST:/api/conversations /api/approvals POST:/api/files /api/me/data.jsonl
        /settings/clients POST:/settings/clients/{pk}/revoke
        /settings/routines /settings/routines/new /settings/delegates POST:/settings/delegates/{pk}/end
        /api/tool-calls?id={call} POST:/api/approvals/seen POST:/api/decisions/challenge
        /api/colleagues /api/choices /settings/sign-ins POST:/settings/sign-ins/end POST:/settings/sign-ins/{pk}/end
        /settings/sign-ins/passkeys/add POST:/settings/sign-ins/passkeys/options /settings/sign-ins/passkeys/{pk}/remove
        /accounts/code/ /accounts/totp/on/ /accounts/totp/off/ /accounts/totp/codes/ /accounts/totp/codes/new/""",
    ),
    (
        {"clerk"},
        """PATCH:/api/conversations/{conversation}
        DELETE:/api/conversations/{conversation} POST:/api/conversations/{conversation}/messages
        POST:/api/conversations/{conversation}/regenerate POST:/api/conversations/{conversation}/stop
        POST:/api/conversations/{conversation}/restore
        /api/conversations/{conversation}/readers POST:/api/messages/{message}/feedback
        POST:/api/tool-calls/{call}/decision POST:/api/tool-calls/{call}/withdraw /api/tool-calls/{call}/form
        POST:/api/tool-calls/{call}/form POST:/api/decisions POST:/api/withdrawals
        POST:/api/tool-calls/{call}/comments POST:/api/tool-calls/{call}/undo
        POST:/api/tool-calls/{call}/answer
        /api/conversations/{conversation}/shares POST:/api/conversations/{conversation}/shares
        DELETE:/api/conversations/{conversation}/shares/{share}
        /settings/routines/{routine} POST:/settings/routines/{routine}/act POST:/api/routines/{token}/runs
        /api/tool-calls/{call}/files/{file}""",
    ),
    (
        {"clerk", "reader"},
        """/api/conversations/{conversation} /api/conversations/{conversation}/export.{md} /api/files/{file}
        /api/files/{file}/content /api/files/{file}/pictures/{pk}
        /api/tool-calls/{call} /api/tool-calls/{call}/context /api/tool-calls/{call}/result
        /api/tool-calls/{call}/table /api/tool-calls/{call}/table.xlsx /api/files/{file}/table
        /api/files/{file}/table.xlsx /api/files/{file}/chart""",
    ),
    ({"clerk", "reader", "reviewer"}, "/images/{image}"),
    (
        REVIEWERS,
        """/review/ /review/attention /review/tool-calls /review/audit /review/holds /api/review/attention
        /api/review/conversations /api/review/conversations.{csv} /api/review/tool-calls /api/review/tool-calls.{csv}
        /api/review/audit /api/review/audit.{csv} /api/review/audit/key /api/review/audit/checkpoint
        /api/review/audit/feed /review/siem /api/review/audit/head POST:/api/review/audit/verification""",
    ),
    (
        {"reviewer"},
        """/review/{conversation} /review/requests/{message} /api/review/conversations/{conversation}
        /review/tool-calls/{call} /api/review/assertions/{assertion} /api/review/tool-calls/{call}/receipt
        /api/review/conversations/{conversation}/branches.jsonl POST:/api/review/conversations/{conversation}/mark
        POST:/api/review/conversations/{conversation}/notes POST:/api/review/tool-calls/{call}/settlement
        /api/review/messages/{message}/request /api/review/files/{file} /api/review/users/{clerk}/data.jsonl""",
    ),
    (
        {*REVIEWERS, "admin"},
        """/usage/ /usage/tools /usage/model-use /usage/tool-use /api/review/exports/{pk}
        /api/review/model-use /api/review/model-use.{csv} /api/review/tool-use /api/review/tool-use.{csv}""",
    ),
    (
        {"admin"},
        """/admin/ POST:/admin/switch/ /admin/toolsets/{toolset}/ /admin/tools/{tool}/ POST:/admin/tools/{tool}/accept/
        /admin/tools/{tool}/preview/ /admin/tools/{tool}/undo/ POST:/admin/new-tools/
        /admin/access/ /admin/rule-builder/ POST:/admin/test-email/ POST:/admin/groups/{group}/test-webhook/
        POST:/admin/routines/{configured}/act/
        /admin/paste-json/ /admin/invite/ /admin/grid/ /admin/tester/ /admin/retention/ /admin/erasure/""",
    ),
]
LISTED = {
    (*(route.split(":") if ":" in route else ("GET", route)),): who for who, all in ROUTES for route in all.split()
}
# The scopes that let a token in. Elsewhere in the API that is `chat`, or `review` under /api/review. No page takes one.
SCOPES = dict.fromkeys(["/api/approvals", "/api/approvals/seen", "/api/decisions/challenge"], ("approve",))
SCOPES["/api/tool-calls?id={call}"] = Scope.values  # it leaves out what the token may not read
# What a signer gets beyond any other user. A 409 says that only the call's own user may do that.
SIGNERS_STATUSES = {
    "/api/tool-calls/{call}": 200,
    "/api/tool-calls/{call}/context": 200,
    "/api/tool-calls/{call}/comments": 200,
    "/api/tool-calls/{call}/decision": 200,
    "/api/decisions": 200,
    "/api/tool-calls/{call}/undo": 409,
    "/api/tool-calls/{call}/withdraw": 409,
    "/api/withdrawals": 409,
}
BODIES = {
    "messages": {"text": "Hi"},
    "feedback": {"rating": 1},
    "decision": {"decision": "deny"},
    "tool-calls": {"tool": "refund"},
    "form": {"typed": {}},
    "comments": {"text": "Why?"},
    "answer": {"question": 0, "action": "decline"},
    "shares": {"group": "finance"},
    "notes": {"text": "Hm"},
    "settlement": {"settlement": "done", "note": "Seen"},
}


def shape(path):
    return re.sub(r"\{.*?\}|\(\?P<.*?\)|<.*?>", "*", re.sub(r"\?id=.*", "", path))


def patterns(resolver, prefix="/"):
    for each in resolver.url_patterns:
        path = prefix + str(each.pattern).strip("^$")
        yield from (
            patterns(each, path)
            if isinstance(each, URLResolver)
            else [(path, resolver.app_name == "admin" or prefix.startswith("/admin/"))]
        )


OAUTH = {"/oauth/register", "/oauth/authorize", "/oauth/token", "/oauth/revoke"}  # walked with /mcp


def test_every_route_is_listed(site):
    paths = {shape(path) for path, of_admin in patterns(get_resolver()) if not of_admin}
    assert paths - OAUTH == {shape(path) for _method, path in LISTED}
    operations = api.get_openapi_schema()["paths"].items()
    assert {(method.upper(), shape(path)) for path, methods in operations for method in methods} <= {
        (method, shape(path)) for method, path in LISTED
    }


def gets_in(browser, method, path):
    """Whatever it changes is undone."""
    with transaction.atomic():
        body = json.dumps(BODIES.get(path.split("/")[-1], {})) if path.startswith("/api/") and method != "GET" else ""
        if path == "/api/files":
            reply = browser.post(path, {"file": io.BytesIO(b"text")})
        else:
            reply = browser.generic(method, path, body, "application/json")
        transaction.set_rollback(True)
    assert reply.status_code not in (400, 405), path
    turned_away = reply.get("Location", "").startswith(("/accounts/login/", "/admin/login/"))
    return not turned_away and reply.status_code not in (401, 403, 404), reply


@pytest.fixture
def values(clerk, site, model):
    """For the places in the routes."""
    site.apply('[users.limited]\nreviewer = true\nreview_groups = ["finance"]\n[users.reader]')
    model.script(calls(("refund", REFUND)))
    file = clerk.request("POST", "/files", files={"file": ("a.txt", b"text")}).json()["id"]
    FilePicture.objects.create(file_id=file, number=1, media_type="image/png", data=b"")
    chat = clerk.chat().send("Confidential", files=[file]).rest()
    [call] = chat.calls
    ToolCall.objects.update(result="Confidential")  # so that it has one to download, and can still be decided
    values = {"conversation": chat.id, "message": call["message"], "call": call["id"], "file": file}
    values |= {"share": clerk.ok("POST", f"{chat.path}/shares", {"user": "reader"})["id"]}
    values |= {"tool": Tool.objects.get(name="refund").pk, "toolset": Toolset.objects.get().pk, "pk": 1}
    values |= {"image": Image.objects.create(call_id=call["id"], media_type="image/png", data=b"").pk}
    values |= {"group": Group.objects.get(name="finance").pk}
    routines = User.objects.get(username="clerk").routines
    values |= {"routine": routines.create(name="token", prompt="Confidential", is_personal=True, paused=True).pk}
    values |= {"configured": routines.create(name="morning", prompt="Look.").pk}
    signer = User.objects.get(username="signer")
    signed = Assertion.objects.create(digest="d", statement="{}", proof={"passkey_name": ""}, user=signer)
    Approval.objects.create(call_id=call["id"], user=signer, assertion=signed, stage="countersign", approved=True)
    values |= {"assertion": signed.pk} | {word: word for word in ("md", "csv", "clerk", "uidb64", "token")}
    BODIES["decisions"] = {"decision": "deny", "calls": [{"id": call["id"], "digest": call["digest"]}]}
    BODIES["challenge"] = {"calls": BODIES["decisions"]["calls"]}
    BODIES["withdrawals"] = BODIES["seen"] = {"calls": [call["id"]]}
    return values


def test_each_visitor_gets_in_only_where_they_should(values):
    browsers, wrong = {name: visitor(name) for name in VISITORS}, []
    for (method, route), allowed in LISTED.items():
        for name, browser in browsers.items():
            if route == "/accounts/login/" and name:
                continue  # it sends them on
            admitted, reply = gets_in(browser, method, route.format(**values))
            leaks = (
                name not in ("clerk", "reader", "reviewer")
                and not reply.streaming
                and re.search(b"Confidential|A1\\b<", reply.content)
            )
            if admitted != (name in allowed) or leaks:
                wrong.append((method, route, name, reply.status_code))
    for path in [path for path, of_admin in patterns(get_resolver()) if of_admin and not path.startswith("/admin/log")]:
        for name in (None, "clerk", "reviewer"):
            if gets_in(browsers[name], "GET", shape(path).replace("*", "1"))[0]:
                wrong.append((path, name))
    assert not wrong, "\n".join(map(str, wrong))


def test_a_token_gets_in_only_where_its_user_and_its_scope_do(values):
    wrong = []
    for name, scope in product(("clerk", "reader", "colleague", "reviewer", "admin"), Scope.values):
        program = visitor()
        program.defaults["HTTP_AUTHORIZATION"] = f"Bearer {issue_token(User.objects.get(username=name), [scope])}"
        for (method, route), allowed in LISTED.items():
            if None in allowed or route == "/api/tool-calls" or not (route.startswith("/api/") or name == "clerk"):
                continue
            needed = "review" if route.startswith("/api/review/") else "chat"
            expected = route.startswith("/api/") and name in allowed and scope in SCOPES.get(route, [needed])
            admitted, reply = gets_in(program, method, route.format(**values))
            leaks = scope not in ("chat", "review") and not reply.streaming and values["call"].encode() in reply.content
            if admitted != expected or leaks:
                wrong.append((method, route, name, scope, reply.status_code))
    assert not wrong, "\n".join(map(str, wrong))


def test_a_signer_and_a_delegate_get_only_the_call_that_waits_for_them(values, site, clerk):
    site.apply('[users.deputy]\ndelegate_for = ["finance"]')
    site.rule("true")
    Approval.objects.all().delete()
    assert clerk.decide({"id": values["call"]}).json()["status"] == "awaiting_countersign"

    def statuses_of(name):
        browser, statuses = visitor(name), {}
        for (method, route), allowed in LISTED.items():
            if allowed.isdisjoint({None, "colleague"}):
                admitted, reply = gets_in(browser, method, route.format(**values))
                statuses |= {route: reply.status_code} if admitted else {}
        return statuses

    assert statuses_of("signer") == SIGNERS_STATUSES
    assert statuses_of("deputy") == {}
    days = {"first_day": date(2020, 1, 1), "last_day": date(2099, 1, 1)}
    User.objects.get(username="signer").delegations.create(delegate=User.objects.get(username="deputy"), **days)
    assert statuses_of("deputy") == SIGNERS_STATUSES


def with_session(server, name):
    browser = Client(server, "")
    browser.headers = {"Origin": server.url, "Cookie": f"countersign_session={name and session_of(name).session_key}"}
    return browser


def reach_of(client, values):
    """Which of the ways in that are no page are open to it."""
    try:
        with Chat(client, values["conversation"]).watch() as watcher:
            reach = {"socket", "watch"} if watcher.view else {"socket"}
    except InvalidStatus:
        reach = set()
    listed = PlainClient(client).post({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    if listed.status_code not in (401, 403):
        reach.add("mcp")
        assert "Confidential" not in json.dumps(PlainClient(client).wait_for({"id": values["call"]}, wait=0))
    if client.request("POST", "/tool-calls", {"tool": "current_time"}).status_code not in (401, 403):
        reach.add("calls")
    return reach


def test_the_socket_mcp_and_oauth_admit_each_visitor_only_as_they_should(values, site, server):
    assert reach_of(with_session(server, None), values) == set()
    assert visitor().get(OAuthClient().page())["Location"].startswith("/accounts/login/")
    for name in (*USERS, "signer"):
        chatting = {"socket", "watch"} if name in ("clerk", "reader") else {"socket"}
        assert reach_of(with_session(server, name), values) == chatting, name
        for scope, reach in {"chat": chatting, "review": {"socket"}, "tools": {"mcp", "calls"}}.items():
            assert reach_of(site.client(name, scope), values) == reach, (name, scope)
    for name in ("clerk", "reviewer", "admin"):
        assert reach_of(site.client(name, "approve"), values) == {"socket"}, name
        program = Client(server, (consent := OAuthClient().sign_in(name)).access_token)
        assert reach_of(program, values) == {"mcp", "calls"}, name
        consent.post("/oauth/revoke", token=consent.access_token)
        assert reach_of(program, values) == set(), name


def test_nobody_ends_what_is_another_users_through_their_own_settings(site):
    signer, day = User.objects.get(username="signer"), date(2099, 1, 1)
    issue_token(signer, [])
    token, passkey = signer.tokens.get().pk, Passkey(signer).row.pk
    delegation = signer.delegations.create(delegate=User.objects.get(username="colleague"), first_day=day, last_day=day)
    paths = [f"tokens/{token}/revoke", f"clients/{token}/revoke", f"delegates/{delegation.pk}/end"]

    def stored():
        return [list(rows.values()) for rows in (signer.tokens, signer.delegations, signer.authenticator_set)]

    before = stored()
    for name, path in product(("clerk", "reviewer", "admin"), [*paths, f"sign-ins/passkeys/{passkey}/remove"]):
        visitor(name).post(f"/settings/{path}")
    assert stored() == before
    for path in paths:
        with transaction.atomic():
            visitor("signer").post(f"/settings/{path}")
            assert stored() != before, path
            transaction.set_rollback(True)
