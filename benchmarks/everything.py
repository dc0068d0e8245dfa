"""Times every page and API route, the socket, `/mcp` and the commands, and prints the worst first. Linux only.

TEST_DATABASE=postgresql runs it on PostgreSQL. `meter.py` says how each is measured.
"""

import json
import logging
import os
import random
import re
import sys
import tempfile
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import benchmarks.installation  # noqa: F401  (sets Django up)

# isort: split
import httpx
from django.conf import settings
from django.contrib import admin
from django.db import connection
from django.urls import reverse

from benchmarks.calls import answer_at_once, approved_turns
from benchmarks.meter import Action, Meter, Row, Work
from benchmarks.organisation import populate
from benchmarks.review import PAGES as REVIEW_PAGES
from chatapp.accounts.models import Group, User
from chatapp.catalog.models import Provider, Tool, Toolset
from chatapp.operations.database import prepare
from tests.chatapp.test_routes import BODIES, LISTED
from tests.support.client import HTTP, Chat
from tests.support.forms import forms_in
from tests.support.history import History
from tests.support.mcp_clients import ACCEPT
from tests.support.pages import session_of
from tests.support.peers import ScriptedModel, Service
from tests.support.seeding import seed_conversation
from tests.support.server import ROOT, Server
from tests.support.site import Site

MESSAGES, WAITING, ROWS = 200, 10, 2000  # at a scale of 1: of the longest conversation, the inbox, and a table
CSRF = "c" * 32
# These would send something out, or end the session that the run needs.
SKIPPED = re.compile(r"/admin/.*test-|/accounts/oidc|/settings/sign-ins/.*end")
MORE_PAGES = {
    "clerk": ["/api/conversations?q=order", "/api/conversations?q=w12"],
    "signer": ["/api/approvals"],
    "reviewer": REVIEW_PAGES,
    "admin": ["/admin/access/?export", "/admin/access/?tool={tool}", "/admin/access/?user={user}"],
}


