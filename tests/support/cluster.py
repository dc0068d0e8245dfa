"""Several nodes on one PostgreSQL and one Redis, with a model and a shop that need no script."""

import json
import random
import secrets
import ssl
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from uuid import uuid4

import psycopg

from tests.support.client import Client
from tests.support.peers import API_KEY, DROP, Response, ScriptedModel, Service, json_response
from tests.support.server import MANAGE, Server
from tests.support.services import Nginx, Postgres, Redis
from tests.support.site import ORDER
from tests.support.streams import finish, fragment, text

CONFIGURATION = """
[providers.zai]
preset = "zai"
base_url = "{model}/v1"
api_key_env = "TEST_API_KEY"
[models."glm-5.3"]
provider = "zai"
[tools.refund]
description = "Refunds an order."
method = "POST"
url = "{shop}/orders/{{order_id}}"
parameters = '{order}'
[users.clerk]
password_env = "TEST_API_KEY"
[users.signer]
groups = ["finance"]
[[permissions]]
tool = "refund"
level = "ask"
[[rules]]
name = "large"
tool = "refund"
when = "args.amount > 500"
level = "countersign"
approvers = "finance"
"""


class BusyModel(ScriptedModel):
    """With no script, it answers a user with refunds of new orders, and their results with a few words."""

    def __init__(self, seed):
        super().__init__()
        self.random, self.breaks, self.lock = random.Random(seed), 0, threading.Lock()
        self.batch_sizes = [2]

    def answer(self, seen):
        with self.lock:
            if not self.queue:
                self.script(Response(self.reply(seen.body), headers={"Content-Type": "text/event-stream"}))
            return super().answer(seen)

    def reply(self, body):
        for number in range(12):
            time.sleep(0.1)
            yield text(f"word{number} ")
            if self.breaks:
                self.breaks -= 1
                yield DROP
        if body["messages"][-1]["role"] == "user":
            for index in range(self.random.choice(self.batch_sizes)):
                arguments = json.dumps({"order_id": uuid4().hex, "amount": self.random.choice([20, 20, 900])})
                yield fragment(index, f"id-{index}", name="refund", arguments=arguments)
        yield finish()


class CountingShop(Service):
    """About one order in eight changes after it has first been read."""

    def __init__(self):
        super().__init__()
        self.reads = Counter()

    def answer(self, seen):
        _, kind, order = seen.path.split("/")
        if kind == "state":
            self.reads[order] += 1
            time.sleep(0.1)
            return json_response({"version": self.version(order)})
        time.sleep(0 if self.queue else 0.4)
        return self.queue.popleft() if self.queue else json_response({"receipt": order})

    def version(self, order):
        """As it was last read."""
        return int(order[0] in "01" and self.reads[order] > 1)

    def refunds(self, kind="orders"):
        return Counter(seen.path.split("/")[2] for seen in self.requests if seen.path.startswith(f"/{kind}/"))


@dataclass
class Cluster:
    postgres: Postgres
    redis: Redis
    nginx: Nginx
    model: BusyModel
    shop: CountingShop
    nodes: list[Server]
    tokens: dict[str, str]

    def client(self, node, username="clerk"):
        return Client(self.nodes[node], self.tokens[username])

    def rows(self, query):
        with psycopg.connect(self.postgres.url) as connection:
            return connection.execute(query).fetchall()

    @property
    def tls(self):
        return ssl.create_default_context(cafile=self.nginx.certificate)


@contextmanager
def cluster(folder, size, program=MANAGE, seed=0, proxy_changes=()):
    """All nodes start at once, on an empty database. The first two are behind nginx."""
    with ExitStack() as stack:
        postgres, redis, model, shop = map(stack.enter_context, (Postgres(), Redis(), BusyModel(seed), CountingShop()))
        shared = {"DATABASE_URL": postgres.url, "REDIS_URL": redis.url, "COUNTERSIGN_URL": (nginx := Nginx()).url}
        shared |= {"COUNTERSIGN_SECRET_KEY": secrets.token_urlsafe(50), "COUNTERSIGN_METRICS_TOKEN": "m" * 20}
        nodes = [Server(folder / f"node{number}", program, TEST_API_KEY=API_KEY, **shared) for number in range(size)]
        (file := folder / "cluster.toml").write_text(
            CONFIGURATION.format(model=model.url, shop=shop.url, order=json.dumps(ORDER))
        )
        with ThreadPoolExecutor() as pool:
            started = pool.map(stack.enter_context, nodes)
            assert (applied := nodes[0].run("apply", file)).returncode == 0, applied.stderr
            tokens = pool.map(lambda name: (name, nodes[0].run("token", name).stdout.split()[-1]), ["clerk", "signer"])
            list(started)
        stack.enter_context(nginx.serve([node.port for node in nodes[:2]], proxy_changes))
        yield Cluster(postgres, redis, nginx, model, shop, nodes, dict(tokens))
