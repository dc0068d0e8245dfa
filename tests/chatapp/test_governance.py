"""Budgets, models by group, notices to signers, tokens, and the policy pages of the admin."""

import hmac
import json
import re
import threading
from datetime import timedelta

import pytest
from aiosmtpd.controller import Controller
from django.utils import timezone

from agents.messages import Usage
from chatapp.accounts.models import Group, Token, User
from chatapp.audit.models import Entry
from chatapp.calls.models import Notification
from chatapp.catalog.models import Model, Tool
from chatapp.permissions import reservations
from chatapp.permissions.models import Reservation, Rule, Spending
from tests.support.client import Client
from tests.support.pages import visitor
from tests.support.peers import Service, json_response
from tests.support.server import free_port, until
from tests.support.site import REFUND
from tests.support.streams import answer, calls, finish, stream, text


@pytest.mark.parametrize(
    ("budget", "colleague_too"),
    [
        ('user = "clerk"\ntokens = 300', False),
        ('group = "support"\ntokens = 300', True),
        ('group = "support"\neach = true\nperiod = "day"\ndollars = 0.0005', False),
        ("dollars = 0.0005", True),
    ],
)
def test_a_budget_is_checked_before_each_request(clerk, site, model, budget, colleague_too):
    site.apply(f"[[budgets]]\n{budget}")
    site.tool("lookup", "allow", method="GET")
    model.script(*[calls(("lookup", REFUND))] * 2, answer())
    until(lambda: (timezone.now() + timedelta(seconds=20)).date() == timezone.now().date())  # clear of midnight
    assert ("budget is used up" in clerk.ask().last["error"], len(model.requests)) == (True, 2)
    [balance] = clerk.ok("GET", "/choices")["budgets"]
    assert balance["spent"] == (320 if "tokens" in budget else 0.000688)
    assert bool(site.client("colleague").ask().last["error"]) is colleague_too
    Spending.objects.update(day=timezone.now().date() - timedelta(days=31))
    model.script(answer())
    assert clerk.ask().last["error"] is None


@pytest.mark.parametrize(
    ("budget", "error"),
    [("tokens = 100", "used up"), ('group = "support"\ndollars = 0.0001', "used up"), ("tokens = 1000", None)],
)
def test_a_request_waits_while_another_may_use_up_the_budget(clerk, site, model, budget, error):
    site.apply(f"[[budgets]]\n{budget}")
    model.script(stream(release := threading.Event(), text("Done."), finish()), answer())
    first = clerk.chat().send()
    until(lambda: model.requests)
    second, third = (site.client("colleague").chat().send() for _ in range(2))
    until(lambda: all("Waiting for other requests" in (each.last["notice"] or "") for each in (second, third)))
    assert third.post("stop").rest().last["status"] == "stopped"
    release.set()
    assert first.rest().last["error"] is None
    refusal = second.rest().last["error"]
    assert (error in refusal) if error else refusal is None
    assert len(model.requests) == (1 if error else 2)
    until(lambda: not Reservation.objects.exists())


def test_a_reservation_holds_up_only_its_own_budgets_until_it_expires(clerk, site):
    site.apply('[[budgets]]\neach = true\ntokens = 100\n[[budgets]]\ngroup = "support"\ntokens = 1000')
    ids, model = dict(User.objects.values_list("username", "pk")), Model.objects.get().ready()

    def is_reserved(username, tokens):
        found = reservations.reserve(ids[username], model, Usage(tokens), timezone.now() + timedelta(hours=1))
        return isinstance(found, Reservation)

    asked = [("signer", 5000), ("clerk", 99), ("clerk", 500), ("clerk", 1), ("colleague", 500), ("signer", 1)]
    assert [is_reserved(*each) for each in asked] == [True, True, True, False, True, False]
    Reservation.objects.update(expires_at=timezone.now())
    assert is_reserved("clerk", 1)


