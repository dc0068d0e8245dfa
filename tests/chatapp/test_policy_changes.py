"""What a change of rules, groups or tools does to calls that wait, and to what has been spent."""

import json

import pytest

from chatapp.accounts.models import Group, User
from chatapp.audit.versions import current_config
from chatapp.calls.cards import policy_digest
from chatapp.calls.models import Notification
from chatapp.calls.recovery import policies_in_use
from chatapp.catalog.models import Model
from chatapp.permissions import budgets
from chatapp.permissions.access import usable_models
from chatapp.permissions.models import Budget, Rule
from tests.support.pages import visitor
from tests.support.server import until
from tests.support.streams import answer, calls


def refund(amount):
    return "refund", {"order_id": "A1", "amount": amount}


@pytest.fixture
def awaiting(clerk, site, model):
    site.rule("args.amount > 500")
    model.script(calls(refund(900)), answer())
    return clerk.ask().approve()


def inboxes(site, *names):
    until(lambda: all(judged == policy_digest(current_config(), *whose) for *whose, judged in policies_in_use()))
    return [site.client(name).ok("GET", "/approvals")["count"] for name in names]


def test_a_renamed_group_can_still_sign(awaiting, site):
    group = Group.objects.get(name="finance")
    group.name = "treasury"
    group.save()
    assert (inboxes(site, "signer"), awaiting.calls[0]["awaited"]) == ([1], ["treasury"])
    site.client("signer").decide(awaiting.calls[0])
    assert awaiting.rest().statuses == ["succeeded"]


def test_the_call_follows_its_rule_to_another_group(awaiting, site):
    site.apply('[users.colleague]\ngroups = ["legal"]')
    site.rule("args.amount > 500", approvers="legal")
    assert inboxes(site, "signer", "colleague") == [0, 1]


def test_removing_a_rule_sends_the_call_back_to_its_user_and_runs_nothing(awaiting, site, service):
    Rule.objects.get().delete()
    assert (inboxes(site, "signer"), awaiting.statuses, service.requests) == ([0], ["pending"], [])
    assert site.client("signer").decide(awaiting.calls[0]).status_code == 404
    assert awaiting.approve().rest().statuses == ["succeeded"]


def test_a_call_that_is_forbidden_for_a_while_says_so_and_is_kept(awaiting, site):
    site.apply("[users.clerk]\ngroups = []")
    assert (inboxes(site, "signer"), awaiting.calls[0]["level"], awaiting.calls[0]["warning"]) == ([0], "deny", True)
    site.apply('[users.clerk]\ngroups = ["support"]')
    assert (inboxes(site, "signer"), awaiting.calls[0]["level"]) == ([1], "countersign")


def test_one_call_takes_the_cards_beside_it_past_a_total(clerk, site, model):
    site.rule("total('amount', '24h') > 2000")
    site.rule("total('amount', '24h') > 3000", "deny", "never")
    model.script(calls(refund(1500), refund(1000), refund(1900)))
    _, second, third = clerk.ask().approve(0).rest().calls
    assert (second["awaited"], third["level"]) == (["finance"], "deny")


def test_a_group_whose_signature_lapses_is_told_again_and_no_address_is_a_fault(clerk, site, model, service):
    site.apply(f'[settings]\nsmtp_url = "smtp://{service.url[7:]}"\nemail_from = "a@example.com"')
    site.apply('[users.colleague]\ngroups = ["legal"]\n[users.reviewer]\ngroups = ["finance"]\nemail = ""')
    site.apply('[users.signer]\nemail = ""\n[groups.finance]\nnotify_by_email = true')
    site.rule("args.amount > 500")
    site.permit("refund", "countersign", approvers="legal")
    model.script(calls(refund(900)))
    site.client("signer").decide(clerk.ask().approve().calls[0])
    site.apply("[users.signer]\ngroups = []")
    assert (inboxes(site, "reviewer"), Notification.objects.filter(topic="asked").count()) == ([1], 2)
    until(
        lambda: (
            "No signer has an email address" in Notification.objects.filter(topic="asked").order_by("id").last().fault
        )
    )


@pytest.mark.parametrize("when", ["total('amount', '24h') > 2000", "has(args.amount) && args.amount > 2000"])
def test_renaming_an_argument_does_not_switch_its_rule_off(clerk, site, model, when):
    site.permit("refund", "allow", group="support")
    site.rule(when, "deny")
    schema = {"type": "object", "properties": {"order_id": {"type": "string"}, "sum": {}}, "required": ["order_id"]}
    site.apply(f"[tools.refund]\nparameters = '{json.dumps(schema)}'")
    model.script(calls(("refund", {"order_id": "A1", "sum": 99999})), answer())
    [call] = clerk.ask().calls
    assert (call["status"], "does not fit" in call["notice"]) == ("blocked", True)


def test_a_model_whose_group_is_gone_stays_closed_until_it_is_opened(site):
    site.apply('[models."glm-5.3"]\ngroups = ["vip"]')
    Group.objects.get(name="vip").delete()
    model, clerk, admin = Model.objects.get(), User.objects.get(username="clerk"), visitor("admin")
    path = f"/admin/catalog/model/{model.pk}/change/"
    assert 'id="id_restricted" checked' in admin.get(path).text
    form = {"name": model.name, "provider": model.provider_id, "effort": model.effort, "facts": "{}"}
    for ticked, usable in [({"restricted": "on"}, 0), ({}, 1)]:
        response = admin.post(path, form | ticked | {"max_output_tokens": model.max_output_tokens or ""})
        assert (response.status_code, len(usable_models(current_config(), clerk.pk))) == (302, usable)


def test_spending_stays_with_the_group_in_which_it_was_spent(site):
    site.apply('[[budgets]]\ngroup = "support"\ntokens = 100\n[[budgets]]\ntokens = 1000')
    clerk, colleague, signer = (User.objects.get(username=name) for name in ("clerk", "colleague", "signer"))
    budgets.spend(current_config(), budgets.Charge(colleague.pk, "a model", 60))
    budgets.spend(current_config(), budgets.Charge(signer.pk, "a model", 500))
    site.apply('[users.colleague]\ngroups = []\n[users.signer]\ngroups = ["support"]')
    assert [balance.left for balance in budgets.balances(current_config(), clerk.pk)] == [40, 440]


def test_apply_names_a_budget_that_still_holds_and_can_remove_it(site):
    entry = '[[budgets]]\ngroup = "support"\n'
    site.apply(entry + "tokens = 100")
    assert "holds too" in site.apply(entry + "tokens = 100\neach = true")
    for _ in range(2):
        site.apply(entry + "tokens = false")
    assert list(Budget.objects.values_list("each", flat=True)) == [True]
