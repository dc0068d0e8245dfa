"""Tells a routine's user and approvers that it has been stopped: by email, and by the approvers' webhook."""

import asyncio
import logging
from datetime import datetime

from django.conf import settings
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from agents.text import one_line
from chatapp.audit import chain
from chatapp.calls.notices import mail, webhooks
from chatapp.calls.notices.sending import NOTICES_AT_ONCE, WAITS
from chatapp.catalog.models import Settings
from chatapp.common.addresses import address_of
from chatapp.db.queries import prepared
from chatapp.db.threads import in_thread
from chatapp.db.transactions import writing
from chatapp.routines.models import Routine, Timer
from chatapp.routines.runs import timers_with_routines

logger = logging.getLogger(__name__)


async def send_due() -> None:
    await asyncio.gather(*map(send, await in_thread(take_due)))


@prepared
def due_by(now: datetime) -> QuerySet[Timer, int]:
    return Timer.objects.filter(alert_at__lte=now).values_list("pk", flat=True)[:NOTICES_AT_ONCE]


def take_due() -> list[Timer]:
    """Claims the alerts that are due.

    Each is put off before it is tried, so another node, or a crash, leads to a later try and not a double one.
    """
    if not due_by(timezone.now()):
        return []
    with writing():
        chain.lock()
        taken = list(timers_with_routines().filter(pk__in=due_by(now := timezone.now())))
        for timer in taken:
            timer.alert_at = now + WAITS[timer.alert_attempts] if timer.alert_attempts < len(WAITS) else None
            timer.alert_attempts += 1
            timer.save()
    return taken


async def send(timer: Timer) -> None:
    routine, faults = timer.routine, {}
    if "webhook" not in timer.alerted and routine.approvers and routine.approvers.webhook_url:
        faults["webhook"] = await webhooks.post(routine.approvers, sentence_of(routine), link())
    server = await in_thread(Settings.objects.get)
    if "email" not in timer.alerted and server.smtp_url and (written := await in_thread(letters, routine)):
        faults["email"] = await mail.send(server, written)
    await in_thread(note_attempt, timer, faults)


def sentence_of(routine: Routine) -> str:
    """Says that the routine has been stopped. It leaves out why, which can quote a conversation."""
    words = _("The routine “%(routine)s” has been stopped, and will not run until someone resumes it")
    return one_line(words % {"routine": routine})


def link() -> str:
    return address_of(reverse("routines"))


def letters(routine: Routine) -> list[mail.Letter]:
    group, written = routine.approvers, []
    for person in {routine.user, *(group.members.all() if group and group.notify_by_email else ())}:
        if person.is_active and person.email:
            with translation.override(person.language or settings.LANGUAGE_CODE):
                names = {"sentence": sentence_of(routine), "link": link()}
                text = _("%(sentence)s.\n\nSign in to read why:\n%(link)s\n") % names
            written.append(mail.Letter(person.email, names["sentence"], text))
    return written


@writing()
def note_attempt(timer: Timer, faults: dict[str, str]) -> None:
    chain.lock()
    alerted = [*timer.alerted, *(channel for channel, fault in faults.items() if not fault)]
    same = Timer.objects.filter(pk=timer.pk, stopped_at=timer.stopped_at)
    same.update(alerted=alerted, **({} if any(faults.values()) else {"alert_at": None}))
    for channel, fault in faults.items():
        if fault:
            logger.warning("The %s about routine %s failed: %s", channel, timer.pk, fault)
        action = "routine.not_notified" if fault else "routine.notified"
        chain.record(chain.SYSTEM, action, timer.routine.subject, timer.routine.about, channel=channel)