class Actions:
    """The routes are those of the test that must list them all."""

    def __init__(self, site: Site, history: History, scale: float) -> None:
        self.site, self.history, self.clerk = site, history, site.client("clerk")
        self.browsers: dict[str | None, httpx.Client] = {}
        site.rule("args.amount > 500")
        site.tool("look_up", "allow", method="GET")  # another client's write would wait for its user
        rows = (f"A{number},{number % 977}.5,{history.sentence(4)}\n" for number in range(int(ROWS * scale)))
        self.upload = {"file": ("orders.csv", ("order,amount,note\n" + "".join(rows)).encode())}
        file = self.clerk.request("POST", "/files", files=self.upload).raise_for_status().json()["id"]
        for _ in range(int(WAITING * scale)):
            self.clerk.chat().send("900").rest().approve()
        self.long = self.clerk.chat()
        seed_conversation(self.long.id, int(MESSAGES * scale))
        [*_, call] = self.long.send("20").rest().approve().rest().calls
        self.clerk.chat().send("Read this", files=[file]).rest()
        user = User.objects.get(username="clerk")
        self.values = {
            **{"conversation": self.long.id, "message": call["message"], "call": call["id"], "file": file},
            **{"tool": Tool.objects.get(name="set0_op0").pk, "toolset": Toolset.objects.get(name="set0").pk},
            **{"group": Group.objects.get(name="finance").pk, "user": user.pk, "pk": 10**6, "token": "morning"},
            "routine": user.routines.create(name="morning", prompt="Look.", is_personal=True, paused=True).pk,
            "configured": user.routines.create(name="evening", prompt="Look.", paused=True).pk,
        }

    def browser(self, username: str | None) -> httpx.Client:
        if username not in self.browsers:
            cookies = {settings.CSRF_COOKIE_NAME: CSRF}
            cookies |= {settings.SESSION_COOKIE_NAME: session_of(username).session_key} if username else {}
            options: dict[str, Any] = {"headers": {"X-CSRFToken": CSRF}, "trust_env": False, "verify": False}
            self.browsers[username] = httpx.Client(
                base_url=self.site.server.url, cookies=cookies, timeout=600, **options
            )
        return self.browsers[username]

    def by_kind(self) -> list[Iterator[Action]]:
        return [self.pages(), self.socket(), self.mcp(), self.writes(), self.administration(), self.commands()]

    def filled(self, route: str, **more: object) -> str:
        """A name that has no value stands for itself, as `csv` does."""
        return re.sub(r"\{(\w+)\}", lambda found: str((self.values | more).get(found[1], found[1])), route)

    def routes(self) -> Iterator[tuple[str, str, str | None]]:
        for (method, route), allowed in LISTED.items():
            if allowed and not SKIPPED.match(route):
                yield method, route, next(each for each in ("clerk", "reviewer", "admin", None) if each in allowed)

    def pages(self) -> Iterator[Action]:
        listed = [(route, username) for method, route, username in self.routes() if method == "GET"]
        for route, username in dict.fromkeys([*listed, *((p, u) for u, paths in MORE_PAGES.items() for p in paths)]):
            yield always(f"GET {route} ({username})", self.browser(username).get, self.filled(route))

    def administration(self) -> Iterator[Action]:
        browser = self.browser("admin")
        for model in admin.site._registry:
            listing = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
            yield always(f"GET {listing}", browser.get, listing)
            yield always(f"GET {listing}add/", browser.get, f"{listing}add/")
            rows = model._default_manager.order_by("pk")
            if row := (rows.filter(base_url__startswith=self.site.model.url) if model is Provider else rows).last():
                yield always(f"GET {listing}ID/change/", browser.get, f"{listing}{row.pk}/change/")
                yield always(f"GET {listing}ID/delete/", browser.get, f"{listing}{row.pk}/delete/")
                yield Action(f"POST {listing}ID/change/", partial(self.saving, f"{listing}{row.pk}/change/"))

    def saving(self, path: str) -> Work:
        browser = self.browser("admin")
        forms = [form for form in forms_in(browser, path, browser.get(path)) if "seen" in form.values]
        return partial(browser.post, path, data=forms[0].values if forms else {})

    def writes(self) -> Iterator[Action]:
        for method, route, username in self.routes():
            if method != "GET":
                yield Action(f"{method} {route}", partial(self.writing, method, route, username))
        yield Action("POST /api/tool-calls", self.calling)
        yield always("A turn with an approved call", approved_turns, self.clerk, self.clerk, 1)
        yield always("A turn in the longest conversation", self.turn_in, self.long)

    def writing(self, method: str, route: str, username: str | None) -> Work:
        """On a new conversation, whose call waits for its user or, if it is to be withdrawn, for a signer."""
        request, last, fresh = self.browser(username).request, route.rpartition("/")[2], {}
        bodies = BODIES | {"shares": {"user": "signer"}}
        if route == "/api/files":
            return partial(request, method, route, files=self.upload)
        if route.startswith("/api/"):
            chat = self.clerk.chat().send("900").rest()
            [call] = (chat.approve() if "withdraw" in route else chat).calls
            seen, ids = [{"id": call["id"], "digest": call["digest"]}], {"calls": [call["id"]]}
            bodies |= {"decisions": {"decision": "approve", "calls": seen}, "challenge": {"calls": seen}}
            bodies |= {"withdrawals": ids, "seen": ids}
            fresh = {"conversation": chat.id, "call": call["id"], "message": call["message"]}
            if "{share}" in route:
                fresh["share"] = self.clerk.ok("POST", f"{chat.path}/shares", bodies["shares"])["id"]
        return partial(request, method, self.filled(route, **fresh), json=bodies.get(last, {}))

    def calling(self) -> Work:
        body = {"tool": "look_up", "arguments": new_order()}
        return partial(self.site.client("clerk", "tools").request, "POST", "/tool-calls", body)

    def turn_in(self, chat: Chat) -> None:
        with chat.watch(limit=1) as watcher:
            before = watcher.view["seq"]
            chat.send("Go on")
            watcher.read_until(lambda: watcher.view["seq"] > before and watcher.view["state"] == "idle")

    def socket(self) -> Iterator[Action]:
        def exchange(username: str, frame: dict[str, object]) -> None:
            with clients[username].socket() as socket:
                socket.send(json.dumps(frame))
                assert json.loads(socket.recv(600))["type"] != "error"

        clients, watch = {"clerk": self.clerk, "signer": self.site.client("signer")}, {"conversation": self.long.id}
        yield always("Socket: watch", exchange, "clerk", {"type": "watch", **watch})
        yield always("Socket: watch, as HTML", exchange, "clerk", {"type": "watch", "html": True, **watch})
        yield always("Socket: watch_user", exchange, "signer", {"type": "watch_user"})
        yield always("Socket: ping", exchange, "clerk", {"type": "ping"})

    def mcp(self) -> Iterator[Action]:
        def ask(method: str, params: Callable[[], object]) -> httpx.Response:
            message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params()}
            reply = HTTP.post(f"{self.site.server.url}/mcp", json=message, headers=headers, timeout=600)
            assert '"result"' in reply.text, reply.text
            return reply

        headers = ACCEPT | self.site.client("clerk", "tools").headers
        yield always("/mcp: tools/list", ask, "tools/list", dict)
        yield always("/mcp: tools/call", ask, "tools/call", lambda: {"name": "look_up", "arguments": new_order()})

    def commands(self) -> Iterator[Action]:
        server, folder = self.site.server, self.site.folder
        commands = Server(server.folder, server.program, QUERIES_FILE=str(folder / "commands"))
        file, backup, record = folder / "exported.toml", folder / "backup.zip", folder / "record"
        key = commands.run("audit", "key").stdout.strip()

        def exported(*words: object) -> Work:
            if not file.exists():
                test = 'name = "t"\nuser = "clerk"\ntool = "set0_op0"\narguments = {}\nexpect = "allow"'
                file.write_text(f"{commands.run('export').stdout}\n[[tests]]\n{test}\n")
            return partial(commands.run, *words, file)

        for words in (["apply", "--dry-run"], ["apply"], ["policy", "test"]):
            yield Action(f"countersign {' '.join(words)}", partial(exported, *words), is_command=True)
        for words in (
            *(["export"], ["token", "clerk"], ["audit", "head"], ["audit", "verify"], ["audit", "export", record]),
            *(["audit", "verify", "--export", record, f"--key={key}"], ["backup", backup]),
        ):
            name = " ".join(word for word in words if isinstance(word, str) and key not in word)
            yield Action(f"countersign {name}", lambda words=words: partial(commands.run, *words), is_command=True)
        empty = Server(folder / "restored", server.program, QUERIES_FILE=str(folder / "commands"))
        empty.env["COUNTERSIGN_SECRET_KEY"] = settings.SECRET_KEY
        yield Action("countersign restore", lambda: partial(empty.run, "restore", backup), is_command=True)


