import socket
from uuid import UUID

import httpx
import pytest

from chatapp.accounts.models import User
from chatapp.api.schemas import MAX_MESSAGE_CHARACTERS
from chatapp.conversations.changes import changing
from chatapp.conversations.display import snapshots
from chatapp.conversations.display.listing import PAGE as LIST_PAGE
from chatapp.conversations.models import Conversation, TurnState
from tests.support.client import Client
from tests.support.pages import visitor
from tests.support.site import REFUND
from tests.support.streams import answer, calls

ID = str(UUID(int=1))


def routes(chat):
    return [
        ("GET", chat.path, None),
        ("PATCH", chat.path, {"title": "Mine"}),
        ("POST", f"{chat.path}/messages", {"text": "Hi"}),
        ("POST", f"{chat.path}/regenerate", {}),
        ("POST", f"{chat.path}/stop", {}),
        ("POST", f"/tool-calls/{chat.calls[0]['id']}/decision", {"decision": "approve"}),
        ("DELETE", chat.path, None),
    ]


@pytest.fixture
def waiting(clerk, model):
    model.script(calls(("refund", REFUND)), answer())
    return clerk.ask()


@pytest.mark.parametrize("username", ["colleague", "admin", "reviewer"])
def test_what_belongs_to_someone_else_does_not_exist(waiting, site, username):
    before, other = waiting.snapshot(), site.client(username)
    assert {other.request(*route).status_code for route in routes(waiting)} == {404}
    assert (other.ok("GET", "/conversations")["items"], waiting.snapshot()) == ([], before)


def test_a_wrong_token_and_a_deactivated_user_get_nothing(waiting, clerk, server, site):
    tried = routes(waiting)
    site.apply("[users.clerk]\nactive = false")
    assert {client.request(*route).status_code for route in tried for client in (clerk, Client(server, "x"))} == {401}


def test_a_stranger_cannot_ask_who_has_been_deactivated(site):
    site.apply("[users.clerk]\nactive = false")
    reply = visitor().get(f"/?signed_out={User.objects.get(username='clerk').pk}", follow=True)
    assert reply.request["PATH_INFO"] == "/accounts/login/"


def test_a_token_has_only_its_scopes(waiting, site):
    chats, approves = site.client("clerk", "chat"), site.client("clerk", "approve")
    assert (chats.request("GET", waiting.path).status_code, chats.decide(waiting.calls[0]).status_code) == (200, 403)
    assert approves.request("GET", waiting.path).status_code == 403
    assert approves.decide(waiting.calls[0]).status_code == 200
    assert site.client("reviewer", "chat").request("GET", f"/review{waiting.path}").status_code == 403


def test_a_conversation_is_titled_listed_renamed_and_deleted(waiting, clerk, service):
    [listed] = clerk.ok("GET", "/conversations")["items"]
    assert (listed["title"], listed["state"]) == ("Refund 20 on order A1.", "waiting")
    assert clerk.ok("PATCH", waiting.path, {"title": " Broken\nkettle "})["title"] == "Broken kettle"
    tried = routes(waiting)
    clerk.ok("DELETE", waiting.path)
    assert {clerk.request(*route).status_code for route in tried} == {404}
    assert (clerk.ok("GET", "/conversations")["items"], service.requests) == ([], [])
    assert Conversation.objects.get().calls.get().status == "cancelled"


def test_the_list_is_paged(clerk):
    user = Conversation.objects.get(pk=clerk.chat().id).user
    Conversation.objects.bulk_create(Conversation(user=user) for _ in range(LIST_PAGE))
    first = clerk.ok("GET", "/conversations")
    second = clerk.ok("GET", f"/conversations?cursor={first['next']}")
    assert (len({item["id"] for item in first["items"] + second["items"]}), second["next"]) == (51, None)


def test_a_long_branch_is_paged(clerk):
    chat = clerk.chat()
    with changing(UUID(chat.id)) as change:
        change.begin_turn()
        change.set_state(TurnState.DONE)
        for number in range(snapshots.PAGE + 5):
            change.append("user", text=str(number))
    latest = chat.snapshot()["messages"]
    earlier = clerk.ok("GET", f"{chat.path}?before={latest[0]['id']}")["messages"]
    assert (len(earlier), [int(each["text"]) for each in earlier + latest]) == (5, list(range(snapshots.PAGE + 5)))


