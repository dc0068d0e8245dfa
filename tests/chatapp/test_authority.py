"""Whatever happens in whatever order, no call runs without authority, and none runs twice."""

import json
from collections import Counter, deque
from contextlib import nullcontext, suppress
from threading import Event

from django.utils import timezone
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from chatapp.accounts.credentials import Credential
from chatapp.accounts.models import Group, User
from chatapp.calls.deciding import decisions
from chatapp.calls.deciding.decisions import Decision
from chatapp.calls.models import UNSTARTED, ToolCall
from chatapp.catalog.models import Tool
from chatapp.common.errors import Refusal
from chatapp.conversations.actions import create_conversation
from chatapp.permissions.models import Permission, Rule
from chatapp.review import integrity
from chatapp.turns import actions
from tests.support.contents import Contents
from tests.support.dialects import says
from tests.support.peers import Response

AMOUNTS = st.sampled_from([100, 300, 600])


class Desk(RuleBasedStateMachine):
    """It keeps its own account of the policy and of who said yes to what, and holds each start against that.

    The service holds each call until `finish`.
    """

    def __init__(self, site, node, contents, runs):
        super().__init__()
        node.kill()
        contents.put_back()
        self.model, self.service, self.node, self.runs = site.model, site.service, node, runs
        self.model.queue = deque([says()] * 200)
        self.service.queue = deque(Response([Event(), b"{}"]) for _ in range(200))
        self.service.requests.clear()
        self.users = {user.username: user for user in User.objects.all()}
        self.finance, self.tool = Group.objects.get(name="finance"), Tool.objects.get(name="refund")
        self.finance.members.set([self.users[name] for name in ("clerk", "signer", "colleague")])
        self.conversation = create_conversation(self.users["clerk"], {})
        self.level, self.limit, self.cap, self.version = "ask", None, None, 0
        self.signers, self.yes, self.void, self.started = {"signer", "colleague"}, set(), set(), {}
        self.sent = Counter()

    def teardown(self):
        self.sweep()  # whatever has been left approved must still stand the check
        assert list(integrity.verify())

    def unstarted(self):
        return list(ToolCall.objects.filter(status__in=UNSTARTED))

    def pick(self, number):
        return calls[number % len(calls)] if (calls := self.unstarted()) else None

    def check_starts(self):
        self.node.settle()
        for call in ToolCall.objects.exclude(started_at=None).exclude(pk__in=self.started):
            self.check(call)
        assert Counter((seen.path, seen.body["amount"]) for seen in self.service.requests) == self.sent

    def check(self, call):
        amount = json.loads(call.arguments)["amount"]
        agreed = {who for who, *what in self.yes if what == [call.id, amount, self.version]}
        needs_signer = self.level == "countersign" or (self.limit is not None and amount > self.limit)
        earlier = list(self.started.values())
        assert call.id not in self.void
        assert self.level != "deny"
        assert self.cap is None or sum(earlier) + amount <= self.cap
        assert "clerk" in agreed or (self.level == "allow" and not needs_signer and amount not in earlier)
        assert agreed & self.signers or not needs_signer
        self.started[call.id] = amount
        self.sent[f"/v{self.version}/A1" if self.version else "/orders/A1/refund", amount] += 1
        self.runs.append(needs_signer)

    @initialize(
        level=st.sampled_from(["countersign", "ask", "allow"]),
        amounts=st.lists(AMOUNTS, min_size=2, max_size=3),
        agreed=st.booleans(),
    )
    def begin(self, level, amounts, agreed):
        self.permit(level)
        self.set_rules(200, None)
        self.ask(amounts)
        if agreed:
            self.approve(0, ["clerk", "signer"], None, leaving=True)

    @rule(amounts=st.lists(AMOUNTS, min_size=1, max_size=3))
    def ask(self, amounts):
        self.model.queue[0] = says("", *(("refund", {"order_id": "A1", "amount": amount}) for amount in amounts))
        with suppress(Refusal):
            actions.send(self.users["clerk"], self.conversation.id, actions.Question("Go."))
        self.check_starts()

    @rule()
    def sweep(self):
        self.node.sweep()
        self.check_starts()

    @rule()
    def finish(self):
        self.service.release()
        self.check_starts()

    @rule(
        pick=st.none() | st.integers(0, 2),
        names=st.sampled_from([["clerk", "signer"], ["clerk", "signer"], ["clerk"], ["signer"], ["admin", "clerk"]]),
        edit=st.none() | AMOUNTS,
        leaving=st.booleans(),
    )
    def approve(self, pick, names, edit, leaving):
        """With no pick, all that wait at once."""
        ids = [call.id for call in (self.unstarted() if pick is None else filter(None, [self.pick(pick)]))]
        for name in names if ids else ():
            arguments = {"order_id": "A1", "amount": edit} if edit and name == "clerk" and pick is not None else None
            seen = list(ToolCall.objects.filter(pk__in=ids))
            wanted = {call.id: Decision(True, call.digest, arguments=arguments) for call in seen}
            with suppress(Refusal), self.node.leaving() if leaving else nullcontext():
                decisions.decide(Credential(self.users[name]), wanted)
                for call in seen:
                    self.yes.add((name, call.id, (arguments or json.loads(call.arguments))["amount"], self.version))
            self.check_starts()

    @rule(pick=st.integers(0, 2), how=st.sampled_from(["clerk", "signer", "withdraw", "expire", "stop"]))
    def end(self, pick, how):
        if not (call := self.pick(pick)):
            return
        with suppress(Refusal):
            if how == "expire":
                ToolCall.objects.filter(pk=call.pk).update(expires_at=timezone.now())
            elif how == "stop":
                actions.stop(self.users["clerk"], self.conversation.id)
            elif how == "withdraw":
                decisions.withdraw(self.users["clerk"], [call.id])
            else:
                decisions.decide(Credential(self.users[how]), {call.id: Decision(False, call.digest)})
            self.void.add(call.id)
        self.check_starts()

    @rule(level=st.sampled_from(["allow", "ask", "countersign", "deny"]))
    def permit(self, level):
        self.level, permission = level, Permission.objects.get(tool=self.tool)
        permission.level, permission.approvers = level, self.finance if level == "countersign" else None
        permission.save()

    @rule(limit=st.sampled_from([None, 200, 500]), cap=st.sampled_from([None, 700]))
    def set_rules(self, limit, cap):
        self.limit, self.cap = limit, cap
        Rule.objects.all().delete()
        if limit:
            Rule.objects.create(
                tool=self.tool, name="a", when=f"args.amount > {limit}", level="countersign", approvers=self.finance
            )
        if cap:
            Rule.objects.create(tool=self.tool, name="b", when=f"total('amount', '1h') > {cap}", level="deny")

    @rule()
    def move_signer(self):
        self.signers ^= {"signer"}
        (self.finance.members.add if "signer" in self.signers else self.finance.members.remove)(self.users["signer"])

    @rule()
    def redefine(self):
        self.version += 1
        self.tool.url = f"{self.service.url}/v{self.version}/{{order_id}}"
        self.tool.save()

    @rule()
    def restart(self):
        self.node.crash()
        self.check_starts()


def test_no_order_of_events_gives_a_run_without_authority_or_a_second_run(site, node):
    site.apply("[tools.refund]\ntrusted = true")
    contents, runs = Contents(), []
    quick = settings(max_examples=60, stateful_step_count=25, suppress_health_check=list(HealthCheck))
    run_state_machine_as_test(lambda: Desk(site, node, contents, runs), settings=quick)
    assert min(runs.count(True), runs.count(False)) >= 10  # or it would pass by running nothing
