"""Sends the notices that are due, and tries again those that fail."""

import asyncio
import logging
from collections import defaultdict
from datetime import datetime, timedelta
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone, translation

from chatapp.accounts.models import Group, User
from chatapp.audit.chain import SYSTEM, Act, lock, record_all
from chatapp.audit.versions import current_config
from chatapp.calls.judging.signers import people_of
from chatapp.calls.models import Notification
from chatapp.calls.notices import mail, webhooks
from chatapp.calls.notices.triggers import still_holds, waits_for_approvers
from chatapp.calls.notices.wording import Notice, letter_of, link_of, sentence_of
from chatapp.catalog.models import Settings
from chatapp.db.queries import prepared_count
from chatapp.db.threads import in_thread
from chatapp.db.transactions import writing

logger = logging.getLogger(__name__)

WAITS = [timedelta(minutes=minutes) for minutes in (1, 5, 30, 120)]
NOTICES_AT_ONCE = 50
UNREAD = ("call__raw_arguments", "call__arguments", "call__original_arguments", "call__result", "call__preview")


def take_due() -> list[Notice]:
    """Claims the notices that are due.

    Each is put off before it is tried, so another node, or a crash, leads to a later try and not a double one.
    """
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
    group, channel = notice[0].group or Group(), notice[0].channel
    if channel == "webhook":
        fault = await webhooks.post(group, sentence_of(notice), link_of(notice))
    else:
        fault = await mail.send(await in_thread(Settings.objects.get), await in_thread(letters, notice))
    if fault:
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


def letters(notice: Notice) -> list[mail.Letter]:
    """A letter for each recipient, in their language. Each has their own, so that none learns another's address."""
    written = []
    for person in recipients(notice):
        if person.email:
            with translation.override(person.language or settings.LANGUAGE_CODE):
                written.append(mail.Letter(person.email, sentence_of(notice), letter_of(notice)))
    return written


def recipients(notice: Notice) -> list[User]:
    """Of a group, those who could sign one of the calls, with their delegates."""
    if not (group := notice[0].group):
        return list(filter(None, [notice[0].user]))
    if any(waits_for_approvers(each.call) for each in notice):
        return list(group.members.filter(is_active=True))
    done = [
        {*each.call.requesters, *(pk for need in each.call.needs for pair in need["signed"] for pk in pair)}
        for each in notice
    ]
    return list(User.objects.filter(pk__in=people_of(current_config(), group.name) - set.intersection(*done)))
