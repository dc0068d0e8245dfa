"""The API for reviewers."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal
from uuid import UUID

from django.core.cache import cache
from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _
from ninja import Body, Path, Query, Router

from agents.providers.client import DIALECTS
from agents.text import clean
from chatapp.accounts.authentication import ApiRequest
from chatapp.accounts.models import User
from chatapp.api.conversations import Accepted
from chatapp.api.files import served
from chatapp.api.schemas import Strict
from chatapp.audit import checkpoints
from chatapp.audit.chain import record
from chatapp.calls.display.shapes import ToolCall
from chatapp.calls.display.shaping import call_shape
from chatapp.calls.models import Settlement
from chatapp.common.errors import Invalid, NotFound, TooMany
from chatapp.conversations.display import shapes
from chatapp.conversations.display.snapshots import snapshot
from chatapp.conversations.models import File
from chatapp.review import actions, attention
from chatapp.review.access import check_job_rate, counter, reviewer, reviewer_or_404
from chatapp.review.lists import argument_columns, exports, rows
from chatapp.review.lists.filters import Filters
from chatapp.review.lists.kinds import LISTS, List
from chatapp.review.privacy import personal_data
from chatapp.review.verification import integrity, proofs
from chatapp.turns.prompting import requests
from evidence.heads import KnownHead

router = Router(tags=["review"])

TICKET = r"^[0-9-]{0,50}$"


class NewMark(Strict):
    flagged: bool | None = None
    reviewed: bool | None = None


class NewNote(Strict):
    text: str
    message: UUID | None = None


class NewSettlement(Strict):
    settlement: Literal["done", "not_done"]
    note: str
    seen: str | None = None  # the call's `settlement_digest`, which is empty while it has no finding


def filled(kind: List, request: ApiRequest) -> Filters:
    """The list's filters, read from the query.

    A misspelt filter is refused, since ignoring it would give more rows than were asked for.
    """
    form = kind.form(kind.viewer(request.auth), request.GET)
    faults = [
        f"{name}: " + _("There is no such key.") for name in request.GET.keys() - {*form.fields, "cursor", "ticket"}
    ]
    if faults := faults + [f"{name}: {errors[0]}" for name, errors in form.errors.items()]:
        raise Invalid(" ".join(faults)[:1000])
    return form


def add_list(kind: List) -> None:
    def read(request: ApiRequest, cursor: str = "") -> dict[str, Any]:
        """The latest rows that fit the filters. `next` is a `cursor`."""
        items, following = kind.page(filled(kind, request), cursor)
        return {"items": items, "next": following}

    def export(
        request: ApiRequest, form: exports.Form, ticket: Annotated[str, Query(pattern=TICKET)] = ""
    ) -> HttpResponseBase:
        """Every row that fits the filters, streamed."""
        with exports.reporting_refusal(request.auth.user, ticket):
            filters = filled(kind, request)
            filters.viewer.note("review.exported", kind.name, filters=filters.given, form=form)
        batches = kind.batches(found := filters.found())
        if ticket:
            batches = exports.reporting(batches, request.auth.user, ticket)
        if form == "jsonl":
            pieces = exports.as_lines(batches)
        elif "arguments" in kind.columns:
            pieces = argument_columns.as_csv(found, batches)
        else:
            pieces = exports.as_csv(batches, kind.columns)
        return exports.streamed(pieces, form, kind.name)

    parameters = [{"in": "query", "name": name, "schema": {"type": "string"}} for name in kind.form.base_fields]
    for path, view in ((f"/{kind.name}", read), (f"/{kind.name}.{{form}}", export)):
        name = f"{view.__name__}_{kind.name.replace('-', '_')}"
        router.get(path, operation_id=name, url_name=name, openapi_extra={"parameters": parameters})(view)


for each in LISTS.values():
    add_list(each)


@router.get("/exports/{ticket}")
def export_progress(request: ApiRequest, ticket: Annotated[str, Path(pattern=TICKET)]) -> Any:
    """How many `rows` one's export with this `ticket` has sent, and whether it is `done`. A refusal adds `detail`."""
    return cache.get(exports.progress_key(counter(request.auth).user, ticket), {"rows": 0, "done": False})


@router.get("/attention")
def needs_attention(request: ApiRequest) -> Any:
    return attention.gather(reviewer(request.auth))


@router.get("/conversations/{uuid:id}", response=shapes.Snapshot)
def review_conversation(request: ApiRequest, id: UUID, before: UUID | None = None) -> shapes.Snapshot:
    """Someone's conversation, also a deleted one. The read is recorded."""
    return snapshot(reviewer_or_404(request.auth).read(id), before)


@router.get("/conversations/{uuid:id}/branches.jsonl")
def every_branch(request: ApiRequest, id: UUID) -> HttpResponseBase:
    """The conversation, each message of every branch, and then its previews, undos and signers' context."""
    conversation = reviewer_or_404(request.auth).read(id)
    return exports.streamed(
        exports.as_lines(personal_data.of_conversations([conversation.id])), "jsonl", f"conversation-{id}"
    )


@router.post("/conversations/{uuid:id}/mark", response=Accepted)
def mark(request: ApiRequest, id: UUID, body: Body[NewMark]) -> Accepted:
    actions.mark(reviewer_or_404(request.auth), id, flagged=body.flagged, reviewed=body.reviewed)
    return {}


