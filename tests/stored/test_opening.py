"""A data folder of each release opens, whole. The archives here are never changed."""

import json
import sqlite3
import tarfile
from contextlib import closing, nullcontext
from pathlib import Path

import pytest

from tests.support.client import Chat, Client
from tests.support.server import Server
from tests.support.services import Postgres
from tests.support.streams import answer

RELEASES = ["0.1.0"]


def unpack(name, folder):
    with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return json.loads((folder / "expected.json").read_text())


def as_far_as(expected, found):
    """A later version may have more fields, and judges waiting calls again, which raises `seq`."""
    if isinstance(expected, dict):
        found = found | {"seq": min(found["seq"], expected["seq"])} if "seq" in expected else found
        return {key: as_far_as(value, found[key]) for key, value in expected.items()}
    if isinstance(expected, list):
        return [as_far_as(*pair) for pair in zip(expected, found, strict=True)]
    return found


@pytest.mark.parametrize("release", RELEASES)
def test_it_reads_the_same_its_waiting_call_runs_and_its_record_verifies(release, tmp_path, model):
    stored = unpack(release, tmp_path)
    with closing(sqlite3.connect(tmp_path / "countersign.sqlite3")) as database, database:
        database.execute("UPDATE catalog_provider SET base_url = ?", [model.url])  # it checks the stored key
    with Server(tmp_path) as server:
        for each in stored["replies"]:
            assert as_far_as(each["reply"], Client(server, each["token"]).ok("GET", each["path"])) == each["reply"]
        clerk = Client(server, stored["replies"][0]["token"])
        assert clerk.request("GET", f"/files/{stored['file']}").content == b"Spring"
        model.script(answer("It is late."))
        chat = Chat(clerk, stored["waiting"]).approve().rest()
        assert (chat.statuses, chat.last["text"]) == (["succeeded"], "It is late.")
    assert "is intact" in server.run("audit", "verify").stdout


def as_folder(server):
    pass


def moved(server):
    server.run("move").check_returncode()


def restored(server):
    (server.folder / "countersign.sqlite3").unlink()
    server.run("restore", "--unused-since", "countersign.backup").check_returncode()


@pytest.mark.parametrize(
    ("on_postgresql", "open_it"), [(False, as_folder), (False, restored), (True, moved), (True, restored)]
)
def test_calls_that_wait_at_both_stages_can_be_signed_within_their_total_and_the_old_head_verifies(
    tmp_path, model, service, on_postgresql, open_it
):
    stored = unpack("0.1.0-signing", tmp_path)
    with Postgres() if on_postgresql else nullcontext() as postgres:
        server = Server(tmp_path, **({"DATABASE_URL": postgres.url} if postgres else {}))
        open_it(server)
        assert "is intact" in server.run("audit", "verify", "--head", "head.json").stdout
        # The tool's address is a part of what was approved, so its calls reach the test's service through a proxy.
        server.env |= {"http_proxy": service.url, "no_proxy": "127.0.0.1"}
        clerk, signer, admin = (Client(server, stored["tokens"][name]) for name in ("clerk", "signer", "admin"))
        (tmp_path / "site.toml").write_text(f'[providers.zai]\nbase_url = "{model.url}"\napi_key_env = "TEST_API_KEY"')
        with server:
            for each in stored["replies"]:
                if not each["path"].startswith("/review/"):  # those had the call that was running
                    found = Client(server, each["token"]).ok("GET", each["path"])
                    assert as_far_as(each["reply"], found) == each["reply"]
            server.run("apply", "site.toml").check_returncode()
            assert Chat(clerk, stored["cut_off"]).rest().statuses == ["unknown"]

            model.script(answer("One was too much."))
            chat = Chat(clerk, stored["signing"])
            assert chat.statuses == ["awaiting_countersign", "pending"]
            assert signer.decide(chat.calls[0], digest=chat.calls[0]["digest"]).is_success
            assert chat.approve(1).rest().statuses == ["succeeded", "blocked"]
            assert "over 7d is 2,250." in chat.calls[1]["reason"]  # 900 + 20 + 30 from before, and 600 + 700
            assert chat.last["text"] == "One was too much."

            [tried] = admin.ok("GET", "/conversations")["items"]
            assert Chat(admin, tried["id"]).approve().rest().statuses == ["succeeded"]
            assert ([seen.body["amount"] for seen in service.requests], len(model.requests)) == ([600, 1], 1)
            assert stored["signing"] in clerk.request("GET", "/conversations?q=too+much").text
        assert "is intact" in server.run("audit", "verify", "--head", "head.json").stdout
