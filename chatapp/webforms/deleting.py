"""Keeps a deletion from taking a row that was changed or added after its confirmation page was opened."""

import json
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any, TypeVar

from django.contrib import admin, messages
from django.contrib.admin.utils import NestedObjects
from django.db import DEFAULT_DB_ALIAS, models, transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from agents.text import shorten
from chatapp.audit import chain
from chatapp.webforms.stale import read_seen

M = TypeVar("M", bound=models.Model)


class StaleDeletion(Exception):
    """Its message names the rows that the confirmation page did not show as they are now."""


class StaleDeletionGuard(admin.ModelAdmin[M]):
    """For one row's confirmation page and for the bulk action's. A refusal leads to a page that shows the change."""

    def render_delete_form(self, request: HttpRequest, context: dict[str, Any]) -> HttpResponse:
        return super().render_delete_form(request, context | self.confirmation_context([context["object"]]))

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        try:
            return super().delete_view(request, object_id, extra_context)
        except StaleDeletion as refusal:
            messages.error(request, str(refusal))
            return redirect(f"admin:{self.opts.app_label}_{self.opts.model_name}_change", object_id)

    def response_action(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        try:
            with transaction.atomic() if "post" in request.POST else nullcontext():
                response = super().response_action(request, *args, **kwargs)
        except StaleDeletion as refusal:
            messages.error(request, str(refusal))
            return redirect(request.get_full_path())
        if isinstance(response, TemplateResponse) and "deletable_objects" in (context := response.context_data or {}):
            context.update(self.confirmation_context(list(context["queryset"])))
        return response

    def delete_model(self, request: HttpRequest, obj: M) -> None:
        self.check_seen(request, [obj])
        super().delete_model(request, obj)

    def delete_queryset(self, request: HttpRequest, queryset: models.QuerySet[M]) -> None:
        self.check_seen(request, queryset)
        super().delete_queryset(request, queryset)

    def confirmation_context(self, chosen: list[M]) -> dict[str, Any]:
        """What either confirmation page needs besides Django's own context. A subclass may add to it."""
        return {"seen": json.dumps({row_key(row): summary_of(row) for row in self.rows_deleted_with(chosen)})}

    def check_seen(self, request: HttpRequest, chosen: Iterable[M]) -> None:
        """Raises StaleDeletion. It takes the lock of all writers of configuration, and reads the rows again."""
        seen = read_seen(request.POST.get("seen", ""))
        chain.lock()
        rows = self.rows_deleted_with(self.model._default_manager.filter(pk__in=[row.pk for row in chosen]))
        if changed := [str(row) for row in rows if seen.get(row_key(row)) != summary_of(row)]:
            words = _(
                "Nothing was deleted, since someone has changed or added this after you opened the page: %(names)s. "
                "Check it, and delete again if you still mean to."
            )
            raise StaleDeletion(words % {"names": shorten(", ".join(changed), 500)})

    def rows_deleted_with(self, chosen: Iterable[M]) -> list[models.Model]:
        """The chosen rows, and the configuration that goes with them. The rest, such as notices, changes by itself."""
        collector = NestedObjects(using=DEFAULT_DB_ALIAS)
        collector.collect(list(chosen))
        rows = (row for of_one_model in collector.model_objs.values() for row in of_one_model)
        return [row for row in rows if self.admin_site.is_registered(type(row))]


def row_key(row: models.Model) -> str:
    return f"{row._meta.model_name} {row.pk}"


def summary_of(row: models.Model) -> str:
    """A digest of its columns. It is keyed, since some of them are secrets."""
    columns = [field.value_from_object(row) for field in row._meta.concrete_fields]
    return salted_hmac(__name__, repr(columns), algorithm="sha256").hexdigest()[:16]
