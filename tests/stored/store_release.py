"""Uses this version as people would, and packs what it has stored. Run it once, at a release:

.venv/bin/python -m tests.stored.store_release
"""

import json
import sqlite3
import tarfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.installation import installation

# isort: split
from chatapp.calls.models import OPEN, ToolCall
from chatapp.cli import version
from tests.support.client import Chat
from tests.support.data import code, upload
from tests.support.mcp_server import HttpServer
from tests.support.peers import json_response
from tests.support.server import until
from tests.support.signing import add_links, decide_all, refunds
from tests.support.site import REFUND
from tests.support.streams import answer, calls

SHOP = "http://shop.test"  # it is a part of what is approved, so a test reaches its own service through a proxy
NEVER = datetime(2096, 1, 1, tzinfo=UTC)
FILES = ["countersign.backup", "secret_key", "expected.json", "checkpoint", "receipt.json"]
STOCK = {
    "openapi": "3.1.0",
    "info": {"title": "Stock", "version": "1"},
    "servers": [{"url": SHOP}],
    "paths": {"/shelves/all/list": {"get": {"operationId": "list", "summary": "Lists the shelves."}}},
}
POLICY = """
[lists]
barred = ["Z9"]
[users.second]
groups = ["finance"]
[users.bot]
groups = ["support"]
[tools.refund]
url = "{shop}/orders/{{order_id}}/refund"
[tools.order]
url = "{shop}/orders/{{order_id}}/order"
[tools.void]
url = "{shop}/receipts/{{receipt}}/void"
[toolsets.mcp]
url = "{mcp}"
[toolsets.stock]
openapi = "{service}/api/stock.json"
[[permissions]]
toolset = "stock"
level = "allow"
[[permissions]]
tool = "mcp_echo"
level = "allow"
[[permissions]]
tool = "run_python"
level = "allow"
[[rules]]
name = "barred orders"
tool = "refund"
when = "args.order_id in lists.barred"
level = "deny"
[[rules]]
name = "large"
tool = "refund"
when = "args.amount > 500"
level = "countersign"
approvers = "finance"
signatures = 2
[[budgets]]
tokens = 1000000
[routines.morning]
user = "bot"
prompt = "Refund the lost parcels."
approvers = "support"
"""
ON_DATA = "table = rows('sales.csv')\nsave('sales.xlsx', table)\nchart('bar', table, x='city', y='sum', title='Sales')"


def configure(site, mcp):
    add_links(site).replies["stock.json"] = json_response(STOCK)
    site.apply(POLICY.format(shop=SHOP, mcp=mcp.url, service=site.service.url))
    site.server.kill()
    site.server.env |= {"http_proxy": site.service.url, "no_proxy": "127.0.0.1"}
    site.server.start()


def finished_work(site, people):
    """Gives a conversation with data and tools of each kind, and a shared one with a refund that has been undone."""
    clerk = people["clerk"]
    site.model.script(code(ON_DATA), calls(("mcp_echo", {"text": "Olá"}), ("stock_list", {})), answer("Done."))
    files = [upload(clerk, "sales.csv", "city;sum\nSão Paulo;12,5\n北京;7\n".encode())]
    files += [upload(clerk, "handbook.txt", b"Parcels are insured.\n" * 4000 + b"A zebra needs a crate.\n")]
    data = clerk.chat().send("Chart the sales.", files=files).rest()
    assert data.approve(1).rest().statuses == ["succeeded"] * 3, data.statuses  # a write asks, after a file
    site.model.script(refunds(20), answer("Refunded."))
    undone = clerk.ask().approve().rest()
    undo = clerk.ok("POST", f"/tool-calls/{undone.calls[0]['id']}/undo", {})
    clerk.decide(undo).raise_for_status()
    until(lambda: undone.calls[0]["undone"])
    undone.post("shares", user="colleague")
    return {"data": data.id, "undone": undone.id}


def waiting_work(site, people):
    """A batch with one signature of two, a routine's run, and another client's call."""
    clerk = people["clerk"]
    site.model.script(refunds(600, 700), refunds(30))
    signing = clerk.ask("Refund both.")
    decide_all(clerk, signing.calls, reason="Both were lost.").raise_for_status()
    decide_all(people["signer"], signing.calls).raise_for_status()
    people["second"].ok("POST", f"/tool-calls/{signing.calls[0]['id']}/comments", {"text": "Is it insured?"})
    run = Chat(people["bot"], people["bot"].ok("POST", "/routines/morning/runs", {"client_id": "one"})["conversation"])
    call = people["editor"].ok("POST", "/tool-calls", {"tool": "refund", "arguments": REFUND, "client_id": "one"})
    until(lambda: clerk.ok("GET", f"/tool-calls/{call['id']}")["status"] == "pending")
    return {"signing": signing.id, "run": run.rest().id, "client_call": call["id"]}


def readings(people, ids):
    paths = {
        "clerk": [*(f"/conversations/{ids[name]}" for name in ("data", "undone", "signing")), "/conversations?q=chart"],
        "colleague": [f"/conversations/{ids['undone']}", f"/conversations/{ids['run']}"],
        "editor": [f"/tool-calls/{ids['client_call']}"],
        "second": ["/approvals"],
        "signer": ["/approvals?decided=true"],
    }
    return [{"who": who, "path": path, "reply": people[who].ok("GET", path)} for who in paths for path in paths[who]]


def pack(server):
    """The database is copied before the backup, whose entry in the record would name a folder of this computer."""
    folder, copy = server.folder, server.folder / "copy.sqlite3"
    with closing(sqlite3.connect(folder / "countersign.sqlite3")) as database:
        database.execute("VACUUM INTO ?", [str(copy)])
    server.run("backup", "countersign.backup").check_returncode()

    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(Path(__file__).with_name(f"{version()}.tar.xz"), "x:xz") as archive:
        archive.add(copy, "countersign.sqlite3", filter=anonymous)
        for name in FILES:
            archive.add(folder / name, name, filter=anonymous)


def main():
    with installation() as site, HttpServer() as mcp:
        configure(site, mcp)
        server, folder = site.server, site.server.folder
        people = {name: site.client(name) for name in ("clerk", "colleague", "signer", "second", "bot", "reviewer")}
        people["editor"] = site.client("clerk", "tools")
        ids = finished_work(site, people) | waiting_work(site, people)
        ToolCall.objects.filter(status__in=OPEN).update(expires_at=NEVER)
        refund = Chat(people["clerk"], ids["undone"]).calls[0]["id"]
        receipt = people["reviewer"].request("GET", f"/review/tool-calls/{refund}/receipt").raise_for_status()
        (folder / "receipt.json").write_bytes(receipt.content)
        expected = ids | {
            "tokens": {name: client.headers["Authorization"].split()[1] for name, client in people.items()},
            "replies": readings(people, ids),
            "key": server.run("audit", "key").stdout.strip(),
        }
        (folder / "expected.json").write_text(json.dumps(expected))
        server.kill()
        (folder / "checkpoint").write_text(server.run("audit", "checkpoint").stdout, "utf-8")
        pack(server)


if __name__ == "__main__":
    main()
