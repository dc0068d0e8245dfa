"""A user's conversations as a list: by recency, by a search, the deleted ones, or those shared with them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Count, Max, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce
from django.utils.translation import gettext as _
from typing_extensions import TypedDict

from chatapp.accounts.models import User
from chatapp.common.errors import Invalid
from chatapp.conversations import search
from chatapp.conversations.access import conversations_of, readable_conversation, shared_with
from chatapp.conversations.display import reader_view, shapes
from chatapp.conversations.display.snapshots import summary
from chatapp.conversations.models import LIVE, Conversation, SearchEntry, Turn

PAGE, FOUND_A_PAGE = 50, 20


class Page(TypedDict):
    items: Sequence[shapes.Found | shapes.Deleted | shapes.Summary]
    next: str | None


def live_state() -> Subquery:
    return Subquery(Turn.objects.filter(conversation=OuterRef("pk"), state__in=LIVE).values("state"))


def recent(user: User, cursor: str, *, archived: bool) -> Page:
    """A page of the user's conversations: the pinned, then the latest.

    A cursor is a place in the order, so a page follows on from the last whatever has changed meanwhile.
    """
    conversations = conversations_of(user).filter(archived__in=[archived]).order_by("-pinned", "-updated_at", "id")
    rows = conversations.filter(after(cursor)).annotate(state=live_state())[: PAGE + 1]
    items = [summary(each, each.state) for each in rows]
    page = page_of(items, "updated_at")
    if page["next"]:
        page["next"] = f"{items[PAGE - 1]['pinned']:d}_{page['next']}"
    return page


def after(cursor: str) -> Q:
    """The rows after a cursor of `recent`, which is one of `older` with the last row's `pinned` before it."""
    if not cursor:
        return Q()
    flag, _mark, place = cursor.partition("_")
    if not place:
        raise bad_cursor()
    return Q(pinned__lt=flag == "1") | Q(older("updated_at", place), pinned=flag == "1")


def deleted(user: User, cursor: str) -> Page:
    """A page of the conversations that the user can restore, the last to be deleted first."""
    conversations = Conversation.objects.filter(user=user).exclude(deleted_at=None).order_by("-deleted_at", "id")
    items: list[shapes.Deleted] = [
        {**summary(each, None), "deleted_at": each.deleted_at.isoformat()}
        for each in conversations.filter(older("deleted_at", cursor))[: PAGE + 1]
        if each.deleted_at
    ]
    return page_of(items, "deleted_at")


def shared(user: User, cursor: str) -> Page:
    """Other people's that the user may read, by last use."""
    conversations = shared_with(user).select_related("user").annotate(state=live_state()).order_by("-updated_at", "id")
    items = [
        reader_view.summary(summary(each, each.state), each.user.username)
        for each in conversations.filter(older("updated_at", cursor))[: PAGE + 1]
    ]
    return page_of(items, "updated_at")


def page_of(items: Sequence[Any], column: str) -> Page:
    """The first `PAGE` items and, if there are more, the cursor that `older` reads."""
    if len(items) <= PAGE:
        return {"items": items, "next": None}
    last = items[PAGE - 1]
    return {"items": items[:PAGE], "next": f"{last[column].removesuffix('+00:00')}_{last['id']}"}


def older(column: str, cursor: str) -> Q:
    if not cursor:
        return Q()
    try:
        time, last = cursor.split("_")
        at = datetime.fromisoformat(f"{time}Z")
        return Q((f"{column}__lt", at)) | Q((column, at), id__gt=UUID(last))
    except ValueError:
        raise bad_cursor() from None


def found(user: User, query: str, cursor: str) -> Page:
    """A page of the conversations that a search finds.

    Each conversation comes once: at its latest message that has all the words, or else at its title.
    Archived ones come too, and those that are shared with the user.
    """
    readable = Q(conversation__in=conversations_of(user))
    if sharers := set(shared_with(user).order_by().values_list("user", flat=True).distinct()):
        readable |= Q(conversation__in=shared_with(user))
    hits = search.matching(query, {user.pk, *sharers}).filter(readable)
    entry = Coalesce(Max("id", filter=Q(message__isnull=False)), Max("id"))
    groups = hits.values("conversation").annotate(entry=entry, matches=Count("message", distinct=True))
    rows = groups.filter(entries_before(cursor)).order_by("-entry").values_list("entry", "matches")
    return page_of_entries(user, dict(rows[: FOUND_A_PAGE + 1]), query)


def found_within(user: User, conversation_id: UUID, query: str, cursor: str) -> Page:
    """Each message of one conversation that has all the words, on any branch, the latest first."""
    conversation = readable_conversation(user, conversation_id)
    hits = search.matching(query, conversation.user_id).filter(conversation=conversation).exclude(message=None)
    groups = hits.values("message").annotate(entry=Max("id"))
    ids = groups.filter(entries_before(cursor)).order_by("-entry").values_list("entry", flat=True)
    return page_of_entries(user, dict.fromkeys(ids[: FOUND_A_PAGE + 1], groups.count()), query)


def entries_before(cursor: str) -> Q:
    if cursor and not (cursor.isdecimal() and len(cursor) < 19):
        raise bad_cursor()
    return Q(entry__lt=int(cursor)) if cursor else Q()


def page_of_entries(user: User, matches: dict[int, int], query: str) -> Page:
    """`matches` has the ids of a page of search entries, and of one more if there is, each with its count."""
    ids = list(matches)[:FOUND_A_PAGE]
    entries = SearchEntry.objects.filter(pk__in=ids).select_related("conversation", "message", "call")
    rows = {}
    for each in Conversation.objects.filter(search_entries__in=ids).select_related("user").annotate(state=live_state()):
        row, owner = summary(each, each.state), reader_view.sharer(each, user)
        rows[row["id"]] = reader_view.summary(row, owner) if owner else row
    items: list[shapes.Found] = [
        {
            **rows[str(entry.conversation_id)],
            "message": str(entry.message_id) if entry.message_id else None,
            "extract": search.extract_of(entry, query),
            "matches": matches[entry.pk],
        }
        for entry in entries.order_by("-id")
    ]
    return {"items": items, "next": str(ids[-1]) if len(matches) > FOUND_A_PAGE else None}


def bad_cursor() -> Invalid:
    return Invalid(_("The cursor is not one that this list gave."))
