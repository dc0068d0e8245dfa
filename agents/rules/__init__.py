"""A rule's condition, in CEL: checked when it is saved, and evaluated for each call."""

from agents.rules.checking import check, check_against_any, check_alone
from agents.rules.evaluation import Evaluation, Setting, ToolFacts, evaluate, reads_preview
from agents.rules.lists import Items, Lists
from agents.rules.partial_evaluation import Fit, Target, fit
from agents.rules.people import mentions, renamed
from agents.rules.syntax import InvalidRule, mistake, parse, with_list_renamed

__all__ = [
    "Evaluation",
    "Fit",
    "InvalidRule",
    "Items",
    "Lists",
    "Setting",
    "Target",
    "ToolFacts",
    "check",
    "check_against_any",
    "check_alone",
    "evaluate",
    "fit",
    "mentions",
    "mistake",
    "parse",
    "reads_preview",
    "renamed",
    "with_list_renamed",
]
