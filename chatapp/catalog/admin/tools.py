from functools import partial
from typing import Any

from django.contrib import admin
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from chatapp.catalog import toolsets
from chatapp.catalog.admin.deleting import WarnsOfLinks
from chatapp.catalog.admin.secrets import HoldsSecret
from chatapp.catalog.forms import HttpToolForm, ToolForm
from chatapp.catalog.models import Tool, Toolset
from chatapp.catalog.sources import SOURCES, Source

HANDLING = (
    _("Handling"),
    {
        "fields": [
            "enabled",
            "read_only",
            "trusted",
            "open_destination",
            "standing_approvals",
            "timeout_seconds",
            "max_result_bytes",
            "max_parallel",
        ]
    },
)


@admin.register(Tool)
class ToolAdmin(WarnsOfLinks, HoldsSecret):
    list_display = ["name", "source", "changes_data", "trusted", "enabled"]
    list_filter = ["enabled", "toolset"]
    list_select_related = ["toolset"]
    search_fields = ["name", "title", "description"]

    def get_form(self, request: HttpRequest, obj: Tool | None = None, change: bool = False, **kwargs: Any) -> Any:
        kwargs["form"] = ToolForm if obj and obj.toolset else HttpToolForm
        return super().get_form(request, obj, change, **kwargs)

    def get_fieldsets(self, request: HttpRequest, obj: Tool | None = None) -> Any:
        definition = (None, {"fields": ["name", "title", "description", "parameters"]})
        card = (_("On its cards"), {"fields": ["summary", *(["preview_page", "undo_page"] if obj else [])]})
        if obj and obj.toolset:
            return [definition, (_("Source"), {"fields": ["toolset", "function", "bound"]}), card, HANDLING]
        sent = ["method", "url", "headers", "remove_secret", "bound", "bound_headers"]
        return [definition, (_("Request"), {"fields": sent}), card, HANDLING]

    def get_readonly_fields(self, request: HttpRequest, obj: Tool | None = None) -> list[str]:
        from_source = ["name", "description", "parameters", "toolset", "function"] if obj and obj.toolset else []
        return [*from_source, "preview_page", "undo_page"]

    def has_delete_permission(self, request: HttpRequest, obj: Tool | None = None) -> bool:
        """What ships could not be added again. It can be turned off."""
        return not (obj and obj.toolset and obj.toolset.is_built_in)

    @admin.display(description=_("source"))
    def source(self, tool: Tool) -> str:
        return f"{tool.toolset} · {tool.function}" if tool.toolset else f"{tool.method} {tool.url}"

    @admin.display(description=_("Preview"))
    def preview_page(self, tool: Tool) -> str:
        words = tool.preview.get("tool") or _("Set a preview")
        return format_html('<a href="{}">{}</a>', reverse("tool_preview", args=[tool.pk]), words)

    @admin.display(description=_("Undo"))
    def undo_page(self, tool: Tool) -> str:
        words = tool.undo.get("tool") or _("Set an undo")
        return format_html('<a href="{}">{}</a>', reverse("tool_undo", args=[tool.pk]), words)

    @admin.display(description=_("changes data"))
    def changes_data(self, tool: Tool) -> str:
        return str(_("no") if tool.only_reads else _("yes"))


@admin.register(Toolset)
class ToolsetAdmin(WarnsOfLinks, HoldsSecret):
    """Neither a module nor a command can be entered here."""

    list_display = ["name", "source", "enabled", "page"]

    def kind(self, request: HttpRequest, obj: Toolset | None) -> type[Source]:
        if obj:
            return type(obj.source)
        offered = {name: kind for name, kind in SOURCES.items() if kind.form_fields}
        return offered.get(request.GET.get("kind", ""), next(iter(offered.values())))

    def get_form(self, request: HttpRequest, obj: Toolset | None = None, change: bool = False, **kwargs: Any) -> Any:
        kind = self.kind(request, obj)
        form = super().get_form(request, obj, change, **kwargs | {"form": kind.form})
        if kind.field in form.base_fields:
            form.base_fields[kind.field].required = True
        return form

    def get_fields(self, request: HttpRequest, obj: Toolset | None = None) -> Any:
        return ["name", *(self.kind(request, obj).form_fields or ["source"]), *["enabled"] * bool(obj)]

    def get_readonly_fields(self, request: HttpRequest, obj: Toolset | None = None) -> list[str]:
        return ["name", "source"] if obj else []

    def has_delete_permission(self, request: HttpRequest, obj: Toolset | None = None) -> bool:
        return not (obj and obj.is_built_in)

    def save_model(self, request: HttpRequest, obj: Toolset, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if "base_url" in form.changed_data:
            toolsets.accept_server(obj)
        if obj.source.form_fields:
            transaction.on_commit(partial(toolsets.refresh, obj, form.uploaded))

    def response_add(self, request: HttpRequest, obj: Toolset, post_url_continue: str | None = None) -> HttpResponse:
        return redirect("documents" if obj.documents else "toolset", obj.pk)

    def response_change(self, request: HttpRequest, obj: Toolset) -> HttpResponse:
        return redirect("toolset", obj.pk)

    @admin.display(description=_("source"))
    def source(self, toolset: Toolset) -> str:
        return str(toolset.source) if toolset.documents else toolset.address

    @admin.display(description=_("tools"))
    def page(self, toolset: Toolset) -> str:
        return format_html('<a href="{}">{}</a>', reverse("toolset", args=[toolset.pk]), _("Its tools"))
