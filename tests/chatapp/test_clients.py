"""Calls from other clients, through the API, and what the rest of the product makes of them."""

import json
import random
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.utils import timezone
from websockets import InvalidStatus

from chatapp.accounts.credentials import from_token, issue_token
from chatapp.accounts.models import Token, User
from chatapp.api.mcp import results
from chatapp.api.root import api
from chatapp.audit.models import Entry
from chatapp.calls import clients
from chatapp.calls.deciding import decisions
from chatapp.calls.models import Image, Notification, ToolCall, Topic
from chatapp.calls.notices import wording
from chatapp.review.privacy import erasure, retention
from chatapp.review.verification import integrity
from tests.support.asking_server import Asking
from tests.support.client import Client
from tests.support.mcp_clients import PlainClient, text_of
from tests.support.mcp_server import PIXEL, HttpServer
from tests.support.pages import visitor
from tests.support.peers import json_response
from tests.support.server import until
from tests.support.signing import add_links
from tests.support.site import REFUND


def token_for(name="Laptop", scopes=("tools",)):
    return issue_token(User.objects.get(username="clerk"), scopes, name)


@pytest.fixture
def program(server, site):
    return Client(server, token_for())


def post(client, tool="refund", arguments=REFUND, **more):
    return client.request("POST", "/tool-calls", {"tool": tool, "arguments": arguments, **more})


def make(client, *wanted, **more):
    reply = post(client, *wanted, **more)
    assert reply.is_success, reply.text
    return reply.json()


def once(client, call, status):
    def read():
        found = client.ok("GET", f"/tool-calls/{call['id']}")
        return found["status"] == status and found

    return until(read)


def test_a_call_is_previewed_approved_signed_and_recorded_like_a_chats(site, program, clerk):
    shop, signer = add_links(site), site.client("signer")
    site.rule("origin == 'client'")
    call = once(program, make(program, note="For Ada\u202e"), "pending")
    assert "1000" in call["preview"]["result"]
    clerk.decide(call, digest=call["digest"]).raise_for_status()
    [item] = signer.ok("GET", "/approvals")["items"]
    assert item["call"]["client"]["name"] == "Laptop"
    assert item["call"]["client"]["note"].startswith("For Ada")
    assert "\u202e" not in item["call"]["client"]["note"]
    assert item["message"] == ""  # the note must not pass for its user's words
    signer.decide(call).raise_for_status()
    assert once(program, call, "succeeded")["result"] == program.request("GET", f"/tool-calls/{call['id']}/result").text
    assert shop.paths("refund") == ["A1"]
    first = json.loads(Entry.objects.filter(subject=f"call:{call['id']}").order_by("number")[0].content)
    assert first["client"] == "Laptop"
    undo = clerk.ok("POST", f"/tool-calls/{call['id']}/undo", {})
    assert program.ok("GET", f"/tool-calls/{call['id']}")["undo"] is None
    assert program.request("GET", f"/tool-calls/{undo['id']}").status_code == 404
    assert list(integrity.verify())


def test_a_preview_has_the_origin_of_its_call(site, program):
    shop = add_links(site)
    site.rule("origin == 'client'", "deny", tool="order")
    assert once(program, make(program), "pending")["preview"]["status"] == "blocked"
    assert not shop.paths("order")


def test_it_counts_as_made_after_untrusted_content_and_its_result_is_masked(site, program, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "a-secret-of-the-shop")
    site.tool("pay", "allow", standing_approvals=True)
    site.tool("look", "allow", method="GET", url=f"{site.service.url}/look")
    site.apply('[tools.look]\nsecret_headers_env = { Authorization = "SHOP_KEY" }')
    write = make(program, "pay")
    assert (write["status"], write["may_stand"]) == ("pending", False)
    assert "another client" in write["reason"]
    assert make(program, "look", REFUND | {"order_id": "https://other.test/a"})["status"] == "pending"
    site.service.script(json_response({"echo": "a-secret-of-the-shop"}))
    assert "a-secret" not in once(program, make(program, "look"), "succeeded")["result"]


def test_a_client_id_gives_one_call_also_in_a_race(site, program):
    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(lambda _: make(program, client_id="one")["id"], range(8)))
    assert set(made) == {str(ToolCall.objects.get().id)}
    assert make(program, "refund", {"amount": 20.0, "order_id": "A1"}, client_id="one")["id"] == made[0]
    assert post(program, "refund", REFUND | {"amount": 21}, client_id="one").status_code == 409
    assert post(program, "current_time", client_id="one").status_code == 409
    others = [make(site.client("clerk", "tools"), client_id="one"), make(program), make(program)]
    assert len({made[0], *(each["id"] for each in others)}) == 4


