"""All that is stored of one user, as rows that each say what they are. Reviewers' notes and holds are not theirs."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from allauth.mfa.models import Authenticator
from allauth.usersessions.models import UserSession
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from chatapp.accounts.models import Delegation, User
from chatapp.audit.models import Entry
from chatapp.audit.versions import current_config
from chatapp.calls.display.shaping import call_shape
from chatapp.calls.loading import for_showing
from chatapp.calls.models import Approval, Assertion, Batch, Comment, Image, Notification, ToolCall
from chatapp.conversations.display.snapshots import file_shape, heading, message_shapes
from chatapp.conversations.models import Conversation, File, Message, Share
from chatapp.db.paging import key_batches
from chatapp.db.queries import prepared
from chatapp.review.access import READS
from chatapp.review.lists import rows
from chatapp.review.lists.rows import Row
from chatapp.routines.models import Run
from chatapp.usage.models import ModelUse, ToolUse

BATCH, LONG_ROWS = 200, 20
ACCOUNT = (
    "username",
    "former_names",
    "name",
    "email",
    "language",
    "instructions",
    "is_admin",
    "is_reviewer",
    "last_login",
    "wants_emails",
)


def all_of(user: User, visible: QuerySet[User]) -> Iterator[list[Row]]:
    """It leaves out their comments and assertions on the calls of anyone who is not among the `visible`."""
    groups = {name: [group.name for group in getattr(user, name).all()] for name in ("groups", "delegate_for")}
    yield [{"type": "account", **{name: getattr(user, name) for name in ACCOUNT}, **groups}]
    yield typed(
        "token", user.tokens.values("name", "scopes", "created_at", "expires_at", "last_used_at", "redirect_uri")
    )
    yield typed("identity", user.identity_set.values("provider__name", "issuer", "subject"))
    yield typed("authenticator", map(authenticator, Authenticator.objects.filter(user=user)))
    yield typed("session", UserSession.objects.filter(user=user).values("created_at", "ip", "user_agent"))
    yield typed("connection", user.connection_set.values("toolset__name"))
    yield typed(
        "standing_approval",
        user.standingapproval_set.values("tool__name", "arguments", "expires_at", conversation=F("conversation_id")),
    )
    delegations = Delegation.objects.filter(Q(user=user) | Q(delegate=user))
    yield typed("delegation", delegations.values("user__username", "delegate__username", "first_day", "last_day"))
    routine = ("name", "prompt", "assistant__name", "schedule", "time_zone", "approvers__name", "paused", "is_personal")
    yield from typed_in_batches("routine", user.routines.all(), *routine)
    run = ("conversation", "due_at", "asked_by__username", "started_at", "outcome")
    yield from typed_in_batches("routine_run", Run.objects.filter(conversation__user=user), *run)
    shares = Share.objects.filter(Q(conversation__user=user) | Q(reader=user))
    for ids in key_batches(shares, BATCH):
        columns = ("conversation", "reader__username", "group__name", "created_at")
        yield typed("share", shares.filter(pk__in=ids).values(*columns, shared_by=F("conversation__user__username")))
    for ids in key_batches(user.conversation_set.all(), BATCH):
        yield from of_conversations(ids)
    yield from calls_of(ToolCall.objects.filter(user=user, conversation_id=None))
    yield from contexts_of(Batch.objects.filter(user=user, conversation_id=None))
    yield from files_of(user)
    yield from as_signer(user, visible)
    notifications = Notification.objects.filter(user=user)
    yield from typed_in_batches("notification", notifications, "call", "topic", "channel", "due_at")
    for kind, model in (("model_use", ModelUse), ("tool_use", ToolUse)):
        for ids in key_batches(model._default_manager.filter(user=user, monthly=False), BATCH):
            yield typed(kind, rows.tallies(model, ids))
    reviewers_own = Q(action__startswith="review.") & ~Q(action__in=READS)
    undelivered = Q(action="call.not_notified")  # a mail server's refusal names the signers' addresses
    for ids in key_batches(Entry.objects.filter(owner=user.pk).exclude(reviewers_own | undelivered), BATCH):
        yield typed("audit_entry", rows.entries(ids))


def authenticator(row: Authenticator) -> Row:
    name = row.data["name"] if row.type == Authenticator.Type.WEBAUTHN else None
    return {"created_at": row.created_at, "last_used_at": row.last_used_at, "kind": row.type, "name": name}


def as_signer(user: User, visible: QuerySet[User]) -> Iterator[list[Row]]:
    """What they have added to other people's calls, without those calls."""
    decided = ("call", "approved", "reason", "created_at", "signed_for", "on_behalf_of__username", "assertion")
    yield from typed_in_batches("signature", Approval.objects.filter(user=user, stage="countersign"), *decided)
    as_approver = Approval.objects.filter(user=user, stage="user").exclude(call__user=user)
    yield from typed_in_batches("routine_decision", as_approver, "call", "approved", "reason", "created_at")
    delegated = ("call", "approved", "created_at", "signed_for", "user__username")
    yield from typed_in_batches("delegated_signature", Approval.objects.filter(on_behalf_of=user), *delegated)
    comments = Comment.objects.filter(user=user, call__user__in=visible).exclude(call__user=user)
    yield from typed_in_batches("comment", comments, "call", "text", "created_at")
    unseen = Approval.objects.filter(assertion=OuterRef("pk")).exclude(call__user__in=visible)
    assertions = Assertion.objects.filter(~Exists(unseen), user=user)
    yield from typed_in_batches("assertion", assertions, "digest", "statement", "proof", size=LONG_ROWS)


