"""The JSON that READMEs give for MCP servers."""

import html
import json
import random
import re
import tomllib

import pytest
from django.core.exceptions import ValidationError

from chatapp.catalog.mcp_json import read_servers
from chatapp.catalog.models import Tool, Toolset
from tests.support.mcp_server import HttpServer, StdioServer
from tests.support.pages import visitor
from tests.support.server import until

PAGE = "/admin/paste-json/"
ENTRY = '"git": {"command": "uvx", "args": ["mcp-server-git"]}'
URL = "https://mcp.desk.example/mcp"


def one(**entry):
    [server] = read_servers(json.dumps({"desk": entry}))
    return server


@pytest.mark.parametrize(
    "text",
    [
        f'{{"mcpServers": {{{ENTRY}}}}}',
        f'{{"inputs": [{{"id": "a", "type": "promptString"}}], "servers": {{{ENTRY}}}}}',
        f'```json\r\n{{"mcp": {{"servers": {{\r\n  // Git\r\n  {ENTRY},\r\n  ...\r\n}}}}}}\r\n```',
        f'# Add this\n"mcpServers": {{{ENTRY}}}',
        f"{ENTRY},",
        f"{ENTRY}\n  }}\n}}",
        f'{{"mcpServers": {{{ENTRY} // and others',
        '{"git": {"command": "uvx mcp-server-git"}}',
        '{"mcp": {"git": {"type": "local", "command": ["uvx", "mcp-server-git"]}}}',
        '{"mcpServers": [{"name": "git", "command": "uvx", "args": ["mcp-server-git"]}]}',
    ],
)
def test_each_form_and_fragment_gives_the_same_lines(text):
    [server] = read_servers(text)
    assert tomllib.loads(server.lines) == {"toolsets": {"git": {"command": ["uvx", "mcp-server-git"]}}}


def test_a_fragment_without_its_name_takes_that_of_its_package_or_host():
    texts = ['"command": "npx", "args": ["-y", "@acme/desk-mcp@latest"]', f'{{"url": "{URL}"}}']
    assert [read_servers(text)[0].name for text in texts] == ["desk_mcp", "desk"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("npx -y server", "not JSON"),
        (f"{{{ENTRY}}}, {ENTRY}", "not JSON"),
        ("[" * 20_000, "not JSON"),
        ('{"mcpServers": {}}', "no server"),
        (json.dumps([{"url": URL}] * 21), "at most 20 "),
        (json.dumps({"command": ["a"] * 201}), "at most 200"),
    ],
    ids=range(6),
)
def test_other_text_is_refused_with_its_reason(text, words):
    with pytest.raises(ValidationError, match=words):
        read_servers(text)


def test_no_secret_is_printed_wherever_a_command_has_it():
    arguments = [
        "--api-key",
        "hush1",
        "--token=hush2",
        "-e",
        "DB_PASSWORD=hush3",
        "postgres://me:hush4@db/a",
        "--port",
        80,
    ]
    env = {"DESK_PAT": "hush5", "OTHER": "ghp_hush6" + "a1" * 12, "X": "${env:COUNTERSIGN_SECRET_KEY}"}
    plain = {"HOST": "https://desk.example", "USE_AUTH": "true", "PATH": "/opt/b\u202ein"}
    server = one(command="desk", args=arguments, env=env | plain)
    table = tomllib.loads(server.lines)["toolsets"]["desk"]
    assert not re.search("hush|COUNTERSIGN|\u202e", server.lines + str(server.notes))
    assert " ".join(table["command"]) == (
        "desk --api-key ${API_KEY} --token=${TOKEN} -e DB_PASSWORD=${DB_PASSWORD} ${ARGUMENT} --port 80"
    )
    assert table["variables"] == plain
    names = [*env, "API_KEY", "TOKEN", "DB_PASSWORD", "ARGUMENT"]
    assert table["secret_variables_env"] == {name: f"MCP_DESK_{name}" for name in names}


