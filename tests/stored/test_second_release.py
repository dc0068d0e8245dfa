"""The data of release 0.2.0, which `store_release.py` made, opens whole. Its archive is never changed."""

from contextlib import nullcontext

import pytest

from tests.stored.test_opening import as_far_as, as_folder, restored, unpack
from tests.support.client import Chat, Client
from tests.support.data import download
from tests.support.peers import json_response
from tests.support.server import Server, until
from tests.support.services import Postgres
from tests.support.signing import decide_all
from tests.support.site import REFUND
from tests.support.streams import answer, calls


def order_as_previewed(seen):
    return json_response({"refunded": 20 if "/A0/" in seen.path else 0, "total": 1000})


@pytest.mark.parametrize(("on_postgresql", "open_it"), [(False, as_folder), (True, restored)])
def test_it_reads_the_same_its_waiting_calls_run_and_its_record_goes_on(
    tmp_path, model, service, on_postgresql, open_it
):
    stored = unpack("0.2.0", tmp_path)
    service.answer = order_as_previewed
    with Postgres() if on_postgresql else nullcontext() as postgres:
        server = Server(tmp_path, **({"DATABASE_URL": postgres.url} if postgres else {}))
        open_it(server)
        server.env |= {"http_proxy": service.url, "no_proxy": "127.0.0.1"}
        people = {name: Client(server, token) for name, token in stored["tokens"].items()}
        (tmp_path / "site.toml").write_text(f'[providers.zai]\nbase_url = "{model.url}"\napi_key_env = "TEST_API_KEY"')
        with server:
            for each in stored["replies"]:
                assert as_far_as(each["reply"], people[each["who"]].ok("GET", each["path"])) == each["reply"]
            server.run("apply", "site.toml").check_returncode()
            check_files(Chat(people["clerk"], stored["data"]), model)
            decide_what_waits(stored, people, model)
        assert [seen.body["amount"] for seen in service.requests if seen.method == "POST"][2:] == [30, 20]
        server.run("audit", "verify", "--checkpoint", "checkpoint").check_returncode()
        server.run("audit", "export", "export").check_returncode()
    for evidence in (["--export", "export", "--checkpoint", "checkpoint"], ["--receipt", "receipt.json"]):
        server.run("audit", "verify", *evidence, "--key", stored["key"]).check_returncode()


def check_files(chat, model):
    assert download(chat.client, chat.calls[0]["files"][0]).content.startswith(b"PK")
    model.script(calls(("search_attachments", {"query": "zebra"})), answer())
    chat.send("What does a zebra need?").rest()
    assert "needs a crate" in model.results()[-1]


def decide_what_waits(stored, people, model):
    model.script(answer(), answer())
    signing, run = Chat(people["clerk"], stored["signing"]), Chat(people["colleague"], stored["run"])
    decide_all(people["second"], signing.calls).raise_for_status()
    assert signing.rest().statuses == ["succeeded", "succeeded"]
    assert run.approve().rest().statuses == ["succeeded"]
    assert people["bot"].ok("POST", "/routines/morning/runs", {"client_id": "one"}) == {"conversation": run.id}
    people["clerk"].decide({"id": stored["client_call"]}).raise_for_status()
    again = {"tool": "refund", "arguments": REFUND, "client_id": "one"}
    until(lambda: people["editor"].ok("POST", "/tool-calls", again)["status"] == "succeeded")
