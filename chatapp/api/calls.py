"""The API for deciding on calls: one's own, and those that one is asked to countersign."""

import json
from typing import Annotated, Any, Literal
from uuid import UUID

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from ninja import Body, Router
from pydantic import Field
from typing_extensions import TypedDict

from chatapp.accounts.authentication import ApiRequest
from chatapp.accounts.models import Scope, User
from chatapp.api.schemas import Cleaned, Strict
from chatapp.audit.versions import current_config
from chatapp.calls import decisions
from chatapp.calls.decisions import Decision, Standing
from chatapp.calls.display import shapes
from chatapp.calls.display.editing import FormField, as_arguments, form_fields, json_of
from chatapp.calls.display.shaping import call_shape
from chatapp.calls.inboxes import calls_to_sign, count_to_sign
from chatapp.calls.loading import with_decisions
from chatapp.calls.models import WAITING, CallStatus, ToolCall
from chatapp.common.errors import Invalid, NotFound
from chatapp.common.visible import visible
from chatapp.conversations.access import access_call

INBOX = 100
MAX_DECISIONS = 1000

Reason = Annotated[str, Field(max_length=2000), Cleaned]
Approvers = Annotated[list[Annotated[str, Field(max_length=150)]], Field(max_length=100)]

router = Router(tags=["tool calls"])


class NewStanding(Strict):
    within: Literal["conversation", "30d"]
    arguments: Literal["any", "exact"]


class NewDecision(Strict):
    decision: Literal["approve", "deny"]
    digest: str | None = None
    reason: Reason | None = None
    arguments: dict[str, Any] | None = None
    standing: NewStanding | None = None
    approvers: Approvers = []  # as they were shown; if one need no longer sign, nothing is decided

    def decided(self) -> Decision:
        standing = Standing(self.standing.within, self.standing.arguments) if self.standing else None
        approve, reason = self.decision == "approve", (self.reason or "").strip()
        return Decision(approve, self.digest, reason, self.arguments, standing, self.approvers)


class SeenCall(Strict):
    id: UUID
    digest: str
    approvers: Approvers = []


class NewDecisions(Strict):
    decision: Literal["approve", "deny"]
    calls: Annotated[list[SeenCall], Field(min_length=1, max_length=MAX_DECISIONS)]
    reason: Reason | None = None

    def decided(self) -> dict[UUID, Decision]:
        approve, reason = self.decision == "approve", (self.reason or "").strip()
        by_id = {each.id: Decision(approve, each.digest, reason, approvers=each.approvers) for each in self.calls}
        if len(by_id) < len(self.calls):
            raise Invalid(_("A call is named twice. Nothing was decided."))
        return by_id


class Decided(TypedDict):
    items: list[shapes.ToolCall]


class SignatureRequest(TypedDict):
    user: str
    name: str
    message: str
    call: shapes.ToolCall


class Inbox(TypedDict):
    count: int
    items: list[SignatureRequest]
    own: list[shapes.ToolCall]  # one's own that wait, and belong to no conversation


class Form(TypedDict):
    fields: list[FormField]


class Edit(Strict):
    typed: dict[str, str]  # by the field's name; numbers as the user's language writes them


class CheckedEdit(TypedDict):
    arguments: str  # JSON text
    call: shapes.ToolCall


@router.post("/tool-calls/{uuid:id}/decision", response=shapes.ToolCall)
def decide(request: ApiRequest, id: UUID, body: Body[NewDecision]) -> shapes.ToolCall:
    """For the call's user, and then its countersigners. Send the `digest` of what was shown."""
    return shape_for(request.auth.user, decisions.decide(request.auth, {id: body.decided()})[0])


@router.post("/decisions", response=Decided)
def decide_many(request: ApiRequest, body: Body[NewDecisions]) -> Decided:
    """One decision on many calls, of any conversations and at either stage. If one is refused, none is decided."""
    return {"items": [shape_for(request.auth.user, call) for call in decisions.decide(request.auth, body.decided())]}


def shape_for(user: User, call: ToolCall) -> shapes.ToolCall:
    """A signer is not given the result."""
    if call.user_id == user.pk:
        return call_shape(call)
    return {**call_shape(call), "result": None, "detail": None, "progress": None, "sources": [], "images": []}


@router.post("/tool-calls/{uuid:id}/withdraw", response=shapes.ToolCall)
def withdraw(request: ApiRequest, id: UUID) -> shapes.ToolCall:
    """Takes back one's own call while it waits for a countersignature."""
    request.auth.require(Scope.CHAT)
    return call_shape(decisions.withdraw(request.auth.user, id))


@router.get("/tool-calls/{uuid:id}", response=shapes.ToolCall)
def read_call(request: ApiRequest, id: UUID) -> shapes.ToolCall:
    """For the call's user, and for those who are or were asked to sign it. They are not given its result."""
    call = access_call(request.auth.user, id)
    own = call.user_id == request.auth.user.pk
    request.auth.require(Scope.CHAT if own else Scope.APPROVE)
    if not (own or any(each.stage == "user" and each.approved for each in call.decisions)):
        raise NotFound  # its user has not sent it on
    return shape_for(request.auth.user, call)


@router.get("/tool-calls/{uuid:id}/form", response=Form)
def edit_form(request: ApiRequest, id: UUID) -> Form:
    """The fields in which one's own call can be edited."""
    return {"fields": editable(request, id)[1]}


@router.post("/tool-calls/{uuid:id}/form", response=CheckedEdit)
def check_edit(request: ApiRequest, id: UUID, body: Body[Edit]) -> CheckedEdit:
    """What the call would be with these fields changed. It changes nothing: send the `arguments` with a decision."""
    call, fields = editable(request, id)
    values = {}
    for field in fields:
        try:
            typed = body.typed.get(field["name"])
            values[field["name"]] = field["json"] if typed is None else json_of(field, typed)
        except ValidationError as error:
            raise Invalid(f"{field['label']}: {error.messages[0]}") from None
    call = decisions.try_edit(request.auth.user, call.id, as_arguments(values))
    return {"arguments": call.arguments, "call": call_shape(call)}


def editable(request: ApiRequest, call_id: UUID) -> tuple[ToolCall, list[FormField]]:
    request.auth.require(Scope.CHAT)
    call = access_call(request.auth.user, call_id)
    if call.user_id != request.auth.user.pk or not call.tool or call.status != CallStatus.PENDING:
        raise NotFound
    return call, form_fields(call.tool.schema, json.loads(call.arguments))


@router.get("/approvals", response=Inbox)
def inbox(request: ApiRequest) -> Inbox:
    """The calls that wait for one's countersignature, the oldest hundred first."""
    request.auth.require(Scope.APPROVE)
    user_id = request.auth.user.pk
    calls = with_decisions(current_config(), list(calls_to_sign(user_id).select_related("user", "batch")[:INBOX]))
    own = ToolCall.objects.filter(status__in=WAITING, user=user_id, conversation_id=None).order_by("created_at")
    return {
        "count": count_to_sign(user_id),
        "items": list(map(request_shape, calls)),
        "own": list(map(call_shape, own[:INBOX])) if request.auth.allows(Scope.CHAT) else [],
    }


def request_shape(call: ToolCall) -> SignatureRequest:
    """A signer sees the message that led to the call, and nothing else of the conversation."""
    return {
        "user": call.user.username,
        "name": call.user.name,
        "message": visible(call.batch.context, line_ends=False),
        "call": call_shape(call),
    }