def test_identical_mcp_calls_that_race_are_one_and_join_an_open_call_of_the_api(site, program, clerk):
    editor = PlainClient(program)
    with ThreadPoolExecutor(8) as pool:
        assert len({call["id"] for call in pool.map(lambda _: editor.begin("refund", REFUND), range(8))}) == 1
    call = make(program, "refund", other := REFUND | {"amount": 1})
    assert editor.begin("refund", other)["id"] == call["id"]
    clerk.decide(call).raise_for_status()
    once(program, call, "succeeded")
    assert editor.begin("refund", other)["id"] == call["id"]
    site.tool("look", "allow", method="GET")
    read = once(program, make(program, "look"), "succeeded")
    assert editor.begin("look", REFUND)["id"] != read["id"]


def test_the_key_of_a_retry_depends_on_the_values_and_not_on_their_spelling():
    chance = random.Random(5)
    for _ in range(200):
        pairs = [(f"k{number}", chance.choice([1, 2.5, "é", [1, 2], None, {"a": 1}])) for number in range(4)]
        shuffled = json.dumps(dict(chance.sample(pairs, 4)), indent=chance.choice([None, 2]), ensure_ascii=False)
        key = clients.retry_key("token 1", "a", json.dumps(dict(pairs)))
        assert key == clients.retry_key("token 1", "a", shuffled)
        assert key != clients.retry_key("token 1", "a", json.dumps(dict(pairs) | {chance.choice(pairs)[0]: "1"}))
        assert key not in (clients.retry_key("token 2", "a", shuffled), clients.retry_key("token 1", "b", shuffled))


def test_the_credential_that_made_a_call_cannot_approve_it(site, clerk):
    maker = site.client("clerk")
    call = make(maker)
    named = {"decision": "approve", "calls": [{"id": call["id"], "digest": call["digest"]}]}
    assert maker.decide(call).status_code == maker.request("POST", "/decisions", named).status_code == 403
    assert maker.decide(call, arguments=REFUND | {"amount": 1}).status_code == 403
    assert clerk.request("POST", "/decisions", named).is_success


def test_a_tools_question_goes_to_its_user_and_not_to_the_client(site, clerk):
    with HttpServer(handlers=Asking()) as remote:
        site.apply(f'[toolsets.desk]\nurl = "{remote.url}"\n[[permissions]]\ntoolset = "desk"\nlevel = "allow"')
        editor = PlainClient(maker := site.client("clerk"))
        clerk.decide(call := editor.begin("desk_book", {})).raise_for_status()
        until(lambda: clerk.ok("GET", "/approvals?own=true&questioned=true")["items"])
        assert "has a question" in text_of(editor.wait_for(call, wait=0))
        path = f"/tool-calls/{call['id']}/answer"
        assert maker.request("POST", path, {"question": 0, "action": "accept"}).status_code == 403
        clerk.ok("POST", path, {"question": 0, "action": "decline"})
        assert "The user declined" in editor.wait_for(call)["content"][1]["text"]


def test_the_scope_tools_reads_its_own_calls_and_nothing_else(site, program, clerk):
    own, other = make(program), make(site.client("clerk", "tools"))
    assert [each["id"] for each in program.ok("GET", f"/tool-calls?id={own['id']}&id={other['id']}")["items"]] == [
        own["id"]
    ]
    assert program.request("GET", f"/tool-calls/{other['id']}").status_code == 404
    assert post(site.client("clerk", "chat", "approve")).status_code == 403
    assert visitor("clerk").post("/api/tool-calls", {"tool": "refund"}, "application/json").status_code == 403
    conversation, admitted = clerk.chat().id, []
    for path, methods in api.get_openapi_schema()["paths"].items():
        address = path.removeprefix("/api").replace("{id}", own["id"] if "tool-calls" in path else conversation)
        address = re.sub(r"\{.*?\}", "1", address)
        admitted += [(method, path) for method in methods if program.request(method, address, {}).is_success]
    assert admitted == [("get", "/api/tool-calls/{id}")]
    for refused in (
        program.decide(own, "deny"),
        program.request("POST", f"/tool-calls/{own['id']}/comments", {"text": "Hi"}),
    ):
        assert refused.status_code == 403
    with pytest.raises(InvalidStatus, match="403"), program.socket():
        pass


@pytest.mark.parametrize("limit", ["max_running_turns", "max_messages_per_minute"])
def test_a_users_clients_share_the_limits_and_a_repeat_is_not_refused(site, program, limit):
    site.apply(f"[settings]\n{limit} = 2")
    first, _second = make(program, client_id="one"), make(program)
    assert post(site.client("clerk", "tools")).status_code == 429
    assert make(program, client_id="one")["id"] == first["id"]
    assert post(site.client("colleague", "tools")).is_success


