"""What `--prune` does for the file as a whole. Each kind says which of its own rows go, in `Kind.unnamed`."""

import re
from collections.abc import Iterator
from typing import Any

from django.db.models import Count
from django.utils.translation import gettext as _

from chatapp.audit.changesets import Changeset
from chatapp.calls.models import UNSTARTED, ToolCall
from chatapp.catalog.models import Tool, Toolset
from chatapp.config.errors import MAX_NAMED, ConfigurationError, some
from chatapp.config.plan import Plan
from chatapp.permissions.models import NamedList, Permission, Rule

CORE = (Toolset, Tool, Permission, Rule)  # an installation with none of its own is bare


def removed(changeset: Changeset, model: Any) -> list[Any]:
    return [each.row for each in changeset.changes.values() if each.deleted and isinstance(each.row, model)]


def refuse_bare(plan: Plan) -> None:
    """An empty file, one of users alone, or a new installation's export is likelier the wrong file than meant."""
    changeset, kinds = plan.changeset, [plan.kinds[model] for model in CORE]
    is_silent = not any(plan.file.sections.get(kind.section) for kind in kinds)
    keeps_own = any(not kind.ships(row) for kind in kinds for row in changeset.rows(kind.model))
    loses_tools = removed(changeset, Tool) or removed(changeset, Toolset)
    if (is_silent and any(removed(changeset, kind.model) for kind in plan.kinds.values())) or (
        loses_tools and not keeps_own
    ):
        words = _(
            "With --prune, it would leave no permission, rule, tool or toolset but those that ship. "
            "Check that it is the right file. If you mean that, add --allow-empty."
        )
        raise ConfigurationError(words)


def explained(error: ConfigurationError, changeset: Changeset) -> ConfigurationError:
    """Says why something that the error names is not there, although the operator knows that it is."""
    words = _("--prune removes the %(kind)s “%(name)s”, which the file lacks. Add it, or remove what refers to it.")
    mentioned = [
        words % {"kind": row._meta.verbose_name, "name": row}
        for row in [*removed(changeset, Toolset), *removed(changeset, Tool), *removed(changeset, NamedList)]
        if re.search(rf"“{re.escape(str(row))}”|^tools\.{re.escape(str(row))}[.:]", error.args[0], re.M)
    ]
    return ConfigurationError("\n".join([*error.args, *mentioned[:MAX_NAMED]]))


def consequences(changeset: Changeset) -> Iterator[str]:
    """What goes with a removed tool that is no configuration, and so is not in the difference."""
    if not (tools := {tool.pk: tool.name for tool in removed(changeset, Tool)}):
        return
    calls = ToolCall.objects.filter(status__in=UNSTARTED).values_list("tool").annotate(count=Count("pk")).order_by()
    for pk, count in calls:
        if pk in tools:
            words = _("%(tool)s is removed, so its calls that have not started never will: %(count)s.")
            yield words % {"tool": tools[pk], "count": count}
    totalling = [rule for rule in changeset.read(Rule).values() if rule.window]
    if totalled := [tool for tool in removed(changeset, Tool) if any(rule.covers(tool) for rule in totalling)]:
        words = _("The totals of %(tools)s go too. If such a tool is added again, they start from nothing.")
        yield words % {"tools": some(totalled)}
