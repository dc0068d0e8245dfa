"""Documents to search and read: a folder of the operator's, or uploads. `chatapp.documents` indexes and runs them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from agents.messages import ToolSpec
from agents.tools import base
from chatapp.catalog.forms import ToolsetForm
from chatapp.catalog.models import Connection, Tool
from chatapp.catalog.models.toolsets import UPLOADS
from chatapp.catalog.sources.base import Offer, Source

CITING = "Cite what you use with a Markdown link to its `link`, copied exactly."
DOCUMENT = {"type": "string", "minLength": 1, "maxLength": 1000}
SEARCH_PARAMETERS = {
    "type": "object",
    "properties": {
        "query": {
            "type": "string",
            "minLength": 1,
            "maxLength": 1000,
            "description": "A question or a few words, in the language of the documents",
        },
        "document": DOCUMENT | {"description": "To search only one document, its name"},
    },
    "required": ["query"],
}
READ_PARAMETERS = {
    "type": "object",
    "properties": {
        "document": DOCUMENT | {"description": "Its name, as a search gives it"},
        "page": {"type": "integer", "minimum": 1, "maximum": 1_000_000, "default": 1},
    },
    "required": ["document"],
}


class DocumentsForm(ToolsetForm):
    """It cannot name a folder on this computer."""

    def clean(self) -> None:
        super().clean()
        self.instance.documents = self.instance.documents or UPLOADS


class Documents(Source):
    field = protocol = "documents"
    form = DocumentsForm
    form_fields = ["embedding_model"]
    rereadable = False
    takes_embedding_model = True
    tool_class: ClassVar[Callable[[Tool], base.Tool]]  # set by `chatapp.documents`, which is a layer above

    def __str__(self) -> str:
        return self.folder or _("Uploaded documents")

    @property
    def folder(self) -> str:
        """The folder of its documents. Empty if they are uploaded."""
        return "" if self.toolset.documents == UPLOADS else self.toolset.documents

    def check_present(self) -> None:
        if self.folder and not Path(self.folder).is_dir():
            raise ValidationError({"documents": _("There is no folder %(folder)s.") % {"folder": self.folder}})

    def read(self, upload: bytes = b"") -> Offer:
        name = self.toolset.name
        search = f"Search the documents of “{name}”. Gives the best passages, with their documents and pages. {CITING}"
        read = f"Read a whole page of one of the documents of “{name}”. {CITING}"
        return Offer.of(ToolSpec("search", search, SEARCH_PARAMETERS), ToolSpec("read", read, READ_PARAMETERS))

    def tool_defaults(self, function: str) -> dict[str, Any]:
        return {"read_only": True}

    def runnable(self, tool: Tool, connection: Connection | None, headers: dict[str, str]) -> base.Tool:
        return Documents.tool_class(tool)

    def paths(self, table: dict[str, Any], folder: Path) -> dict[str, str]:
        named = {"documents": str((folder / self.folder).resolve())} if "documents" in table and self.folder else {}
        return super().paths(table, folder) | named
