import json
import re
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator
from django.db import models
from django.dispatch import Signal, receiver
from django.utils.translation import gettext_lazy as _

from agents.messages import ToolSpec
from agents.rules.links import Link, parse_link
from agents.tools.arguments import digest
from agents.tools.schemas.binding import without
from agents.tools.schemas.schema import Schema, parse_schema
from agents.tools.web.http import METHODS, check_template
from agents.wording import Phrase
from chatapp.audit.changes import recorded, saved
from chatapp.audit.differences import RowChange
from chatapp.catalog.built_ins import ATTACHMENT_TOOLS, translated_title
from chatapp.catalog.models.checks import (
    checking,
    parsed_headers,
    valid_bindings,
    valid_bound_headers,
    valid_headers,
    valid_name,
)
from chatapp.catalog.models.providers import Provider
from chatapp.catalog.models.settings import Settings, between
from chatapp.catalog.models.toolsets import Toolset
from chatapp.common.secrets import SecretField

MAX_DESCRIPTION = 10_000
SUMMARY_PLACE = re.compile(r"\{([^{}]+)\}")

# Sent in the transaction that saves tools, one or many, with the lists `created` and `changed`.
tools_saved = Signal()


@recorded
class Tool(models.Model):
    name = models.CharField(
        _("name"),
        max_length=200,
        unique=True,
        validators=[valid_name],
        help_text=_("What the model calls it, such as refund_order."),
    )
    title = models.CharField(
        _("title"), max_length=100, blank=True, help_text=_("What people see. Left empty, it is made from the name.")
    )
    description = models.TextField(
        _("description"),
        validators=[MaxLengthValidator(MAX_DESCRIPTION)],
        help_text=_("Tells the model what the tool does, and when to use it."),
    )
    parameters = models.TextField(  # text, because PostgreSQL's jsonb reorders keys
        _("parameters"),
        default='{"type": "object", "properties": {}}',
        help_text=_("A JSON Schema for the arguments. One that it does not declare is refused."),
    )
    enabled = models.BooleanField(_("enabled"), default=True)
    read_only = models.BooleanField(
        _("effect"),
        null=True,
        blank=True,
        choices=[
            (None, _("A GET only reads; all else changes data")),
            (True, _("Only reads")),
            (False, _("Changes data")),
        ],
        help_text=_("A repeat of a call that changes data always asks, and Stop lets such a call finish."),
    )
    trusted = models.BooleanField(
        _("trusted results"),
        default=False,
        help_text=_(
            "No outsider can put text in its results. Once the model has read an untrusted result, "
            "each tool that changes data asks for approval."
        ),
    )
    open_destination = models.BooleanField(
        _("the model picks the destination"),
        default=False,
        help_text=_("Then it asks after an untrusted result even if it only reads. So does any call with a URL in it."),
    )
    standing_approvals = models.BooleanField(
        _("standing approvals"),
        default=False,
        help_text=_("Users may choose not to be asked again. For a tool that only reads, they always may."),
    )
    timeout_seconds = models.PositiveIntegerField(_("time limit in seconds"), default=60, validators=between(1, 3600))
    max_result_bytes = models.PositiveIntegerField(
        _("result limit in bytes"), default=50_000, validators=between(100, 1_000_000)
    )
    max_parallel = models.PositiveIntegerField(
        _("calls at once"),
        default=8,
        validators=between(1, 256),
        help_text=_("Of those that were asked for together. The others wait their turn, in order."),
    )
    summary = models.CharField(
        _("summary"),
        max_length=200,
        blank=True,
        help_text=_("A call in one line, with its arguments in braces: Refund {amount} on {order_id}"),
    )
    # Each is empty, or an agents.rules.links.Link. catalog/links.py checks it against the tool that it names.
    preview = models.JSONField(_("preview"), default=dict, blank=True)
    undo = models.JSONField(_("undo"), default=dict, blank=True)

    # An HTTP tool has these,
    method = models.CharField(_("method"), max_length=6, blank=True, choices=[(name, name) for name in METHODS])
    url = models.CharField(
        _("URL"),
        max_length=2000,
        blank=True,
        help_text=_(
            "Such as https://shop.example.com/orders/{order_id}/refunds. "
            "The other arguments go in a JSON body, or in the query for GET and DELETE."
        ),
    )
    secret_headers = SecretField(
        _("secret headers"), sent_to="url", blank=True, validators=[MaxLengthValidator(16_000), valid_headers]
    )
    # and a toolset's tool these.
    toolset = models.ForeignKey(Toolset, models.CASCADE, verbose_name=_("toolset"), null=True, blank=True)
    function = models.CharField(_("function"), max_length=200, blank=True)
    request = models.TextField(blank=True)  # JSON: how its operation is sent, or what its MCP server said of it
    held = models.TextField(blank=True)  # JSON: the definition that its source has now, or null if it has none
    # Its source added it to a permitted toolset, and nobody has accepted it.
    is_new = models.BooleanField(default=False)

    bound = models.JSONField(_("bound arguments"), default=dict, blank=True, validators=[valid_bindings])
    bound_headers = models.JSONField(_("bound headers"), default=dict, blank=True, validators=[valid_bound_headers])

    class Meta:
        ordering = ["name"]
        verbose_name, verbose_name_plural = _("tool"), _("tools")

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if self.toolset and self.bound_headers:
            raise ValidationError(_("For a toolset's tool, bind headers on the toolset."))
        if not self.toolset and (missing := [name for name in ("method", "url") if not getattr(self, name)]):
            raise ValidationError(dict.fromkeys(missing, _("An HTTP tool needs this.")))
        with checking("parameters"):  # a toolset's were checked when they were read, outside any transaction
            schema = json.loads(self.parameters) if self.toolset else parse_schema(self.parameters)
        for name in self.bound.keys() - schema.get("properties", {}).keys() if isinstance(self.bound, dict) else ():
            raise ValidationError({"bound": _("The tool has no argument “%(name)s”.") % {"name": name}})
        with checking("url"):
            if not self.toolset:
                check_template(self.url, schema)
        for name in sorted(set(SUMMARY_PLACE.findall(self.summary)) - self.schema.get("properties", {}).keys()):
            raise ValidationError({"summary": _("The tool has no argument “%(name)s”.") % {"name": name}})
        for field in ("preview", "undo"):
            with checking(field):
                self.link(field)

    def link(self, field: str) -> Link | None:
        """Its `preview` or its `undo`. Raises InvalidLink."""
        return parse_link(stored, is_undo=field == "undo") if (stored := getattr(self, field)) else None

    @property
    def previewed_fields(self) -> tuple[str, ...] | None:
        """The preview's fields that rules can read, or all if this is empty. None if the tool has no preview."""
        return link.show if (link := self.link("preview")) else None

    @property
    def headers(self) -> dict[str, str]:
        return parsed_headers(self.secret_headers)

    @property
    def label(self) -> str:
        words = re.sub("[_/-]", " ", self.function or self.name)
        words = re.sub("(?<=[a-z])[A-Z](?=[a-z])", lambda capital: f" {capital[0].lower()}", words)
        return self.title or words[:1].upper() + words[1:]

    @property
    def translated_label(self) -> str:
        return translated_title(self.label)

    @property
    def only_reads(self) -> bool:
        return self.method == "GET" if self.read_only is None else self.read_only

    @property
    def is_for_attachments(self) -> bool:
        """Nobody picks such a tool. It comes with a large attachment."""
        return self.function in ATTACHMENT_TOOLS and bool(self.toolset and self.toolset.is_built_in)

    @property
    def is_on(self) -> bool:
        return self.enabled and (not self.toolset or self.toolset.enabled)

    @property
    def is_held(self) -> bool:
        return self.is_new or bool(self.held)

    @property
    def takes_standing(self) -> bool:
        return self.only_reads or self.standing_approvals

    @property
    def schema(self) -> Schema:
        """The arguments' schema, as the model sees it."""
        schema: Schema = json.loads(self.parameters)
        schema.pop("$schema", None)  # jsonschema would switch to that draft's own validator
        return without(schema, {*self.bound, *(self.toolset.source.bound_arguments(self) if self.toolset else ())})

    @property
    def definition_digest(self) -> str:
        """Covers all that decides what a call does. An approval holds only while it stays the same."""
        code = self.toolset and [*self.toolset.definition, self.function, self.request]
        where = [self.method, self.url, code, self.bound, self.bound_headers]
        return digest([self.name, self.description, self.schema, self.only_reads, *where])

    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.schema)

    def obstacle(self) -> Phrase | None:
        """Why nobody can use it now."""
        if not self.is_on:
            return Phrase("An administrator has turned this tool off.")
        if self.is_new:
            return Phrase("The tool is new in its toolset, and is held until an administrator accepts it.")
        if self.held:
            return Phrase("The tool has changed at its source, and is held until an administrator accepts that.")
        return None if Settings.objects.get().tools_enabled else Phrase("An administrator has turned all tools off.")


@receiver(saved)
def announce(changes: list[RowChange], **_: Any) -> None:
    """Sends `tools_saved`.

    A provider's address is a part of its own tools' definitions, so they count as changed with it.
    """
    tools = [each for each in changes if isinstance(each.row, Tool) and not each.deleted]
    created = [each.row for each in tools if not each.before]
    changed = [each.row for each in tools if each.before]
    if providers := [each.row for each in changes if isinstance(each.row, Provider) and each.before]:
        changed += set(Tool.objects.filter(toolset__provider__in=providers)) - {*created, *changed}
    if created or changed:
        tools_saved.send(Tool, created=created, changed=changed)