@router.post("/conversations/{uuid:id}/notes", response=Accepted)
def annotate(request: ApiRequest, id: UUID, body: Body[NewNote]) -> Accepted:
    actions.annotate(reviewer_or_404(request.auth), id, body.text, body.message)
    return {}


@router.post("/tool-calls/{uuid:id}/settlement", response=ToolCall)
def settle(request: ApiRequest, id: UUID, body: Body[NewSettlement]) -> ToolCall:
    """Says whether an `unknown` call took effect. Its user and the model are told, with the note."""
    viewer = reviewer_or_404(request.auth)
    return call_shape(actions.settle(viewer, id, Settlement(body.settlement), body.note, body.seen))


@router.get("/tool-calls/{uuid:id}/receipt")
def read_receipt(request: ApiRequest, id: UUID) -> HttpResponse:
    """The call's entries with their proofs, for `audit verify --receipt`. The read is recorded."""
    return download(proofs.receipt(reviewer_or_404(request.auth), id), "application/json", f"receipt-{id}.json")


@router.get("/assertions/{digest}")
def read_assertion(request: ApiRequest, digest: str) -> dict[str, Any]:
    """What a passkey signed, and a `proof` that anyone can check. The challenge is the statement's SHA-256."""
    found = reviewer_or_404(request.auth).read_assertion(clean(digest))
    return {"digest": found.digest, "user": found.user.username, "statement": found.statement, "proof": found.proof}


@router.get("/messages/{uuid:id}/request")
def read_request(request: ApiRequest, id: UUID) -> dict[str, Any]:
    """The `body` that the provider was sent for this response, and whether it is `verified` against its digest."""
    response = reviewer_or_404(request.auth).response(id)
    if not (ask := requests.rebuild(response)):
        raise NotFound
    body = DIALECTS[ask.model.facts.dialect].body(ask.model, ask.request)
    return {"verified": ask.request.prefix == response.prefix, "body": body}


@router.get("/files/{uuid:id}")
def read_file(request: ApiRequest, id: UUID, picture: bool = False) -> HttpResponseBase:
    viewer = reviewer_or_404(request.auth)
    if not (file := File.objects.filter(pk=id).defer("data", "text").first()):
        raise NotFound
    if file.conversation_id:
        viewer.read(file.conversation_id, "review.read_file", file=id)
    elif file.call_id:
        viewer.read_call(file.call_id, "review.read_file", file=id)
    else:
        raise NotFound
    return served(file, picture=picture)


@router.get("/users/{username}/data.jsonl")
def export_user(request: ApiRequest, username: str) -> HttpResponseBase:
    """All that is stored of one user."""
    viewer = reviewer_or_404(request.auth)
    return data_of(request, viewer.person(clean(username)), viewer.users)


def data_of(request: ApiRequest, user: User, visible: QuerySet[User]) -> HttpResponseBase:
    try:
        check_job_rate(asker := request.auth.user)
    except TooMany as refusal:
        if "text/html" not in request.headers.get("Accept", ""):
            raise
        return render(request, "problem.html", {"detail": refusal}, status=refusal.status)  # a person followed a link
    record(asker.username, "user.exported", user.subject, user.about, credential=request.auth)
    return exports.streamed(exports.as_lines(personal_data.all_of(user, visible)), "jsonl", user.username)


@router.get("/audit/head")
def export_head(request: ApiRequest) -> HttpResponse:
    """Where the record ends now. Keep it elsewhere, and give it to a later verification."""
    reviewer(request.auth).note("review.exported_head")
    return download(integrity.export_head(), "application/json", "audit-head.json")


@router.get("/audit/checkpoint")
def export_checkpoint(request: ApiRequest) -> HttpResponse:
    """The latest checkpoint, as a signed note. Asking for it adds no entry."""
    reviewer(request.auth)
    return download(checkpoints.current().note, "text/plain; charset=utf-8", "checkpoint.txt")


@router.get("/audit/key")
def export_key(request: ApiRequest) -> HttpResponse:
    """The public key that verifies checkpoints, exports and receipts."""
    reviewer(request.auth)
    return download(f"{checkpoints.signer().key}\n", "text/plain; charset=utf-8", "audit-key.txt")


def download(body: str | bytes, media_type: str, name: str) -> HttpResponse:
    return HttpResponse(body, media_type, headers={"Content-Disposition": content_disposition_header(True, name) or ""})


@router.post("/audit/verification")
def verify(request: ApiRequest) -> HttpResponseBase:
    """The body may be an exported head. Each line has the `share` done, and the last says if all is `intact`."""
    viewer = reviewer(request.auth)
    known = integrity.read_head(request.body) if request.body else None
    viewer.note("review.verifying", head=known and known.number)
    return exports.streamed(exports.as_lines(verification(known)), "jsonl")


def verification(known: KnownHead | None) -> Iterator[list[rows.Row]]:
    try:
        for progress in integrity.verify(known):
            yield [{"share": progress.share}]
    except integrity.Broken as fault:
        detail = _("The audit record is not intact. %(fault)s") % {"fault": fault}
        yield [{"intact": False, "detail": detail, "entry": fault.entry, "conversation": fault.conversation}]
    else:
        yield [{"intact": True, "detail": integrity.intact(progress)}]
