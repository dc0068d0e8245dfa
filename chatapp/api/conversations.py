"""The API for conversations: one's own, and reading those that are shared with one."""

from typing import Annotated, Literal
from uuid import UUID

from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from ninja import Body, Query, Router, Status
from typing_extensions import TypedDict

from chatapp.accounts.authentication import ApiRequest
from chatapp.accounts.models import Scope, User
from chatapp.api.schemas import ConversationEdit, Feedback, NewConversation, NewMessage, Regeneration
from chatapp.conversations import actions
from chatapp.conversations.access import readable_conversation
from chatapp.conversations.display import export, listing, reader_view, shapes
from chatapp.conversations.display.snapshots import PAGE, heading, snapshot, with_html
from chatapp.routines import runs
from chatapp.turns import actions as turns

router = Router(tags=["conversations"])


class Accepted(TypedDict):
    pass


def chatter(request: ApiRequest) -> User:
    request.auth.require(Scope.CHAT)
    return request.auth.user


@router.get("/conversations", response=listing.Page)
def list_conversations(
    request: ApiRequest,
    q: Annotated[str, Query(max_length=500)] = "",
    within: UUID | None = None,
    archived: bool = False,
    deleted: bool = False,
    shared: bool = False,
    cursor: str = "",
) -> listing.Page:
    """One's conversations, pinned and then by last use. `next` is a `cursor`.

    With `q`, those that have its words. With `within` too, that conversation once for each message that has them.
    With `shared`, other people's that one may read.
    """
    user = chatter(request)
    if within:
        return listing.found_within(user, within, q, cursor)
    if q.strip():
        return listing.found(user, q, cursor)
    if shared:
        return listing.shared(user, cursor)
    return listing.deleted(user, cursor) if deleted else listing.recent(user, cursor, archived=archived)


@router.post("/conversations", response={201: shapes.Snapshot})
def create_conversation(request: ApiRequest, body: Body[NewConversation]) -> Status[shapes.Snapshot]:
    conversation = actions.create_conversation(chatter(request), body.model_dump(exclude_unset=True))
    return Status(201, {**heading(conversation, None), "messages": []})


@router.get("/conversations/{uuid:id}", response=shapes.Snapshot)
def read_conversation(
    request: ApiRequest,
    id: UUID,
    before: UUID | None = None,
    branch: UUID | None = None,
    html: bool = False,
    limit: int = PAGE,
) -> shapes.Snapshot:
    """The latest page of the current branch or, with `before`, the page above that message.

    With `branch`, the latest page of the branch that has that message. The conversation is not switched to it.
    """
    conversation = readable_conversation(user := chatter(request), id)
    found = snapshot(conversation, before, min(max(limit, 1), PAGE), branch)
    if shared_by := reader_view.sharer(conversation, user):
        found = reader_view.snapshot(found, shared_by)
    return {**found, "messages": list(map(with_html, found["messages"]))} if html else found


@router.patch("/conversations/{uuid:id}", response=shapes.Snapshot)
def edit_conversation(request: ApiRequest, id: UUID, body: Body[ConversationEdit]) -> shapes.Snapshot:
    actions.edit(chatter(request), id, body.model_dump(exclude_unset=True))
    return read_conversation(request, id)


@router.delete("/conversations/{uuid:id}", response=Accepted)
def delete_conversation(request: ApiRequest, id: UUID) -> Accepted:
    """Stops the conversation, ends its shares and hides it from its user. Reviewers can still read it."""
    turns.delete(chatter(request), id)
    return {}


@router.post("/conversations/{uuid:id}/messages", response={202: Accepted})
def send_message(request: ApiRequest, id: UUID, body: Body[NewMessage]) -> Status[Accepted]:
    """Starts a turn. A repeated `client_id` adds nothing. Calls that wait for one's own approval are cancelled."""
    turns.send(chatter(request), id, body.question())
    return Status(202, {})


@router.post("/conversations/{uuid:id}/regenerate", response={202: Accepted})
def regenerate(request: ApiRequest, id: UUID, body: Body[Regeneration] = Regeneration()) -> Status[Accepted]:  # noqa: B008
    """Asks the model again, from after the last tool result, as a new branch."""
    turns.regenerate(chatter(request), id, body.message, body.model)
    return Status(202, {})


@router.post("/conversations/{uuid:id}/stop", response={202: Accepted})
def stop(request: ApiRequest, id: UUID, only_this_turn: bool = False) -> Status[Accepted]:
    """Ends the turn, and cancels the calls that wait. A tool that changes data and has started is left to finish.

    With `only_this_turn`, the calls of earlier turns go on waiting for their signers.
    A routine's approvers can stop its runs.
    """
    if not runs.stop_as_approver(user := chatter(request), id):
        turns.stop(user, id, only_this_turn=only_this_turn)
    return Status(202, {})


@router.post("/conversations/{uuid:id}/restore", response=Accepted)
def restore_conversation(request: ApiRequest, id: UUID) -> Accepted:
    """Undoes a delete, but for the end of its shares."""
    actions.restore(chatter(request), id)
    return {}


@router.get("/conversations/{uuid:id}/export.{form}")
def export_conversation(request: ApiRequest, id: UUID, form: Literal["md", "json"]) -> HttpResponse:
    """The current branch as Markdown, or every branch as JSON."""
    conversation = readable_conversation(user := chatter(request), id)
    if form == "md":
        text, kind = export.as_markdown(conversation), "text/markdown"
    else:
        text, kind = export.as_json(conversation, reader_view.sharer(conversation, user)), "application/json"
    name = f"{slugify(conversation.title, allow_unicode=True)[:60] or 'conversation'}.{form}"
    headers = {"Content-Disposition": content_disposition_header(True, name) or ""}
    return HttpResponse(text, f"{kind}; charset=utf-8", headers=headers)


@router.post("/messages/{uuid:id}/feedback", response=Accepted)
def give_feedback(request: ApiRequest, id: UUID, body: Body[Feedback]) -> Accepted:
    """A thumb up (1) or down (-1), for reviewers to read. 0 takes it back."""
    actions.rate(chatter(request), id, body.rating, body.comment.strip())
    return {}
