"""A service's operations, from an OpenAPI document: an address, a file of the operator's, or an upload."""

import json
from pathlib import Path
from typing import Any

from asgiref.sync import async_to_sync
from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.utils.translation import gettext_lazy as _

from agents.tools import base, openapi
from chatapp.catalog.connections import secret_for
from chatapp.catalog.forms import ToolsetForm
from chatapp.catalog.models import Connection, OpenApiDocument, Tool
from chatapp.catalog.models.checks import checking
from chatapp.catalog.sources.base import SIGN_IN_FIELDS, Definition, Offer, Source, as_json
from chatapp.common.phrases import say


class DocumentForm(ToolsetForm):
    """It cannot name a file on this computer."""

    address = forms.CharField(
        label=_("Document URL"),
        help_text=_("Such as https://shop.example.com/openapi.json."),
        required=False,
        max_length=2000,
        widget=forms.TextInput({"class": "vTextField"}),
        validators=[RegexValidator(r"(?i)\Ahttps?://", _("Give an address that starts with http:// or https://."))],
    )
    upload = forms.FileField(label=_("Or a file"), required=False, help_text=_("JSON or YAML, up to 4 MB."))
    rivals = {"upload": "address"}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if OpenApi(self.instance).is_remote:
            self.initial["address"] = self.instance.openapi

    def clean(self) -> None:
        super().clean()
        if upload := self.cleaned_data.get("upload"):
            self.instance.openapi, self.uploaded = f"({upload.name})", upload.read()  # no path, and no URL
        elif address := self.cleaned_data.get("address"):
            self.instance.openapi = address

    def _update_errors(self, errors: ValidationError) -> None:
        """The model knows the document's address under another name than this form."""
        faults = getattr(errors, "error_dict", {})
        if "openapi" in faults:
            faults["address"] = faults.pop("openapi")
        super()._update_errors(errors)  # type: ignore[misc]


class OpenApi(Source):
    field = protocol = "openapi"
    form = DocumentForm
    form_fields = ["address", "upload", "base_url", *SIGN_IN_FIELDS, "bound_headers"]
    holds_changes = has_operations = takes_credentials = True

    @property
    def address(self) -> str:
        return self.toolset.base_url

    @property
    def is_remote(self) -> bool:
        return self.toolset.openapi.lower().startswith(("http:", "https:"))

    @property
    def is_upload(self) -> bool:
        """It is known by its bare name, and only the operator's file can give a whole path."""
        return not (self.is_remote or Path(self.toolset.openapi).is_absolute())

    def clean(self) -> None:
        self.check_addresses("base_url", *["openapi"] * self.is_remote)
        super().clean()

    def read(self, upload: bytes = b"") -> Offer:
        """The base URL is taken once. A later document cannot send calls, and their secret, elsewhere."""
        offer = self.parse(upload or self.load())
        if not (base_url := self.toolset.base_url or offer.server):
            raise ValidationError({"base_url": _("The document names no server, so give its address.")})
        offer.toolset_values = {"base_url": base_url}
        return offer

    def stored_offer(self) -> Offer:
        return self.parse(self.stored_document())

    def load(self) -> bytes:
        if self.is_upload:
            return self.stored_document()
        if self.is_remote:
            with checking("openapi"):
                return async_to_sync(openapi.fetch)(self.toolset.openapi)
        try:
            with Path(self.toolset.openapi).open("rb") as file:
                return file.read(openapi.MAX_DOCUMENT_BYTES + 1)
        except OSError as error:
            raise ValidationError({"openapi": f"{self.toolset.openapi}: {error.strerror}"}) from None

    def stored_document(self) -> bytes:
        return bytes(
            OpenApiDocument.objects.filter(toolset=self.toolset.pk).values_list("data", flat=True).first() or b""
        )

    def parse(self, data: bytes) -> Offer:
        with checking("openapi"):
            document = openapi.read_document(data, self.toolset.openapi if self.is_remote else "")
        offer = Offer(document=data, server=document.base_url, credential=say(document.credential) or "")
        for each in document.operations:
            offer.operations.append((each.name, each.summary, f"{each.method} {each.path}"))
            if each.unsupported:
                offer.skipped[each.name] = say(each.unsupported) or ""
            else:
                method = "GET" if each.method in ("GET", "HEAD") else ""  # it only marks a tool that reads
                offer.tools[each.name] = Definition(
                    each.description, as_json(each.parameters), as_json(each.request), method
                )
        return offer

    def bound_arguments(self, tool: Tool) -> list[str]:
        """An operation may declare the very header that its toolset binds."""
        headers = set(map(str.lower, self.toolset.bound_headers))
        request = json.loads(tool.request or "null") if headers else None
        places = request["arguments"] if isinstance(request, dict) else {}  # it may be held from another kind of source
        return [name for name, place in places.items() if place["in"] == "header" and place["name"].lower() in headers]

    def runnable(self, tool: Tool, connection: Connection | None, headers: dict[str, str]) -> base.Tool:
        secret = secret_for(self.toolset, connection)
        return openapi.OperationTool(self.toolset.base_url, json.loads(tool.request), secret, headers)

    def paths(self, table: dict[str, Any], folder: Path) -> dict[str, str]:
        document = {"openapi": str(folder / table["openapi"])} if "openapi" in table and not self.is_remote else {}
        return super().paths(table, folder) | document

    def exported(self, table: dict[str, Any]) -> dict[str, Any]:
        table = super().exported(table)
        if self.is_upload:
            del table["openapi"]  # it stays in the database
        return table | {"operations": list(self.toolset.tool_set.values_list("function", flat=True))}
