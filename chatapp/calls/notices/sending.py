"""Sends the notices that are due, and tries again those that fail."""

import asyncio
import hmac
import json
import logging
import time
from collections import defaultdict
from datetime import datetime, timedelta
from smtplib import SMTPException, SMTPRecipientsRefused
from uuid import UUID

import httpx
from django.conf import settings
from django.core import mail
from django.db.models import QuerySet
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from agents import http
from agents.text import clean, mask, shorten
from chatapp.accounts.models import Group, User
from chatapp.audit.chain import SYSTEM, Act, lock, record_all
from chatapp.audit.versions import current_config
from chatapp.calls.judging.signers import people_of
from chatapp.calls.models import Notification
from chatapp.calls.notices.occasions import still_holds
from chatapp.calls.notices.wording import Notice, letter_of, link_of, sentence_of
from chatapp.catalog.models import Settings
from chatapp.db.queries import prepared_count
from chatapp.db.threads import in_thread
from chatapp.db.transactions import writing

logger = logging.getLogger(__name__)

SECONDS = 20
WAITS = [timedelta(minutes=minutes) for minutes in (1, 5, 30, 120)]
NOTICES_AT_ONCE = 50
UNREAD = ("call__raw_arguments", "call__arguments", "call__original_arguments", "call__result", "call__preview")


def take_due() -> list[Notice]:
    """Each is put off before it is tried, so another node, or a crash, leads to a later try and not a double one."""
    if not count_due(timezone.now()):
        return []
    notices, unsent = defaultdict[UUID, Notice](list), Notification.objects.exclude(due_at=None)
    with writing():
        lock()  # so that no notice is split between two nodes
        due = Notification.objects.filter(due_at__lte=timezone.now()).values_list("notice_id", flat=True).distinct()
        taken, outdated = unsent.filter(notice_id__in=list(due[:NOTICES_AT_ONCE])), list[Notification]()
        for each in taken.select_related("group", "user", "call__user").defer(*UNREAD).order_by("pk"):
            (notices[each.notice_id] if still_holds(each) else outdated).append(each)
        unsent.filter(pk__in=[each.pk for each in outdated]).update(due_at=None)
        for notice_id, (first, *_rest) in notices.items():
            next_try = timezone.now() + WAITS[first.attempts] if first.attempts < len(WAITS) else None
            unsent.filter(notice_id=notice_id).update(due_at=next_try, attempts=first.attempts + 1)
    return list(notices.values())


@prepared_count
def count_due(now: datetime) -> QuerySet[Notification, int]:
    return Notification.objects.filter(due_at__lte=now).values_list("pk", flat=True)


async def send_due() -> None:
    await asyncio.gather(*map(send, await in_thread(take_due)))


async def send(notice: Notice) -> None:
    group, channel, fault = notice[0].group or Group(), notice[0].channel, ""
    try:
        if channel == "webhook":
            await post(group, notice)
        else:
            await asyncio.to_thread(deliver, await in_thread(emails, notice))
    except (OSError, SMTPException, httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        fault = shorten(clean(mask(f"{type(error).__name__}: {error}", [group.webhook_url, group.webhook_secret])), 300)
        logger.warning("The %s for %s failed: %s", channel, group.name or f"user {notice[0].user_id}", fault)
    await in_thread(note_attempt, notice, fault)


@writing()
def note_attempt(notice: Notice, fault: str) -> None:
    lock()  # a purge takes it before it deletes notifications
    rows = Notification.objects.filter(pk__in=[each.pk for each in notice])
    rows.update(fault=fault, **({} if fault else {"due_at": None}))
    action = "call.not_notified" if fault else "call.notified"
    first = notice[0]
    whom = {"group": first.group} if first.group else {"user": first.user}
    facts = {"topic": first.topic, **whom, "channel": first.channel, "fault": fault}
    record_all([Act(SYSTEM, action, str(each.call), each.call.about, facts) for each in notice])


async def post(group: Group, notice: Notice) -> None:
    sentence, link = sentence_of(notice), link_of(notice)
    escaped = sentence.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")  # Slack's markup
    body, at = json.dumps({"text": f"{escaped}: {link}"}), int(time.time())
    signature = hmac.new(group.webhook_secret.encode(), f"{at}.{body}".encode(), "sha256").hexdigest()
    headers = {"Content-Type": "application/json", "Countersign-Signature": f"t={at},v1={signature}"}
    request = http.client(keep_alive=False).stream("POST", group.webhook_url, content=body, headers=headers)
    async with asyncio.timeout(SECONDS), request as response:
        if not response.is_success:
            raise OSError(f"HTTP {response.status_code}")


def emails(notice: Notice) -> list[mail.EmailMessage]:
    """One for each person, in their language, so that none learns another's address."""
    if not (server := Settings.objects.get()).smtp_url:
        raise OSError(_("No mail server is set, under Settings."))
    if not (people := [person for person in recipients(notice) if person.email]):
        raise OSError(_("No signer has an email address."))
    connection, messages = mail.get_connection(timeout=SECONDS, **server.smtp_options()), []
    for person in people:
        with translation.override(person.language or settings.LANGUAGE_CODE):
            subject, text = sentence_of(notice), letter_of(notice)
        messages.append(mail.EmailMessage(subject, text, server.email_from, [person.email], connection=connection))
    return messages


def recipients(notice: Notice) -> list[User]:
    """Of a group, those who could sign one of the calls, with their delegates."""
    if not (group := notice[0].group):
        return list(filter(None, [notice[0].user]))
    done = [
        {each.call.user_id, *(pk for need in each.call.needs for pair in need["signed"] for pk in pair)}
        for each in notice
    ]
    return list(User.objects.filter(pk__in=people_of(current_config(), group.name) - set.intersection(*done)))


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
