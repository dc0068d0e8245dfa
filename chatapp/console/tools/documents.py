"""The admin's page for a toolset's documents: how far indexing has come, what could not be read, and uploading."""

from typing import Any

from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.core.paginator import Paginator
from django.db.models import Count, Q, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from agents.attachments import MAX_FILE_BYTES
from chatapp.audit.chain import record
from chatapp.audit.versions import current_config
from chatapp.catalog.models import Toolset
from chatapp.catalog.models.toolsets import UPLOADS
from chatapp.common.phrases import say
from chatapp.console.pages import page
from chatapp.db.transactions import writing
from chatapp.documents import originals
from chatapp.documents.indexing.embedding import embedding_model
from chatapp.documents.indexing.schedule import wake
from chatapp.documents.models import Collection, State
from chatapp.permissions.models import unexpired

LISTED_A_PAGE = 100


def documents(request: HttpRequest, pk: int) -> HttpResponse:
    toolset = get_object_or_404(Toolset.objects.exclude(documents=""), pk=pk)
    collection = get_object_or_404(Collection, toolset=toolset)
    if request.method == "POST":
        act(request, toolset, collection)
        wake(collection)
        return redirect("documents", pk)
    if "progress" in request.GET:
        return render(request, "admin/console/indexing.html", progress(toolset, collection))
    query, listed = request.GET.get("q", "").replace("\0", ""), originals.listed(collection)
    found = listed.filter(name__icontains=query).order_by("state", "name", "pk")  # the failed ones first
    shown = Paginator(found, LISTED_A_PAGE).get_page(request.GET.get("page"))
    context: dict[str, Any] = {
        "shown": shown,
        "rows": [(each, say(each.fault), say(each.left_out)) for each in shown],
        "query": query,
    }
    context["is_permitted"] = unexpired().filter(Q(toolset=toolset) | Q(tool__toolset=toolset)).exists()
    title = _("Documents of %(name)s") % {"name": toolset.name}
    return page(request, "documents", title, **progress(toolset, collection), **context, most=MAX_FILE_BYTES // 2**20)


def progress(toolset: Toolset, collection: Collection) -> dict[str, Any]:
    model, ready = embedding_model(current_config(), toolset), Q(state=State.READY)
    counts = originals.listed(collection).aggregate(
        all=Count("pk"),
        ready=Count("pk", filter=ready),
        waiting=Count("pk", filter=Q(state=State.WAITING)),
        failed=Count("pk", filter=Q(state=State.FAILED)),
        pages=Sum("pages_indexed", default=0),
        passages=Sum("passage_count", filter=ready, default=0),
        embedded=Sum("embedded_count", filter=ready & Q(embedded_by=model.issuer if model else "-"), default=0),
    )
    takes_uploads = toolset.documents == UPLOADS
    is_behind = counts["waiting"] or (model and counts["embedded"] < counts["passages"])
    return {
        "toolset": toolset,
        "collection": collection,
        "takes_uploads": takes_uploads,
        "counts": counts | {"done": counts["all"] - counts["waiting"]},
        "model": model,
        "fault": None if takes_uploads else say(collection.fault),
        "embedding_fault": model and say(collection.embedding_fault),
        "is_busy": toolset.enabled and bool(is_behind or collection.is_due),
    }


def act(request: HttpRequest, toolset: Toolset, collection: Collection) -> None:
    if "again" in request.POST:
        with writing():
            failed = collection.documents.filter(state=State.FAILED)
            failed.exclude(digest="").update(state=State.WAITING, fault=None)
            failed.update(stamp="")  # those whose bytes could not be had
    elif toolset.documents != UPLOADS:
        messages.error(request, _("These documents come from a folder. Change them there."))
    elif "remove" in request.POST:
        remove(request, toolset, collection)
    else:
        upload(request, toolset, collection, request.FILES.getlist("files"))


def upload(request: HttpRequest, toolset: Toolset, collection: Collection, files: "list[UploadedFile[Any]]") -> None:
    """A file takes the place of the document that has its name."""
    named = {originals.safe_name(file.name or ""): file for file in files}
    if not named:
        messages.error(request, _("Choose a file."))
    elif len({*originals.listed(collection).values_list("name", flat=True), *named}) > originals.MAX_DOCUMENTS:
        words = _("A toolset holds at most %(limit)s documents. Nothing was uploaded.")
        messages.error(request, words % {"limit": originals.MAX_DOCUMENTS})
    else:
        for name, file in named.items():
            digest = originals.store(collection, name, file.read()).digest
            record(request.user.get_username(), "document.uploaded", subject(toolset), name=name, sha256=digest)
        words = ngettext("%(count)s file was uploaded.", "%(count)s files were uploaded.", len(named))
        messages.info(request, words % {"count": len(named)})


@writing()
def remove(request: HttpRequest, toolset: Toolset, collection: Collection) -> None:
    """Removes the version of a document that the page showed, and those before it."""
    wanted = request.POST["remove"]
    if not (wanted.isdecimal() and (document := originals.listed(collection).filter(pk=wanted[:18]).first())):
        messages.error(request, _("That document has already been replaced or removed."))
        return
    record(request.user.get_username(), "document.removed", subject(toolset), name=document.name)
    originals.versions_of(document).filter(pk__lte=document.pk).update(state=State.REMOVED)
    messages.info(request, _("“%(name)s” was removed.") % {"name": document.name})


def subject(toolset: Toolset) -> str:
    return f"toolset:{toolset.pk} {toolset}"
