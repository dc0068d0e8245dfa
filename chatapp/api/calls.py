"""The API for deciding on calls: one's own, and those that one is asked to countersign."""

import json
from typing import Annotated, Any, Literal
from uuid import UUID

from django.core.exceptions import ValidationError
from ninja import Body, Router
from pydantic import Field
from typing_extensions import TypedDict

from chatapp.accounts.authentication import ApiRequest
from chatapp.accounts.models import Scope
from chatapp.common.errors import Invalid, NotFound
from chatapp.common.visible import visible
from chatapp.conversations import shapes
from chatapp.conversations.access import access_call, calls_to_sign
from chatapp.conversations.editing import FormField, as_arguments, form_fields, json_of
from chatapp.conversations.models import CallStatus, Message, ToolCall
from chatapp.conversations.search import message_text
from chatapp.conversations.snapshots import call_shape
from chatapp.turns import decisions
from chatapp.turns.bodies import Cleaned, Strict
from chatapp.turns.decisions import Decision, Standing

INBOX = 100

router = Router(tags=["tool calls"])


class NewStanding(Strict):
    within: Literal["conversation", "30d"]
    arguments: Literal["any", "exact"]


class NewDecision(Strict):
    decision: Literal["approve", "deny"]
    digest: str | None = None
    reason: Annotated[str, Field(max_length=2000), Cleaned] | None = None
    arguments: dict[str, Any] | None = None
    standing: NewStanding | None = None

    def decided(self) -> Decision:
        standing = Standing(self.standing.within, self.standing.arguments) if self.standing else None
        return Decision(self.decision == "approve", self.digest, (self.reason or "").strip(), self.arguments, standing)


class Request(TypedDict):
    user: str
    name: str
    message: str
    call: shapes.ToolCall


class Inbox(TypedDict):
    count: int
    items: list[Request]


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
    return call_shape(decisions.decide(request.auth, id, body.decided()))


@router.post("/tool-calls/{uuid:id}/withdraw", response=shapes.ToolCall)
def withdraw(request: ApiRequest, id: UUID) -> shapes.ToolCall:
    """Takes back one's own call while it waits for a countersignature."""
    request.auth.require(Scope.CHAT)
    return call_shape(decisions.withdraw(request.auth.user, id))


@router.get("/tool-calls/{uuid:id}", response=shapes.ToolCall)
def read_call(request: ApiRequest, id: UUID) -> shapes.ToolCall:
    """For the call's user, and for those who are or were asked to sign it. They are not given its result."""
    call = access_call(request.auth.user, id)
    if call.user == request.auth.user:
        request.auth.require(Scope.CHAT)
        return call_shape(call)
    request.auth.require(Scope.APPROVE)
    if not call.approvals.filter(stage="user", approved=True).exists():
        raise NotFound  # its user has not sent it on
    return {**call_shape(call), "result": None, "detail": None, "progress": None, "sources": [], "images": []}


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
    decisions.take_edit(call, as_arguments(values))
    return {"arguments": call.arguments, "call": call_shape(call)}


def editable(request: ApiRequest, call_id: UUID) -> tuple[ToolCall, list[FormField]]:
    request.auth.require(Scope.CHAT)
    call = access_call(request.auth.user, call_id)
    if call.conversation.user != request.auth.user or not call.tool or call.status != CallStatus.PENDING:
        raise NotFound
    return call, form_fields(call.tool.schema, json.loads(call.arguments))


@router.get("/approvals", response=Inbox)
def inbox(request: ApiRequest) -> Inbox:
    """The calls that wait for one's countersignature, the oldest hundred first."""
    request.auth.require(Scope.APPROVE)
    calls = calls_to_sign(request.auth.user)
    return {"count": len(calls), "items": [request_shape(call) for call in calls[:INBOX]]}


def request_shape(call: ToolCall) -> Request:
    """A signer sees the message that led to the call, and nothing else of the conversation."""
    user, message = call.conversation.user, call.message
    while message.role != Message.Role.USER and message.parent:
        message = message.parent
    return {
        "user": user.username,
        "name": user.name,
        "message": visible(message_text(message), line_ends=False),
        "call": call_shape(call),
    }
