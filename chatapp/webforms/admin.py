"""The base of all of the admin's pages for a model."""

import copy
from contextlib import suppress
from typing import Any, TypeVar

from django import forms
from django.apps import apps
from django.db import models
from django.db.models import DecimalField, IntegerField
from django.http import HttpRequest, HttpResponse

from chatapp.audit import chain
from chatapp.common import widgets
from chatapp.webforms.deleting import StaleDeletionGuard
from chatapp.webforms.secrets import KeepsSecrets
from chatapp.webforms.stale import StaleGuard, StaleRowsGuard

M = TypeVar("M", bound=models.Model)
F = TypeVar("F", bound=forms.BaseForm)


class Overtaken(Exception):
    """Someone else has saved the row while its form was being checked."""


def columns_of(row: models.Model) -> list[object]:
    return [copy.deepcopy(field.value_from_object(row)) for field in row._meta.concrete_fields]


def guarded(form: type[F]) -> type[F]:
    return type(form.__name__, (StaleGuard, KeepsSecrets, form), {})


class GuardedAdmin(StaleDeletionGuard[M]):
    """templates/admin/change_form.html shows the guards' hidden inputs."""

    def get_form(self, request: HttpRequest, obj: M | None = None, change: bool = False, **kwargs: Any) -> Any:
        return guarded(super().get_form(request, obj, change=change, **kwargs))

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        """Numbers are read as the user's language writes them."""
        if isinstance(db_field, IntegerField | DecimalField) and not db_field.choices:
            form_class = widgets.IntegerField if isinstance(db_field, IntegerField) else widgets.DecimalField
            kwargs |= {"form_class": form_class, "widget": widgets.NumberInput}
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def get_formsets_with_inlines(self, request: HttpRequest, obj: M | None = None) -> Any:
        for formset, inline in super().get_formsets_with_inlines(request, obj):
            yield type(formset.__name__, (StaleRowsGuard, formset), {"form": guarded(formset.form)}), inline

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        """A save that was overtaken begins again, and its form then finds that it is stale."""
        while True:
            with suppress(Overtaken):
                return super().changeform_view(request, *args, **kwargs)
            for file in request.FILES.values():
                file.seek(0)  # type: ignore[union-attr]

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> M | None:
        if found := super().get_object(request, object_id, from_field):
            request.META["admin.loaded"] = columns_of(found)
        return found

    def save_form(self, request: HttpRequest, form: Any, change: bool) -> M:
        """Checking a form can be slow, so the lock that all writers of configuration take comes only now."""
        chain.lock()
        stored = self.model._default_manager.filter(pk=form.instance.pk).first() if change else None
        if change and (not stored or columns_of(stored) != request.META["admin.loaded"]):
            raise Overtaken
        return super().save_form(request, form, change)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Without the rows that have no name for people, which Django would list as "User_groups object (5)"."""
        listed, counts, lacking, protected = super().get_deleted_objects(objs, request)
        tables = [model._meta for model in apps.get_models(include_auto_created=True)]
        internal = [meta for meta in tables if meta.auto_created or "verbose_name" not in meta.original_attrs]
        names = tuple(f"{meta.verbose_name}:".lower() for meta in internal)
        plurals = {meta.verbose_name_plural for meta in internal}
        counts = {name: count for name, count in counts.items() if name not in plurals}
        return without(listed, names), counts, lacking, protected


def without(listed: list[Any], names: tuple[str, ...]) -> list[Any]:
    kept = [without(each, names) if isinstance(each, list) else each for each in listed]
    return [each for each in kept if each and not (isinstance(each, str) and each.lower().startswith(names))]
