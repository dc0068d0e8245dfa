from typing import Any

from django.apps import apps
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest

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