def test_a_budget_in_money_refuses_a_model_without_a_price(clerk, site, model):
    site.add_model("unpriced", "zai")
    site.apply('[[budgets]]\nuser = "clerk"\ndollars = 20')
    assert ("has no price" in clerk.ask().last["error"], model.requests) == (True, [])


def test_stopping_a_reply_does_not_get_round_a_budget(clerk, model):
    model.script(stream(text("word " * 800), threading.Event()))
    chat = clerk.chat().send()
    until(lambda: chat.last["text"].startswith("word"))
    chat.post("stop").rest()
    spent = Spending.objects.get(group=None)
    assert (spent.tokens > 1000, spent.dollars > 0) == (True, True)


def test_a_model_can_be_kept_to_groups_also_once_they_are_gone(clerk, site, model):
    site.add_model("dear", "zai")
    chat = clerk.chat()
    site.add_model("dear", "zai", groups=["finance"])
    assert ("may no longer use dear" in chat.send().rest().last["error"], model.requests) == (True, [])
    assert [each.chat().snapshot()["model"] for each in (clerk, site.client("signer"))] == ["glm-5.3", "dear"]
    Group.objects.filter(name="finance").delete()
    assert clerk.request("PATCH", chat.path, {"model": "dear"}).status_code == 422
    assert [each["name"] for each in clerk.ok("GET", "/choices")["models"]] == ["glm-5.3"]


class Mailbox:
    def __init__(self):
        self.mails = []

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(envelope)
        return "250 OK"


@pytest.fixture
def mailbox(site):
    controller = Controller(box := Mailbox(), "127.0.0.1", free_port())
    controller.start()
    site.apply(f'[settings]\nsmtp_url = "smtp://127.0.0.1:{controller.port}"\nemail_from = "desk@example.com"')
    yield box.mails
    controller.stop()


def test_signers_get_a_link_by_email_and_signed_webhook_and_a_failure_is_tried_again(
    clerk, server, site, model, mailbox, monkeypatch
):
    site.rule("true")
    site.apply(
        '[tools.refund]\ntitle = "<!channel> Refund"\n'
        '[users.clerk]\ngroups = ["support", "finance"]\nemail = "c@example.com"'
    )
    with Service() as hook:
        monkeypatch.setenv("HOOK", f"{hook.url}/hooks/private-path")
        monkeypatch.setenv("SIGNING", "a signing secret")
        site.apply('[groups.finance]\nnotify_by_email = true\nwebhook_url_env = "HOOK"\nwebhook_secret_env = "SIGNING"')
        hook.script(json_response({}, 500))
        model.script(calls(("refund", {"order_id": "Zq9", "amount": 1})))
        chat = clerk.ask()
        assert not Notification.objects.exists()
        chat.approve()
        until(lambda: mailbox and Notification.objects.filter(fault__contains="HTTP 500").exists())
        page = visitor("admin").get(f"/admin/accounts/group/{Group.objects.get(name='finance').pk}/change/").text
        assert ("HTTP 500" in page, "private-path" in page) == (True, False)
        assert "notice was not delivered: webhook: HTTP 500" in visitor("admin").get("/admin/").text
        Notification.objects.filter(topic="asked", channel="webhook").update(due_at=timezone.now())
        until(lambda: not Notification.objects.filter(topic="asked").exclude(due_at=None).exists())
    [mail], (_, seen) = mailbox, hook.requests
    assert (mail.rcpt_tos, f"{server.url}/approvals".encode() in mail.content, b"Zq9" in mail.content) == (
        ["signer@example.com"],
        True,
        False,
    )
    assert seen.body == {"text": f"clerk asks finance to countersign “&lt;!channel&gt; Refund”: {server.url}/approvals"}
    at, signature = re.fullmatch(r"t=(\d+),v1=(\w+)", seen.headers["countersign-signature"]).groups()
    assert signature == hmac.new(b"a signing secret", f"{at}.".encode() + seen.raw, "sha256").hexdigest()
    assert not Entry.objects.filter(content__contains="private-path").exists()


