"""Records each change to a configuration model, whichever page, command or cascade makes it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from typing import Any, TypeVar

from django.core.exceptions import ValidationError
from django.db import connection, models
from django.db.models import signals
from django.dispatch import Signal
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext

from chatapp.audit.chain import SYSTEM, About, Act, lock, record_all
from chatapp.audit.changesets import BulkWrite, Changeset, recorded_models
from chatapp.audit.differences import PREFERENCES, Difference, RowChange, membership
from chatapp.audit.versions import new_version, stored_version
from chatapp.db.rows import update
from chatapp.db.transactions import writing

M = TypeVar("M", bound=models.Model)
T = TypeVar("T")

COMMAND_LINE = "(command line)"
ATTEMPTS = 10

# Sent once in the transaction that has saved configuration, whether by `save()` or by a changeset, with the `changes`.
saved = Signal()

deleting: ContextVar[dict[Any, set[int]] | None] = ContextVar("deleting", default=None)  # what a changeset records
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

    `QuerySet.update` and `bulk_create` send no signals. To change many such rows, use `commit`.
    """
    recorded_models.append(model)
    signals.pre_save.connect(before_save, model)
    signals.post_save.connect(after_save, model)
    signals.pre_delete.connect(before_delete, model)
    for field in model._meta.many_to_many:
        signals.m2m_changed.connect(after_membership, field.remote_field.through)
    return model


def commit(plan: Callable[[Changeset], T], *, dry_run: bool = False) -> T:
    """Has `plan` fill a changeset, outside any transaction, and writes that in one short one. Gives what `plan` gave.

    If someone else changes the configuration meanwhile, `plan` is called again. Raises ValidationError.
    """
    for _ in range(ATTEMPTS):
        version, changeset = stored_version()[0], Changeset()
        result = plan(changeset)
        if dry_run or not (write := BulkWrite(changeset)):
            if stored_version()[0] == version:
                return result
            continue
        differences = list(changeset.differences())
        with writing():
            write.lock_conversations()
            if lock().config_version == version:
                run(write)
                conclude(write.changes, differences)
                return result
    words = gettext("Others changed the configuration %(count)s times while this was being checked. Try again.")
    raise ValidationError(words % {"count": ATTEMPTS})


def run(write: BulkWrite) -> None:
    token = deleting.set({model: set(keys) for model, keys in write.deleted.items()})
    try:
        write.run()
    finally:
        deleting.reset(token)


def conclude(changes: list[RowChange], differences: list[Difference]) -> None:
    record_differences(differences)
    saved.send(None, changes=changes)


def before_save(instance: models.Model, update_fields: frozenset[str] | None, **_: Any) -> None:
    if connection.in_atomic_block:
        lock()  # before the row's own, which whoever holds this one may need
    before, consequences = type(instance)._default_manager.filter(pk=instance.pk).first(), Changeset()
    if before is None or update_fields is None:
        row, unlisted = instance, []
        consequences.add_consequences(before, row)
    else:  # the instance's other values may be stale, and are not saved
        asked = copy(before)
        for name in update_fields:
            setattr(asked, name, getattr(instance, name))
        consequences.add_consequences(before, row := copy(asked))
        unlisted = RowChange(row, asked).fields()  # such as a cleared secret, which must be saved all the same
    vars(instance)["being_saved"] = RowChange(row, before), consequences, unlisted


def after_save(instance: models.Model, **_: Any) -> None:
    change, consequences, unlisted = vars(instance).pop("being_saved")
    if unlisted:
        update([change.row], tuple(unlisted), "")
    if any(each.name in PREFERENCES for each in change.fields()):
        new_version()
    differences, write = [*change.differences(), *consequences.differences()], BulkWrite(consequences)
    run(write)
    conclude([change, *write.changes], differences)


def before_delete(instance: models.Model, **_: Any) -> None:
    if instance.pk not in (deleting.get() or {}).get(type(instance), ()):
        record_differences(list(RowChange(instance, instance, deleted=True).differences()))


def after_membership(
    sender: Any, instance: models.Model, action: str, model: Any, pk_set: set[int] | None, **_: Any
) -> None:
    own = (field.name for field in instance._meta.many_to_many if field.remote_field.through is sender)
    relation = next(own, f"{model._meta.model_name}s")
    if action in ("post_add", "post_remove") and pk_set:
        verb = "added" if action == "post_add" else "removed"
        record_differences([membership(instance, relation, verb, model.objects.filter(pk__in=pk_set))])
    elif action == "post_clear":
        record_differences([Difference(instance, "changed", {f"{relation} removed": "all"})])


def record_differences(differences: list[Difference]) -> None:
    if differences:
        actor = current_actor.get()()
        record_all([act_of(actor, *each) for each in differences])
        new_version()


def act_of(actor: str, row: models.Model, verb: str, content: dict[str, Any]) -> Act:
    kind = row._meta.model_name
    owner = row.pk if kind == "user" else getattr(row, "user_id", None)
    about = About(owner, str(getattr(row, "conversation_id", None) or ""))
    return Act(actor, f"{kind}.{verb}", f"{kind}:{row.pk} {row}", about, content)
