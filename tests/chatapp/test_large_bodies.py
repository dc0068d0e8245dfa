"""Large uploads, downloads and forms: what they cost the server, and how one that is too large is refused."""

import io
import json
import os
import resource
import socket
from base64 import b64decode
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from django.conf import settings
from django.db import connection
from django.utils import translation

from chatapp.accounts.models import User
from chatapp.conversations.models import File
from tests.chatapp.test_files import upload
from tests.chatapp.test_operation import metrics
from tests.support import documents
from tests.support.client import HTTP
from tests.support.forms import open_form
from tests.support.pages import session_of, visitor
from tests.support.server import until
from tests.support.streams import answer

MIB = 2**20
FORM_START = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="a.png"\r\n\r\n'
FORM_END = b"\r\n--edge--\r\n"
FORM_TYPE = {"Content-Type": "multipart/form-data; boundary=edge"}


def picture(size):
    """A reader ignores what follows a picture's end."""
    return documents.png() + os.urandom(size)


def memory(server):
    return metrics(server)["process_resident_memory_bytes"]


@contextmanager
def begun(server, method, path, headers, body=b""):
    """A connection on which a request has been sent, as far as its body is given."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as line:
        lines = [f"{method} {path} HTTP/1.1", "Host: localhost", *(f"{name}: {headers[name]}" for name in headers)]
        line.sendall("\r\n".join([*lines, "", ""]).encode() + body)
        yield line


def unfinished_upload(server, headers, data):
    length = {"Content-Length": len(FORM_START + data + FORM_END)}
    return begun(server, "POST", "/api/files", headers | FORM_TYPE | length, FORM_START + data)


def nameless_files(server):
    """Those in the data folder that the server has open."""
    found = []
    for path in Path(f"/proc/{server.process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if (target := path.readlink()).parent == settings.DATA_DIR and target.name.endswith("(deleted)"):
                found.append(path)
    return found


def cookie_of(username):
    return {"Cookie": f"{settings.SESSION_COOKIE_NAME}={session_of(username).session_key}"}


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer cs_wrong"}], ids=["no token", "a wrong token"])
def test_someone_who_is_not_signed_in_fills_neither_memory_nor_disk(server, headers):
    before = memory(server)
    with ExitStack() as stack:
        lines = [stack.enter_context(unfinished_upload(server, headers, bytes(24 * MIB))) for _ in range(10)]
        assert memory(server) - before < 30 * MIB
        assert nameless_files(server) == []
        lines[0].sendall(FORM_END)
        assert lines[0].recv(4096).startswith(b"HTTP/1.1 401")


def test_uploads_wait_encrypted_in_files_without_a_name_which_go_with_their_clients(server, clerk):
    before, names = memory(server), set(settings.DATA_DIR.iterdir())
    with ExitStack() as stack:
        for _ in range(10):
            stack.enter_context(unfinished_upload(server, clerk.headers, b"salaries" * 3 * MIB))
        assert memory(server) - before < 30 * MIB
        until(lambda: [path.stat().st_size > 23 * MIB for path in nameless_files(server)] == [True] * 10)
        assert not any(b"salaries" in path.read_bytes() for path in nameless_files(server))
        assert set(settings.DATA_DIR.iterdir()) == names
    until(lambda: not nameless_files(server))


def test_a_user_has_at_most_twenty_uploads_on_their_way_and_that_holds_up_nobody_else(server, clerk, site):
    with ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(unfinished_upload(server, clerk.headers, bytes(MIB)))
        until(lambda: len(nameless_files(server)) == 20)
        refused = upload(clerk, "a.png", picture(5 * MIB))
        assert (refused.status_code, "20 files" in refused.json()["detail"]) == (429, True)
        assert upload(site.client("colleague"), "a.png", picture(5 * MIB)).status_code == 201
    until(lambda: not nameless_files(server))
    assert upload(clerk, "a.png", picture(5 * MIB)).status_code == 201


def test_a_large_file_is_stored_in_short_writes_and_comes_back_whole(clerk, site, model):
    file_id = upload(clerk, "a.png", data := picture(24 * MIB)).json()["id"]
    with connection.cursor() as cursor:
        cursor.execute("SELECT length(data) FROM conversations_file")
        assert cursor.fetchall() == [(MIB,)]
    model.script(answer())
    clerk.chat().send(files=[file_id]).rest()
    assert clerk.request("GET", f"/files/{file_id}").content == data
    assert site.client("reviewer").request("GET", f"/review/files/{file_id}").content == data
    exported = site.client("reviewer").request("GET", "/review/users/clerk/data.jsonl").text.splitlines()
    assert [b64decode(row["base64"]) == data for row in map(json.loads, exported) if row["type"] == "file"] == [True]


def test_a_large_file_that_is_all_in_its_own_row_comes_back_whole(clerk):
    """As release 0.1.0 stored it."""
    data = picture(3 * MIB)
    file = File.objects.create(user=User.objects.get(username="clerk"), name="a.png", size=len(data), data=data)
    assert clerk.request("GET", f"/files/{file.pk}").content == data


def test_downloads_that_are_not_being_read_do_not_keep_their_files_in_memory(server, clerk):
    file_id = upload(clerk, "a.png", picture(24 * MIB)).json()["id"]
    before = memory(server)
    with ExitStack() as stack:
        for _ in range(10):
            line = stack.enter_context(begun(server, "GET", f"/api/files/{file_id}", clerk.headers))
            assert line.recv(12) == b"HTTP/1.1 200"
        assert memory(server) - before < 120 * MIB


def test_an_upload_may_come_in_chunks_and_its_connection_serves_the_next_request(server, clerk):
    parts = [FORM_START, picture(MIB), FORM_END]
    body = b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in [*parts, b""])
    then = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
    headers = clerk.headers | FORM_TYPE | {"Transfer-Encoding": "chunked"}
    with begun(server, "POST", "/api/files", headers, body + then) as line, line.makefile("rb") as file:
        replies = file.read()
    assert (replies.startswith(b"HTTP/1.1 201"), b'{"status": "ok"}' in replies) == (True, True)
    assert File.objects.get().size == len(parts[1])


def test_an_upload_to_a_full_disk_is_refused_in_a_sentence(server, clerk):
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (MIB, unlimited := resource.RLIM_INFINITY))
    try:
        refused = upload(clerk, "a.png", picture(3 * MIB))
    finally:
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert (refused.status_code, "disk is full" in refused.json()["detail"]) == (503, True)
    assert (File.objects.exists(), nameless_files(server)) == (False, [])


def test_a_form_that_is_too_large_gets_a_page_in_its_users_language(server):
    User.objects.filter(username="admin").update(language="pt-br")
    files = {"upload": ("openapi.json", bytes(5 * MIB))}
    reply = HTTP.post(f"{server.url}/admin/catalog/toolset/add/", files=files, headers=cookie_of("admin"))
    assert (reply.status_code, reply.headers["Content-Type"]) == (413, "text/html; charset=utf-8")
    with translation.override("pt-br"):
        assert f"<h1>{translation.gettext('That did not work')}</h1>" in reply.text
    assert "4 MiB" in reply.text


def test_a_large_form_from_someone_who_is_signed_out_gets_a_page_that_says_so(server):
    reply = HTTP.post(f"{server.url}/admin/catalog/toolset/add/", files={"upload": ("openapi.json", bytes(MIB))})
    assert (reply.status_code, ">You are not signed in." in reply.text) == (403, True)


def test_the_api_names_the_limit_in_the_language_that_was_asked_for(server, clerk):
    headers = clerk.headers | {"Accept-Language": "pt-BR"}
    reply = HTTP.post(f"{server.url}/api/conversations", content=json.dumps("x" * 4 * MIB), headers=headers)
    with translation.override("pt-br"):
        sentence = translation.gettext("The request is larger than %(limit)s MiB.") % {"limit": 4}
    assert (reply.status_code, reply.json(), "larger" in sentence) == (413, {"detail": sentence}, False)
    too_large = upload(clerk, "a.png", picture(26 * MIB)).json()
    assert too_large == {"detail": "The file is larger than 25 MiB. Attach a part of it."}


@pytest.mark.parametrize("odd", [{"Upgrade": "websocket", "Connection": "Upgrade"}, {"Expect": "100-continue"}])
def test_a_body_is_read_whatever_else_its_request_asks_for(server, clerk, odd):
    with begun(server, "POST", "/api/conversations", clerk.headers | odd | {"Content-Length": 2}, b"{}") as line:
        reply = line.recv(4096).removeprefix(b"HTTP/1.1 100 Continue\r\n\r\n") or line.recv(4096)
    assert reply.startswith(b"HTTP/1.1 201")


def test_a_form_with_too_many_files_or_values_is_told_the_limit(site):
    admin = visitor("admin", enforce_csrf_checks=True)
    form = open_form(admin, "/admin/paste-json/", "text")
    for values, words in (([io.BytesIO(b"a")] * 101, "at most 100 files"), (["a"] * 10_001, "at most 10000 values")):
        reply = form.send(more=values)
        assert reply.status_code == 413
        assert words in reply.text
