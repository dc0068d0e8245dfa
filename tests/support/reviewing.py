"""What a reviewer or an administrator does in the pages, without a browser."""

from datetime import timedelta

from django.apps import apps
from django.db import models, transaction
from lxml import html

from chatapp.calls.judging import totals
from chatapp.calls.models import Series
from chatapp.catalog.models import Tool
from tests.support.peers import DROP, Response
from tests.support.site import REFUND
from tests.support.streams import answer, calls


def find(page, xpath):
    return html.fromstring(page.text).xpath(xpath)


def texts(page, xpath):
    return [" ".join(each.text_content().split()) for each in find(page, xpath)]


def alert(page):
    return " ".join(texts(page, "//*[@role='alert' or contains(@class, 'errorlist')][not(ancestor::template)]"))


def status(page):
    return " ".join(texts(page, "//p[@role='status'] | //ul[@class='messagelist']"))


def press(browser, page, label, **typed):
    """Sends the form of the first button with this label, as the page has it, and gives the page that follows."""
    button = find(page, f"//button[normalize-space()='{label}']")[0]
    form = next(button.iterancestors("form"))
    data = {name: value or "" for name, value in form.fields.items()} | {button.get("name"): button.get("value", "")}
    send = browser.post if form.method == "POST" else browser.get
    return send(form.action or page.request["PATH_INFO"], data | typed, follow=True)


def leave_unknown(client, site):
    """A conversation whose one call was cut off."""
    site.service.script(Response([b"{", DROP]))
    site.model.script(calls(("refund", REFUND)), answer())
    return client.ask().approve().rest()


@transaction.atomic
def backdate(days):
    """Moves all that has happened in conversations into the past. What waits does not expire."""
    totals.lock(Tool.objects.values_list("pk", flat=True))  # or the sweep may be summing the old times
    Series.objects.all().delete()
    for model in (each for app in ("conversations", "calls") for each in apps.get_app_config(app).get_models()):
        for field in model._meta.fields:
            if isinstance(field, models.DateTimeField) and field.name not in ("expires_at", "lease_until"):
                model.objects.update(**{field.name: models.F(field.name) - timedelta(days)})
