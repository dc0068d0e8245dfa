"""The API for a call itself: reading it, its context, editing it, commenting on it, and undoing it."""

import json
from datetime import datetime
from typing import Annotated, Any, Literal
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpResponseBase
from django.utils.translation import gettext as _
from ninja import Body, Query, Router
from pydantic import Field
from typing_extensions import TypedDict

from agents.text import clean
from chatapp.accounts.authentication import ApiRequest
from chatapp.accounts.credentials import may_use_clients, note_use
from chatapp.accounts.models import Scope, User
from chatapp.api.files import served
from chatapp.api.schemas import Cleaned, Name, Strict
from chatapp.audit.versions import current_config
from chatapp.calls import clients, proposals
from chatapp.calls.clients import MAX_ID_CHARACTERS, MAX_NOTE_CHARACTERS, ClientRequest
from chatapp.calls.deciding import answers, comments, edits, undoing
from chatapp.calls.deciding.access import concerning, has_reached
from chatapp.calls.display import shapes
from chatapp.calls.display.editing import FormField, as_arguments, form_fields, json_of
from chatapp.calls.display.shaping import call_shape
from chatapp.calls.judging.deciders import deciders_of, is_approver
from chatapp.calls.loading import calls_with_ids, for_showing
from chatapp.calls.models import CallStatus, ToolCall
from chatapp.common.errors import Conflict, Invalid, NotFound
from chatapp.common.visible import visible
from chatapp.conversations.access import access_call, access_result, is_signer, may_read_result, shared_with
from chatapp.conversations.display import reader_view
from chatapp.conversations.models import Conversation, File
from chatapp.conversations.storage.outputs import result_file

MAX_CALLS = 1000  # in one request's body
MAX_CALLS_IN_ADDRESS = 200

Words = Annotated[str, Field(max_length=2000), Cleaned]

router = Router(tags=["tool calls"])


class CallIds(Strict):
    calls: Annotated[list[UUID], Field(min_length=1, max_length=MAX_CALLS)]


class Calls(TypedDict):
    items: list[shapes.ToolCall]


class NewCall(Strict):
    tool: Name
    arguments: dict[str, Any] = {}
    client_id: Annotated[str, Field(max_length=MAX_ID_CHARACTERS), Cleaned] | None = None
    note: Annotated[str, Field(max_length=MAX_NOTE_CHARACTERS), Cleaned] | None = None  # for those who decide

    def request(self, sent_at: datetime | None = None) -> ClientRequest:
        raw_arguments = clean(json.dumps(self.arguments, ensure_ascii=False, separators=(",", ":")))
        return ClientRequest(self.tool, raw_arguments, self.client_id or "", (self.note or "").strip(), sent_at)


class NewComment(Strict):
    text: Words


class NewAnswer(Strict):
    question: int  # its number
    action: Literal["accept", "decline"]
    content: dict[str, Any] = {}  # by the field's name


class Context(TypedDict):
    """What a signer is shown of why a call was made."""

    message: str
    earlier_message: str
    code: str | None  # that proposed the call
    inputs: list[str]  # the names of the files and results which that code read
    notes: list[str]  # in English, on what reading them left out or assumed. They can quote cells, so signers get none.
    files: list[shapes.SharedFile]  # for its user, those that they can choose to show; for a signer, the chosen ones


class Form(TypedDict):
    fields: list[FormField]


class Edit(Strict):
    typed: dict[str, str]  # by the field's name; numbers as the user's language writes them


class CheckedEdit(TypedDict):
    arguments: str  # JSON text
    call: shapes.ToolCall


def shape_for(user: User, call: ToolCall) -> shapes.ToolCall:
    if is_approver(user.pk, call):
        return call_shape(call) | {"is_approver": True, "may_undo": False, "undo": None}
    return call_shape(call) if call.user_id == user.pk else for_signer(call_shape(call))


