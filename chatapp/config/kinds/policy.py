"""Who may run what: permissions, rules and budgets."""

from collections.abc import Iterator
from copy import copy
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from agents import rules
from agents.policy import Level
from chatapp.accounts.models import Group, User
from chatapp.audit.changesets import validate
from chatapp.catalog.models import Tool
from chatapp.catalog.models.checks import checking
from chatapp.config.errors import some
from chatapp.config.kinds.base import Kind, Values
from chatapp.config.kinds.catalog import Tools
from chatapp.config.kinds.people import Renameable
from chatapp.config.plan import Label, Plan, Table
from chatapp.console.permissions.preview import preview
from chatapp.permissions.models import NO_AMOUNT, TWO_SUBJECTS, Budget, NamedList, Permission, Rule


class Policy(Kind):
    layout, prunable = "list", True

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.seen: dict[int, Any] = {}  # what an earlier entry has given each row, by its `id()`

    def values_of(self, table: Table) -> Values:
        if "user" in table and "group" in table:
            raise ValidationError(TWO_SUBJECTS)
        if table.get("level", Level.COUNTERSIGN) != Level.COUNTERSIGN:  # it has no use for the group that signed
            return {"approvers": None} | super().values_of(table)
        return super().values_of(table)

    def changed_wide(self) -> dict[Label, Any]:
        """The permissions or rules that cover many tools, and that the file adds or changes."""
        return {
            label: row for label, row in self.applied.items() if row.covers_many and self.changeset.has_changed(row)
        }


class Lists(Kind):
    """`[lists]` has each list as a key. Reading the file makes each a table that holds its `items`."""

    section, model = "lists", NamedList
    layout, prunable = "values", True
    types = {"items": list[Any]}  # the model checks each, and names it by its number

    def apply(self, label: Label, table: Table) -> Any:
        self.save(row := self.row_for({"name": label}), table, table)
        return row

    def export_all(self) -> dict[str, list[Any]]:
        return {row.name: row.items for row in self.changeset.rows(NamedList)}


class Permissions(Policy):
    section, model = "permissions", Permission
    identity = ("tool", "toolset", "only", "user", "group")

    def save(self, row: Permission, values: Values, table: Table) -> None:
        super().save(row, values, table)
        if self.seen.setdefault(id(row), (row.level, row.approvers)) != (row.level, row.approvers):
            raise ValidationError(_("An earlier entry gives this tool and subject another level."))
        if row.tool and row.level != Level.DENY:  # the table may leave the level as it is stored
            tools = self.plan.kinds[Tool]
            assert isinstance(tools, Tools)
            tools.accept(row.tool)

    def ships(self, row: Permission) -> bool:
        """Everyone's permission for a tool that starts with one."""
        toolset = row.tool.toolset if row.tool and not (row.user or row.group) else None
        return bool(toolset and (toolset.is_built_in or toolset.source.starts_permitted))

    def defaults(self, row: Permission, table: Table) -> Values:
        is_shipped_allowed = not table and row.tool and row.tool.is_for_attachments
        return super().defaults(row, table) | ({"level": Level.ALLOW.value} if is_shipped_allowed else {})

    def warnings(self) -> Iterator[str]:
        for label, row in self.changed_wide().items():
            count = sum(map(row.covers, self.changeset.rows(Tool)))
            yield _("%(place)s: tools that it covers: %(count)s.") % {"place": self.place(label), "count": count}


class Rules(Policy):
    section, model = "rules", Rule
    identity = ("tool", "toolset", "name")

    def values_of(self, table: Table) -> Values:
        is_signed = table.get("level", Level.COUNTERSIGN) == Level.COUNTERSIGN
        return ({} if is_signed else {"signatures": 1, "passkey": False}) | super().values_of(table)

    def save(self, row: Rule, values: Values, table: Table) -> None:
        """It is checked even if it stays the same, since its tool or a name in it may have changed."""
        if self.seen.setdefault(id(row), table) is not table:
            raise ValidationError(_("An earlier entry has this name and tool, and would be replaced."))
        row.changeset = self.changeset
        self.changeset.save(row, **values)
        for model, field in ((Group, "groups"), (User, "username")):
            kind = self.plan.kinds[model]
            assert isinstance(kind, Renameable)
            for name in row.names(field):
                kind.refuse_former_name(name)
        self.check(row)
        if (not row.tool or row.tool.pk) and self.changeset.has_changed(row) and not self.plan.offline:
            found = self.plan.file.once(("preview", id(table)), lambda: preview(row))
            if found.changed:
                words = _("The rule “%(rule)s” would have changed %(changed)s of the last %(calls)s calls.")
                self.plan.notes.append(words % {"rule": row.name, "changed": len(found.changed), "calls": found.calls})

    def warnings(self) -> Iterator[str]:
        targets: dict[int, rules.Target] = {}
        for label, row in self.changed_wide().items():
            reach, where = row.reach(self.changeset, targets), self.place(label)
            words = _("%(place)s: tools that “%(rule)s” covers: %(count)s. Those that it never matches: %(passed)s.")
            yield words % {
                "place": where,
                "rule": row,
                "count": sum(map(len, reach)),
                "passed": len(reach.never_matched),
            }
            if reach.failing:
                words = _(
                    "%(place)s: it would fail on %(tools)s, and so match each call. Guard it with has(args.NAME)."
                )
                yield words % {"place": where, "tools": some(tool for tool, _cause in reach.failing)}

    def check(self, row: Rule) -> None:
        """Validates a rule. An argument that no described tool has may be another's, so offline that is only noted."""
        try:
            validate(row)
        except ValidationError as error:
            if row.tool or not any(row.toolset in (None, each) for each in self.plan.partly_known):
                raise
            (rest := copy(row)).when = row.when and "true"
            validate(rest)
            with checking("when"):
                rules.check_alone(row.when, [each.name for each in self.changeset.rows(NamedList)])
                row.check_groups(self.changeset)
            words = _("The rule “%(rule)s” fits no tool that the file describes. Only apply can check it. %(cause)s")
            self.plan.notes.append(words % {"rule": row.name, "cause": " ".join(error.messages)})


class Budgets(Policy):
    section, model = "budgets", Budget
    identity = Budget.IDENTITY

    def save(self, row: Budget, values: Values, table: Table) -> None:
        """Saves a budget, or removes one whose amounts are all set to `false`."""
        if any(values.get(name, getattr(row, name)) is not None for name in ("dollars", "tokens")):
            super().save(row, values, table)
        elif not table.keys() & {"dollars", "tokens"}:
            raise ValidationError(NO_AMOUNT)
        else:
            self.changeset.delete([row])
            del self.index[self.index_key([getattr(row, name) for name in self.identity])]

    def export_all(self) -> list[Table]:
        """Stored budgets can share an identity. They become one entry with the lowest amounts, which are what holds."""
        entries: dict[tuple[object, ...], Table] = {}
        for table in super().export_all():
            entry = entries.setdefault(tuple(map(table.get, self.identity)), table)
            for name in table.keys() & {"dollars", "tokens"}:
                entry[name] = min(table[name], entry.get(name, table[name]))
        return list(entries.values())

    def warnings(self) -> Iterator[str]:
        named = set(map(id, self.applied.values()))
        subjects = {(id(row.user), id(row.group)) for row in self.applied.values()}
        for other in self.changeset.rows(Budget) if named else ():
            if id(other) not in named and (id(other.user), id(other.group)) in subjects:
                yield _("The budget “%(budget)s”, which this file does not name, holds too.") % {"budget": other}
