"""A service's operations, from an OpenAPI document: an address, a file of the operator's, or an upload."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from asgiref.sync import async_to_sync
from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.utils.translation import gettext_lazy as _

from agents.addresses import InvalidAddress, check_address, is_https_or_loopback
from agents.text import json_text
from agents.tools import base, openapi
from agents.tools.openapi.planning import READS
from chatapp.catalog.connections import secret_for
from chatapp.catalog.forms import ToolsetForm
from chatapp.catalog.models import Connection, OpenApiDocument, Tool, Toolset
from chatapp.catalog.models.checks import checking
from chatapp.catalog.sources.base import CLIENT_FIELDS, SIGN_IN_FIELDS, Definition, Offer, Source
from chatapp.common.phrases import say
from chatapp.db.threads import in_thread


class Uploads:
    # The bytes of a file argument, by the call's id. The app `conversations` puts it here.
    read: Callable[[str, base.Arguments], bytes]


uploads = Uploads()


async def read_file(call_id: str, file: base.Arguments) -> bytes:
    return await in_thread(uploads.read, call_id, file)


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
    form_fields = ["address", "upload", "base_url", "variables", *SIGN_IN_FIELDS, "bound_headers", *CLIENT_FIELDS]
    holds_changes = has_operations = takes_credentials = takes_variables = True

    @property
    def address(self) -> str:
        return self.toolset.base_url

    @property
    def is_remote(self) -> bool:
        return self.toolset.openapi.lower().startswith(("http:", "https:"))

    @property
    def is_upload(self) -> bool:
        """Whether the document was uploaded.

        It is known by its bare name, and only the operator's file can give a whole path.
        """
        return not (self.is_remote or Path(self.toolset.openapi).is_absolute())

    def clean(self) -> None:
        self.check_addresses("base_url", *["openapi"] * self.is_remote)
        super().clean()
        base_url, variables = self.toolset.base_url, self.toolset.variables
        if not (base_url and variables and isinstance(variables, dict)):
            return
        stored = Toolset.objects.filter(pk=self.toolset.pk).values_list("variables", flat=True).first() or {}
        for name, value in variables.items():
            new, old = str(value).rstrip("/"), str(stored.get(name, "")).rstrip("/")
            if new not in (base_url if old in new else base_url.replace(old, " ")):  # "acme" is also in "acme-live"
                words = _("Calls go to %(url)s, which lacks the value of “%(name)s”. Change the base URL, or empty it.")
                raise ValidationError({"base_url": words % {"url": base_url, "name": name}})

    def read(self, upload: bytes = b"") -> Offer:
        """The base URL and the token URL are taken once. A later document cannot send calls or secrets elsewhere."""
        offer, document = self.parse(upload or self.load())
        if not (base_url := self.toolset.base_url or offer.server):
            raise ValidationError({"base_url": say(document.no_server) or ""})
        offer.toolset_values = {"base_url": base_url}
        if self.toolset.client_credentials and not self.toolset.token_url:
            offer.toolset_values["token_url"] = self.token_url(document, base_url)
        return offer

    def token_url(self, document: openapi.Document, base_url: str) -> str:
        stored = Toolset.objects.filter(pk=self.toolset.pk, base_url=base_url).exclude(token_url="")
        if url := stored.values_list("token_url", flat=True).first():  # a file that does not give it keeps it
            return url
        with suppress(ValueError, InvalidAddress):
            check_address(url := urljoin(f"{base_url}/", document.token_url))
            if document.token_url and is_https_or_loopback(url):
                return url
        raise ValidationError({"token_url": _("The document names no token URL that uses https, so give one.")})

    def stored_offer(self) -> Offer:
        return self.parse(self.stored_document())[0]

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

    def parse(self, data: bytes) -> tuple[Offer, openapi.Document]:
        with checking("openapi"):
            address = self.toolset.openapi if self.is_remote else ""
            document = openapi.read_document(data, address, self.toolset.variables)
        offer = Offer(document=data, server=document.base_url, credential=say(document.credential) or "")
        for each in document.operations:
            offer.operations.append((each.name, each.summary, f"{each.method} {each.path}"))
            if each.unsupported:
                offer.skipped[each.name] = say(each.unsupported) or ""
            else:
                method = "GET" if each.method in READS else ""  # it only marks a tool that reads
                offer.tools[each.name] = Definition(
                    each.description, json_text(each.parameters), json_text(each.request), method
                )
        return offer, document

    def bound_arguments(self, tool: Tool) -> list[str]:
        """The arguments that the toolset's bound headers fill.

        An operation may declare the very header that its toolset binds.
        """
        headers = set(map(str.lower, self.toolset.bound_headers))
        request = json.loads(tool.request or "null") if headers else None
        places = request["arguments"] if isinstance(request, dict) else {}  # it may be held from another kind of source
        return [name for name, place in places.items() if place["in"] == "header" and place["name"].lower() in headers]

    def runnable(self, tool: Tool, connection: Connection | None, headers: dict[str, str]) -> base.Tool:
        toolset, request = self.toolset, json.loads(tool.request)
        client = toolset.client_credentials
        secret = toolset.secret if client else secret_for(toolset, connection)  # a gateway may want a key as well
        return openapi.OperationTool(toolset.base_url, request, secret, headers, client, read_file)

    def paths(self, table: dict[str, Any], folder: Path) -> dict[str, str]:
        document = {"openapi": str(folder / table["openapi"])} if "openapi" in table and not self.is_remote else {}
        return super().paths(table, folder) | document

    def exported(self, table: dict[str, Any]) -> dict[str, Any]:
        table = super().exported(table)
        if self.is_upload:
            del table["openapi"]
            with suppress(UnicodeDecodeError):  # one in UTF-16 stays in the database
                table["openapi_text"] = self.stored_document().decode()
        return table | {"operations": list(self.toolset.tool_set.values_list("function", flat=True))}
