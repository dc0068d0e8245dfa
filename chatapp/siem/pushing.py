"""Pushes the record to the SIEM's address: in order, at least once, and by one node at a time.

    prepare a request ──> take the lease ──> post ──> taken: move the cursor, and go on
                                                 └──> not taken: halve the request, and wait

The cursor moves only after the receiver's answer, so a crash leads to a repeat and never to a gap.
"""

import asyncio
import logging
import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from http import HTTPStatus
from itertools import islice
from typing import Any, NamedTuple

import httpx
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from agents import http
from agents.tools.web.sending import header_secrets
from chatapp.audit.models import Entry
from chatapp.audit.versions import current_config
from chatapp.calls.notices import faults
from chatapp.catalog import cached
from chatapp.catalog.models import Settings
from chatapp.db.threads import Pool, on_thread
from chatapp.db.transactions import writing
from chatapp.db.unreadable import UNREADABLE
from chatapp.events import tasks
from chatapp.siem import disclosure, ocsf
from chatapp.siem.formats import FORMATS, Format
from chatapp.siem.items import Item, items_of, last_number, record_end
from chatapp.siem.models import MAX_ENTRIES, Delivery

logger = logging.getLogger(__name__)

MAX_BYTES = 900_000  # of a request's entries. nginx takes 1 MiB unless it is told otherwise
MAX_REPLY_BYTES = 2**16
LEASE = timedelta(seconds=2 * faults.SECONDS)
FIRST_WAIT, LONGEST_WAIT = timedelta(seconds=5), timedelta(minutes=5)
REST = 2  # after each request, this many times as long as it took to prepare. The chat shares the interpreter's lock

thread = Pool(1)  # of its own, so that a backlog holds up none of the chat's


@dataclass(frozen=True)
class Push:
    settings: Settings
    body: bytes
    count: int  # of its entries
    last: int  # the number of the last
    has_content: bool


class PushResult(NamedTuple):
    fault: str = ""  # empty only if the receiver has taken the request
    status: int | None = None


async def push_due() -> None:
    """Goes on until the receiver has everything, or has failed."""
    while tasks.taking_work():
        begun = time.monotonic()
        if not (taken := await on_thread(thread, take_due)):
            return
        delivery, request = taken
        rest, answer = REST * (time.monotonic() - begun), await post(request)
        if not await on_thread(thread, partial(conclude, delivery, request, answer)):
            return
        await asyncio.sleep(min(rest, 1))


def take_due() -> tuple[Delivery, Push] | None:
    """The next request, under this node's lease. It writes nothing while there is nothing to send."""
    if not (settings := cached.settings(current_config())).siem_url:
        return None
    if not (delivery := Delivery.objects.filter(pk=settings.siem_url).first()):
        with writing():
            delivery = Delivery.objects.get_or_create(pk=settings.siem_url)[0]
    if max(delivery.due_at, delivery.lease_until) > timezone.now() or delivery.cursor >= last_number():
        return None
    try:
        request = prepare(settings, delivery)
    except UNREADABLE:
        fault = _("An entry after %(number)s cannot be read. Verify the record.") % {"number": delivery.cursor}
        update(delivery, **after_failure(delivery, fault))
        return None
    if not (request and update(delivery, lease_until=(lease := timezone.now() + LEASE))):
        return None
    delivery.lease_until = lease
    return delivery, request


def as_read(delivery: Delivery) -> QuerySet[Delivery]:
    """The delivery's row, unless another node has taken a lease since it was read."""
    return Delivery.objects.filter(pk=delivery.pk, cursor=delivery.cursor, lease_until=delivery.lease_until)


@writing()
def update(delivery: Delivery, **fields: Any) -> bool:
    return bool(as_read(delivery).update(**fields))


def prepare(settings: Settings, delivery: Delivery) -> Push | None:
    """The request that reaches the record's end closes with a checkpoint, which so covers all that has been sent."""
    end, form, is_disclosed = record_end(), FORMATS[settings.siem_format], bool(disclosure.for_address(settings))
    items = items_of(Entry.objects.all(), delivery.cursor, end.number, with_content=is_disclosed)
    events, size, last = list[str](), 0, 0
    for item in islice(items, max(1, delivery.size)):
        event = written(item, form, MAX_BYTES if delivery.size else 0)
        if events and size + len(event) > MAX_BYTES:
            break
        events.append(event)
        size, last = size + len(event), item["number"]
    if not (count := len(events)):
        return None
    if last == end.number and end.checkpoint:
        events.append(form.write(ocsf.checkpoint_event(end.checkpoint, end.number, timezone.now())))
    return Push(settings, form.join(events).encode(), count, last, is_disclosed and delivery.size > 0)


def written(item: Item, form: Format, room: int) -> str:
    """An entry in the receiver's format.

    An entry that is too large goes without its content, and says so. The feed has it whole.
    """
    text = form.write(event := ocsf.event_of(item))
    if len(text) <= room or "content" not in item:
        return text
    kept = {name: value for name, value in event["unmapped"].items() if name not in ("content", "result")}
    return form.write(event | {"unmapped": kept | {"content_too_large": True}})


async def post(request: Push) -> PushResult:
    settings, form, status = request.settings, FORMATS[request.settings.siem_format], None
    (headers := httpx.Headers(settings.headers)).setdefault("Content-Type", form.media_type)
    try:
        sending = http.client(keep_alive=False).stream("POST", settings.siem_url, content=request.body, headers=headers)
        async with asyncio.timeout(faults.SECONDS), sending as response:
            status, reply = response.status_code, await http.read_start(response, MAX_REPLY_BYTES)
        if not (response.is_success and form.is_taken(reply)):
            # Administrators read the fault, and a reply can quote what it refuses.
            raise faults.NotTaken(f"HTTP {status} {'' if request.has_content else reply.decode(errors='replace')}")
    except faults.FAULTS as error:
        return PushResult(faults.describe(error, header_secrets(settings.headers)), status)
    return PushResult()


def conclude(delivery: Delivery, request: Push, answer: PushResult) -> bool:
    """Ends the lease, and says whether to go on at once.

    Some receivers hang up on a request that is too large, or call it malformed, so each failure halves the next.
    Only a 413 takes an entry's content from it.
    """
    now, smaller = timezone.now(), request.count // 2
    if not answer.fault:
        size = min(MAX_ENTRIES, delivery.size + delivery.size // 8 + 1)
        mended = {"fault": "", "failures": 0, "failing_since": None}
        return update(delivery, lease_until=now, cursor=request.last, taken_at=now, size=size, **mended)
    if answer.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE and (smaller or request.has_content):
        return update(delivery, lease_until=now, size=smaller)
    update(delivery, lease_until=now, size=max(1, smaller), **after_failure(delivery, answer.fault))
    return False


def after_failure(delivery: Delivery, fault: str) -> dict[str, datetime | str | int]:
    logger.warning("The SIEM has not taken the entries after %s: %s", delivery.cursor, fault)
    now, wait = timezone.now(), min(LONGEST_WAIT, FIRST_WAIT * 2 ** min(delivery.failures, 10))
    since = delivery.failing_since or now
    return {"fault": fault, "failures": delivery.failures + 1, "failing_since": since, "due_at": now + wait}
