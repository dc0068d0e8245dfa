"""A shop whose refunds change its orders, and a site whose refund tool has a preview and an undo."""

import json
from collections import Counter
from threading import Event

from tests.support.peers import Response, json_response
from tests.support.streams import calls

ORDER_ID = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
RECEIPT = {"type": "object", "properties": {"receipt": {"type": "string"}}, "required": ["receipt"]}
LINKS = """
[tools.refund]
preview = { tool = "order", arguments = { order_id = "args.order_id" }, show = ["total", "refunded"] }
undo = { tool = "void", arguments = { receipt = "result.receipt" } }
summary = "Refund {amount} on {order_id}"
"""


class Shop:
    """It answers for the site's service. `replies` has other answers, by the path's last part."""

    def __init__(self, site):
        self.service, self.refunded, self.replies, self.holds_writes = site.service, Counter(), {}, False
        site.service.answer = self.answer

    def answer(self, seen):
        *_, name, action = seen.path.split("/")
        if action in self.replies:
            return self.replies[action]
        if action == "order":
            return json_response({"read": len(self.service.requests), "refunded": self.refunded[name], "total": 1000})
        if action == "refund":
            self.refunded[name] += seen.body["amount"]
        return Response([*[Event()] * self.holds_writes, json.dumps({"receipt": f"R-{name}"}).encode()])

    def paths(self, action):
        return [seen.path.split("/")[-2] for seen in self.service.requests if seen.path.endswith(f"/{action}")]


def add_links(site):
    site.tool("order", "allow", ORDER_ID, method="GET", trusted=True)
    site.tool("void", "allow", RECEIPT, url=f"{site.service.url}/receipts/{{receipt}}/void")
    site.apply(LINKS)
    return Shop(site)


def refunds(*amounts):
    """On the orders A0, A1 and so on."""
    return calls(*(("refund", {"order_id": f"A{number}", "amount": each}) for number, each in enumerate(amounts)))


def decide_all(client, seen, decision="approve", **more):
    named = [{"id": call["id"], "digest": call["digest"]} for call in seen]
    return client.request("POST", "/decisions", {"decision": decision, "calls": named, **more})
