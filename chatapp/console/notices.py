"""The buttons that send a test notice, to a group's webhook or by email. They use what is saved."""

from asgiref.sync import async_to_sync
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from chatapp.accounts.authentication import from_page
from chatapp.accounts.models import Group
from chatapp.accounts.models.webhooks import WebhookFormat
from chatapp.calls.notices import mail, webhooks
from chatapp.catalog.models import Settings
from chatapp.common.addresses import address_of
from chatapp.common.visible import in_order


@require_POST
def try_webhook(request: HttpRequest, pk: int) -> HttpResponse:
    group = get_object_or_404(Group, pk=pk)
    if not group.webhook_url:
        messages.error(request, _("This group has no webhook."))
    else:
        fault = async_to_sync(webhooks.post)(group, sentence(request), address_of(reverse("approvals")))
        taken = _("The webhook took the test, in the format “%(format)s”. Check that it has appeared.")
        report(request, fault, taken % {"format": WebhookFormat(group.format_in_use).label})
    return redirect("admin:accounts_group_change", pk)


@require_POST
def try_email(request: HttpRequest) -> HttpResponse:
    server = Settings.objects.get()
    to = from_page(request).user.email or server.email_from
    letter = mail.Letter(to, sentence(request), f"{sentence(request)}.\n\n{address_of(reverse('approvals'))}\n")
    taken = _("The mail server took a test for %(address)s. Check that it has arrived.")
    report(request, async_to_sync(mail.send)(server, [letter]), taken % {"address": to})
    return redirect("admin:catalog_settings_change", server.pk)


def sentence(request: HttpRequest) -> str:
    return _("%(user)s is testing Countersign's notices") % {"user": request.user.get_username()}


def report(request: HttpRequest, fault: str, taken: str) -> None:
    if fault:
        messages.error(request, _("The test was not taken: %(fault)s") % {"fault": in_order(fault)})
    else:
        messages.success(request, taken)
