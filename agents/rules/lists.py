"""Named lists, which a condition reads as `lists.NAME`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from agents.rules.functions import Unevaluable, exact
from agents.text import name_key
from agents.tools.arguments import digest
from agents.wording import Phrase

Item = str | int | float

NUMERAL = re.compile(r"[+-]?(\d{1,40}\.?\d{0,40}|\.\d{1,40})(e[+-]?\d{1,3})?")  # as most programs read a number


@dataclass(frozen=True)
class Items:
    values: tuple[Item, ...]

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.values)

    @cached_property
    def as_written(self) -> frozenset[str | Fraction | None]:
        return frozenset(value if isinstance(value, str) else exact(value) for value in self.values)

    @cached_property
    def loosely(self) -> frozenset[str | Fraction]:
        return frozenset(map(loose, self.values))

    def has(self, value: object) -> bool:
        """Raises Unevaluable where that is in doubt, so that a rule matches whether its list allows or forbids."""
        if isinstance(value, bool) or not isinstance(value, Item):
            raise Unevaluable(Phrase("only a text or a number can be in a list"))
        if isinstance(value, str) and value in self.as_written:
            return True
        if not isinstance(value, str) and (exact(value) in self.as_written or str(value) in self.as_written):
            return True
        if loose(value) in self.loosely:
            raise Unevaluable(Phrase("a value is in the list, but spelt in another way"))
        return False


Lists = Mapping[str, Items]


def loose(value: Item) -> str | Fraction:
    """A key that all spellings of a value share: in another case, with spaces around it, or a number as text."""
    if (number := exact(value)) is not None:
        return number
    return Fraction(key) if NUMERAL.fullmatch(key := name_key(str(value))) else key
