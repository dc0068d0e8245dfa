"""What a user may learn of their own data."""

from datetime import datetime
from uuid import UUID

from django.db.models import Count, Max
from django.http import HttpResponseBase
from ninja import Router
from typing_extensions import TypedDict

from chatapp.accounts.authentication import ApiRequest
from chatapp.accounts.models import User
from chatapp.api.conversations import chatter
from chatapp.api.review import data_of
from chatapp.conversations.access import access_conversation
from chatapp.review.access import reads_of

router = Router(tags=["conversations"])


class Reader(TypedDict):
    user: str
    reads: int
    last: datetime


class Readers(TypedDict):
    items: list[Reader]


@router.get("/conversations/{uuid:id}/readers", response=Readers)
def readers(request: ApiRequest, id: UUID) -> Readers:
    """The reviewers, and those it is shared with, who have opened one's conversation, the latest first."""
    reads = reads_of(access_conversation(chatter(request), id)).values_list("actor")
    found = reads.annotate(reads=Count("pk"), last=Max("at")).order_by("-last")
    return {"items": [{"user": user, "reads": count, "last": last} for user, count, last in found]}


@router.get("/me/data.jsonl")
def export_own_data(request: ApiRequest) -> HttpResponseBase:
    """All that is stored of oneself, deleted conversations included."""
    return data_of(request, chatter(request), User.objects.all())
