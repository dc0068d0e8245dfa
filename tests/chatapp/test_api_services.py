"""An API's operations with a conversation's files, client credentials and server variables."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError

from chatapp.catalog.models import Toolset
from chatapp.conversations.models import File
from tests.agents.test_openapi import body
from tests.agents.test_openapi_requests import BINARY, MULTIPART, TEXT, parts
from tests.support.data import code, upload
from tests.support.pages import visitor
from tests.support.peers import API_KEY, json_response
from tests.support.streams import answer, calls

ATTACH = {"operationId": "attach", **body({"properties": {"scan": BINARY, "note": TEXT}}, MULTIPART)}
CLIENT = 'sign_in = "client"\nclient_id = "desk"\nclient_secret_env = "TEST_API_KEY"\nscopes = ["read"]'


def connect(site, keys="", token_url="/token", server=None):
    flows = {"clientCredentials": {"tokenUrl": token_url, "scopes": {}}}
    document = {
        "openapi": "3.2.0",
        "servers": [server or {"url": site.service.url}],
        "paths": {"/scans": {"post": ATTACH, "query": {"operationId": "find"}}},
        "components": {"securitySchemes": {"id": {"type": "oauth2", "flows": flows}}},
    }
    (site.folder / "api.json").write_text(json.dumps(document))
    site.apply(f'[toolsets.api]\nopenapi = "api.json"\n{keys}')
    site.permit("api_attach", "ask")
    site.permit("api_find", "allow")


def attach(name):
    return calls(("api_attach", {"scan": name}))


@pytest.fixture
def waiting(site, clerk, model):
    connect(site)
    model.script(attach("a.txt"), answer())
    files = [upload(clerk, "a.txt", b"first"), upload(clerk, "b.txt", b"other one")]
    return clerk.chat().send("Attach it.", files=files).rest()


def test_the_card_says_which_file_goes_where_and_that_file_is_sent(waiting, model, service):
    [call] = waiting.calls
    assert call["destination"] == f"Sends a POST to {service.url}/scans · the file “a.txt” (5 bytes) as “scan”"
    assert "conversation-file" not in json.dumps(model.last["tools"])
    File.objects.filter(name="b.txt").update(name="a.txt")  # as if a later file had come to have the name
    assert waiting.approve().rest().statuses == ["succeeded"]
    assert parts(service.requests[0]) == [("scan", "a.txt", "text/plain", b"first")]


def test_a_file_that_has_gone_fails_the_call_before_anything_is_sent(waiting, service):
    File.objects.filter(name="a.txt").delete()
    assert waiting.approve().rest().statuses == ["failed"]
    assert service.requests == []


def test_an_edit_keeps_the_file_or_names_another_and_cannot_misdescribe_one(waiting, clerk, service):
    [call] = waiting.calls
    scan = call["arguments"]["scan"]
    assert "no file named" in clerk.decide(call, arguments={"scan": scan | {"name": "b.txt"}}).text
    assert clerk.decide(call, arguments={"scan": "b.txt", "note": "n"}).is_success
    waiting.rest()
    assert parts(service.requests[0])[0] == ("scan", "b.txt", "text/plain", b"other one")


def test_a_file_of_another_conversation_is_out_of_reach(waiting, clerk, model):
    model.queue.clear()
    model.script(calls(("api_attach", waiting.calls[0]["arguments"]), ("api_attach", {"scan": "a.txt"})), answer())
    chat = clerk.chat().send("Again.", files=[upload(clerk, "c.txt", b"mine")]).rest()
    assert chat.statuses == ["invalid", "invalid"]
    assert "c.txt" in chat.calls[1]["result"]


def test_code_can_propose_to_send_what_it_has_saved(site, clerk, model, service):
    connect(site)
    site.permit("run_python", "allow")
    model.script(code("save('made.txt', 'by code')\npropose('api_attach', {'scan': 'made.txt'})"), answer())
    clerk.ask().approve().rest()
    assert parts(service.requests[0]) == [("scan", "made.txt", "text/plain", b"by code")]


def test_a_token_is_fetched_kept_masked_and_renewed_once_it_is_refused(site, clerk, model, service):
    connect(site, CLIENT)
    first, second = (json_response({"access_token": f"token-{n}-0123", "expires_in": 600}) for n in (1, 2))
    echo = {"saw": "token-1-0123"}
    service.script(first, json_response(echo), json_response(echo, 401), second)
    model.script(*[calls(("api_find", {}))] * 3, answer())
    chat = clerk.ask()
    assert [each.path for each in service.requests] == ["/token", "/scans", "/scans", "/token", "/scans"]
    sent = [each.headers["authorization"] for each in service.requests if each.path == "/scans"]
    assert sent == [f"Bearer token-{n}-0123" for n in (1, 1, 2)]
    assert service.requests[0].raw == b"grant_type=client_credentials&scope=read"
    told = json.dumps([model.last, chat.snapshot()])
    assert "saw" in told
    assert "token-1" not in told
    assert API_KEY not in told


def test_a_later_document_cannot_move_the_token_url(site, service):
    connect(site, CLIENT)
    connect(site, CLIENT, token_url="https://elsewhere.test/token")
    assert Toolset.objects.values_list("token_url", "client_secret").get(name="api") == (
        f"{service.url}/token",
        API_KEY,
    )


def test_the_console_takes_client_credentials_and_the_documents_token_url(site, service):
    connect(site)
    document = SimpleUploadedFile("api.json", (site.folder / "api.json").read_bytes())
    form = {"name": "other", "upload": document, "sign_in": "client", "client_id": "desk", "client_key": API_KEY}
    assert visitor("admin").post("/admin/catalog/toolset/add/?kind=openapi", form).status_code == 302
    client = Toolset.objects.get(name="other").client_credentials
    assert (client.token_url, client.client_secret) == (f"{service.url}/token", API_KEY)


def test_a_token_url_without_https_is_not_taken(site):
    with pytest.raises(CommandError, match="no token URL that uses https"):
        connect(site, CLIENT, token_url="http://id.test/token")


def test_variables_make_the_base_url_and_a_changed_one_is_not_ignored(site):
    server = {"url": "https://{team}.shop.test", "variables": {"team": {"default": "demo"}}}
    with pytest.raises(CommandError, match="Give the variable “team”"):
        connect(site, server=server)
    connect(site, 'variables = { team = "acme" }', server=server)
    with pytest.raises(CommandError, match=r"Calls go to https://acme\.shop\.test, which lacks the value of “team”"):
        connect(site, 'variables = { team = "apex" }', server=server)
    with pytest.raises(CommandError, match="lacks the value of “team”"):
        connect(site, 'variables = { team = "acm" }', server=server)
    connect(site, 'variables = { team = "apex" }\nbase_url = ""', server=server)
    assert Toolset.objects.get(name="api").base_url == "https://apex.shop.test"
