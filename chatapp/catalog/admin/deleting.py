from collections.abc import Iterable
from typing import Any

from django.apps import apps
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from chatapp.catalog.links import uses_of
from chatapp.catalog.models import Tool
from chatapp.webforms.admin import GuardedAdmin


class UsedByConversations(GuardedAdmin[Any]):
    """A deletion is recorded, and then clears its conversations' field. Their locks must come before the record's."""

    from_conversation: str  # the conversation's field that refers to this model

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        self.lock_conversations([obj])
        super().delete_model(request, obj)

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        self.lock_conversations(list(queryset))
        super().delete_queryset(request, queryset)

    def lock_conversations(self, rows: list[Any]) -> None:
        using = apps.get_model("conversations.Conversation").objects.filter(**{f"{self.from_conversation}__in": rows})
        list(using.select_for_update(no_key=True, of=["self"]).order_by("pk").values_list("pk"))


class WarnsOfLinks(GuardedAdmin[Any]):
    """The confirmation of a deletion names each preview and undo that would lose its tool."""

    def render_delete_form(self, request: HttpRequest, context: dict[str, Any]) -> HttpResponse:
        return super().render_delete_form(request, context | {"uses": self.uses([context["object"]])})

    def response_action(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        response = super().response_action(request, *args, **kwargs)
        if isinstance(response, TemplateResponse) and "deletable_objects" in (context := response.context_data or {}):
            context["uses"] = self.uses(context["queryset"])
        return response

    def uses(self, chosen: Iterable[Any]) -> list[str]:
        return uses_of(row for row in self.rows_deleted_with(chosen) if isinstance(row, Tool))