def test_a_repeated_client_id_adds_nothing(clerk, model):
    model.script(answer())
    chat = clerk.chat().send("Hi", client_id="").send("Hi", client_id="").rest().send("Hi", client_id="")
    assert (len(chat.snapshot()["messages"]), len(model.requests)) == (2, 1)


def test_text_is_kept_as_it_was_sent_but_for_what_cannot_be_stored(clerk, model):
    model.script(answer("b\0"))
    chat = clerk.chat()
    clerk.request("POST", f"{chat.path}/messages", content=rb'{"text": " a\u0000\ud800\r\n"}')
    assert [message["text"] for message in chat.rest().snapshot()["messages"]] == [" a\ufffd\ufffd\r\n", "b\ufffd"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"\xff", "not valid JSON"),
        (b"[]", "body"),
        (b"{}", "text"),
        (b'{"text": 5}', "text"),
        (b'{"text": " \\n"}', "empty"),
        (b'{"text": "Hi", "colour": "red"}', "colour"),
        (b'{"text": "Hi", "\\ud800": 1}', ""),
        (b'{"text": "%s"}' % (b"x" * (MAX_MESSAGE_CHARACTERS + 1)), "300,000"),
    ],
    ids=lambda value: repr(value[:25]),
)
def test_bad_input_is_422_with_its_cause(clerk, body, cause):
    chat = clerk.chat()
    reply = clerk.request("POST", f"{chat.path}/messages", content=body)
    assert (reply.status_code, chat.snapshot()["messages"]) == (422, [])
    assert cause in reply.json()["detail"]


@pytest.mark.parametrize(
    ("method", "path", "body", "sentence"),
    [
        (
            "POST",
            "{chat}/messages",
            {"text": "x" * (MAX_MESSAGE_CHARACTERS + 1)},
            "A message can have at most 300,000 characters. Shorten it, or attach the text as a file.",
        ),
        (
            "POST",
            "{chat}/messages",
            {"text": "", "files": [ID] * 21},
            "A message can have at most 20 files. Remove some.",
        ),
        ("GET", "/approvals?limit=1001", None, "“limit” can be at most 1,000."),
        ("GET", "/approvals?limit=0", None, "“limit” must be at least 1."),
        ("POST", "/routines/any/runs", {"text": "x" * 50_001}, "“text” can have at most 50,000 characters."),
        ("POST", f"/tool-calls/{ID}/comments", {"text": "x" * 2001}, "“text” can have at most 2,000 characters."),
        ("POST", "{chat}/messages", {"text": "Hi", "schema": []}, "“schema” must be a JSON object."),
        (
            "POST",
            "{chat}/messages",
            {"text": "Hi", "schema": {"type": "thing"}},
            "The answer's schema is not valid JSON Schema at $.type. Correct it, or remove it.",
        ),
        (
            "POST",
            "{chat}/messages",
            {"text": "Hi", "tool_choice": "some"},
            "“tool_choice” must be one of these: 'auto', 'none', 'required'.",
        ),
        (
            "POST",
            "{chat}/messages",
            {"files": ["x"], "Colour": 1},
            "“text” is missing. “files.0” must be an id, in the form of a UUID. "
            "“Colour” is not a key that this request takes.",
        ),
        ("PATCH", "{chat}", {"title": "x" * 201}, "A title can have at most 200 characters. Shorten it."),
        ("PATCH", "{chat}", {"title": "\u3000"}, "“title” must not be empty."),
        ("PATCH", "{chat}", {"pinned": 7}, "“pinned” must be true or false."),
        ("PATCH", "{chat}", {"model": "x" * 201}, "“model” can have at most 200 characters."),
        (
            "PATCH",
            "{chat}",
            {"tools": ["x"] * 10_001},
            "At most 10,000 tools can be picked. Pick fewer, or all of them.",
        ),
        ("GET", "{chat}?limit=many", None, "“limit” must be a whole number."),
        ("GET", f"/conversations?q={'x' * 501}", None, "A search can have at most 500 characters. Shorten it."),
        (
            "POST",
            f"/messages/{ID}/feedback",
            {"rating": 1, "comment": "x" * 2001},
            "A comment can have at most 2,000 characters. Shorten it.",
        ),
        (
            "POST",
            f"/tool-calls/{ID}/decision",
            {"decision": "deny", "reason": "x" * 2001},
            "A reason can have at most 2,000 characters. Shorten it.",
        ),
    ],
    ids=lambda value: str(value)[:25],
)
def test_bad_input_gets_a_sentence_of_our_own_that_names_the_limit(clerk, method, path, body, sentence):
    reply = clerk.request(method, path.format(chat=clerk.chat().path), body)
    assert (reply.status_code, reply.json()["detail"]) == (422, sentence)


