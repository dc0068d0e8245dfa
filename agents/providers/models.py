"""A model that is ready to be asked."""

import hashlib
import re
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property

from agents.messages import ChoiceMode, Usage
from agents.providers.facts import Fields, ModelFacts, Price, combine

# Local servers that need no key are often given a word in its place, and a word must not be masked in replies.
SHORTEST_SECRET_KEY = 8
SHORTEST_SECRET_HEADER = 12  # a shorter one, such as a team's name, turns up in replies for good reason
HIGH_PRICE = Price(input=Decimal(15), output=Decimal(75))  # above that of all but the "pro" models
API_PATH = re.compile(r"(/openai|/anthropic)?(/v1)?$")


def base_url(address: str, facts: ModelFacts) -> str:
    """Azure and Bedrock have a path for each kind of model, and an administrator may have given any of them."""
    return address if address.endswith(facts.path) else API_PATH.sub("", address) + facts.path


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
    headers: dict[str, str] = field(default_factory=dict, repr=False)  # an administrator's, for each request
    header_secrets: tuple[str, ...] = field(default=(), repr=False)

    @property
    def id(self) -> str:
        """What a request calls it."""
        return self.name_at_provider or self.name

    @property
    def secrets(self) -> list[str]:
        """What is masked in an error."""
        return [*self.header_secrets, *([self.api_key] if len(self.api_key) >= SHORTEST_SECRET_KEY else [])]

    @property
    def secrets_in_replies(self) -> list[str]:
        return [each for each in self.secrets if each == self.api_key or len(each) >= SHORTEST_SECRET_HEADER]

    def with_own_headers(self, standard: dict[str, str]) -> dict[str, str]:
        """An administrator's header replaces the dialect's of the same name."""
        replaced = {name.lower() for name in self.headers}
        return {name: value for name, value in standard.items() if name.lower() not in replaced} | self.headers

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
        allowed = self.facts.forced_while_reasoning
        if mode in ("required", "named") and not (mode in allowed if isinstance(allowed, list) else allowed):
            return mode in self.facts.tool_choices and self.facts.nearest_effort(self.effort) == "off"
        return mode == "auto" or mode in self.facts.tool_choices

    def cost(self, usage: Usage) -> Decimal | None:
        """What this usage costs in dollars, or None if that is not known."""
        if not self.facts.price or (self.facts.reports_cost and usage.billed is not None):
            return usage.billed
        return self.cost_at(self.facts.price, usage)

    def cost_for_budgets(self, usage: Usage) -> Decimal | None:
        """The cost, or a high estimate where the provider should have reported one.

        A provider that reports costs reports none for a reply that is stopped, which must not be free for that.
        """
        cost = self.cost(usage)
        return self.cost_at(HIGH_PRICE, usage) if cost is None and self.facts.reports_cost else cost

    def cost_at(self, price: Price, usage: Usage) -> Decimal:
        fresh = max(0, usage.input - usage.cached - usage.cache_written)
        written = usage.cache_written * self.facts.cache_write_factor
        cached = usage.cached * (price.input if price.cached is None else price.cached)
        for_input, for_output = (fresh + written) * price.input + cached, usage.output * price.output
        if reached := [tier for tier in self.facts.price_tiers if usage.input > tier.above]:
            tier = max(reached, key=lambda each: each.above)
            for_input, for_output = for_input * tier.input, for_output * tier.output
        return (for_input + for_output) / 1_000_000
