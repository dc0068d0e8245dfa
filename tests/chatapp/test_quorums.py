"""Several signatures, passkeys, and delegates."""

import json
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from chatapp.accounts.models import Delegation, Group, User
from chatapp.audit.models import Entry
from chatapp.calls.deciding import assertions
from chatapp.calls.models import Approval, Assertion
from chatapp.review.verification import integrity
from tests.support.passkeys import Passkey, on_localhost
from tests.support.server import until
from tests.support.signing import decide_all, refunds
from tests.support.streams import answer


@pytest.fixture
def ask(site, clerk, model):
    site.apply('[users.second]\ngroups = ["finance"]\n[users.deputy]\ndelegate_for = ["finance"]')

    def ask(*amounts):
        model.queue.clear()
        model.script(refunds(*amounts), answer())
        decide_all(clerk, (chat := clerk.ask()).calls)
        return chat

    yield ask
    assert list(integrity.verify())


def counts(site, *names):
    return [site.client(name).ok("GET", "/approvals")["count"] for name in names]


def sign(site, name, chat):
    return decide_all(site.client(name), chat.calls).status_code


def delegate(member, to="deputy", first=0, last=0):
    today, people = timezone.now().date(), User.objects.in_bulk(field_name="username")
    days = {"first_day": today + timedelta(first), "last_day": today + timedelta(last)}
    return Delegation.objects.create(user=people[member], delegate=people[to], **days)


def test_two_signatures_are_two_people_and_the_strictest_rule_counts(site, ask):
    site.rule("true", signatures=2)
    site.rule("true", name="other")
    chat = ask(1)
    assert [sign(site, "signer", chat), sign(site, "signer", chat), *counts(site, "signer", "second")] == [
        200,
        409,
        0,
        1,
    ]
    assert chat.calls[0]["needs"] == [{"group": "finance", "signatures": 2, "signed": 1, "passkey": False}]
    assert (sign(site, "second", chat), chat.rest().statuses) == (200, ["succeeded"])


def test_a_group_with_too_few_people_blocks_the_call(site, ask):
    site.rule("true", signatures=3)
    assert "too few" in ask(1).calls[0]["notice"]


class Signer:
    def __init__(self, site, name="signer"):
        self.client, self.origin = site.client(name), on_localhost(site.server.url)
        self.client.headers["Host"] = self.origin.removeprefix("http://")
        self.key = Passkey(User.objects.get(username=name))

    def passkey(self, calls):
        seen = [{"id": call["id"], "digest": call["digest"]} for call in calls]
        challenge = self.client.ok("POST", "/decisions/challenge", {"calls": seen})
        return {"ticket": challenge["ticket"], "response": self.key.sign(challenge["options"], self.origin)}


def test_a_passkey_signs_exactly_the_calls_in_its_challenge_and_can_be_checked_later(site, ask):
    site.rule("args.amount > 500", passkey=True)
    signer, calls = Signer(site), (chat := ask(600, 700, 800)).calls
    passkey, others = signer.passkey(calls[:2]), Signer(site, "second")
    refused = [
        decide_all(signer.client, calls[:2]),
        decide_all(signer.client, calls, passkey=passkey),
        decide_all(signer.client, calls[1:], passkey=passkey),
        decide_all(signer.client, calls[:2], passkey=passkey | {"ticket": signer.passkey(calls[:2])["ticket"]}),
        decide_all(signer.client, calls[:2], passkey=passkey | {"ticket": "made up"}),
        decide_all(others.client, calls[:2], passkey=passkey),
    ]
    assert ([each.status_code for each in refused], Assertion.objects.count()) == ([403, 422, 422, 422, 422, 422], 0)
    assert [decide_all(signer.client, calls[:2], passkey=passkey).status_code for _ in range(2)] == [200, 409]
    assert decide_all(signer.client, calls[2:], "deny").is_success
    assert chat.rest().statuses == ["succeeded", "succeeded", "denied"]

    signer.key.row.delete()
    stored = Assertion.objects.get()
    statement = json.loads(stored.statement)
    assert (assertions.is_genuine(stored), statement["calls"]) == (
        True,
        {each["id"]: each["digest"] for each in calls[:2]},
    )
    assert [assertions.covers(statement, each) for each in Approval.objects.filter(stage="countersign")] == [
        True,
        True,
        False,
    ]
    assert Entry.objects.filter(action="call.decided", content__contains=stored.proof["public_key"]).count() == 2


