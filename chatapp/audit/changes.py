"""Records each change to a configuration model, whichever page, command or cascade makes it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from django.db import connection, models
from django.db.models import signals
from django.http import HttpRequest, HttpResponse

from chatapp.audit.chain import SYSTEM, About, lock, record
from chatapp.audit.versions import new_version
from chatapp.common.secrets import SecretField

M = TypeVar("M", bound=models.Model)

COMMAND_LINE = "(command line)"
PREFERENCES = {"language", "instructions"}
UNRECORDED = {"id", "last_login", "arguments", *PREFERENCES}

current_actor: ContextVar[Callable[[], str]] = ContextVar("actor", default=lambda: COMMAND_LINE)


@contextmanager
def acting_as(actor: Callable[[], str]) -> Iterator[None]:
    token = current_actor.set(actor)
    try:
        yield
    finally:
        current_actor.reset(token)


class ActorMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        with acting_as(lambda: request.user.get_username() or SYSTEM):
            return self.get_response(request)


def recorded(model: type[M]) -> type[M]:
    """A class decorator: each change is recorded, and makes a new version of the configuration.

    `QuerySet.update` and `bulk_create` send no signals, so whoever uses them on such a model must do both.
    """
    signals.pre_save.connect(remember, model)
    signals.post_save.connect(record_save, model)
    signals.pre_delete.connect(record_delete, model)
    for field in model._meta.many_to_many:
        signals.m2m_changed.connect(record_membership, field.remote_field.through)
    return model


def remember(instance: models.Model, **_: Any) -> None:
    if connection.in_atomic_block:
        lock()  # before the row's own, which whoever holds this one may need
    instance.__dict__["stored"] = type(instance)._default_manager.filter(pk=instance.pk).first()


def record_save(instance: models.Model, **_: Any) -> None:
    stored = instance.__dict__.pop("stored")
    if stored is None:
        note(instance, "created", **describe(instance))
    elif names := [field.name for field in fields_of(instance) if differs(field, stored, instance)]:
        before, after = describe(stored), describe(instance)
        note(instance, "changed", **{name: {"from": before[name], "to": after[name]} for name in names})
    elif any(differs(field, stored, instance) for field in instance._meta.fields if field.name in PREFERENCES):
        new_version()


def record_delete(instance: models.Model, **_: Any) -> None:
    note(instance, "deleted", **describe(instance))


def record_membership(
    sender: Any, instance: models.Model, action: str, model: Any, pk_set: set[int] | None, **_: Any
) -> None:
    own = (field.name for field in instance._meta.many_to_many if field.remote_field.through is sender)
    what = next(own, f"{model._meta.model_name}s")
    if action in ("post_add", "post_remove") and pk_set:
        names = sorted(map(str, model.objects.filter(pk__in=pk_set)))
        note(instance, "changed", **{f"{what} {'added' if 'add' in action else 'removed'}": names})
    elif action == "post_clear":
        note(instance, "changed", **{f"{what} removed": "all"})


def note(instance: models.Model, verb: str, /, **content: object) -> None:
    kind = instance._meta.model_name
    owner = instance.pk if kind == "user" else getattr(instance, "user_id", None)
    about = About(owner, str(getattr(instance, "conversation_id", None) or ""))
    record(current_actor.get()(), f"{kind}.{verb}", f"{kind}:{instance.pk} {instance}", about, **content)
    new_version()


def fields_of(instance: models.Model) -> list[Any]:
    return [field for field in instance._meta.fields if field.name not in UNRECORDED]


def differs(field: Any, one: models.Model, other: models.Model) -> bool:
    return bool(field.value_from_object(one) != field.value_from_object(other))


def describe(instance: models.Model) -> dict[str, object]:
    values = {field.name: getattr(instance, field.name) for field in fields_of(instance)}
    for field in fields_of(instance):
        if isinstance(field, SecretField) or field.name in ("password", "secret_digest"):
            values[field.name] = "(secret)" if values[field.name] else ""
    return values
