"""A model that is ready to be asked."""

import hashlib
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property

from agents.messages import ChoiceMode, Usage
from agents.providers.facts import Fields, ModelFacts, combine

# Local servers that need no key are often given a word in its place, and a word must not be masked in replies.
SHORTEST_SECRET_KEY = 8


@dataclass(frozen=True)
class Model:
    name: str
    provider: str  # as people know it
    base_url: str
    api_key: str = field(repr=False)
    facts: ModelFacts
    max_output_tokens: int
    effort: str
    name_at_provider: str = ""  # where it differs from `name`, which is what people here know it by

    @property
    def id(self) -> str:
        """What a request calls it."""
        return self.name_at_provider or self.name

    @property
    def secret(self) -> str:
        return self.api_key if len(self.api_key) >= SHORTEST_SECRET_KEY else ""

    @cached_property
    def issuer(self) -> str:
        """Whose call ids and sealed reasoning these are. The same name at another address is another model."""
        return hashlib.sha256(f"{self.facts.dialect} {self.base_url} {self.id}".encode()).hexdigest()[:16]

    @property
    def effort_fields(self) -> Fields:
        level = self.facts.nearest_effort(self.effort)
        return self.facts.efforts[level] if level else {}

    def own_fields(self, *, with_tools: bool) -> Fields:
        """What its facts add to a request."""
        return combine(self.facts.always, self.effort_fields, self.facts.with_tools if with_tools else {})

    def takes(self, mode: ChoiceMode) -> bool:
        if mode in ("required", "named") and not self.facts.forced_while_reasoning:
            return mode in self.facts.tool_choices and self.facts.nearest_effort(self.effort) == "off"
        return mode == "auto" or mode in self.facts.tool_choices

    def cost(self, usage: Usage) -> Decimal | None:
        """In dollars, or None if it is not known."""
        if not (price := self.facts.price):
            return usage.billed
        fresh = max(0, usage.input - usage.cached - usage.cache_written)
        written = usage.cache_written * self.facts.cache_write_factor
        cached = usage.cached * (price.input if price.cached is None else price.cached)
        return ((fresh + written) * price.input + cached + usage.output * price.output) / 1_000_000
