"""The page that a citation opens: a passage in its page, with the original."""

from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from pathlib import PurePosixPath
from typing import Any
from uuid import UUID

from csp.decorators import csp_update
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _

from agents.policy import Level
from chatapp.accounts.authentication import from_page
from chatapp.accounts.credentials import Credential
from chatapp.api.files import as_download
from chatapp.audit.versions import current_config
from chatapp.calls.models import ToolCall
from chatapp.common.errors import NotFound
from chatapp.conversations.models import File
from chatapp.conversations.storage.files import access_file
from chatapp.documents import links, originals
from chatapp.documents.cutting import passages_of
from chatapp.documents.models import Document, Page, State
from chatapp.permissions.access import permitted_tools, verdicts_by_tool
from chatapp.permissions.coverage import rules_for
from chatapp.review.access import reviewer_or_404
from chatapp.review.views import private

UNHINDERED = (Level.ALLOW, Level.ASK)  # the levels at which a user can have a call run by themselves


class DocumentAccess(Enum):
    """What someone may open of a toolset's documents."""

    NOTHING = auto()
    CITED = auto()  # the pages that their own calls have been given
    ALL = auto()


def access_of(user_id: int, toolset_id: int) -> DocumentAccess:
    """How much of a toolset's documents a user may open.

    A page must not show what a rule, or the need of a signature, would keep `read` from giving.
    """
    config = current_config()
    tools = [tool for tool in permitted_tools(config, user_id) if tool.toolset_id == toolset_id]
    for tool in (each for each in tools if each.function == "read" and not each.bound):
        levels = [
            verdicts_by_tool(config, user_id)[tool.pk].level,
            *(rule.level for rule, _fit in rules_for(config, tool)),
        ]
        if all(Level(level) in UNHINDERED for level in levels):
            return DocumentAccess.ALL
    return DocumentAccess.CITED if tools else DocumentAccess.NOTHING


def admit(credential: Credential, toolset_id: int, key: str, cited: str | None) -> DocumentAccess:
    """Raises NotFound. `cited` is how the links to the wanted page begin. A reviewer's reading is recorded."""
    user = credential.user
    if (allowed := access_of(user.pk, toolset_id)) is DocumentAccess.ALL:
        return allowed
    own = ToolCall.objects.filter(user=user, tool__toolset=toolset_id)
    if allowed is DocumentAccess.CITED and cited and own.filter(sources__icontains=cited).exists():
        return allowed
    reviewer_or_404(credential).note("review.read_document", f"toolset:{toolset_id}", document=key)
    return DocumentAccess.ALL


def versions(toolset_id: int, key: str) -> QuerySet[Document]:
    return Document.objects.filter(collection__toolset=toolset_id, key=key, state=State.READY).order_by("pk")


@private
def document_page(
    request: HttpRequest, toolset_id: int, key: str, version: str, page: int, passage: int
) -> HttpResponse:
    cited = reverse("document_page", args=[toolset_id, key, version, page, 0]).removesuffix("0")
    try:
        allowed = admit(from_page(request), toolset_id, key, cited)
    except NotFound:
        return unavailable(request, _("This document has been removed, or you may not open it."), 404)
    if not (document := versions(toolset_id, key).last()):
        return unavailable(
            request, _("This document has been removed since it was cited, or can no longer be read."), 410
        )
    if has_changed := version != links.version_of(document):
        if allowed is not DocumentAccess.ALL:
            return unavailable(request, _("This document has changed since it was cited. Ask again."), 410)
        page, passage = max(1, min(page, document.page_count)), 0
    if allowed is not DocumentAccess.ALL:
        return show(request, document, page, passage, None)
    download = reverse("document_original", args=[toolset_id, key])
    context = {"has_changed": has_changed, "download": download, "can_open": document.name.lower().endswith(".pdf")}
    return show(request, document, page, passage, partial(links.path_to, document, toolset_id), **context)


@private
def attachment_page(request: HttpRequest, file_id: UUID, page: int, passage: int) -> HttpResponse:
    try:
        download = admit_to_file(from_page(request), file_id)
    except NotFound:
        download = None
    if not (download and (document := Document.objects.filter(file=file_id, state=State.READY).first())):
        return unavailable(request, _("This document has been removed, or you may not open it."), 404)
    return show(request, document, page, passage, partial(links.path_to, document, None), download=download)


def admit_to_file(credential: Credential, file_id: UUID) -> str:
    """Gives the address from which this person can download it. Raises NotFound."""
    try:
        return f"/api/files/{access_file(credential.user, file_id).pk}"
    except NotFound:
        if not (conversation_id := File.objects.filter(pk=file_id).values_list("conversation", flat=True).first()):
            raise
        reviewer_or_404(credential).read(conversation_id, "review.read_file", file=file_id)
        return f"/api/review/files/{file_id}"


def show(
    request: HttpRequest,
    document: Document,
    number: int,
    passage: int,
    path_to: Callable[[int], str] | None,
    **more: Any,
) -> HttpResponse:
    """Renders a document's page with the passage marked. With `path_to`, the page leads to its neighbours."""
    if not (page := Page.objects.filter(document=document, number=number).first()):
        return unavailable(request, _("The document has no such page."), 404)
    spans = passages_of(page.text)
    start, end = spans[passage - 1] if 0 < passage <= len(spans) else (0, 0)
    context = {
        "document": document,
        "page": page,
        "before": page.text[:start],
        "cited": page.text[start:end],
        "after": page.text[end:],
        "previous": path_to and number > 1 and path_to(number - 1),
        "next": path_to and number < document.page_count and path_to(number + 1),
    }
    return render(request, "document.html", context | more)


def unavailable(request: HttpRequest, detail: str, status: int) -> HttpResponse:
    return render(request, "problem.html", {"detail": detail}, status=status)


@csp_update({"object-src": ["'self'"]})  # the browser's own viewer for PDF counts as an object
@private
def document_original(request: HttpRequest, toolset_id: int, key: str) -> Any:
    """A download. Only a PDF can be opened instead, with `?open`, since no browser takes one for a page of ours."""
    admit(from_page(request), toolset_id, key, None)
    if not (document := versions(toolset_id, key).last()):
        raise NotFound
    name = PurePosixPath(document.name).name
    response = as_download(originals.parts_of(document), name, document.size)
    if "open" in request.GET and name.lower().endswith(".pdf"):
        response["Content-Type"] = "application/pdf"
        response["Content-Disposition"] = content_disposition_header(False, name) or ""
    return response