@pytest.mark.parametrize("token", ["${input:pat}", "<token>", "YOUR_GITHUB_PAT", "your-key-here", "$TOKEN", "sk-..."])
def test_a_placeholder_is_not_stored_as_a_secret(token):
    server = one(url=URL, headers={"Authorization": f"Bearer {token}"})
    assert (server.values["secret"], "placeholder" in server.notes[0]) == ("", True)


def test_a_bridge_to_an_address_needs_no_command():
    bridge = ["mcp-remote@latest", URL]
    server = one(command="npx", args=[*bridge, "--header", "X-Key:${KEY}"], env={"KEY": "k-123"})
    assert server.values == {"url": URL, "headers": {}, "secret_header": "X-Key", "secret": "k-123"}
    assert one(command="npx", args=bridge).values["sign_in"] == "oauth"


def test_a_registered_client_is_taken():
    values = one(serverUrl=URL, auth={"CLIENT_ID": "1.2", "CLIENT_SECRET": "s3", "scopes": ["a", "b"]}).values
    assert [values[name] for name in ("sign_in", "client_id", "client_secret", "scopes")] == [
        "oauth",
        "1.2",
        "s3",
        "a b",
    ]


def test_any_shape_gets_a_page(site):
    def shape(depth):
        if not depth or chance.random() < 0.3:
            return chance.choice(
                [None, True, 1.5, "", "'", "a b", "\ud800", "\0", "mcp-remote", "--header", "http://["]
            )
        if chance.random() < 0.3:
            return [shape(depth - 1) for _ in range(3)]
        return {key: shape(depth - 1) for key in chance.sample(keys, 4)}

    keys = ["command", "args", "env", "url", "headers", "oauth", "clientId", "scopes", "name", "cwd", "key", "\ud800"]
    chance, admin = random.Random(1), visitor("admin")
    for _ in range(40):
        assert admin.post(PAGE, {"text": json.dumps(shape(3))}).status_code == 200


def test_an_address_becomes_a_toolset_once(site):
    with HttpServer() as remote:
        headers = {"X-Toolsets": "issues", "Authorization": "Bearer the-token-of-the-desk"}
        text, admin = json.dumps({"servers": {"my desk": {"url": remote.url, "headers": headers}}}), visitor("admin")
        assert "echo" in admin.post(PAGE, {"text": text}, follow=True).text
        again = admin.post(PAGE, {"text": text.replace("issues", "all")}).text
    assert ("was left as it is" in again, "the-token" in again) == (True, False)
    toolset = Toolset.objects.get(name="my_desk")
    assert (toolset.secret, toolset.headers) == ("the-token-of-the-desk", {"X-Toolsets": "issues"})


def test_one_of_several_pasted_servers_is_not_called_read_until_it_has_been(site):
    with HttpServer() as remote:
        admin = visitor("admin")
        admin.post(PAGE, {"text": json.dumps({"servers": {"a": {"url": remote.url}, "b": {"url": remote.url}}})})
        address = f"/admin/toolsets/{Toolset.objects.get(name='a').pk}/"
        before, after = admin.get(address).text, admin.post(address, {"read": ""}, follow=True).text
    assert ("not been read yet" in before, "read at" in before) == (True, False)
    assert ("not been read yet" in after, "read at" in after, "echo" in after) == (False, True, True)


def test_a_command_is_not_stored_but_its_lines_can_be_applied(site, server, monkeypatch):
    program, *arguments = StdioServer(site.folder).command
    with HttpServer() as remote:
        servers = {
            "desk": {"command": program, "args": arguments, "env": {"TOKEN": "hush"}},
            "far": {"url": remote.url},
        }
        page = visitor("admin").post(PAGE, {"text": json.dumps({"mcpServers": servers})}).text
        until(lambda: Tool.objects.filter(name="far_echo").exists())
    assert ("hush" in page, Toolset.objects.filter(name="desk").exists()) == (False, False)
    monkeypatch.setenv("MCP_DESK_TOKEN", "real")
    site.apply(html.unescape(re.search(r"(?s)<pre[^>]*>(.*?)</pre>", page)[1]))
    assert Tool.objects.get(name="desk_echo").toolset.variable_secrets == {"TOKEN": "real"}