def test_a_user_makes_a_token_that_chats_but_cannot_approve_and_it_expires_or_is_revoked(server, site, model):
    browser = visitor("clerk")
    assert "cs_" not in browser.post("/settings/", {"name": "Bot", "scopes": ["review"], "days": 7}).text
    assert "cs_" not in browser.post("/settings/", {"name": "Bot", "days": 7}).text
    secret = re.search(r"cs_[\w-]+", browser.post("/settings/", {"name": "Bot", "scopes": ["chat"], "days": 7}).text)[0]
    bot, token = Client(server, secret), Token.objects.get()
    model.script(calls(("refund", REFUND)))
    assert (bot.decide(bot.ask().calls[0]).status_code, secret in browser.get("/settings/").text) == (403, False)
    assert (token.expires_at - timezone.now()).days == 6
    visitor("colleague").post(f"/settings/tokens/{token.pk}/revoke")
    assert bot.request("GET", "/choices").status_code == 200
    Token.objects.update(expires_at=timezone.now())
    assert bot.request("GET", "/choices").status_code == 401
    browser.post(f"/settings/tokens/{token.pk}/revoke")
    assert Entry.objects.filter(action="token.deleted").latest("number").actor == "clerk"


def test_the_tester_gives_the_gates_verdict_and_each_step(clerk, site, model):
    site.rule("args.amount > 500")
    site.rule("args.amount > 9000", "deny", "huge")
    model.script(calls(("refund", large := REFUND | {"amount": 640})))
    form = {"user": User.objects.get(username="clerk").pk, "tool": Tool.objects.get(name="refund").pk}
    page = visitor("admin").post("/admin/tester/", form | {"arguments": json.dumps(large)})
    verdict = page.text
    assert clerk.ask().calls[0]["reason"] in verdict
    assert ("“huge” does not match" in verdict, "“support” must approve" in verdict) == (True, True)
    assert "is required" in visitor("admin").post("/admin/tester/", form).text
    assert visitor("clerk").get("/admin/tester/").status_code == 302


def test_before_a_rule_is_saved_it_counts_the_calls_that_it_would_have_changed(clerk, site, model):
    site.permit("refund", "allow", group="support")
    for amount in (60, 50, 5):
        model.script(calls(("refund", REFUND | {"amount": amount})), answer())
        last = clerk.ask().calls[0]["id"]
    form = {"name": "daily", "tool": Tool.objects.get(name="refund").pk, "when": "total('amount', '24h') > 100"}
    form |= {"level": "deny", "enabled": "on"}
    page = visitor("admin").post("/admin/permissions/rule/add/", form).text
    assert ("changed 2 of 3 recent calls" in page, last in page, Rule.objects.exists()) == (True, False, False)
    site.apply('[users.admin]\nreviewer = true\nreview_groups = ["finance"]')
    assert last not in visitor("admin").post("/admin/permissions/rule/add/", form).text
    site.apply("[users.admin]\nreview_groups = []")
    page = visitor("admin").post("/admin/permissions/rule/add/", form).text
    assert (
        visitor("admin").get(re.search(rf'href="(/review/tool-calls/{last})', page)[1], follow=True).status_code == 200
    )
    previewed = re.search(r'name="previewed" value="(\w+)"', page)[1]
    visitor("admin").post("/admin/permissions/rule/add/", form | {"previewed": previewed})
    assert Entry.objects.filter(action="rule.created").latest("number").actor == "admin"
    assert "would have changed 1 of the last 3" in site.rule("total('amount', '24h') > 112", "deny", "daily")


def test_the_grid_shows_effective_levels(site):
    site.permit("refund", "countersign", approvers="finance")
    page = visitor("admin").get("/admin/grid/", {"by": "user", "who": "clerk"}).text
    assert "countersign</span> Someone in “finance” must also sign each use of this tool." in page
