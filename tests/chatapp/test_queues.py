"""A batch's calls of one tool start in order, a few at a time."""

import pytest

from chatapp.calls.models import ToolCall
from tests.support.server import until
from tests.support.signing import Shop, decide_all, refunds
from tests.support.streams import answer


@pytest.fixture
def shop(site):
    (shop := Shop(site)).holds_writes = True
    site.apply("[tools.refund]\nmax_parallel = 2")
    return shop


@pytest.fixture
def chat(shop, clerk, model):
    model.script(refunds(1, 2, 3, 4, 5), answer())
    decide_all(clerk, (chat := clerk.ask()).calls[::-1]).raise_for_status()
    until(lambda: shop.service.held == 2)
    assert chat.statuses == ["running"] * 2 + ["approved"] * 3
    return chat


def test_the_next_starts_when_one_ends_and_is_judged_then(site, chat, shop):
    shop.service.holds[0].set()
    until(lambda: shop.service.held == 2)
    assert (chat.statuses[2:], shop.paths("refund")[2]) == (["running", "approved", "approved"], "A2")
    site.rule("args.amount == 4", "deny")
    shop.holds_writes = False
    shop.service.release()
    assert chat.rest().statuses == ["succeeded"] * 3 + ["blocked", "succeeded"]


def test_stop_cancels_those_that_wait_their_turn(chat, shop):
    chat.post("stop")
    shop.service.release()
    assert (chat.rest().statuses, len(shop.paths("refund"))) == (["succeeded"] * 2 + ["cancelled"] * 3, 2)


def test_a_crash_leaves_only_those_that_had_started_unknown(server, chat, shop):
    server.kill()
    ToolCall.objects.exclude(lease_until=None).update(lease_until="2000-01-01T00:00Z")
    shop.holds_writes = False
    server.start()
    assert chat.rest().statuses == ["unknown"] * 2 + ["succeeded"] * 3
    assert sorted(shop.paths("refund")) == ["A0", "A1", "A2", "A3", "A4"]


def test_those_that_wait_their_turn_count_so_that_all_past_a_total_go_to_their_signers_at_once(
    site, shop, clerk, model
):
    site.rule("total('amount', '24h') > 400")
    model.script(refunds(*[100] * 6))
    decide_all(clerk, (chat := clerk.ask()).calls).raise_for_status()
    until(lambda: shop.service.held == 2)
    assert chat.statuses == ["running"] * 2 + ["approved"] * 2 + ["awaiting_countersign"] * 2
    shop.holds_writes = False
    shop.service.release()
    assert chat.rest().statuses == ["succeeded"] * 4 + ["awaiting_countersign"] * 2


def test_a_response_may_hold_256_calls_by_default(clerk, model):
    model.script(refunds(*range(257)))
    assert clerk.ask().statuses == ["pending"] * 256 + ["blocked"]
