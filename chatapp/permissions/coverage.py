"""Which rules hold for a tool, and what each comes to for it. All is worked out once a version."""

from collections import defaultdict
from typing import NamedTuple

from agents import rules
from chatapp.audit.versions import Config, once_a_version
from chatapp.catalog.models import Tool
from chatapp.permissions.models import NamedList, Rule, target_of


class FittedRule(NamedTuple):
    rule: Rule
    fit: rules.Fit


@once_a_version
def lists(config: Config) -> rules.Lists:
    return {each.name: each.as_items() for each in NamedList.objects.all()}


@once_a_version
def enabled_rules(config: Config) -> dict[tuple[int | None, int | None], list[Rule]]:
    """The rules that are on, by the ids of their tool and toolset."""
    found = defaultdict(list)
    for rule in Rule.objects.filter(enabled=True).select_related("approvers", "toolset"):
        found[rule.tool_id, rule.toolset_id].append(rule)
    return dict(found)


def rules_covering(config: Config, tool: Tool) -> list[Rule]:
    places = dict.fromkeys([(tool.pk, None), (None, tool.toolset_id), (None, None)])
    found = (rule for place in places for rule in enabled_rules(config).get(place, ()) if rule.covers_kind_of(tool))
    return sorted(found, key=lambda rule: (rule.name, rule.pk))


@once_a_version
def rules_for(config: Config, tool: Tool) -> list[FittedRule]:
    """The rules that could match a call of the tool. `tool` is one of `cached.tools`."""
    return fitted(rules_covering(config, tool), tool, lists(config))


def fitted(covering: list[Rule], tool: Tool, named: rules.Lists) -> list[FittedRule]:
    target = target_of(tool) if covering else None
    found = (FittedRule(rule, rule.fit(target, named)) for rule in covering if target)
    return [each for each in found if not (each.rule.covers_many and each.fit.never_matches)]
