"""The API for sharing one's conversations."""

from datetime import datetime
from typing import Annotated
from uuid import UUID

from django.utils.translation import gettext as _
from ninja import Body, Query, Router, Status
from pydantic import Field
from typing_extensions import TypedDict

from chatapp.accounts.authentication import ApiRequest
from chatapp.api.conversations import Accepted, chatter
from chatapp.api.schemas import Cleaned, Strict, Trimmed
from chatapp.common.errors import Invalid
from chatapp.conversations import models, sharing
from chatapp.conversations.access import access_conversation

Name = Annotated[str, Field(min_length=1, max_length=150), Cleaned]

router = Router(tags=["conversations"])


class NewShare(Strict):
    user: Name | None = None
    group: Name | None = None


class Recipient(TypedDict):
    """A user or a group."""

    user: str | None
    name: str | None  # the user's full name, if they have one
    group: str | None


class Share(Recipient):
    id: int
    created_at: datetime


class Shares(TypedDict):
    items: list[Share]


class Recipients(TypedDict):
    items: list[Recipient]


def share_shape(share: models.Share) -> Share:
    return {
        "id": share.pk,
        "user": share.reader.username if share.reader else None,
        "name": share.reader.name or None if share.reader else None,
        "group": share.group.name if share.group else None,
        "created_at": share.created_at,
    }


@router.get("/conversations/{uuid:id}/shares", response=Shares)
def list_shares(request: ApiRequest, id: UUID) -> Shares:
    """With whom one's conversation is shared, the oldest share first."""
    shares = access_conversation(chatter(request), id).shares.select_related("reader", "group")
    return {"items": list(map(share_shape, shares))}


@router.post("/conversations/{uuid:id}/shares", response={201: Share})
def add_share(request: ApiRequest, id: UUID, body: Body[NewShare]) -> Status[Share]:
    """Lets a user, or a group's members, read and watch all of it: every branch, with its tool results and files."""
    user = chatter(request)
    if (body.user is None) == (body.group is None):
        raise Invalid(_("Give either a user or a group."))
    return Status(201, share_shape(sharing.share(user, id, username=body.user, group_name=body.group)))


@router.delete("/conversations/{uuid:id}/shares/{int:share_id}", response=Accepted)
def revoke_share(request: ApiRequest, id: UUID, share_id: int) -> Accepted:
    sharing.revoke(chatter(request), id, share_id)
    return {}


@router.get("/colleagues", response=Recipients)
def list_colleagues(request: ApiRequest, q: Annotated[str, Query(max_length=150), Trimmed] = "") -> Recipients:
    """Suggestions for a share: up to 20 of one's own groups, and 20 of the others in them, whose names contain `q`."""
    users, groups = sharing.suggestions(chatter(request), q)
    items: list[Recipient] = [{"user": each.username, "name": each.name or None, "group": None} for each in users]
    items += [{"user": None, "name": None, "group": each.name} for each in groups]
    return {"items": items}
