"""Whatever happens in whatever order, no call runs without authority, twice, or on a preview that nobody saw."""

import json
from collections import Counter, deque
from contextlib import nullcontext, suppress
from threading import Event

from django.utils import timezone
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from chatapp.accounts.credentials import Credential
from chatapp.accounts.models import Delegation, Group, User
from chatapp.calls.deciding import decisions, undoing
from chatapp.calls.deciding.decisions import Decision
from chatapp.calls.models import OPEN, UNSTARTED, WAITING, ToolCall
from chatapp.catalog.models import Tool
from chatapp.common.errors import Refusal
from chatapp.conversations.actions import create_conversation
from chatapp.permissions.models import Permission, Rule
from chatapp.review.verification import integrity
from chatapp.turns import actions
from tests.support.contents import Contents
from tests.support.dialects import says
from tests.support.peers import Response, json_response
from tests.support.signing import add_links

AMOUNTS = st.sampled_from([100, 300, 600])
AT_ONCE = 2
EVERYONE = ["clerk", "signer", "colleague"]


class Desk(RuleBasedStateMachine):
    """It keeps its own account of the policy, the order and who said yes to what, and holds each start against it.

    The service holds each write until `finish`, and answers a preview at once.
    """

    def __init__(self, site, node, contents, covered):
        super().__init__()
        node.kill()
        contents.put_back()
        self.model, self.service, self.node, self.covered = site.model, site.service, node, covered
        self.model.queue, self.service.answer = deque([says()] * 200), self.answer
        self.service.requests.clear()
        self.users = {user.username: user for user in User.objects.all()}
        self.finance, self.tool = Group.objects.get(name="finance"), Tool.objects.get(name="refund")
        self.finance.members.set([self.users[name] for name in EVERYONE])
        self.conversation = create_conversation(self.users["clerk"], {})
        self.level, self.limit, self.cap, self.signatures, self.version = "ask", None, None, 1, 0
        self.signers, self.yes, self.void, self.started = {"signer", "colleague"}, set(), set(), {}
        self.order, self.away, self.deputy_allowed, self.sent, self.undos = 0, False, True, Counter(), Counter()

    def answer(self, seen):
        if seen.method == "GET":
            return json_response({"total": self.order})
        return Response([Event(), b'{"receipt": "R-1"}'])

    def teardown(self):
        self.sweep()  # whatever has been left approved must still stand the check
        while self.service.held:
            self.finish()
            self.sweep()
        assert not ToolCall.objects.filter(status__in=OPEN).exclude(status__in=WAITING).exists()
        assert list(integrity.verify())

    def unstarted(self):
        return list(ToolCall.objects.filter(status__in=UNSTARTED, preview_of=None).order_by("created_at"))

    def pick(self, number):
        return calls[number % len(calls)] if (calls := self.unstarted()) else None

    def check_starts(self):
        self.node.settle()
        writes = ToolCall.objects.filter(preview_of=None)
        for call in writes.exclude(started_at=None).exclude(pk__in=self.started).order_by("started_at", "position"):
            assert call.id not in self.void
            (self.check_undo if call.undoes_id else self.check)(call)
        assert Counter((each.path, each.raw) for each in self.service.requests if each.method == "POST") == self.sent
        assert max(Counter(writes.filter(status="running").values_list("batch")).values(), default=0) <= AT_ONCE

    def check(self, call):
        amount, order = json.loads(call.arguments)["amount"], self.order if self.tool.preview else None
        agreed = {who for who, *what in self.yes if what == [call.id, amount, self.version, order]}
        members = (agreed | ({"signer"} if "deputy" in agreed and self.deputy_allowed else set())) & self.signers
        is_large = self.limit is not None and amount > self.limit
        needed = self.signatures if is_large else int(self.level == "countersign")
        undone = set(ToolCall.objects.filter(status="succeeded").values_list("undoes", flat=True))
        assert self.level != "deny"
        assert (
            self.cap is None or sum(each for pk, each in self.started.items() if pk not in undone) + amount <= self.cap
        )
        assert "clerk" in agreed or (self.level == "allow" and not needed and amount not in self.started.values())
        assert len(members) >= needed
        self.started[call.id] = amount
        self.sent[f"/v{self.version}/A1" if self.version else "/orders/A1/refund", b'{"amount":%d}' % amount] += 1
        self.covered.update([f"{needed} signatures", *["delegate"] * bool(needed and "deputy" in agreed)])
        self.covered.update(["preview"] * (order is not None) + ["outlived"] * call.outlived)

    def check_undo(self, undo):
        assert any(who == "clerk" and pk == undo.id for who, pk, *_what in self.yes)
        assert self.undos[undo.undoes_id] == 0
        self.started[undo.id] = 0
        self.undos[undo.undoes_id] += 1
        self.sent["/receipts/R-1/void", b"{}"] += 1
        self.covered["undo"] += 1

    @initialize(
        level=st.sampled_from(["countersign", "ask", "allow"]),
        amounts=st.lists(AMOUNTS, min_size=2, max_size=4),
        signatures=st.sampled_from([1, 2]),
        previewed=st.booleans(),
        away=st.booleans(),
        agreed=st.sampled_from([[], ["clerk"], EVERYONE, ["clerk", "deputy", "colleague"]]),
    )
    def begin(self, level, amounts, signatures, previewed, away, agreed):
        self.tool.preview = self.tool.preview if previewed else {}
        self.tool.save()
        self.permit(level)
        self.set_rules(200, None, signatures)
        self.delegate(away, allowed=True)
        self.ask(amounts)
        self.approve(None, agreed, None, leaving=True)

    @rule(amounts=st.lists(AMOUNTS, max_size=3))
    def ask(self, amounts):
        wanted = (("refund", {"order_id": "A1", "amount": amount}) for amount in amounts)
        self.model.queue[0] = says("" if amounts else "Hello.", *wanted)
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
        names=st.sampled_from(
            [
                EVERYONE,
                ["clerk", "deputy", "signer", "colleague"],
                ["clerk", "signer"],
                ["clerk"],
                ["deputy"],
                ["admin"],
            ]
        ),
        edit=st.none() | AMOUNTS,
        leaving=st.booleans(),
    )
    def approve(self, pick, names, edit, leaving):
        """With no pick, all that wait for each person at once."""
        ids = [call.id for call in (self.unstarted() if pick is None else filter(None, [self.pick(pick)]))]
        for name in names if ids else ():
            arguments = {"order_id": "A1", "amount": edit} if edit and name == "clerk" and pick is not None else None
            stages = UNSTARTED if pick is not None else ["pending" if name == "clerk" else "awaiting_countersign"]
            if not (seen := list(ToolCall.objects.filter(pk__in=ids, status__in=stages))):
                continue
            wanted = {call.id: Decision(True, call.digest, arguments=arguments) for call in seen}
            with suppress(Refusal), self.node.leaving() if leaving else nullcontext():
                decisions.decide(Credential(self.users[name]), wanted)
                assert name != "deputy" or (self.away and self.deputy_allowed)
                for call in seen:
                    amount = (arguments or json.loads(call.arguments)).get("amount")
                    order = (call.preview.value or {}).get("total") if call.preview else None
                    self.yes.add((name, call.id, amount, self.version, order))
            self.check_starts()

    @rule(amounts=st.lists(AMOUNTS, min_size=1, max_size=2), signed=st.booleans())
    def approve_and_chat_on(self, amounts, signed):
        self.ask(amounts)
        self.approve(None, ["clerk"], None, leaving=False)
        self.ask([])
        self.approve(None, ["signer", "colleague"] * signed, None, leaving=False)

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

    @rule(pick=st.integers(0, 2), approved=st.booleans())
    def undo(self, pick, approved):
        self.finish()
        if self.started:
            with suppress(Refusal):
                undo = undoing.undo(self.users["clerk"], list(self.started)[pick % len(self.started)])
                if approved:
                    decisions.decide(Credential(self.users["clerk"]), {undo.id: Decision(True, undo.digest)})
                    self.yes.add(("clerk", undo.id))
        self.check_starts()

    @rule(level=st.sampled_from(["allow", "ask", "countersign", "deny"]))
    def permit(self, level):
        self.level, permission = level, Permission.objects.get(tool=self.tool)
        permission.level, permission.approvers = level, self.finance if level == "countersign" else None
        permission.save()

    @rule(limit=st.sampled_from([None, 200, 500]), cap=st.sampled_from([None, 700]), signatures=st.sampled_from([1, 2]))
    def set_rules(self, limit, cap, signatures):
        self.limit, self.cap, self.signatures = limit, cap, signatures
        Rule.objects.all().delete()
        if limit:
            signing = {"level": "countersign", "approvers": self.finance, "signatures": signatures}
            Rule.objects.create(tool=self.tool, name="a", when=f"args.amount > {limit}", **signing)
        if cap:
            Rule.objects.create(tool=self.tool, name="b", when=f"total('amount', '1h') > {cap}", level="deny")

    @rule()
    def move_signer(self):
        self.signers ^= {"signer"}
        (self.finance.members.add if "signer" in self.signers else self.finance.members.remove)(self.users["signer"])

    @rule(away=st.booleans(), allowed=st.booleans())
    def delegate(self, away, allowed):
        self.away, self.deputy_allowed, today = away, allowed, timezone.now().date()
        self.users["deputy"].delegate_for.set([self.finance] * allowed)
        Delegation.objects.all().delete()
        if away:
            Delegation.objects.create(
                user=self.users["signer"], delegate=self.users["deputy"], first_day=today, last_day=today
            )

    @rule()
    def change_order(self):
        self.order ^= 1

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
    add_links(site)
    site.apply(
        f"[users.deputy]\n[tools.void]\ntrusted = true\n[tools.refund]\ntrusted = true\nmax_parallel = {AT_ONCE}"
    )
    contents, covered = Contents(), Counter()
    quick = settings(max_examples=80, stateful_step_count=25, suppress_health_check=list(HealthCheck))
    run_state_machine_as_test(lambda: Desk(site, node, contents, covered), settings=quick)
    kinds = ["0 signatures", "1 signatures", "2 signatures", "delegate", "preview", "outlived", "undo"]
    assert min(covered[kind] for kind in kinds) >= 1, covered  # or it would pass by running nothing
