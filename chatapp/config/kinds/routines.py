"""`[routines.NAME]`. Those that users make for themselves are their own data, and no file reaches them."""

from collections import Counter
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from chatapp.accounts.models import User
from chatapp.config.keys import or_false
from chatapp.config.kinds.base import Kind, Values
from chatapp.config.plan import Table
from chatapp.routines.models import MAX_ROUTINES, Routine, Timer


class Routines(Kind):
    section, model = "routines", Routine
    prunable = True
    internal = {"is_personal"}
    types = {"approvers": or_false(str)}

    def configured(self) -> list[Routine]:
        return [row for row in self.changeset.rows(Routine) if not row.is_personal]

    @cached_property
    def index(self) -> dict[Hashable, Any]:
        return {self.index_key([row.name]): row for row in self.configured()}

    @cached_property
    def counts(self) -> Counter[int]:
        """How many configured routines each user has, by the `id()` of the user."""
        return Counter(id(row.user) for row in self.configured())

    def save(self, row: Routine, values: Values, table: Table) -> None:
        counts, before = self.counts, row.user if row.pk else None
        super().save(row, values, table)
        counts.update({id(row.user): 1, id(before): -1} if row.user is not before else {})
        if counts[id(row.user)] > MAX_ROUTINES:
            raise ValidationError({"user": _("A user can have at most %(limit)s routines.") % {"limit": MAX_ROUTINES}})

    def unnamed(self) -> list[Any]:
        return [row for row in self.configured() if row.name not in self.tables]

    def warnings(self) -> Iterator[str]:
        stopped = set(Timer.objects.exclude(stopped_at=None).values_list("pk", flat=True)) if self.applied else set()
        users = self.changeset.rows(User) if any(row.approvers for row in self.applied.values()) else []
        staffed = {group.name for user in users if user.is_active for group in self.changeset.members(user, "groups")}
        for label, row in self.applied.items():
            if row.approvers and row.approvers.name not in staffed:
                words = _("%(place)s: “%(group)s” has no active member, so each call that would ask is blocked.")
                yield words % {"place": self.place(label), "group": row.approvers}
            if row.pk in stopped:
                yield _("%(place)s: it has been stopped. Resume it in the admin.") % {"place": self.place(label)}

    def export_all(self) -> dict[str, Table]:
        return {row.name: self.export(row) for row in self.configured()}