def test_a_token_is_answered_in_its_users_language_before_the_one_that_is_asked_for(clerk, site):
    def refusal(client, accepted):
        client.headers["Accept-Language"] = accepted
        return client.request("POST", f"{client.chat().path}/messages", {"text": " "}).json()["detail"]

    User.objects.filter(username="clerk").update(language="pt-br")
    colleague = site.client("colleague")
    assert refusal(clerk, "zh-Hans") == refusal(colleague, "pt-BR") != refusal(colleague, "")
    assert refusal(colleague, "") == "The message is empty."


def test_a_limit_is_written_as_the_readers_language_writes_numbers(clerk):
    clerk.headers["Accept-Language"] = "pt-BR"
    reply = clerk.request("POST", f"{clerk.chat().path}/messages", {"text": "x" * (MAX_MESSAGE_CHARACTERS + 1)})
    assert "300.000" in reply.json()["detail"]


@pytest.mark.parametrize("path", ["/conversations/nonsense", f"/conversations/{UUID(int=1)}", "/nothing"])
def test_an_unknown_address_is_404_with_a_detail(clerk, path):
    reply = clerk.request("GET", path)
    assert (reply.status_code, list(reply.json())) == (404, ["detail"])


@pytest.mark.parametrize(
    "start",
    [
        b"Content-Length: 900000000\r\n\r\n",
        b"Transfer-Encoding: chunked\r\n\r\n" + (b"100000\r\n" + b"x" * 2**20 + b"\r\n") * 5,
    ],
    ids=["declared", "chunked"],
)
def test_an_oversized_request_is_refused_before_it_has_all_been_sent(server, start):
    with socket.create_connection(("127.0.0.1", server.port), timeout=10) as connection:
        connection.sendall(b"POST /api/conversations HTTP/1.1\r\nHost: localhost\r\n" + start)
        reply = connection.recv(1000)
    assert reply.startswith(b"HTTP/1.1 413")
    assert reply.endswith(b'{"detail": "The request is larger than 4 MiB."}')


def test_a_client_that_sends_an_oversized_request_whole_still_gets_the_refusal(clerk):
    assert clerk.request("POST", "/conversations", content=b"x" * 30_000_000).status_code == 413


def test_the_openapi_document_describes_the_routes(server):
    document = httpx.get(f"{server.url}/api/openapi.json", timeout=30).json()
    assert {"/api/conversations/{id}/messages", "/api/tool-calls/{id}/decision"} < document["paths"].keys()
    assert "digest" in document["components"]["schemas"]["ToolCall"]["properties"]


def test_a_wrong_method_has_a_detail_too(clerk):
    reply = clerk.request("PUT", "/conversations")
    assert (reply.status_code, list(reply.json())) == (405, ["detail"])


def test_a_page_that_was_drawn_for_one_user_does_not_act_as_the_next(site):
    def create(username):
        headers = {"X-Page-User": "clerk"}
        return visitor(username).post("/api/conversations", {}, content_type="application/json", headers=headers)

    assert create("clerk").status_code < 300
    assert create("colleague").status_code == 401
    assert visitor("colleague").get("/approvals?view=own&signed_out=x").url == "/approvals?view=own"
