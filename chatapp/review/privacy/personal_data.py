"""All that is stored of one user, as rows that each say what they are. Reviewers' notes and holds are not theirs."""

from base64 import b64encode
from collections.abc import Iterator
from itertools import islice
from typing import Any

from allauth.mfa.models import Authenticator
from allauth.usersessions.models import UserSession
from django.db.models import F, Q

from chatapp.accounts.models import User
from chatapp.audit.models import Entry
from chatapp.calls.display.shaping import call_shape
from chatapp.calls.models import Approval, Image, ToolCall
from chatapp.conversations.models import Conversation, File
from chatapp.conversations.snapshots import file_shape, heading, message_shapes
from chatapp.review.access import READS
from chatapp.review.lists import rows
from chatapp.review.lists.rows import Row
from chatapp.usage.models import ModelUse, ToolUse

BATCH = 200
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
)


def all_of(user: User) -> Iterator[list[Row]]:
    groups = [group.name for group in user.groups.all()]
    yield [{"type": "account", **{name: getattr(user, name) for name in ACCOUNT}, "groups": groups}]
    yield typed("token", user.tokens.values("name", "scopes", "created_at", "expires_at"))
    yield typed("identity", user.identity_set.values("provider__name", "issuer", "subject"))
    authenticators = Authenticator.objects.filter(user=user)
    yield typed("authenticator", authenticators.values("created_at", "last_used_at", kind=F("type")))
    yield typed("session", UserSession.objects.filter(user=user).values("created_at", "ip", "user_agent"))
    yield typed("connection", user.connection_set.values("toolset__name"))
    yield typed(
        "standing_approval",
        user.standingapproval_set.values("tool__name", "arguments", "expires_at", conversation=F("conversation_id")),
    )
    for ids in in_batches(user.conversation_set.all()):
        for conversation in Conversation.objects.filter(pk__in=ids):
            yield from of_conversation(conversation)
    for ids in in_batches(ToolCall.objects.filter(user=user, conversation_id=None)):
        yield [{"type": "tool_call", **call_shape(call)} for call in ToolCall.objects.filter(pk__in=ids)]
    yield from files_of(user)
    for ids in in_batches(Approval.objects.filter(user=user, stage="countersign")):
        yield typed("signature", Approval.objects.filter(pk__in=ids).values("call", "approved", "reason", "created_at"))
    for kind, model in (("model_use", ModelUse), ("tool_use", ToolUse)):
        for ids in in_batches(model._default_manager.filter(user=user, monthly=False)):
            yield typed(kind, rows.tallies(model, ids))
    reviewers_own = Q(action__startswith="review.") & ~Q(action__in=READS)
    undelivered = Q(action="call.not_notified")  # a mail server's refusal names the signers' addresses
    for ids in in_batches(Entry.objects.filter(owner=user.pk).exclude(reviewers_own | undelivered)):
        yield typed("audit_entry", rows.entries(ids))


def files_of(user: User) -> Iterator[list[Row]]:
    for ids in in_batches(user.file_set.all(), 1):
        for file in File.objects.filter(pk__in=ids):
            data = b"".join([file.data, *file.parts.values_list("data", flat=True)])
            yield [{"type": "file", **file_shape(file), "conversation": file.conversation_id, "base64": encoded(data)}]
    for ids in in_batches(Image.objects.filter(call__user=user), 1):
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


def of_conversation(conversation: Conversation) -> Iterator[list[Row]]:
    times = {"created_at": conversation.created_at, "deleted_at": conversation.deleted_at}
    yield [{"type": "conversation", **heading(conversation, conversation.live_turn()), **times}]
    ids = iter(list(conversation.messages.order_by("created_at", "depth").values_list("pk", flat=True)))
    while batch := list(islice(ids, BATCH)):
        messages = message_shapes(list(conversation.messages.filter(pk__in=batch).order_by("created_at", "depth")))
        yield [{"type": "message", "conversation": conversation.id, **each} for each in messages]


def in_batches(found: Any, size: int = BATCH) -> Iterator[list[Any]]:
    rest = keys = found.order_by("pk").values_list("pk", flat=True)
    while ids := list(rest[:size]):
        yield ids
        rest = keys.filter(pk__gt=ids[-1])


def typed(kind: str, found: Any) -> list[Row]:
    return [{"type": kind, **{key.removesuffix("__name"): value for key, value in row.items()}} for row in found]


def encoded(data: bytes | memoryview) -> str:
    return b64encode(data).decode()
