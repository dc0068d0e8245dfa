"""Who may run what. A case goes in, and a verdict with its reason comes out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from agents.wording import Phrase, joined


class Level(StrEnum):
    """Loosest first."""

    ALLOW = "allow"
    ASK = "ask"
    COUNTERSIGN = "countersign"
    DENY = "deny"

    @property
    def rank(self) -> int:
        return list(Level).index(self)


@dataclass(frozen=True)
class Grant:
    """A permission that applies to the user: their own, a group's, or with neither set, everyone's."""

    level: Level
    user: str = ""
    group: str = ""
    approvers: str = ""


@dataclass(frozen=True)
class RuleResult:
    name: str
    level: Level
    approvers: str
    matched: bool
    error: str = ""  # why it could not be evaluated, which counts as a match
    figures: Sequence[Phrase] = ()  # the totals and counts that it read


@dataclass(frozen=True)
class Case:
    """All that a verdict on one call rests on."""

    grants: Sequence[Grant]
    read_only: bool
    untrusted_source: str = ""  # an untrusted result or a file that the model had read when it made the call
    twin_started: bool = False  # an identical call has started in this conversation
    twin_ahead: bool = False  # an identical call comes earlier in the same response, and may yet start
    picks_destination: bool = False  # the model decides where the call goes
    standing: bool = False  # the user has said not to be asked again
    rules: Sequence[RuleResult] = ()


@dataclass(frozen=True)
class Step:
    """One thing that was weighed, and the level that it calls for, if any."""

    words: Phrase
    level: Level | None = None
    approvers: str = ""
    warning: bool = False  # the approver would not expect it


@dataclass(frozen=True)
class Verdict:
    level: Level
    reason: Phrase
    warning: bool = False
    approvers: tuple[str, ...] = ()  # each of these groups must sign
    steps: tuple[Step, ...] = ()


def judge(case: Case) -> Verdict:
    """Only a standing approval ever loosens, and only what the permissions alone would ask."""
    steps = permission_steps(case.grants)
    if (permitted := conclude(steps)).level is Level.DENY:
        return permitted
    if case.standing and permitted.level is Level.ASK:
        steps = [replace(step, level=None) for step in steps]
        steps.append(Step(Phrase("The user has a standing approval for this."), Level.ALLOW))
    return conclude([*steps, *map(rule_step, case.rules), *circumstance_steps(case)])


def permission_verdict(grants: Sequence[Grant]) -> Verdict:
    return conclude(permission_steps(grants))


def denies(grants: Sequence[Grant]) -> bool:
    """Whether `permission_verdict` would be a denial, without the cost of its words."""
    return not grants or any(grant.level is Level.DENY for grant in grants)


def conclude(steps: list[Step]) -> Verdict:
    """The strictest step wins. A warning is worth reading also where something stricter has won."""
    level = max((step.level for step in steps if step.level), key=lambda level: level.rank)
    told = [step for step in steps if step.level is level or (step.warning and level is not Level.DENY)]
    approvers = tuple(sorted({step.approvers for step in told if step.level is Level.COUNTERSIGN}))
    return Verdict(
        level, joined([step.words for step in told]), any(step.warning for step in told), approvers, tuple(steps)
    )


def permission_steps(grants: Sequence[Grant]) -> list[Step]:
    """Each deny and countersign counts. Otherwise the user's own, else the strictest group's, else everyone's."""
    if not grants:
        return [Step(Phrase("No permission gives this user the tool."), Level.DENY)]
    ordered = sorted(grants, key=lambda grant: (not grant.user, not grant.group, -grant.level.rank, grant.group))
    return [
        Step(
            explain(grant),
            grant.level if grant is ordered[0] or grant.level.rank > Level.ASK.rank else None,
            grant.approvers,
        )
        for grant in ordered
    ]


def explain(grant: Grant) -> Phrase:
    if grant.user:
        templates = [
            Phrase("%(user)s may run this tool unasked."),
            Phrase("%(user)s must approve each use of this tool."),
            Phrase("Someone in “%(approvers)s” must also sign each use of this tool by %(user)s."),
            Phrase("%(user)s is denied this tool."),
        ]
    elif grant.group:
        templates = [
            Phrase("Members of “%(group)s” may run this tool unasked."),
            Phrase("Members of “%(group)s” must approve each of their own calls of this tool."),
            Phrase("Someone in “%(approvers)s” must also sign each use of this tool by “%(group)s”."),
            Phrase("Members of “%(group)s” are denied this tool."),
        ]
    else:
        templates = [
            Phrase("Everyone may run this tool unasked."),
            Phrase("Users must approve each of their own calls of this tool."),
            Phrase("Someone in “%(approvers)s” must also sign each use of this tool."),
            Phrase("Everyone is denied this tool."),
        ]
    return Phrase(templates[grant.level.rank].template, user=grant.user, group=grant.group, approvers=grant.approvers)


def rule_step(rule: RuleResult) -> Step:
    if not rule.matched:
        return Step(joined([Phrase("The rule “%(rule)s” does not match.", rule=rule.name), *rule.figures]))
    words = {
        Level.ASK: Phrase("The rule “%(rule)s” asks for approval.", rule=rule.name),
        Level.COUNTERSIGN: Phrase(
            "Someone in “%(approvers)s” must also sign: rule “%(rule)s”.", rule=rule.name, approvers=rule.approvers
        ),
        Level.DENY: Phrase("The rule “%(rule)s” forbids this call.", rule=rule.name),
    }[rule.level]
    if rule.error:
        words = joined(
            [words, Phrase("It could not be evaluated (%(error)s), so it counts as matched.", error=rule.error)]
        )
    return Step(joined([words, *rule.figures]), rule.level, rule.approvers)


def circumstance_steps(case: Case) -> list[Step]:
    warnings = []
    if case.twin_started and not case.read_only:
        warnings.append(
            Phrase("An identical call has already been started in this conversation. This would repeat it.")
        )
    elif case.twin_ahead and not case.read_only:
        warnings.append(Phrase("An identical call comes earlier in this reply. This would repeat it."))
    steps = [Step(words, Level.ASK, warning=True) for words in warnings]
    if case.untrusted_source and (case.picks_destination or not case.read_only):
        words = Phrase(
            "The model has read untrusted content, “%(source)s”, which may have steered it.",
            source=case.untrusted_source,
        )
        unasked = judge(replace(case, untrusted_source="")).level is Level.ALLOW
        steps.append(Step(words, Level.ASK if unasked else None, warning=unasked))  # else most cards would carry it
    return steps
