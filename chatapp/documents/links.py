"""The addresses that citations lead to. `console/citations.py` serves them."""

from django.conf import settings
from django.urls import reverse

from chatapp.documents.models import Document

VERSION_CHARACTERS = 6


def version_of(document: Document) -> str:
    return document.digest[:VERSION_CHARACTERS]


def path_to(document: Document, toolset_id: int | None, page: int, passage: int = 0) -> str:
    """Passage 0 is the whole page. An attachment has no toolset."""
    if document.file_id:
        return reverse("attachment_page", args=[document.file_id, page, passage])
    return reverse("document_page", args=[toolset_id, document.key, version_of(document), page, passage])


def link_to(document: Document, toolset_id: int | None, page: int, passage: int = 0) -> str:
    """With no public address it is only a path, which holds under whatever name and port the browser uses."""
    return settings.PUBLIC_URL + path_to(document, toolset_id, page, passage)
