"""Tells signers that a call waits, by email and webhook. Each says who asks and where to look, and no more."""

import asyncio
import hmac
import json
import logging
import time
from collections import defaultdict
from datetime import datetime, timedelta
from smtplib import SMTPException, SMTPRecipientsRefused
from typing import Any
from uuid import UUID, uuid4

import httpx
from django.conf import settings
from django.core import mail
from django.db.models import QuerySet
from django.dispatch import receiver
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from agents import http
from agents.text import clean, mask, shorten
from agents.tools.arguments import digest
from chatapp.audit.chain import SYSTEM, Act, lock, record_all
from chatapp.calls.models import CallStatus, Notification
from chatapp.calls.transitions import Saved, calls_saved
from chatapp.catalog import cached
from chatapp.catalog.models import Settings
from chatapp.db.queries import prepared_count
from chatapp.db.rows import insert
from chatapp.db.threads import in_thread
from chatapp.db.transactions import writing

logger = logging.getLogger(__name__)

SECONDS = 20
WAITS = [timedelta(minutes=minutes) for minutes in (1, 5, 30, 120)]
NOTICES_AT_ONCE = 20
UNREAD = ("call__raw_arguments", "call__arguments", "call__original_arguments")


Notice = list[Notification]  # for one group and channel, of the calls that one transaction sent to it


@receiver(calls_saved)
def ask_signers(saved: Saved, **others: Any) -> None:
    """In the transaction that moves the calls, so that a crash loses no notification."""
    groups, wanted = cached.groups_by_name(saved.config), []
    for call in {move.call for move in saved.moves if move.call.status == CallStatus.AWAITING_COUNTERSIGN}:
        for group in filter(None, map(groups.get, call.awaited)):
            signatures = sum(each.group_id == group.pk for each in call.decisions)  # one can lapse
            wanted += [(call.id, group.pk, channel, digest([call.digest, signatures])) for channel in group.channels]
    if not wanted:
        return
    earlier = Notification.objects.filter(call__in={call_id for call_id, *_rest in wanted})
    notice_ids = defaultdict[tuple[int, str], UUID](uuid4)
    insert(
        [
            Notification(
                call_id=call_id, group_id=group, channel=channel, digest=occasion, notice_id=notice_ids[group, channel]
            )
            for call_id, group, channel, occasion in set(wanted)
            - set(earlier.values_list("call", "group", "channel", "digest"))
        ]
    )


def take_due() -> list[Notice]:
    """Each is put off before it is tried, so another node, or a crash, leads to a later try and not a double one."""
    if not count_due(timezone.now()):
        return []
    due, notices = Notification.objects.filter(due_at__lte=timezone.now()), defaultdict[UUID, Notice](list)
    with writing():
        lock()  # so that no notice is split between two nodes
        due.exclude(call__status=CallStatus.AWAITING_COUNTERSIGN).update(due_at=None)
        taken = due.filter(notice_id__in=list(due.values_list("notice_id", flat=True).distinct()[:NOTICES_AT_ONCE]))
        for each in taken.select_related("group", "call__user").defer(*UNREAD):
            notices[each.notice_id].append(each)
        for notice_id, (first, *_rest) in notices.items():
            next_try = timezone.now() + WAITS[first.attempts] if first.attempts < len(WAITS) else None
            due.filter(notice_id=notice_id).update(due_at=next_try, attempts=first.attempts + 1)
    return list(notices.values())


@prepared_count
def count_due(now: datetime) -> QuerySet[Notification, int]:
    return Notification.objects.filter(due_at__lte=now).values_list("pk", flat=True)


async def send_due() -> None:
    await asyncio.gather(*map(send, await in_thread(take_due)))


async def send(notice: Notice) -> None:
    group, channel, fault = notice[0].group, notice[0].channel, ""
    try:
        if channel == "webhook":
            await post(notice)
        else:
            await asyncio.to_thread(deliver, await in_thread(emails, notice))
    except (OSError, SMTPException, httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        fault = shorten(clean(mask(f"{type(error).__name__}: {error}", [group.webhook_url, group.webhook_secret])), 300)
        logger.warning("The %s for %s failed: %s", channel, group, fault)
    await in_thread(note_attempt, notice, fault)


@writing()
def note_attempt(notice: Notice, fault: str) -> None:
    lock()  # a purge takes it before it deletes notifications
    rows = Notification.objects.filter(pk__in=[each.pk for each in notice])
    rows.update(fault=fault, **({} if fault else {"due_at": None}))
    action = "call.not_notified" if fault else "call.notified"
    facts = {"group": notice[0].group, "channel": notice[0].channel, "fault": fault}
    record_all([Act(SYSTEM, action, str(each.call), each.call.about, facts) for each in notice])


def words(notice: Notice) -> tuple[str, str]:
    users, tools = sorted({each.call.user.username for each in notice}), {each.call.title for each in notice}
    names = {"user": ", ".join(users), "group": notice[0].group.name, "tool": min(tools), "count": len(notice)}
    if len(notice) == 1:
        sentence = _("%(user)s asks %(group)s to countersign “%(tool)s”") % names
    elif len(tools) == 1:
        sentence = _("%(user)s asks %(group)s to countersign %(count)s calls of “%(tool)s”") % names
    else:
        sentence = _("%(user)s asks %(group)s to countersign %(count)s calls") % names
    return " ".join(sentence.split()), (settings.PUBLIC_URL or settings.SERVED_AT) + reverse("approvals")


async def post(notice: Notice) -> None:
    group, (sentence, link) = notice[0].group, words(notice)
    escaped = sentence.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")  # Slack's markup
    body, at = json.dumps({"text": f"{escaped}: {link}"}), int(time.time())
    signature = hmac.new(group.webhook_secret.encode(), f"{at}.{body}".encode(), "sha256").hexdigest()
    headers = {"Content-Type": "application/json", "Countersign-Signature": f"t={at},v1={signature}"}
    request = http.client(keep_alive=False).stream("POST", group.webhook_url, content=body, headers=headers)
    async with asyncio.timeout(SECONDS), request as response:
        if not response.is_success:
            raise OSError(f"HTTP {response.status_code}")


def emails(notice: Notice) -> list[mail.EmailMessage]:
    """One for each signer, so that none learns another's address."""
    server, (sentence, link) = Settings.objects.get(), words(notice)
    if not server.smtp_url:
        raise OSError(_("No mail server is set, under Settings."))
    connection = mail.get_connection(timeout=SECONDS, **server.smtp_options())
    signers = notice[0].group.members.filter(is_active=True).exclude(email="")
    addresses = [signer.email for signer in signers if any(each.call.user_id != signer.pk for each in notice)]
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
