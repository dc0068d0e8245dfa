"""Notices in each chat service's form, mail with OAuth, and the buttons that test them. All peers are on loopback."""

import base64
import hashlib
import hmac
import json
import random
import re
import time
from urllib.parse import parse_qs, urlsplit

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from django.core.management import CommandError
from django.forms import model_to_dict

from chatapp.accounts.models import Group
from chatapp.audit.models import Entry
from chatapp.calls.notices.formats import FORMATS, Message
from chatapp.catalog.models import Settings
from chatapp.db.transactions import writing
from chatapp.routines import timers
from chatapp.routines.models import Timer
from tests.support.pages import visitor
from tests.support.peers import Response, Service, json_response
from tests.support.server import free_port, until
from tests.support.site import REFUND
from tests.support.streams import calls

KEY, SECRET, TOKEN = "0a1b2c3d4e5f60718293a4b5c6d7", "SEC-of-the-bot-77", "token-for-the-mailbox"
LINK = "https://chat.example.com/approvals"
# For each service, a reply that takes a notice, and one that refuses it.
REPLIES = {
    "slack": (Response([b"ok"]), Response([b"channel_is_archived"], 410)),
    "teams": (Response([], 202), Response([b"Microsoft Teams endpoint returned HTTP error 429"])),
    "feishu": (json_response({"code": 0}), json_response({"code": 19021, "msg": "sign match fail"})),
    "dingtalk": (json_response({"errcode": 0}), json_response({"errcode": 310000, "errmsg": "sign not match"})),
    "wecom": (json_response({"errcode": 0}), json_response({"errcode": 93000, "errmsg": "invalid webhook url"})),
}


@pytest.fixture
def hook(site, monkeypatch):
    with Service() as peer:
        monkeypatch.setenv("HOOK", f"{peer.url}/send?key={KEY}")
        monkeypatch.setenv("SECRET", SECRET)
        yield peer


def use(site, name, keys=""):
    site.apply(f'[groups.finance]\nwebhook_url_env = "HOOK"\nwebhook_format = "{name}"\n{keys}')


def press_webhook_test():
    return (
        visitor("admin").post(f"/admin/groups/{Group.objects.get(name='finance').pk}/test-webhook/", follow=True).text
    )


@pytest.mark.parametrize("name", REPLIES)
def test_a_notice_counts_as_taken_only_if_the_service_says_so(site, hook, name):
    use(site, name)
    taken, refused = REPLIES[name]
    hook.script(taken, refused, Response([f"<html>No route for {KEY}".encode()]))
    assert "The webhook took the test" in press_webhook_test()
    assert re.findall(r"[a-z_ ]{8,}", refused.parts[0].decode())[-1] in press_webhook_test()
    assert "was not taken" in (page := press_webhook_test())
    assert KEY not in page
    assert b"admin is testing" in hook.requests[0].raw


def test_an_error_inside_a_200_is_recorded_as_not_notified(clerk, site, model, hook):
    use(site, "wecom")
    site.rule("true")
    hook.script(REPLIES["wecom"][1])
    model.script(calls(("refund", REFUND)))
    clerk.ask().approve()
    until(Entry.objects.filter(action="call.not_notified").exists)
    assert "93000" in Entry.objects.get(action="call.not_notified").content
    assert hook.requests[0].body["text"]["content"].startswith("clerk asks finance to countersign")


def test_feishu_and_dingtalk_get_their_own_signatures(site, hook):
    for name in ("feishu", "dingtalk"):
        use(site, name, 'webhook_secret_env = "SECRET"')
        press_webhook_test()
    feishu, dingtalk = hook.requests[0].body, parse_qs(urlsplit(hook.requests[1].path).query)
    key = f"{feishu['timestamp']}\n{SECRET}".encode()
    assert base64.b64decode(feishu["sign"]) == hmac.new(key, digestmod=hashlib.sha256).digest()
    [at], [sign] = dingtalk["timestamp"], dingtalk["sign"]
    assert base64.b64decode(sign) == hmac.new(SECRET.encode(), f"{at}\n{SECRET}".encode(), hashlib.sha256).digest()
    assert dingtalk["key"] == [KEY]
    assert (round(int(at) / time.time()), round(int(feishu["timestamp"]) / time.time())) == (1000, 1)  # their units


def test_only_a_generic_webhook_needs_a_secret_and_an_address_gives_its_format(site, hook):
    with pytest.raises(CommandError, match="needs a signing secret"):
        use(site, "")
    for address, name in {
        "hooks.slack.com/services/T/B/x": "slack",
        "a.b.environment.api.powerplatform.com:443/powerautomate/x": "teams",
        "open.larksuite.com/open-apis/bot/v2/hook/x": "feishu",
        "oapi.dingtalk.com/robot/send?access_token=x": "dingtalk",
        "qyapi.weixin.qq.com/cgi-bin/webhook/send?key=x": "wecom",
        "example.com/hooks.slack.com/services/": "generic",
    }.items():
        assert Group(webhook_url=f"https://{address}").format_in_use == name  # never saved, so nothing is sent