def new_order() -> dict[str, object]:
    """No rule matches it, and no two are alike, so none is taken for a repeat."""
    return {"order_id": uuid4().hex, "amount": 20}


def always(name: str, work: Callable[..., object], *arguments: object) -> Action:
    return Action(name, lambda: partial(work, *arguments))


def line(row: Row) -> str:
    """The server's sweep adds a few queries each second, so the lesser count is the truer."""
    times = (row.first.cpu, row.later and row.later.cpu, row.seconds, row.others_turn)
    queries = min(row.first.queries, (row.later or row.first).queries)
    cells = [*("" if each is None else f"{1000 * each:,.0f}" for each in times), queries, row.first.status]
    return "".join(f"{cell:>10}" for cell in cells) + f"  {row.name}"


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=10, help="1 is the usual size, and 0.1 the least")
    parser.add_argument("--seed", type=int, default=random.SystemRandom().randrange(10**6))
    parser.add_argument("--only", default="", help="a regular expression, for the names of what is timed")
    options, rows = parser.parse_args(), []
    logging.disable(logging.INFO)  # this process's own
    prepare()
    with tempfile.TemporaryDirectory() as name, ScriptedModel() as model, Service() as service:
        site, counts = Site(Path(name), model, service), {False: Path(name, "server"), True: Path(name, "commands")}
        site.furnish()
        answer_at_once(model, service)
        history = populate(site, options.scale, options.seed)
        for path in counts.values():
            path.touch()
        os.environ["PYTHONPATH"] = str(ROOT)
        program = [sys.executable, "-m", "benchmarks.counting_queries"]
        with Server(settings.DATA_DIR, program, QUERIES_FILE=str(counts[False])) as site.server:
            actions, meter = Actions(site, history, options.scale), Meter(site, counts)
            for kind in actions.by_kind():
                for row in meter.measure(each for each in kind if re.search(options.only, each.name)):
                    rows.append(row)
                    print(line(row), file=sys.stderr, flush=True)
    print(f"\nOn {connection.vendor}, at a scale of {options.scale:g}, with the seed {options.seed}. Times are in ms.")
    print("".join(f"{each:>10}" for each in ("First CPU", "Next CPU", "Time", "Other's", "Queries", "Status")))
    print("\n".join(map(line, sorted(rows, key=lambda row: -row.first.cpu))))
    if failed := meter.failed + [row.name for row in rows if row.has_failed]:
        sys.exit(f"Failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
