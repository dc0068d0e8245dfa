"""A stored total equals the sum of its calls, whatever has happened to them and to its series."""

import json
from datetime import timedelta

from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agents.rules.totals import Whose, sums_of
from chatapp.accounts.models import User
from chatapp.calls.judging import totals
from chatapp.calls.models import Batch, RunningTotal, ToolCall
from chatapp.catalog.models import Tool
from chatapp.conversations.actions import create_conversation
from chatapp.db.rows import save_all
from chatapp.permissions.models import Rule
from chatapp.turns import actions
from tests.support.site import REFUND
from tests.support.streams import answer, calls

AMOUNTS = st.sampled_from([{"amount": each} for each in (0.1, 0.2, 7, "19.99", -5, "lots", None, 1e30)] + [{}])
STEPS = st.one_of(
    st.tuples(st.just("start"), st.sampled_from(["clerk", "colleague"]), st.integers(0, 12), AMOUNTS),
    st.tuples(st.just("start"), st.just("clerk"), st.integers(0, 1), AMOUNTS),
    st.tuples(st.just("end"), st.integers(0, 50), st.sampled_from(["failed", "not_done", "done"])),
    st.tuples(st.just("rule"), st.sampled_from(["2h", "5h", "10h"])),
    st.tuples(st.sampled_from(["build", "build", "drop"])),
)


class Ledger:
    def __init__(self):
        self.tool, self.now, self.calls = Tool.objects.get(name="refund"), timezone.now(), []
        self.users = dict(User.objects.values_list("username", "pk"))
        self.rule("5h")

    def save(self, call):
        totals.enter(totals.recounted([call]))
        save_all([call])

    def start(self, username, hours_ago, arguments):
        """Two nodes' clocks may put a start before an earlier one."""
        batch, at = Batch.objects.create(user_id=self.users[username]), self.now - timedelta(hours=hours_ago + 0.5)
        call = ToolCall(batch=batch, position=0, user_id=batch.user_id, tool=self.tool, status="running", started_at=at)
        call.arguments = json.dumps(arguments)
        self.save(call)
        self.calls.append(call)

    def end(self, number, how):
        if self.calls:
            call = self.calls[number % len(self.calls)]
            call.result, call.status = "Over.", "failed" if how == "failed" else "unknown"
            call.settlement = "" if how == "failed" else how
            self.save(call)

    def rule(self, window):
        when = f"total('amount', '{window}') + total('amount', '{window}', 'everyone') > 1"
        Rule.objects.update_or_create({"when": when}, tool=self.tool, name="limit")

    def build(self):
        totals.build()

    def drop(self):
        totals.drop_unneeded()

    def check(self):
        for hours in (1, 4, 11):
            since = self.now - timedelta(hours=hours)
            for owner in (totals.EVERYONE, self.users["clerk"]):
                expected = [
                    json.loads(call.arguments)
                    for call in self.calls
                    if call.started_at > since and owner in (totals.EVERYONE, call.user_id)
                    if call.status != "failed" and call.settlement != "not_done"
                ]
                assert totals.Totals().stored(
                    totals.Summed(self.tool.pk, "amount", not owner), owner, since
                ) == sums_of(expected, "amount")


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(st.lists(STEPS, min_size=10, max_size=30))
def test_a_total_is_the_sum_of_its_calls(site, monkeypatch, steps):
    monkeypatch.setattr(totals, "CALLS_AT_ONCE", 1)
    with transaction.atomic():
        ledger = Ledger()
        for name, *arguments in steps:
            getattr(ledger, name)(*arguments)
            ledger.check()
        transaction.set_rollback(True)


def test_once_its_series_is_built_a_total_reads_no_call_and_old_amounts_are_dropped(site):
    with transaction.atomic():
        ledger = Ledger()
        for hours in range(8):
            ledger.start("clerk", hours, {"amount": 0.1})
        while totals.build():
            pass
        with CaptureQueriesContext(connection) as queries:
            sums = totals.Totals().earlier(ledger.tool.pk, 0, "amount", timedelta(hours=3), Whose(True))
        assert (str(sums.amount), ["toolcall" in query["sql"] for query in queries]) == ("3/10", [False])
        ledger.rule("2h")
        ledger.drop()
        assert RunningTotal.objects.count() == 2 * 2
        Rule.objects.get().delete()
        ledger.drop()
        assert RunningTotal.objects.count() == 0
        transaction.set_rollback(True)


def test_a_call_waits_to_start_until_a_new_rules_long_total_has_been_added_up(site, node, model, service, monkeypatch):
    monkeypatch.setattr(totals, "CALLS_AT_ONCE", 2)
    site.permit("refund", "allow", group="support")
    with transaction.atomic():
        ledger = Ledger()
        for hours in range(5):
            ledger.start("colleague", hours, {"amount": 20})
        Rule.objects.get().delete()
    site.rule("total('amount', '1d', 'everyone') > 115", "deny")
    model.script(calls(("refund", REFUND), ("refund", REFUND | {"amount": 15})), answer())
    clerk = User.objects.get(username="clerk")
    actions.send(clerk, (conversation := create_conversation(clerk, {})).id, actions.Question("Go."))
    node.settle()
    assert ([call.status for call in conversation.calls], service.requests) == (["approved"] * 2, [])
    node.sweep()
    assert [call.status for call in conversation.calls] == ["blocked", "succeeded"]
