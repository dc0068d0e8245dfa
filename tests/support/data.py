"""For tests of code that works on a conversation's files and results."""

from tests.support.client import HTTP
from tests.support.streams import calls


def code(source):
    return calls(("run_python", {"code": source}))


def upload(client, name, data):
    reply = HTTP.post(f"{client.server.url}/api/files", files={"file": (name, data)}, headers=client.headers)
    assert reply.is_success, reply.text
    return reply.json()["id"]


def download(client, file):
    return client.request("GET", f"/files/{file['id']}")
