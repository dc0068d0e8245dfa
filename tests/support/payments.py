"""A payment desk whose calls have all that a reviewer is shown: previews, quorums, delegates, comments and undos."""

import json
from copy import copy
from datetime import timedelta
from types import SimpleNamespace

from django.utils import timezone

from chatapp.accounts.models import Delegation, Group, User
from chatapp.calls.models import OPEN, ToolCall
from chatapp.calls.trying import try_tool
from tests.support.passkeys import Passkey, on_localhost
from tests.support.peers import json_response
from tests.support.server import until
from tests.support.streams import answer, calls

IBAN = "DE89370400440532013000"
PAYMENT = {"order_id": "A1", "amount": 900, "account": IBAN}


def schema(**types):
    return {"type": "object", "properties": {name: {"type": kind} for name, kind in types.items()}}


def user(name):
    return User.objects.get(username=name)


class Desk:
    """Above 500, `pay` needs two passkeys of finance: the signer's, and the deputy's, who stands in for `away`."""

    def __init__(self, site):
        self.site, self.order = site, {"total": 1000, "refunded": 0, "secret": "not shown"}
        self.clerk, scripted = site.client("clerk"), site.service.answer
        site.service.answer = lambda seen: json_response(self.order) if seen.method == "GET" else scripted(seen)
        site.tool("order", "allow", schema(order_id="string") | {"required": ["order_id"]}, method="GET")
        site.tool("void", "allow", schema(receipt="string"), url=f"{site.service.url}/void")
        parameters = schema(order_id="string", amount="number", account="string") | {"required": ["order_id"]}
        site.apply(f"""
            [users.away]
            groups = ["finance"]
            [users.deputy]
            [tools.pay]
            description = "Pays."
            method = "POST"
            url = "{site.service.url}/orders/{{order_id}}/pay"
            parameters = '{json.dumps(parameters)}'
            summary = "Pay {{amount}} on {{order_id}}"
            preview = {{ tool = "order", arguments = {{ order_id = "args.order_id" }}, show = ["total", "refunded"] }}
            undo = {{ tool = "void", arguments = {{ receipt = "result.receipt" }} }}
        """)
        site.permit("pay", "ask", group="support")
        site.rule("args.amount > 500", tool="pay", signatures=2, passkey=True)
        user("deputy").delegate_for.add(Group.objects.get(name="finance"))
        today, day = timezone.now().date(), timedelta(1)
        Delegation.objects.create(user=user("away"), delegate=user("deputy"), first_day=today, last_day=today + day)
        self.passkeys = {name: Passkey(user(name), f"Key of {name}") for name in ("signer", "deputy")}

    def reaches(self, call_id, status):
        until(lambda: ToolCall.objects.filter(pk=call_id, status=status).exists())
        return self.read(call_id)

    def read(self, call_id):
        owner = ToolCall.objects.get(pk=call_id).user.username
        return (self.clerk if owner == "clerk" else self.site.client(owner)).ok("GET", f"/tool-calls/{call_id}")

    def approve(self, call_id, **more):
        reply = self.clerk.decide(call := self.reaches(call_id, "pending"), digest=call["digest"], **more)
        assert reply.is_success, reply.text

    def sign(self, name, *call_ids):
        client = copy(self.site.client(name))
        client.server = SimpleNamespace(url=on_localhost(client.server.url))
        seen = [{"id": str(pk), "digest": self.reaches(pk, "awaiting_countersign")["digest"]} for pk in call_ids]
        challenge = client.ok("POST", "/decisions/challenge", {"calls": seen})
        response = self.passkeys[name].sign(challenge["options"], client.server.url)
        passkey = {"ticket": challenge["ticket"], "response": response}
        client.ok("POST", "/decisions", {"decision": "approve", "calls": seen, "passkey": passkey})

    def comment(self, name, call_id, text):
        self.site.client(name).ok("POST", f"/tool-calls/{call_id}/comments", {"text": text})

    def undo(self, call_id, decision="approve"):
        undo = self.clerk.ok("POST", f"/tool-calls/{call_id}/undo", {})
        assert self.clerk.decide(undo, decision).is_success
        until(lambda: not ToolCall.objects.filter(pk=undo["id"], status__in=OPEN).exists())
        return undo["id"]

    def try_payment(self, amount):
        """Gives the id of a call that belongs to no conversation, once it waits for the clerk."""
        call = try_tool(user("clerk"), "pay", json.dumps({"order_id": "T1", "amount": amount}))
        return self.reaches(call.id, "pending")["id"]

    def play(self):
        """A payment to an account from a file. Its preview changes, it outlives its turn, and its second undo runs."""
        model = self.site.model
        model.script(answer("Hello."), calls(("pay", PAYMENT)), answer("It waits."), answer("It was undone."))
        file = self.clerk.request("POST", "/files", files={"file": ("invoice.txt", f"Pay {IBAN}".encode())}).json()
        chat = self.clerk.ask("Good morning").send("Settle this invoice", files=[file["id"]]).rest()
        self.approve(call := chat.calls[0]["id"])
        self.order["refunded"] = 40
        self.sign("signer", call)
        self.sign("deputy", call)
        self.approve(call, reason="The lamp was broken", files=[file["id"]])
        self.comment("signer", call, "Was it <b>returned</b>?")
        self.comment("clerk", call, "On Monday")
        chat.send("Something else").rest()
        self.sign("signer", call)
        self.sign("deputy", call)
        self.reaches(call, "succeeded")
        undos = [self.undo(call, "deny"), self.undo(call)]
        chat.send("And now?").rest()
        previews = ToolCall.objects.filter(preview_of=call).order_by("created_at")
        return SimpleNamespace(
            chat=chat, call=call, file=file["id"], undos=undos, previews=[str(each.id) for each in previews]
        )