def for_signer(call: shapes.ToolCall) -> shapes.ToolCall:
    """A signer is not given the result, nor the undo, whose arguments come from that."""
    hidden: shapes.ToolCall = call | {"result": None, "detail": None, "progress": None, "sources": [], "images": []}
    hidden |= {"remarks": None, "whole": None, "files": [], "charts": [], "questions": []}
    return hidden | {"conversation": None, "undo": None, "may_undo": False}


def for_client(call: ToolCall) -> shapes.ToolCall:
    """A client is not given the undo, which is a call that it did not make."""
    return call_shape(call) | {"undo": None, "may_undo": False}


def is_only_client(request: ApiRequest) -> bool:
    """Whether the credential may read no calls but those that it has made."""
    allows = request.auth.allows
    return allows(Scope.TOOLS) and not (allows(Scope.CHAT) or allows(Scope.APPROVE))


def made_call(request: ApiRequest, call_id: UUID) -> ToolCall | None:
    """The call, if it is by the scope `tools` that the credential may read it. Raises a Refusal."""
    if request.auth.allows(Scope.CHAT) or not request.auth.allows(Scope.TOOLS):
        return None
    if (calls := calls_with_ids({call_id})) and clients.is_made_by(calls[0], request.auth):
        clients.check_client(current_config(), request.auth)
        return calls[0]
    if is_only_client(request):
        raise NotFound
    return None


def readable_call(request: ApiRequest, call_id: UUID) -> ToolCall:
    call = access_call(request.auth.user, call_id)
    if not signs(request, call):
        request.auth.require(Scope.CHAT if may_read_result(request.auth.user, call) else Scope.APPROVE)
    return call


def signs(request: ApiRequest, call: ToolCall) -> bool:
    user = request.auth.user
    return request.auth.allows(Scope.APPROVE) and (is_approver(user.pk, call) or is_signer(user, call))


def for_reader(call: ToolCall) -> shapes.ToolCall:
    return reader_view.call(call_shape(call), call.user.username)


@router.get("/tool-calls/{uuid:id}", response=shapes.ToolCall)
def read_call(request: ApiRequest, id: UUID) -> shapes.ToolCall:
    """For the call's user, its conversation's readers, and those who are or were asked to sign it.

    Signers are not given its result. The scope `tools` reads the calls that its credential has made.
    """
    if made := made_call(request, id):
        return for_client(made)
    user, call = request.auth.user, readable_call(request, id)
    return shape_for(user, call) if call.user_id == user.pk or signs(request, call) else for_reader(call)


@router.get("/tool-calls", response=Calls)
def read_calls(request: ApiRequest, id: Annotated[list[UUID], Query(max_length=MAX_CALLS_IN_ADDRESS)]) -> Calls:
    """Those of the calls that one may read."""
    user, allows = request.auth.user, request.auth.allows
    deleted = Conversation.objects.filter(user=user, deleted_at__isnull=False)
    calls = for_showing(current_config(), list(concerning(user, id).exclude(conversation_id__in=deleted.values("pk"))))
    readable = (
        call
        for call in calls
        if allows(Scope.CHAT if call.user_id == user.pk else Scope.APPROVE) and has_reached(user, call)
    )
    items = {call.id: shape_for(user, call) for call in readable}
    if allows(Scope.TOOLS) and not allows(Scope.CHAT) and may_use_clients(current_config(), user.pk):
        items |= {call.id: for_client(call) for call in calls if clients.is_made_by(call, request.auth)}
    if (others := set(id) - items.keys()) and allows(Scope.CHAT):
        shared = ToolCall.objects.filter(pk__in=others, conversation_id__in=shared_with(user).values("pk"))
        found = for_showing(current_config(), list(shared.select_related("user")))
        items |= {call.id: for_reader(call) for call in found}
    return {"items": list(items.values())}


@router.post("/tool-calls", response=shapes.ToolCall)
def make_call(request: ApiRequest, body: Body[NewCall]) -> shapes.ToolCall:
    """Replies at once, with a call that may yet wait for people. A repeated `client_id` gives the same call."""
    call = clients.submit(request.auth, body.request())
    note_use(request.auth.token)
    return for_client(call)


