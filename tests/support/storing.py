"""Stores a data folder as this version writes it, for later ones to open: python -m tests.support.storing NAME

Its clock is seventy years ahead, so that its calls go on waiting, and stay within their total's window.
"""
# ruff: noqa: E402

import json
import os
import sys
import tarfile
import tempfile
import threading
from pathlib import Path

CLOCK = """
from datetime import timedelta
from django.utils import timezone
timezone.now = lambda now=timezone.now: now() + timedelta(70 * 365)
"""
exec(CLOCK)
os.environ["PYTHONPATH"] = tempfile.mkdtemp()  # for the server and the commands
Path(os.environ["PYTHONPATH"], "sitecustomize.py").write_text(CLOCK)

from benchmarks.installation import installation

# isort: split
from django.conf import settings
from django.db import connection

from chatapp.catalog.models import Tool
from tests.support import documents
from tests.support.pages import visitor
from tests.support.peers import DROP, Response
from tests.support.server import ROOT, until
from tests.support.site import REFUND
from tests.support.streams import answer, calls


def upload(client, name, data):
    return client.request("POST", "/files", files={"file": (name, data)}).json()["id"]


def token_of(client):
    return client.headers["Authorization"].split()[1]


def use(site):
    """Gives what the API says of it, by who asks and for what."""
    site.tool("refund", url="http://shop.test/orders/{order_id}/refund")  # the same address for whoever opens it
    site.server.kill()
    site.server.env |= {"http_proxy": site.service.url, "no_proxy": "127.0.0.1"}
    site.server.start()
    site.rule("args.amount > 500")
    site.apply('[[budgets]]\ntokens = 1000000000\n[assistants.Desk]\nprompt = "Be kind."\ntools = ["refund"]')
    site.rule("total('amount', '7d', 'everyone') > 2000", "deny", "weekly")
    site.permit("refund", "ask", user="admin")
    clerk, reviewer = site.client("clerk"), site.client("reviewer")
    files = [upload(clerk, "春天.txt", b"Spring"), upload(clerk, "box.png", documents.png())]
    site.model.script(calls(("refund", REFUND)), answer("Refunded the **zebra**."), answer("Again."))
    signed = clerk.chat(assistant="Desk").send("Refund this", files=files).rest()
    clerk.decide(signed.calls[0], arguments=REFUND | {"amount": 900})
    site.client("signer").decide(signed.calls[0])
    clerk.ok("POST", f"/messages/{signed.rest().post('regenerate').rest().last['id']}/feedback", {"rating": -1})
    site.service.script(Response([b"{", DROP]))
    site.model.script(calls(("refund", REFUND)), answer(), calls(("current_time", {})))
    settled, waiting = clerk.ask().approve().rest(), clerk.ask("What time is it?")
    reviewer.ok(
        "POST", f"/review/tool-calls/{settled.calls[0]['id']}/settlement", {"settlement": "done", "note": "Seen"}
    )
    visitor("reviewer").post(f"/review/{signed.id}", {"act": "hold", "text": "A dispute"})
    site.model.script(calls(("refund", REFUND | {"amount": 600}), ("refund", REFUND | {"amount": 700})))
    signing = clerk.chat().send("Refund these two", files=[upload(clerk, "list.txt", b"Two")]).rest().approve(0).rest()
    tool = Tool.objects.get(name="refund").pk
    visitor("admin").post(f"/admin/tools/{tool}/", {"argument-order_id": "T1", "argument-amount": "1"})
    site.model.script(calls(("refund", REFUND | {"amount": 30})))
    site.service.script(Response([threading.Event()]))
    cut_off = clerk.ask().approve()
    until(lambda: len(site.service.requests) == 3)
    paths = {
        site.client("signer"): ["/approvals"],
        clerk: [f"{signed.path}/export.json", settled.path, waiting.path, signing.path, "/conversations?q=zebra"],
        reviewer: [f"/review/{name}" for name in ("conversations", "tool-calls", "model-use", "tool-use")]
        + [f"/review/messages/{signed.last['id']}/request"],
    }
    replies = [
        {"token": token_of(client), "path": path, "reply": client.ok("GET", path)}
        for client in paths
        for path in paths[client]
    ]
    tokens = {name: token_of(site.client(name)) for name in ("clerk", "signer", "admin", "reviewer")}
    conversations = {"waiting": waiting.id, "signing": signing.id, "cut_off": cut_off.id}
    return {"replies": replies, "tokens": tokens, "file": files[0], **conversations}


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main(name):
    with installation() as site:
        (site.folder / "expected.json").write_text(json.dumps(use(site)))
        site.server.kill()
        (site.folder / "head.json").write_text(site.server.run("audit", "head").stdout)
        connection.cursor().execute("VACUUM INTO %s", [str(site.folder / "countersign.sqlite3")])
        site.server.run("backup", site.folder / "countersign.backup").check_returncode()
        with tarfile.open(ROOT / f"tests/stored/{name}.tar.xz", "x:xz") as archive:
            for path in (
                site.folder / "countersign.sqlite3",
                site.folder / "countersign.backup",
                site.folder / "expected.json",
                site.folder / "head.json",
                settings.DATA_DIR / "secret_key",
            ):
                archive.add(path, path.name, filter=anonymous)


if __name__ == "__main__":
    main(sys.argv[1])
