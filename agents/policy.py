"""Who may run what. A case goes in, and a verdict with its reason comes out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from agents.provenance import Trace
from agents.text import shorten
from agents.wording import Phrase, as_it_is, joined

NAMED_TRACES = 3  # in a verdict's reason. Each argument has its own mark.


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
    toolset: str = ""  # through which it covers the tool, if it does not name that
    only: str = ""  # "reads" or "writes", of the toolset

    @property
    def breadth(self) -> int:
        return 0 if not self.toolset else 1 if self.only else 2

    def counts_beside(self, narrower: "Sequence[Grant]") -> bool:
        """Whether it counts for a tool for which the same user, group or everyone also has these narrower grants."""
        return not narrower or self.level in (Level.COUNTERSIGN, Level.DENY)


@dataclass(frozen=True)
class RuleResult:
    name: str
    level: Level
    approvers: str
    matched: bool
    error: Phrase | None = None  # why it could not be evaluated, which counts as a match
    figures: Sequence[Phrase] = ()  # what it read: totals, sums, times and lists
    signatures: int = 1
    passkey: bool = False
    message: str = ""  # its author's own words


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
    twin_waiting: bool = False  # an identical call of an earlier response may yet start
    is_undo: bool = False
    preview_changed: bool = False  # since the call was first shown
    repeats_elsewhere: bool = False  # an identical call has started in the last day, whoever made it
    traces: Sequence[Trace] = ()
    from_client: bool = False  # another client made it, after reading who knows what


@dataclass(frozen=True)
class Step:
    """One thing that was weighed, and the level that it calls for, if any."""

    words: Phrase
    level: Level | None = None
    approvers: str = ""
    warning: bool = False  # the approver would not expect it
    signatures: int = 1
    passkey: bool = False
    rule: str = ""  # its name, if a rule has matched


@dataclass(frozen=True)
class Quorum:
    """What a call needs of one group."""

    group: str
    signatures: int = 1  # of different people
    passkey: bool = False  # each signs with one


@dataclass(frozen=True)
class Verdict:
    level: Level
    reason: Phrase
    warning: bool = False
    quorums: tuple[Quorum, ...] = ()
    steps: tuple[Step, ...] = ()

    @property
    def approvers(self) -> tuple[str, ...]:
        """The groups that must sign."""
        return tuple(quorum.group for quorum in self.quorums)


def judge(case: Case) -> Verdict:
    """The verdict on a call, with each step to it.

    Only a standing approval ever loosens, and only what the permissions alone would ask.
    """
    steps = permission_steps(case.grants)
    if (permitted := conclude(steps)).level is Level.DENY:
        return permitted
    if case.standing and permitted.level is Level.ASK:
        steps = [replace(step, level=None) for step in steps]
        steps.append(Step(Phrase("The user has a standing approval for this."), Level.ALLOW))
    verdict = conclude([*steps, *map(rule_step, case.rules), *circumstance_steps(case)])
    if verdict.level in (Level.ASK, Level.COUNTERSIGN) and (cautions := caution_steps(case)):
        return conclude([*verdict.steps, *cautions])
    return verdict


def permission_verdict(grants: Sequence[Grant]) -> Verdict:
    return conclude(permission_steps(grants))


def denies(grants: Sequence[Grant]) -> bool:
    """Whether `permission_verdict` would be a denial, without the cost of its words."""
    return not grants or any(grant.level is Level.DENY for grant in grants)


def conclude(steps: list[Step]) -> Verdict:
    """The strictest step wins. A warning is worth reading also where something stricter has won."""
    level = max((step.level for step in steps if step.level), key=lambda level: level.rank)
    told = [step for step in steps if step.level is level or (step.warning and level is not Level.DENY)]
    told.sort(key=lambda step: not step.warning)  # what is unusual comes first
    quorums = quorums_of([step for step in told if step.level is Level.COUNTERSIGN])
    return Verdict(
        level, joined([step.words for step in told]), any(step.warning for step in told), quorums, tuple(steps)
    )


def quorums_of(steps: list[Step]) -> tuple[Quorum, ...]:
    """Where several steps name one group, it must satisfy them all."""
    by_group = {name: [step for step in steps if step.approvers == name] for name in {step.approvers for step in steps}}
    return tuple(
        Quorum(name, max(step.signatures for step in own), any(step.passkey for step in own))
        for name, own in sorted(by_group.items())
    )


def permission_steps(grants: Sequence[Grant]) -> list[Step]:
    """A step for each permission.

    Each deny and countersign counts. Otherwise the user's own, else the strictest group's, else everyone's.
    """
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
    words = Phrase(templates[grant.level.rank].template, user=grant.user, group=grant.group, approvers=grant.approvers)
    if not grant.toolset:
        return words
    source = {
        "": Phrase("That holds for all tools of “%(toolset)s”."),
        "reads": Phrase("That holds for all tools of “%(toolset)s” that only read."),
        "writes": Phrase("That holds for all tools of “%(toolset)s” that change data."),
    }[grant.only]
    return joined([words, Phrase(source.template, toolset=grant.toolset)])


def rule_step(rule: RuleResult) -> Step:
    if not rule.matched:
        return Step(joined([Phrase("The rule “%(rule)s” does not match.", rule=rule.name), *rule.figures]))
    words = {
        Level.ASK: Phrase("The rule “%(rule)s” asks for approval.", rule=rule.name),
        Level.COUNTERSIGN: signing_words(rule),
        Level.DENY: Phrase("The rule “%(rule)s” forbids this call.", rule=rule.name),
    }[rule.level]
    if rule.error:
        words = joined(
            [words, Phrase("It could not be evaluated (%(error)s), so it counts as matched.", error=rule.error)]
        )
    words = joined([words, *([as_it_is(rule.message)] if rule.message else []), *rule.figures])
    return Step(words, rule.level, rule.approvers, signatures=rule.signatures, passkey=rule.passkey, rule=rule.name)


def signing_words(rule: RuleResult) -> Phrase:
    names = {"rule": rule.name, "approvers": rule.approvers}
    words = (
        Phrase("Someone in “%(approvers)s” must also sign: rule “%(rule)s”.", **names)
        if rule.signatures == 1
        else Phrase(
            "%(count)s people in “%(approvers)s” must also sign: rule “%(rule)s”.", count=rule.signatures, **names
        )
    )
    return joined([words, Phrase("A signature needs a passkey.")]) if rule.passkey else words


def caution_steps(case: Case) -> list[Step]:
    """What someone who is asked anyway should know. None of it raises the level."""
    cautions = [
        Phrase(
            "“%(text)s” comes from untrusted content, “%(source)s”, and from nothing that the user wrote.",
            text=shorten(trace.text, 100),
            source=trace.source,
        )
        for trace in case.traces[:NAMED_TRACES]
    ]
    if case.repeats_elsewhere and not (case.read_only or case.twin_started):
        cautions.append(Phrase("An identical call was started elsewhere in the last 24 hours. This would repeat it."))
    return [Step(words, warning=True) for words in cautions]


def circumstance_steps(case: Case) -> list[Step]:
    warnings = []
    if case.twin_started and not case.read_only:
        warnings.append(
            Phrase("An identical call has already been started in this conversation. This would repeat it.")
        )
    elif case.twin_ahead and not case.read_only:
        warnings.append(Phrase("An identical call comes earlier in this reply. This would repeat it."))
    elif case.twin_waiting and not case.read_only:
        warnings.append(Phrase("An identical call is still waiting in this conversation. This would repeat it."))
    if case.preview_changed:
        warnings.append(Phrase("The preview has changed since this call was first shown."))
    steps = [Step(words, Level.ASK, warning=True) for words in warnings]
    if case.is_undo:
        steps.append(Step(Phrase("An undo always asks."), Level.ASK))
    if (case.untrusted_source or case.from_client) and (case.picks_destination or not case.read_only):
        words = (
            Phrase("It comes from another client, whose model may have read untrusted content.")
            if case.from_client
            else Phrase(
                "The model has read untrusted content, “%(source)s”, which may have steered it.",
                source=case.untrusted_source,
            )
        )
        unasked = judge(replace(case, untrusted_source="", from_client=False)).level is Level.ALLOW
        steps.append(Step(words, Level.ASK if unasked else None, warning=unasked))  # else most cards would carry it
    return steps