def texts_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    return [text for each in value for text in texts_in(each)] if isinstance(value, list) else [str(value)]


@pytest.mark.parametrize("name", REPLIES)
def test_no_name_makes_a_mention_or_a_link_or_a_notice_that_is_too_long(name):
    parts = ["<!channel>", "<@U1>", '<at user_id="all">', "@all", "[a](b)", "http://a", "www.b.cn", "&lt;", "退😀", " "]
    chance = random.Random(17)
    for count in (1, 3, 10, 100, 5000) * 5:
        post = FORMATS[name].write(Message("Zq " + "".join(chance.choices(parts, k=count)), LINK, SECRET, 1))
        told = [text for text in texts_in(post.body) if text.startswith("Zq")]
        assert told
        assert (LINK in post.content, len(post.content) < 14_000) == (True, True)
        for text in told:
            assert len(text.encode()) <= 2048
            assert not re.search(r"[<>@&\[\]]|://|\w\.\w", text.replace(LINK, ""))


class Exchange:
    """Takes mail only after XOAUTH2."""

    def __init__(self):
        self.mails = []

    async def auth_XOAUTH2(self, server, args):
        expected = f"user=desk@example.com\1auth=Bearer {TOKEN}\1\1"
        return AuthResult(success=base64.b64decode(args[1]).decode() == expected, handled=False)

    async def handle_DATA(self, server, session, envelope):
        if not session.authenticated:
            return "530 5.7.57 Client not authenticated to send mail"
        self.mails.append(envelope)
        return "250 OK"


@pytest.fixture
def exchange(site, hook):
    controller = Controller(box := Exchange(), "127.0.0.1", free_port(), auth_require_tls=False)
    controller.start()
    site.apply(f"""
        [settings]
        smtp_url = "smtp://127.0.0.1:{controller.port}"
        email_from = "desk@example.com"
        smtp_token_url = "{hook.url}/token"
        smtp_client_id = "app"
        smtp_client_secret_env = "SECRET"
    """)
    yield box
    controller.stop()


def press_email_test():
    return visitor("admin").post("/admin/test-email/", follow=True).text


@pytest.mark.filterwarnings("ignore:Session.login_data is deprecated")
def test_a_routines_approvers_are_mailed_of_its_call_and_its_user_too_of_its_stop(exchange, hook, site, clerk, model):
    hook.script(json_response({"access_token": TOKEN}))
    site.apply("""
        groups.finance.notify_by_email = true
        users.clerk.email = "clerk@example.com"
        routines.morning = { user = "clerk", prompt = "Look.", approvers = "finance" }
    """)
    model.script(calls(("refund", REFUND)))
    clerk.ok("POST", "/routines/morning/runs")
    until(lambda: len(exchange.mails) == 1)
    with writing():
        timers.stop(Timer.objects.get(), timers.NO_ASSISTANT)
    until(lambda: len(exchange.mails) == 3)
    sent = [(*each.rcpt_tos, b"read why" in each.content) for each in exchange.mails]
    assert sorted(sent) == [("clerk@example.com", True), ("signer@example.com", False), ("signer@example.com", True)]


def test_mail_is_sent_with_a_token_in_place_of_a_password(exchange, hook):
    hook.script(*[json_response({"error": "invalid_client"}, 401)] * 2)
    hook.script(json_response({"access_token": "lacks-the-permission"}), json_response({"access_token": TOKEN}))
    for outcome in ("invalid_client", "535", "The mail server took a test", "The mail server took a test"):
        assert outcome in press_email_test()
    assert parse_qs(hook.requests[1].raw.decode()) == {
        "grant_type": ["client_credentials"],
        "client_id": ["app"],
        "client_secret": [SECRET],
        "scope": ["https://outlook.office365.com/.default"],
    }
    assert (len(hook.requests), len(exchange.mails)) == (4, 2)


@pytest.mark.parametrize("key", ["smtp_url", "smtp_token_url"])
def test_the_client_secret_goes_with_either_address(exchange, hook, site, key):
    site.apply(f"[settings]\n{key} = {json.dumps(getattr(Settings.objects.get(), key) + '/')}")
    assert "needs a client secret" in press_email_test()
    assert not hook.requests


def test_the_form_asks_for_the_client_secret_again_with_a_new_address(exchange):
    stored = Settings.objects.get()
    form = {name: value for name, value in model_to_dict(stored).items() if value} | {"smtp_url": f"{stored.smtp_url}/"}
    admin, page = visitor("admin"), f"/admin/catalog/settings/{stored.pk}/change/"
    assert "a new address needs it again" in admin.post(page, form).text
    assert admin.post(page, form | {"client_secret": "another"}).status_code == 302
    assert admin.post(page, form | {"approval_hours": 3}).status_code == 302
    assert Settings.objects.get().smtp_client_secret == "another"
