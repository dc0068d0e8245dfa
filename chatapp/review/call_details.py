"""What a reviewer is shown of a call besides its own row. Each function takes the same queries for any number."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, TypedDict
from uuid import UUID

from django.db.models import Prefetch, Q, QuerySet, prefetch_related_objects
from django.db.models.functions import Left

from chatapp.calls import proposals
from chatapp.calls.loading import CONTEXT
from chatapp.calls.models import OPEN, Approval, Assertion, Batch, Comment, Origin, ToolCall
from chatapp.conversations import news
from chatapp.conversations.models import Message

NOT_A_PREVIEW = Q(preview_of=None)


class Decision(TypedDict):
    user: str
    stage: str
    group: str | None
    approved: bool
    reason: str  # with its user's approval, their note for the signers
    at: datetime
    waited_ms: int
    credential: str
    on_behalf_of: str | None
    passkey: bool
    passkey_name: str | None  # at the time
    assertion: str | None
    files: list[dict[str, str]]
    on_earlier_arguments: bool  # they have been edited since
    on_earlier_preview: bool  # the preview has changed since


class SignersContext(TypedDict):
    message: str
    earlier_message: str


class Telling(TypedDict):
    """News of a call that the model was given, and the response that it came before."""

    message: UUID
    text: str


def load(calls: QuerySet[ToolCall]) -> list[ToolCall]:
    """Loads calls with their people, batches, decisions and comments."""
    found = list(calls.select_related("user", "settled_by", "batch").defer(*(f"batch__{name}" for name in CONTEXT)))
    prefetch_related_objects(found, Prefetch("approvals", Approval.objects.select_related("user", "on_behalf_of")))
    signatures = [each for call in found for each in call.decisions if each.assertion_id]
    prefetch_related_objects(signatures, Prefetch("assertion", Assertion.objects.defer("statement")))
    prefetch_related_objects([call for call in found if call.undoes_id], "undoes")
    commented = [call for call in found if call.comment_count]
    prefetch_related_objects(commented, Prefetch("comments", Comment.objects.select_related("user")))
    return found


def kind_of(call: ToolCall) -> str:
    return Origin.PREVIEW.value if call.preview_of_id else Origin.UNDO.value if call.undoes_id else "call"


def serving(call_ids: Collection[UUID]) -> QuerySet[ToolCall]:
    """The previews and the undos of these calls, the oldest first."""
    return ToolCall.objects.filter(Q(preview_of__in=call_ids) | Q(undoes__in=call_ids)).order_by("created_at", "pk")


def decisions_on(call: ToolCall) -> list[Decision]:
    return [decision(each, call) for each in call.decisions]


def decision(approval: Approval, call: ToolCall) -> Decision:
    assertion, files = getattr(approval, "assertion", None), approval.files or []
    return {
        "user": approval.user.username,
        "stage": approval.stage,
        "group": approval.signed_for or None,
        "approved": approval.approved,
        "reason": approval.reason,
        "at": approval.created_at,
        "waited_ms": approval.waited_ms,
        "credential": approval.credential,
        "on_behalf_of": approval.on_behalf_of.username if approval.on_behalf_of else None,
        "passkey": approval.assertion_id is not None,
        "passkey_name": assertion.proof["passkey_name"] if assertion else None,
        "assertion": approval.assertion_id,
        "files": [{"id": file["id"], "name": file["name"]} for file in files],
        "on_earlier_arguments": approval.arguments_digest != call.arguments_digest,
        "on_earlier_preview": approval.preview_digest != call.preview_digest,
    }


def went_to_signers(call: ToolCall) -> bool:
    return (bool(call.approvers) and call.is_sent_on) or any(each.stage != "user" for each in call.decisions)


def signers_contexts(calls: Sequence[ToolCall], characters: int | None = None) -> dict[UUID, SignersContext]:
    """By call, for those that went to signers: the user's messages that came with it, or only their beginnings."""
    sent = [call for call in calls if went_to_signers(call)]
    columns: list[Any] = [Left(name, characters) if characters else name for name in CONTEXT]
    batches = Batch.objects.filter(pk__in={call.batch_id for call in sent}).values_list("pk", *columns)
    found = {pk: SignersContext(message=message, earlier_message=earlier) for pk, message, earlier in batches}
    return {call.id: found[call.batch_id] for call in sent if call.batch_id in found}  # unless just purged


def tellings(calls: Sequence[ToolCall]) -> dict[UUID, list[Telling]]:
    """By call, what the model was told of it after its result. Each branch is told once."""
    lines = [(call, line) for call in calls if call.conversation_id for line in news_of(call)]
    responses = Message.objects.filter(conversation__in={call.conversation_id for call, _line in lines}).exclude(
        news=""
    )
    found = defaultdict[UUID, list[Telling]](list)
    rows = responses.order_by("created_at").values_list("pk", "conversation", "created_at", "news")
    for pk, conversation_id, at, told in rows:
        for call, line in lines:
            if call.conversation_id != conversation_id or line not in told:
                continue
            if line != proposals.later_opening(call):
                found[call.id].append({"message": pk, "text": line})
            elif call.finished_at and call.finished_at <= at:  # each report on its run has all that had ended by then
                found[call.id].append({"message": pk, "text": told[told.index(line) :].partition("\n")[0]})
    return found


def news_of(call: ToolCall) -> list[str]:
    """Of a proposed call's outcome, only how the report on its run begins."""
    words = proposals.later_opening if call.parent_id else news.outcome_of
    outcome = [words(call)] if call.outlived and call.status not in OPEN else []
    return [*outcome, *news.later_news(call)]