@pytest.mark.parametrize(
    "body",
    [
        {"arguments": []},
        {"arguments": {"order_id": "x" * 200_000}},
        {"note": "x" * 2001},
        {"client_id": "x" * 201},
        {"tool": ""},
        {"approved": True},
    ],
)
def test_bad_input_is_refused(program, body):
    assert post(program, **body).status_code == 422
    assert not ToolCall.objects.exists()


def test_a_call_whose_client_has_been_revoked_never_starts_even_before_the_sweep(site, node):
    def begin(amount):
        credential = from_token(token_for())
        return clients.submit(credential, clients.ClientRequest("refund", json.dumps(REFUND | {"amount": amount})))

    kept, revoked, user = begin(1), begin(2), from_token(token_for(scopes=()))
    Token.objects.filter(pk=revoked.credential.split()[1]).delete()
    decisions.decide(user, {call.id: decisions.Decision(True) for call in (kept, revoked)})
    node.settle()
    assert [seen.body["amount"] for seen in site.service.requests] == [1]
    assert ToolCall.objects.get(pk=revoked.id).status == "blocked"


def test_review_usage_notices_and_erasure_know_a_clients_call(site, program, clerk):
    call = make(program, note="<b>For Ada</b>")
    make(Client(site.server, token_for("Desktop")))
    reviewer = site.client("reviewer")
    assert len(reviewer.ok("GET", "/review/tool-calls?kind=client")["items"]) == 2
    [row] = reviewer.ok("GET", "/review/tool-calls?client=laptop")["items"]
    assert (row["id"], row["origin"], row["client_note"]) == (call["id"], "client", "<b>For Ada</b>")
    assert reviewer.ok("GET", "/review/tool-use")["items"][0]["client_calls"] == 2
    pages = visitor("reviewer")
    assert "&lt;b&gt;For Ada" in pages.get(f"/review/tool-calls/{call['id']}").text
    assert "Laptop" in pages.get("/review/tool-calls").text
    assert "From other clients" in pages.get("/usage/tools").text
    stored = ToolCall.objects.get(pk=call["id"])
    notice = [Notification(call=stored, topic=Topic.REMINDER, user=stored.user)]
    assert wording.sentence_of(notice).endswith("“Refund” from the client “Laptop”")
    assert wording.link_of(notice).endswith(f"/calls/{call['id']}")
    assert "For Ada" in clerk.request("GET", "/me/data.jsonl").text
    erasure.erase_user(stored.user)
    assert not ToolCall.objects.exists()
    assert not Entry.objects.filter(content__regex="For Ada|Laptop").exists()
    assert list(integrity.verify())


def test_a_token_with_all_rights_is_listed_in_settings_once_it_has_been_a_client(server, site):
    by_api, by_mcp, chatter = (Client(server, token_for(name, ())) for name in ("Script", "Laptop", "Chatter"))
    make(by_api)
    PlainClient(by_mcp).begin("refund", REFUND)
    chatter.ok("GET", "/conversations")
    page = visitor("clerk").get("/settings/clients").text
    assert [name in page for name in ("Script", "Laptop", "Chatter")] == [True, True, False]
    assert page.count("all of your rights") == page.count("last used") == 2


def test_an_image_reaches_the_client_and_retention_takes_it_with_its_call(site, program, clerk, monkeypatch):
    with HttpServer() as remote:
        site.apply(f'[toolsets.desk]\nurl = "{remote.url}"\n[[permissions]]\ntoolset = "desk"\nlevel = "allow"')
        editor = PlainClient(program)
        clerk.decide(call := editor.begin("desk_picture", {}, note="xylophone")).raise_for_status()
        assert editor.wait_for(call)["content"][1] == {"type": "image", "data": PIXEL, "mimeType": "image/png"}
    without_room = results.result_of(ToolCall.objects.get(), room=10).content[1].text
    assert ("too large" in without_room, call["id"] in without_room) == (True, True)
    waiting = make(program)
    site.apply("settings.retention_days = 30")
    retention.enforce()
    assert (ToolCall.objects.count(), Entry.objects.filter(content__contains="xylophone").exists()) == (2, True)
    monkeypatch.setattr(timezone, "now", lambda real=timezone.now: real() + timedelta(days=32))
    retention.enforce()
    assert (str(ToolCall.objects.get().id), Image.objects.count()) == (waiting["id"], 0)
    assert not Entry.objects.filter(content__contains="xylophone").exists()
    assert list(integrity.verify())
