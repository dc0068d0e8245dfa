"""The API for the inbox: the calls that wait for one's signature, one's own that wait, and those one has decided."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Left
from django.utils.translation import gettext as _
from ninja import Body, Query, Router
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from agents.text import shorten
from chatapp.accounts.authentication import ApiRequest
from chatapp.accounts.models import Scope, User
from chatapp.api.calls import CallIds, shape_for
from chatapp.api.conversations import Accepted
from chatapp.api.schemas import Cleaned
from chatapp.audit.versions import Config, current_config
from chatapp.calls.deciding import comments, inboxes
from chatapp.calls.display import damaged, shapes
from chatapp.calls.display.shaping import comment_shape
from chatapp.calls.judging.signers import represented_by
from chatapp.calls.loading import for_showing
from chatapp.calls.models import Batch, CallStatus, Comment, ToolCall
from chatapp.catalog import cached
from chatapp.catalog.built_ins import translated_title
from chatapp.common.errors import Invalid
from chatapp.common.numbers import read_number
from chatapp.common.visible import visible
from chatapp.conversations.display.listing import bad_cursor
from chatapp.conversations.models import Conversation
from chatapp.db.transactions import writing
from chatapp.db.unreadable import load_each

PAGE = 1000
MESSAGE_CHARACTERS = 2000  # each call of a batch repeats them

Text = Annotated[str, Field(max_length=200), Cleaned]

router = Router(tags=["tool calls"])


class Filters(BaseModel):
    decided: bool = False  # what one has decided, the latest first
    own: bool = False  # one's own calls that wait for a decision or an answer, and those one sent on as an approver
    questioned: bool = (
        False  # with `own`: only those with an open question, from their tool or in their batch's comments
    )
    conversation: UUID | None = None  # with `own`: only those of this conversation
    failed: bool = False  # what one has signed and has failed, until that is marked as seen
    user: Text = ""
    tool: Text = ""
    status: CallStatus | None = None
    q: Text = ""  # in the arguments
    cursor: Text = ""
    limit: int = Field(PAGE, ge=1, le=PAGE)


class Item(TypedDict):
    id: str
    status: str
    at: str  # when it began to wait, or when one decided it
    user: str
    name: str
    message: str  # its user's, which led to it
    earlier_message: str
    cut: bool  # those two are shortened, and whole in the call's context
    call: shapes.ToolCall
    batch_comments: list[shapes.Comment]  # about all rows, and stored on one that is not on this page


class ToolName(TypedDict):
    name: str
    title: str


class Inbox(TypedDict):
    count: int
    items: list[Item]
    next: str | None
    users: list[str]  # by which it can be filtered. These two come with the first page.
    tools: list[ToolName]


@router.get("/approvals", response=Inbox)
def inbox(request: ApiRequest, filters: Query[Filters]) -> Inbox:
    """The calls that wait for one's countersignature, or for one as a routine's approver, the oldest first.

    `next` is a `cursor`.
    """
    request.auth.require(Scope.CHAT if filters.own else Scope.APPROVE)
    config, user = current_config(), request.auth.user
    listed = listed_for(config, user, filters)
    if not request.auth.allows(Scope.CHAT):
        listed = listed.exclude(user=user)
    if not request.auth.allows(Scope.APPROVE):
        listed = listed.filter(user=user)
    found = narrowed(listed, filters)
    items, more = page_of(config, user, in_order(found, user, filters), filters)
    kinds = set() if filters.cursor else set(listed.order_by().values_list("user", "name", "title").distinct())
    titles = {name: visible(translated_title(title)) for _user, name, title in sorted(kinds)}
    return {
        "count": found.count() if more or filters.cursor else len(items),
        "items": items,
        "next": f"{items[-1]['at']}_{items[-1]['id']}".replace("+00:00", "Z") if more and items else None,
        "users": sorted({cached.user(config, user_id).username for user_id, *_tool in kinds}),
        "tools": [{"name": name, "title": title} for name, title in sorted(titles.items())],
    }


def listed_for(config: Config, user: User, filters: Filters) -> QuerySet[ToolCall]:
    if filters.own + filters.failed + filters.decided > 1:
        raise Invalid(_("Give only one of “own”, “decided” and “failed”."))
    if filters.own:
        own = inboxes.own_calls(user.pk)
        if filters.conversation:
            own = own.filter(conversation_id=filters.conversation)
        return with_question(own, user) if filters.questioned else own
    if filters.failed:
        return ToolCall.objects.filter(pk__in=inboxes.unseen_failures(user.pk).values("call"))
    if filters.decided:
        deleted = Conversation.objects.filter(pk=OuterRef("conversation_id"), user=user, deleted_at__isnull=False)
        return ToolCall.objects.filter(~Exists(deleted), pk__in=user.approval_set.values("call"))
    return inboxes.calls_to_sign(user.pk, represented_by(config, user.pk))


def with_question(calls: QuerySet[ToolCall], user: User) -> QuerySet[ToolCall]:
    answers = Comment.objects.filter(call__batch=OuterRef("call__batch"), user=user, pk__gt=OuterRef("pk"))
    questions = Comment.objects.filter(~Exists(answers), call=OuterRef("pk")).exclude(user=user)
    on_all = Comment.objects.filter(
        ~Exists(answers), call__batch=OuterRef("batch"), call__name=OuterRef("name"), text__startswith=comments.ALL_ROWS
    )
    left = on_all.exclude(user=user).exclude(call__in=calls.values("pk"))  # the first row that is listed counts for it
    earlier = calls.filter(batch=OuterRef("batch"), name=OuterRef("name"), position__lt=OuterRef("position"))
    return calls.filter(
        Q(Exists(questions), comment_count__gt=0) | Q(Exists(left), ~Exists(earlier)) | Q(is_asking=True)
    )


def narrowed(calls: QuerySet[ToolCall], filters: Filters) -> QuerySet[ToolCall]:
    wanted = {"user__username__iexact": filters.user, "name": filters.tool, "status": filters.status}
    calls = calls.filter(**{lookup: value for lookup, value in wanted.items() if value})
    return calls.filter(in_arguments(words)) if (words := filters.q.strip()) else calls


def in_arguments(words: str) -> Q:
    """Matches what a card shows. The stored JSON has 1,250.50 as 1250.5, and a backslash before each quote."""
    found = Q(arguments__icontains=words) | Q(arguments__icontains=json.dumps(words, ensure_ascii=False)[1:-1])
    with suppress(ValidationError):
        if "e" not in (number := read_number(words).lower()):
            whole, _point, fraction = number.partition(".")
            ending = rf"\.{digits}0*" if (digits := fraction.rstrip("0")) else r"(\.0+)?"
            found |= Q(arguments__regex=rf"[^0-9.]{whole}{ending}[^0-9.]")
    return found


def in_order(calls: QuerySet[ToolCall], user: User, filters: Filters) -> QuerySet[ToolCall]:
    """The calls in the inbox's order, from the cursor on."""
    column, beyond, sign = ("decided_at", "lt", "-") if filters.decided else ("asked_at", "gt", "")
    if filters.decided:
        latest = user.approval_set.filter(call=OuterRef("pk")).order_by("-id").values("created_at")[:1]
        calls = calls.annotate(decided_at=latest)
    if filters.cursor:
        try:
            time, _between, pk = filters.cursor.partition("_")
            at, last = datetime.fromisoformat(time).astimezone(UTC), UUID(pk)
        except (ValueError, OverflowError):
            raise bad_cursor() from None
        calls = calls.filter(Q(**{f"{column}__{beyond}": at}) | Q(**{column: at, f"pk__{beyond}": last}))
    return calls.order_by(sign + column, f"{sign}pk")