@router.get("/tool-calls/{uuid:id}/result")
def download_result(request: ApiRequest, id: UUID) -> HttpResponseBase:
    """The whole result, as a download. Signers are not given it."""
    if not (call := made_call(request, id)):
        call = access_result(request.auth.user, id)
        request.auth.require(Scope.CHAT)
    if not call.result:
        raise Conflict(_("This call has no result yet."))
    return served(result_file(call), picture=False)


@router.get("/tool-calls/{uuid:id}/context", response=Context)
def read_context(request: ApiRequest, id: UUID) -> Context:
    """The user's message that led to the call, the one before it, and files. Signers see no more of a conversation."""
    call = readable_call(request, id)
    message, earlier = (visible(text, line_ends=False) for text in (call.batch.context, call.batch.earlier_context))
    files, parent = files_of(call, request.auth.user).values_list("pk", "name"), call.parent
    may_read_notes = request.auth.allows(Scope.CHAT) and may_read_result(request.auth.user, call)
    return {
        "message": message,
        "earlier_message": earlier,
        "code": visible(json.loads(parent.arguments)["code"], line_ends=False) if parent else None,
        "inputs": [visible(each["name"]) for each in (parent and parent.inputs) or ()],
        "notes": list(map(visible, proposals.notes_of(parent))) if parent and may_read_notes else [],
        "files": [{"id": str(pk), "name": name} for pk, name in files],
    }


@router.get("/tool-calls/{uuid:id}/files/{uuid:file_id}")
def download_shared(request: ApiRequest, id: UUID, file_id: UUID) -> HttpResponseBase:
    """A file that the call's user has chosen to show its signers."""
    if file := files_of(readable_call(request, id), request.auth.user).filter(pk=file_id).defer("data", "text").first():
        return served(file, picture=False)
    raise NotFound


def files_of(call: ToolCall, reader: User) -> QuerySet[File]:
    if not call.conversation_id:
        return File.objects.none()
    files = File.objects.filter(conversation=call.conversation_id, conversation__deleted_at=None)
    files = files.exclude(kind=File.Kind.CHART)
    if call.user_id == reader.pk or is_approver(reader.pk, call):
        return files
    latest = [each for each in call.decisions if each.stage == "user" and each.approved][-1:]
    return files.filter(pk__in=[file["id"] for each in latest for file in each.files or ()])


@router.post("/tool-calls/{uuid:id}/comments", response=shapes.ToolCall)
def add_comment(request: ApiRequest, id: UUID, body: Body[NewComment]) -> shapes.ToolCall:
    """For the call's user and its signers. The model is not told."""
    return shape_for(request.auth.user, comments.comment(request.auth, id, body.text))


@router.post("/tool-calls/{uuid:id}/answer", response=shapes.ToolCall)
def answer_question(request: ApiRequest, id: UUID, body: Body[NewAnswer]) -> shapes.ToolCall:
    """Answers what the tool of one's own running call has asked."""
    content = body.content if body.action == "accept" else None
    return shape_for(request.auth.user, answers.answer(request.auth, id, body.question, content))


@router.post("/tool-calls/{uuid:id}/undo", response=shapes.ToolCall)
def undo(request: ApiRequest, id: UUID) -> shapes.ToolCall:
    """Asks for the reverse of one's own call. That is a new call, which waits for one's approval."""
    request.auth.require(Scope.CHAT)
    return call_shape(undoing.undo(request.auth.user, id))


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
    call = edits.try_edit(request.auth.user, call.id, as_arguments(values))
    return {"arguments": call.arguments, "call": shape_for(request.auth.user, call)}


def editable(request: ApiRequest, call_id: UUID) -> tuple[ToolCall, list[FormField]]:
    request.auth.require(Scope.CHAT)
    call = access_call(request.auth.user, call_id)
    is_asked = request.auth.user.pk in deciders_of(current_config(), call)
    if not is_asked or not call.tool or call.status != CallStatus.PENDING or call.undoes_id:
        raise NotFound
    return call, form_fields(call.tool.schema, json.loads(call.arguments))
