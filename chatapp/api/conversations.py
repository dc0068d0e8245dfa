"""The API for one's own conversations."""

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
from chatapp.conversations import actions, export, listing, shapes
from chatapp.conversations.access import access_conversation
from chatapp.conversations.snapshots import PAGE, heading, snapshot, with_html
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
    cursor: str = "",
) -> listing.Page:
    """One's conversations, pinned and then by last use. `next` is a `cursor`.

    With `q`, those that have its words. With `within` too, that conversation once for each message that has them.
    """
    user = chatter(request)
    if within:
        return listing.found_within(user, within, q, cursor)
    if q.strip():
        return listing.found(user, q, cursor)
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
    found = snapshot(access_conversation(chatter(request), id), before, min(max(limit, 1), PAGE), branch)
    return {**found, "messages": list(map(with_html, found["messages"]))} if html else found


@router.patch("/conversations/{uuid:id}", response=shapes.Snapshot)
def edit_conversation(request: ApiRequest, id: UUID, body: Body[ConversationEdit]) -> shapes.Snapshot:
    actions.edit(chatter(request), id, body.model_dump(exclude_unset=True))
    return read_conversation(request, id)


@router.delete("/conversations/{uuid:id}", response=Accepted)
def delete_conversation(request: ApiRequest, id: UUID) -> Accepted:
    """Stops the conversation and hides it from its user. Reviewers can still read it."""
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
    """
    turns.stop(chatter(request), id, only_this_turn=only_this_turn)
    return Status(202, {})


@router.post("/conversations/{uuid:id}/restore", response=Accepted)
def restore_conversation(request: ApiRequest, id: UUID) -> Accepted:
    """Undoes a delete."""
    actions.restore(chatter(request), id)
    return {}


@router.get("/conversations/{uuid:id}/export.{form}")
def export_conversation(request: ApiRequest, id: UUID, form: Literal["md", "json"]) -> HttpResponse:
    """The current branch as Markdown, or every branch as JSON."""
    conversation = access_conversation(chatter(request), id)
    write, kind = (export.as_markdown, "text/markdown") if form == "md" else (export.as_json, "application/json")
    name = f"{slugify(conversation.title, allow_unicode=True)[:60] or 'conversation'}.{form}"
    headers = {"Content-Disposition": content_disposition_header(True, name) or ""}
    return HttpResponse(write(conversation), f"{kind}; charset=utf-8", headers=headers)


@router.post("/messages/{uuid:id}/feedback", response=Accepted)
def give_feedback(request: ApiRequest, id: UUID, body: Body[Feedback]) -> Accepted:
    """A thumb up (1) or down (-1), for reviewers to read. 0 takes it back."""
    actions.rate(chatter(request), id, body.rating, body.comment.strip())
    return {}
