"""Creates or updates what a file names. It deletes nothing, and keys that are left out keep their values."""

from functools import partial

from django.core.exceptions import ValidationError

from chatapp.audit.changes import commit
from chatapp.audit.changesets import Changeset
from chatapp.common.visible import in_order
from chatapp.config.difference import describe
from chatapp.config.errors import ConfigurationError
from chatapp.config.kinds import KINDS
from chatapp.config.plan import File, Plan
from chatapp.console.troubles import broken_rules, configuration_troubles, crowding, empty_signing_groups
from chatapp.review.privacy import retention


def apply(file: File, *, dry_run: bool = False) -> list[str]:
    """All or nothing. Gives what the operator should know of, and for a dry run, first, what would change."""
    try:
        plan = commit(partial(make_plan, file), dry_run=dry_run)
    except ValidationError as error:
        raise ConfigurationError(" ".join(error.messages)) from None
    lines = [*(describe(plan.changeset) if dry_run else ()), *plan.notes]
    if days := file.sections.get("settings", {}).get(None, {}).get("retention_days"):
        lines.append(retention.preview(retention.older_than(days)).sentence())
    return [in_order(line) for line in lines if line]


def apply_offline(file: File) -> list[str]:
    """For `policy test`, in a scratch database. Gives what could not be checked, and what is wrong with the policy."""

    def plan_offline(changeset: Changeset) -> list[str]:
        plan = Plan(file, changeset, KINDS, offline=True)
        for kind in plan.kinds.values():
            kind.apply_all()
        return [*plan.notes, *map(str, [*broken_rules(changeset), *empty_signing_groups(changeset)])]

    return list(map(in_order, commit(plan_offline)))


def make_plan(file: File, changeset: Changeset) -> Plan:
    plan = Plan(file, changeset, KINDS)
    kinds = plan.kinds.values()
    for kind in kinds:
        kind.apply_all()
    plan.notes += [note for kind in kinds for note in kind.warnings()]
    plan.notes += [crowding(changeset), *map(str, configuration_troubles(changeset))]
    plan.notes += [note for kind in kinds for note in kind.missing_secrets()]
    return plan
