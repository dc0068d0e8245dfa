"""Creates or updates what a file names. Unless it prunes, what the file leaves out stays as it is."""

from typing import NamedTuple

from django.core.exceptions import ValidationError

from chatapp.audit.changes import commit
from chatapp.audit.changesets import Changeset
from chatapp.common.visible import in_order
from chatapp.config import pruning
from chatapp.config.difference import describe
from chatapp.config.errors import ConfigurationError
from chatapp.config.kinds import KINDS
from chatapp.config.loosening import loosenings
from chatapp.config.plan import File, Plan
from chatapp.console.troubles import broken_rules, configuration_troubles, empty_signing_groups
from chatapp.review.privacy import retention


class Report(NamedTuple):
    lines: list[str]  # what the operator should know of
    differs: bool  # whether anything has changed, or would


def apply(file: File, *, dry_run: bool = False, prune: bool = False, allow_empty: bool = False) -> Report:
    """Applies all of the file or none of it.

    For a dry run and for pruning, the report begins with the difference, and what it loosens.
    """

    def report_on(changeset: Changeset) -> Report:
        plan = make_plan(Plan(file, changeset, KINDS, prune=prune))
        if prune and not allow_empty:
            pruning.refuse_bare(plan)
        shown = [*describe(changeset), *loosenings(changeset)] if dry_run or prune else []
        return Report([*shown, *pruning.consequences(changeset), *plan.notes], any(changeset.differences()))

    try:
        lines, differs = commit(report_on, dry_run=dry_run)
    except ValidationError as error:
        raise ConfigurationError(" ".join(error.messages)) from None
    if days := file.sections.get("settings", {}).get(None, {}).get("retention_days"):
        lines.append(retention.preview(retention.older_than(days)).sentence())
    return Report([in_order(line) for line in lines if line], differs)


def apply_offline(file: File) -> list[str]:
    """Applies the file to a scratch database, for `policy test`.

    Gives what could not be checked, and what is wrong with the policy.
    """

    def plan_offline(changeset: Changeset) -> list[str]:
        plan = Plan(file, changeset, KINDS, offline=True)
        for kind in plan.kinds.values():
            kind.apply_all()
        return [*plan.notes, *map(str, [*broken_rules(changeset), *empty_signing_groups(changeset)])]

    return list(map(in_order, commit(plan_offline)))


def make_plan(plan: Plan) -> Plan:
    """What has a name is pruned first, so that a table which refers to it is refused."""
    changeset, kinds = plan.changeset, plan.kinds.values()
    prunable = [kind for kind in kinds if kind.is_pruned]
    for kind in (each for each in prunable if each.layout != "list"):
        kind.prune()
    try:
        for kind in kinds:
            kind.apply_all()
    except ConfigurationError as error:
        raise (pruning.explained(error, changeset) if plan.prune else error) from None
    for kind in (each for each in prunable if each.layout == "list"):
        kind.prune()
    plan.notes += [note for kind in kinds for note in kind.warnings()]
    plan.notes += map(str, configuration_troubles(changeset))
    plan.notes += [note for kind in kinds for note in kind.missing_secrets()]
    return plan
