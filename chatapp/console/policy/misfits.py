"""The tools on which each rule fails, as `Rule.reach` has them, but fast enough to ask before and after each save.

The answer is kept for each condition and each toolset's reads or writes, by their content. So a change costs only what
it touches.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from agents import rules
from agents.tools.arguments import digest
from agents.wording import Phrase
from chatapp.audit.changesets import Changeset
from chatapp.catalog.models import Tool
from chatapp.permissions.models import NamedList, Rule, target_of

Misfits = list[tuple[Tool, Phrase]]


@dataclass(frozen=True)
class Targets:
    """Tools that a rule covers all or none of. Two are equal if their digests are."""

    fingerprint: str
    each: list[rules.Target] = field(compare=False)


@lru_cache(maxsize=64)
def shared(targets: Targets) -> Targets:
    """The first that was equal to it, so that the answers that are kept do not each hold a copy of the schemas."""
    return targets


def targets_of(tools: list[Tool]) -> Targets:
    targets = list(map(target_of, tools))
    return shared(Targets(digest([(each.facts, each.schema_text, each.shown) for each in targets]), targets))


@lru_cache(maxsize=20_000)
def faults(when: str, lists: tuple[tuple[str, rules.Items], ...], targets: Targets) -> list[tuple[int, Phrase]]:
    """The tools on which a condition fails, each by its place among the targets, with the reason."""
    fits = (rules.fit(when, target, dict(lists), covers_many=True) for target in targets.each)
    return [(place, fit.fault) for place, fit in enumerate(fits) if fit.fault]


def misfits(checked: Iterable[Rule], changeset: Changeset) -> Iterator[tuple[Rule, Misfits]]:
    lists = {each.name: each.as_items() for each in changeset.rows(NamedList)}
    alike, targets = defaultdict[tuple[int, bool], list[Tool]](list), dict[tuple[int, bool], Targets]()
    for tool in changeset.rows(Tool):
        alike[id(tool.toolset), tool.only_reads].append(tool)
    for rule in checked:
        if rule.tool:
            fault = rule.fit(target_of(rule.tool), lists).fault
            yield rule, [(rule.tool, fault)] if fault else []
            continue
        named, found = lists_that_matter(rule, lists), Misfits()
        for key, tools in alike.items():
            if rule.covers(tools[0]):
                targets[key] = targets.get(key) or targets_of(tools)
                found += [(tools[place], fault) for place, fault in faults(rule.when, named, targets[key])]
        yield rule, sorted(found, key=lambda each: each[0].name)


def lists_that_matter(rule: Rule, lists: rules.Lists) -> tuple[tuple[str, rules.Items], ...]:
    """A list's items bear on whether a rule fits only through a test of the tool, such as `tool.name in lists.x`."""
    names = sorted(rule.list_names & lists.keys())
    tests_tool = bool(names) and "tool" in rules.parse(rule.when).names
    return tuple((name, lists[name] if tests_tool else rules.Items(())) for name in names)
