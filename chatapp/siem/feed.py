"""The feed: a reviewer's program asks for the entries after the last one that it has."""

from datetime import timedelta
from typing import TypedDict

from django.db.models import F, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from chatapp.audit import chain
from chatapp.audit.models import Entry
from chatapp.catalog.models import Settings
from chatapp.common.errors import Conflict
from chatapp.db.transactions import writing
from chatapp.review.access import Viewer
from chatapp.siem import disclosure
from chatapp.siem.items import Item, items_of, record_end
from chatapp.siem.models import Disclosure
from evidence.heads import RESTORED

READ = "review.read_feed"
NOTED_EVERY = timedelta(days=1)
MAX_ITEMS = 1000
MAX_CONTENT_CHARACTERS = 4_000_000  # a page ends with the item that passes this
MAX_SCANNED = 50_000  # entries that one page looks through for those that a limited reviewer may see


class Page(TypedDict):
    items: list[Item]
    next: int
    more: bool
    checkpoint: str | None
    with_content: bool


def page_after(viewer: Viewer, after: int, limit: int) -> Page:
    disclosed = disclosure.for_address(Settings.objects.get())
    restore = Entry.objects.filter(action=RESTORED).only("number", "at").order_by("at").last()
    if restore and after >= restore.number and has_missed(viewer, restore):
        words = _("A backup was restored, and entries from %(first)s on are new. Ask again with after=%(after)s.")
        raise Conflict(words % {"first": restore.number, "after": restore.number - 1})
    note_reader(viewer, disclosed, restore)
    if after > (end := record_end()).number:
        words = _("The record ends at entry %(last)s, before %(after)s. It was restored from a backup, or cut short.")
        raise Conflict(words % {"last": end.number, "after": after})
    entries = Entry.objects.all()
    if viewer.limited:  # the sum keeps the planner off the index of owners, with which it would sort all of theirs
        entries = entries.alias(user=F("owner") + 0).filter(user__in=viewer.users.values("pk"))
    items, characters, last = list[Item](), 0, min(end.number, after + MAX_SCANNED)
    for item in items_of(entries, after, last, with_content=bool(disclosed)):
        items.append(item)
        characters += len(item.get("content", "")) + len(item.get("result", ""))
        if len(items) == limit or characters > MAX_CONTENT_CHARACTERS:
            last = item["number"]
            break
    return Page(items=items, next=last, more=last < end.number, checkpoint=end.checkpoint, with_content=bool(disclosed))


def has_missed(viewer: Viewer, restore: Entry) -> bool:
    """Whether its token may have read on past the backup, and has not read since. The lost numbers are used again."""
    token = viewer.credential.token  # no session outlasts a restore
    reads = Entry.objects.filter(subject=subject_of(viewer), number__gt=restore.number)
    return bool(token and token.created_at < restore.at and not reads.exists())


def subject_of(viewer: Viewer) -> str:
    return f"feed, by {viewer.credential}"


def recent_reads() -> QuerySet[Entry]:
    return Entry.objects.filter(action=READ, at__gt=timezone.now() - NOTED_EVERY, erased_by=None)


def note_reader(viewer: Viewer, disclosed: Disclosure | None, restore: Entry | None) -> None:
    """Records a read: once a day for each token or session, and again after a restore or once content is turned on."""
    since = max(disclosed.entry if disclosed else 0, restore.number if restore else 0)
    noted = recent_reads().filter(subject=(subject := subject_of(viewer)), number__gt=since)
    if not noted.exists():
        with writing():
            chain.lock()
            if not noted.exists():
                viewer.note(READ, subject, content=bool(disclosed))
