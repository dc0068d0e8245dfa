"""Reloading the reply to a form sends that form again. Only one that did something is refused as a repeat."""

from datetime import timedelta

import pytest
from django.db.models import F

from chatapp.accounts.models import Token
from chatapp.catalog.models import Tool
from chatapp.webforms.models import Memo
from tests.support.forms import open_form, words_of
from tests.support.pages import visitor

RULE = {"name": "big", "when": "args.amount > 5"}


def reloaded_a_minute_later(page, having, values):
    form = open_form(visitor("admin", enforce_csrf_checks=True), page, having)
    assert form.send(values).status_code == 200
    Memo.objects.update(expires_at=F("expires_at") - timedelta(minutes=1))
    return words_of(form.send(values))


@pytest.mark.parametrize(
    ("page", "having", "values", "words"),
    [
        ("/admin/permissions/rule/add/", "when", RULE | {"when": "args.amout > 5"}, "there is no “amout”"),
        ("/admin/permissions/rule/add/", "when", RULE | {"_preview": "1"}, "It is not saved yet"),
        ("/settings/", "scopes", {"name": "script", "scopes": None}, "This field is required"),
        ("/admin/invite/", "username", {"username": "clerk"}, "clerk"),
        ("/admin/retention/", "days", {"days": 30}, "Days to keep"),
        ("/admin/erasure/", "user", {"user": "clerk"}, "clerk"),
        ("/admin/tester/", "arguments", {"user": "clerk", "arguments": "{}"}, "Policy tester"),
    ],
)
def test_a_form_that_saved_nothing_comes_back_as_it_did(site, page, having, values, words):
    found = reloaded_a_minute_later(page, having, values | {"tool": Tool.objects.get(name="refund").pk})
    assert "already been sent" not in found
    assert words in found


def test_a_form_that_made_a_token_makes_no_second(site):
    assert "already been sent" in reloaded_a_minute_later("/settings/", "scopes", {"name": "script"})
    assert Token.objects.count() == 1