def test_a_signature_without_a_passkey_stops_counting_once_a_rule_wants_one(site, ask):
    site.rule("true", signatures=2)
    sign(site, "signer", chat := ask(1))
    site.rule("true", signatures=2, passkey=True)
    for name in ("second", "signer"):
        assert chat.statuses == ["awaiting_countersign"]
        signer = Signer(site, name)
        decide_all(signer.client, chat.calls, passkey=signer.passkey(chat.calls)).raise_for_status()
    assert chat.rest().statuses == ["succeeded"]


def test_a_delegate_signs_only_on_the_set_days_and_only_if_allowed(site, ask):
    site.rule("true")
    chat = ask(1)
    delegate("signer", first=1, last=2), delegate("signer", first=-2, last=-1), delegate("signer", to="colleague")
    assert [*counts(site, "deputy", "colleague"), sign(site, "deputy", chat), sign(site, "colleague", chat)] == [
        0,
        0,
        404,
        404,
    ]
    today = delegate("signer")
    assert [*counts(site, "deputy", "signer"), sign(site, "deputy", chat)] == [1, 1, 200]
    [_, signature] = chat.rest().calls[0]["decisions"]
    assert (chat.statuses, signature["user"], signature["on_behalf_of"]) == (["succeeded"], "deputy", "signer")
    today.delete()
    assert [item["status"] for item in site.client("deputy").ok("GET", "/approvals?decided=true")["items"]] == [
        "succeeded"
    ]


def test_a_member_and_their_delegate_are_one_signature_and_so_is_one_delegate_of_two(site, ask):
    site.rule("true", signatures=2)
    delegate("signer"), delegate("second")
    chat = ask(1)
    assert [sign(site, "deputy", chat), sign(site, "deputy", chat), sign(site, "signer", chat)] == [200, 409, 409]
    assert site.client("signer").decide(chat.calls[0]).json()["detail"] == "Your delegate has signed this call for you."
    assert (counts(site, "deputy", "signer", "second"), chat.statuses) == ([0, 0, 1], ["awaiting_countersign"])
    assert (sign(site, "second", chat), chat.rest().statuses) == (200, ["succeeded"])


def test_nobody_signs_their_own_call_through_a_delegate_or_as_one(site, ask):
    site.rule("true")
    site.apply('[users.clerk]\ngroups = ["support", "finance"]\ndelegate_for = ["finance"]')
    delegate("clerk"), delegate("signer", to="clerk")
    chat = ask(1)
    assert [*counts(site, "deputy", "clerk"), sign(site, "deputy", chat), sign(site, "clerk", chat)] == [0, 0, 404, 409]


@pytest.mark.parametrize(
    "change", ["[users.deputy]\ndelegate_for = []", "[users.deputy]\nactive = false", "[users.signer]\ngroups = []"]
)
def test_a_delegates_signature_lapses_with_their_standing_or_their_members(site, ask, change):
    site.apply('[users.third]\ngroups = ["finance"]')
    site.rule("true", signatures=2)
    delegate("signer")
    sign(site, "deputy", chat := ask(1))
    site.apply(change)
    assert (sign(site, "second", chat), chat.statuses) == (200, ["awaiting_countersign"])
    assert (sign(site, "third", chat), chat.rest().statuses) == (200, ["succeeded"])


def test_a_card_follows_when_its_group_is_renamed_and_its_call_forbidden_at_once(site, ask):
    site.rule("true")
    chat = ask(1)
    with transaction.atomic():
        (group := Group.objects.get(name="finance")).name = "treasury"
        group.save()
        site.rule("true", "deny", name="freeze")
    until(lambda: chat.calls[0]["level"] == "deny")
