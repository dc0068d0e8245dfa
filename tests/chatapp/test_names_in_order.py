"""A name with a right-to-left override cannot turn the words after it, in a page or in a notice."""

import json
import re

import lxml.html

from chatapp.accounts.credentials import issue_token
from chatapp.accounts.models import Group, User
from chatapp.permissions.models import Rule
from tests.support.client import Chat, Client
from tests.support.pages import visitor
from tests.support.passkeys import Passkey
from tests.support.peers import Service
from tests.support.server import until
from tests.support.site import REFUND
from tests.support.streams import answer

ODD = "odd\u2069\u202e"
SHOWN = "odd⟨U+2069⟩⟨U+202E⟩"


def test_pages_show_the_override_in_a_name(site):
    name = json.dumps(ODD)
    site.apply(f'[users.clerk]\nname = {name}\ngroups = ["support", {name}]')
    site.rule("true", name=ODD, approvers=ODD)
    clerk = User.objects.get(username="clerk")
    routine, passkey = clerk.routines.create(name=ODD, prompt="Look.", is_personal=True), Passkey(clerk, ODD).row
    rows = {"routines/routine": routine, "permissions/rule": Rule.objects.get()}
    rows["accounts/group"] = Group.objects.get(name=ODD)
    pages = [("admin", f"/admin/{kind}/{row.pk}/history/") for kind, row in rows.items()]
    pages += [("clerk", f"/settings/{rest}") for rest in ("", "routines", "sign-ins")]
    for username, page in pages:
        shown = lxml.html.fromstring(visitor(username).get(page).text).text_content()
        assert SHOWN in shown, page
        assert "\u202e" not in shown, page
    assert "\u202e" not in visitor("clerk").get(f"/settings/sign-ins/passkeys/{passkey.pk}/remove").text


def test_a_runs_title_shows_the_override_and_still_ends_with_its_time(clerk, site, model):
    name = ODD * 20
    site.apply(f'[routines.{json.dumps(name)}]\nuser = "clerk"\nprompt = "Look."')
    model.script(answer())
    run = Chat(clerk, clerk.ok("POST", f"/routines/{name}/runs")["conversation"]).rest()
    title = run.snapshot()["title"]
    assert title.startswith(SHOWN)
    assert len(title) <= 200
    assert re.search(r" · [\d-]{10} \d\d:\d\d UTC$", title)


def test_a_notice_shows_the_override_in_a_clients_name(server, site, monkeypatch):
    with Service() as hook:
        monkeypatch.setenv("HOOK", hook.url)
        site.apply('[groups.finance]\nwebhook_url_env = "HOOK"\nwebhook_secret_env = "TEST_API_KEY"')
        site.rule("true")
        program = Client(server, issue_token(User.objects.get(username="clerk"), ["tools"], ODD))
        call = program.ok("POST", "/tool-calls", {"tool": "refund", "arguments": REFUND})
        assert site.client("clerk").decide(call).is_success
        assert SHOWN in until(lambda: hook.requests)[0].body["text"]