def calls_of(calls: QuerySet[ToolCall]) -> Iterator[list[Row]]:
    for ids in key_batches(calls, BATCH):
        found = for_showing(current_config(), list(ToolCall.objects.filter(pk__in=ids)))
        yield [{"type": "tool_call", **call_shape(call), "preview_of": call.preview_of_id} for call in found]


def contexts_of(batches: QuerySet[Batch]) -> Iterator[list[Row]]:
    """The copies of their user's messages that are kept for signers."""
    for ids in key_batches(batches.exclude(context="", earlier_context=""), LONG_ROWS):
        found = Batch.objects.filter(pk__in=ids).values_list("pk", "context", "earlier_context")
        yield [
            {"type": "signers_context", "batch": pk, "message": message, "earlier_message": earlier}
            for pk, message, earlier in found
        ]


def files_of(user: User) -> Iterator[list[Row]]:
    for ids in key_batches(user.file_set.all(), 1):
        for file in File.objects.filter(pk__in=ids):
            data = b"".join([file.data, *file.parts.values_list("data", flat=True)])
            origin = {"conversation": file.conversation_id, "call": file.call_id, "kind": file.kind}
            yield [{"type": "file", **file_shape(file), **origin, "base64": encoded(data)}]
    for ids in key_batches(Image.objects.filter(call__user=user), 1):
        for image in Image.objects.filter(pk__in=ids):
            yield [
                {
                    "type": "image",
                    "id": image.pk,
                    "call": image.call_id,
                    "media_type": image.media_type,
                    "base64": encoded(image.data),
                }
            ]


def of_conversations(ids: list[UUID]) -> Iterator[list[Row]]:
    """Rows for each conversation, its messages, and then what is in no message.

    That is its previews, each attempt to undo, and signers' context.
    """
    calls = ToolCall.objects.filter(conversation_id__in=ids, batch__root__isnull=False)
    batches = Batch.objects.filter(conversation_id__in=ids).exclude(context="", earlier_context="")
    with_calls, with_context = (set(each.values_list("conversation_id", flat=True)) for each in (calls, batches))
    for conversation in Conversation.objects.filter(pk__in=ids).select_related("model", "assistant"):
        yield from with_messages(conversation)
        if conversation.id in with_calls:
            yield from calls_of(calls.filter(conversation_id=conversation.id))
        if conversation.id in with_context:
            yield from contexts_of(batches.filter(conversation_id=conversation.id))


def with_messages(conversation: Conversation) -> Iterator[list[Row]]:
    times = {"created_at": conversation.created_at, "deleted_at": conversation.deleted_at}
    first: list[Row] = [{"type": "conversation", **heading(conversation, conversation.live_turn()), **times}]
    ids = message_ids(conversation.id)
    for start in range(0, len(ids) or 1, BATCH):
        messages = message_shapes(messages_in_order(ids[start : start + BATCH]))
        yield first + [{"type": "message", "conversation": conversation.id, **each} for each in messages]
        first = []


@prepared
def message_ids(conversation_id: UUID) -> QuerySet[Message, UUID]:
    return (
        Message.objects.filter(conversation=conversation_id)
        .order_by("created_at", "depth")
        .values_list("pk", flat=True)
    )


@prepared
def messages_in_order(ids: list[UUID]) -> QuerySet[Message]:
    return Message.objects.filter(pk__in=ids).order_by("created_at", "depth")


def typed_in_batches(kind: str, found: Any, *columns: str, size: int = BATCH) -> Iterator[list[Row]]:
    for ids in key_batches(found, size):
        yield typed(kind, found.filter(pk__in=ids).values(*columns))


def typed(kind: str, found: Any) -> list[Row]:
    """A column such as `tool__name` is called `tool`."""
    return [{"type": kind, **{key.partition("__")[0]: value for key, value in row.items()}} for row in found]


def encoded(data: bytes | memoryview) -> str:
    return b64encode(data).decode()