def page_of(config: Config, reader: User, ordered: QuerySet[ToolCall], filters: Filters) -> tuple[list[Item], bool]:
    """A page of the inbox, and whether more follow.

    A call that cannot be read gets a stand-in, so that the others can be decided.
    """
    times = dict(ordered.values_list("pk", "decided_at" if filters.decided else "asked_at")[: filters.limit + 1])

    def damaged_item(pk: UUID) -> Item:
        [item] = items_of(config, reader, [damaged.stand_in(pk)])
        item["at"] = times[pk].isoformat()
        return item

    items = load_each(
        list(times)[: filters.limit],
        lambda ids: items_of(config, reader, list(ordered.filter(pk__in=ids))),
        damaged_item,
    )
    return items, len(times) > filters.limit


def time_of(call: ToolCall) -> datetime:
    return getattr(call, "decided_at", call.asked_at)


def items_of(config: Config, reader: User, calls: list[ToolCall]) -> list[Item]:
    batches: Any = Batch.objects.filter(pk__in={call.batch_id for call in calls})
    starts = (Left(name, MESSAGE_CHARACTERS + 1) for name in ("context", "earlier_context"))
    contexts: dict[UUID, list[str]] = {pk: texts for pk, *texts in batches.values_list("pk", *starts)}
    shown = {
        pk: [visible(shorten(text, MESSAGE_CHARACTERS), line_ends=False) for text in texts]
        for pk, texts in contexts.items()
    }
    items: list[Item] = []
    batch_comments = comments.from_other_rows(config, reader, calls)
    for call in for_showing(config, [call for call in calls if call.batch_id in contexts]):  # unless just purged
        user, (message, earlier) = cached.user(config, call.user_id), shown[call.batch_id]
        items.append(
            {
                "id": str(call.id),
                "status": call.status,
                "at": time_of(call).isoformat(),
                "user": user.username,
                "name": user.name,
                "message": message,
                "earlier_message": earlier,
                "cut": max(map(len, contexts[call.batch_id])) > MESSAGE_CHARACTERS,
                "call": shape_for(reader, call),
                "batch_comments": list(map(comment_shape, batch_comments.get(call.id, ()))),
            }
        )
    return items


@router.post("/approvals/seen", response=Accepted)
def mark_seen(request: ApiRequest, body: Body[CallIds]) -> Accepted:
    """Takes these calls off the list of those that one has signed and that have failed."""
    request.auth.require(Scope.APPROVE)
    with writing():
        inboxes.unseen_failures(request.auth.user.pk).filter(call__in=body.calls).delete()
        inboxes.recount([request.auth.user.pk])
    return {}
