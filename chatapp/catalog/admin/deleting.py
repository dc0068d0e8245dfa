from typing import Any

from django.apps import apps
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest

from chatapp.catalog.links import uses_of
from chatapp.catalog.models import Tool
from chatapp.webforms.admin import GuardedAdmin


class UsedByConversations(GuardedAdmin[Any]):
    """Locks the conversations that refer to a row before deleting it, since their locks precede the audit record's."""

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

    def confirmation_context(self, chosen: list[Any]) -> dict[str, Any]:
        tools = (row for row in self.rows_deleted_with(chosen) if isinstance(row, Tool))
        return super().confirmation_context(chosen) | {"uses": uses_of(tools)}
