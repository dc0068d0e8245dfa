"""Tells signers that a call waits, by email and webhook. Each says who asks and where to look, and no more."""

import asyncio
import hmac
import json
import logging
import time
from datetime import timedelta
from smtplib import SMTPException, SMTPRecipientsRefused

import httpx
from django.conf import settings
from django.core import mail
from django.db import transaction
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from agents import http
from agents.text import clean, mask, shorten
from agents.tools.arguments import digest
from chatapp.accounts.models import Group
from chatapp.audit.chain import SYSTEM, lock, record
from chatapp.catalog.models import Settings
from chatapp.conversations.models import CallStatus, Notification, ToolCall
from chatapp.db.threads import in_thread
from chatapp.db.transactions import lock_available, writing
from chatapp.turns.judging import signers

logger = logging.getLogger(__name__)

SECONDS = 20
WAITS = [timedelta(minutes=minutes) for minutes in (1, 5, 30, 120)]
BATCH = 20


def ask_signers(call: ToolCall) -> None:
    """In the transaction that moves the call, so that a crash loses no notification."""
    groups = Group.objects.filter(name__in=call.approvers)
    call.asked_groups.set(groups)
    for group in groups.filter(name__in=call.awaited) if call.status == CallStatus.AWAITING_COUNTERSIGN else ():
        occasion = digest([call.digest, call.approvals.filter(group=group).count()])  # a signature can lapse
        for channel in group.channels:
            Notification.objects.get_or_create(call=call, group=group, channel=channel, digest=occasion)


def take_due() -> list[Notification]:
    """Each is put off before it is tried, so another node, or a crash, leads to a later try and not a double one."""
    due = Notification.objects.filter(due_at__lte=timezone.now())
    if not due.exists():
        return []
    with writing():
        # It takes no other lock first, so it must wait for none of these.
        needless = lock_available(due.exclude(call__status=CallStatus.AWAITING_COUNTERSIGN))
        Notification.objects.filter(pk__in=needless).update(due_at=None)
        wanted = lock_available(due.filter(call__status=CallStatus.AWAITING_COUNTERSIGN)[:BATCH])
        taken = list(Notification.objects.filter(pk__in=wanted).select_related("group", "call__conversation__user"))
        for each in taken:
            each.due_at = timezone.now() + WAITS[each.attempts] if each.attempts < len(WAITS) else None
            each.attempts += 1
            each.save()
    return taken


async def send_due() -> None:
    await asyncio.gather(*map(send, await in_thread(take_due)))


async def send(notification: Notification) -> None:
    group, fault = notification.group, ""
    try:
        if notification.channel == "webhook":
            await post(notification)
        else:
            await asyncio.to_thread(deliver, await in_thread(emails, notification))
    except (OSError, SMTPException, httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        fault = shorten(clean(mask(f"{type(error).__name__}: {error}", [group.webhook_url, group.webhook_secret])), 300)
        logger.warning("The %s for %s failed: %s", notification.channel, group, fault)
    await in_thread(settle, notification, fault)


@transaction.atomic
def settle(notification: Notification, fault: str) -> None:
    lock()  # a purge takes it before it deletes notifications
    Notification.objects.filter(pk=notification.pk).update(fault=fault, **({} if fault else {"due_at": None}))
    call = notification.call
    facts = {"group": notification.group, "channel": notification.channel, "fault": fault}
    record(SYSTEM, "call.not_notified" if fault else "call.notified", str(call), call.conversation.about, **facts)


def words(notification: Notification) -> tuple[str, str]:
    call = notification.call
    names = {"user": call.conversation.user.username, "group": notification.group.name, "tool": call.title}
    sentence = _("%(user)s asks %(group)s to countersign “%(tool)s”") % names
    return " ".join(sentence.split()), (settings.PUBLIC_URL or settings.SERVED_AT) + reverse("approvals")


async def post(notification: Notification) -> None:
    group, (sentence, link) = notification.group, words(notification)
    escaped = sentence.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")  # Slack's markup
    body, at = json.dumps({"text": f"{escaped}: {link}"}), int(time.time())
    signature = hmac.new(group.webhook_secret.encode(), f"{at}.{body}".encode(), "sha256").hexdigest()
    headers = {"Content-Type": "application/json", "Countersign-Signature": f"t={at},v1={signature}"}
    request = http.client(keep_alive=False).stream("POST", group.webhook_url, content=body, headers=headers)
    async with asyncio.timeout(SECONDS), request as response:
        if not response.is_success:
            raise OSError(f"HTTP {response.status_code}")


def emails(notification: Notification) -> list[mail.EmailMessage]:
    """One for each signer, so that none learns another's address."""
    server, (sentence, link) = Settings.objects.get(), words(notification)
    if not server.smtp_url:
        raise OSError(_("No mail server is set, under Settings."))
    connection = mail.get_connection(timeout=SECONDS, **server.smtp_options())
    addresses = (
        signers(notification.group, notification.call.conversation.user)
        .exclude(email="")
        .values_list("email", flat=True)
    )
    if not addresses:
        raise OSError(_("No signer has an email address."))
    text = _("%(sentence)s.\n\nSign in to read it and decide:\n%(link)s\n") % {"sentence": sentence, "link": link}
    return [
        mail.EmailMessage(sentence, text, server.email_from, [address], connection=connection) for address in addresses
    ]


def deliver(messages: list[mail.EmailMessage]) -> None:
    """One address that the server refuses must not keep the others from being told, or have them told again."""
    refused = []
    for message in messages:
        try:
            message.send()
        except SMTPRecipientsRefused as error:
            refused.append(error)
    if refused and len(refused) == len(messages):
        raise refused[0]
