"""A rule's condition, in CEL: checked when it is saved, and evaluated for each call."""

from agents.rules.checking import check
from agents.rules.evaluation import Evaluation, evaluate, reads_preview
from agents.rules.people import mentions, renamed
from agents.rules.syntax import InvalidRule, mistake, parse

__all__ = ["Evaluation", "InvalidRule", "check", "evaluate", "mentions", "mistake", "parse", "reads_preview", "renamed"]
