"""What differs between models is data: presets.toml has it for each preset, and an administrator can override it."""

import re
import tomllib
from dataclasses import dataclass, field
from decimal import Decimal
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, JsonValue, PositiveInt

Effort = Literal["off", "low", "medium", "high", "max"]
JsonMode = Literal["schema", "object", "none"]
Fields = dict[str, Any]
Dollars = Annotated[Decimal, Field(ge=0, le=1_000_000)]
Factor = Annotated[Decimal, Field(ge=0, le=1000)]

EFFORTS: tuple[Effort, ...] = get_args(Effort)

# What a host puts before a maker's name for a model, as in openai/gpt-5.5 and us.anthropic.claude-haiku-4-5.
HOST_PREFIX = re.compile(r"^(.*/)?([a-z-]+\.)*")
SNAPSHOT_DATE = re.compile(r"-20\d\d-?\d\d-?\d\d$")


class Data(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Price(Data):
    """For a million tokens. Cached input costs as much as other input, unless it says otherwise."""

    input: Dollars
    output: Dollars
    cached: Dollars | None = None


class PriceTier(Data):
    """What the whole of a long request costs, as multiples of the price. `input` goes for cached input too."""

    above: PositiveInt  # tokens of input
    input: Factor
    output: Factor


class ModelFacts(Data):
    """What one model takes, at one provider. docs/model-facts.md explains each."""

    dialect: Literal["chat-completions", "anthropic", "responses"] = "chat-completions"
    path: Annotated[str, Field(pattern=r"^(/[\w-]+)*$")] = ""
    context_tokens: PositiveInt | None = None
    length_check: Literal["none", "estimate", "ollama"] = "none"
    price: Price | None = None
    price_tiers: list[PriceTier] = []
    cache_write_factor: Dollars = Decimal(1)
    reports_cost: bool = False
    output_cap_field: str = "max_tokens"
    always: dict[str, JsonValue] = {}
    with_tools: dict[str, JsonValue] = {}

    efforts: dict[Effort, dict[str, JsonValue]] = {}
    preserved_thinking: dict[str, JsonValue] = {}
    reasoning_back: Literal["with-calls", "always", "never"] = "with-calls"
    reasoning_field: str = "reasoning_content"
    missing_signature: str = ""
    signature_field: Literal["extra_content", "reasoning_details"] = "extra_content"

    vision: bool = False
    max_images: PositiveInt = 20
    max_image_bytes: PositiveInt = 12_000_000  # base64 adds a third, and Gemini takes 20 MB a request

    tools: bool = True
    max_tools: PositiveInt = 128
    names_start_with_letter: bool = False
    call_ids: Literal["any", "kimi", "nine"] = "any"
    calls_need_tools: bool = False
    roles_alternate: bool = False
    tool_choices: list[Literal["none", "required", "named"]] = []
    forced_while_reasoning: bool | list[Literal["required", "named"]] = True
    json_mode: JsonMode = "none"
    json_with_tools: bool = True

    def nearest_effort(self, wanted: str) -> Effort | None:
        """The higher of two that are equally near. Reasoning is switched off only on request."""
        levels = [level for level in EFFORTS if level in self.efforts and (level != "off" or wanted == "off")]
        rank = {str(level): index for index, level in enumerate(EFFORTS)}
        return min(reversed(levels), key=lambda level: abs(rank[level] - rank[wanted]), default=None)


@dataclass(frozen=True)
class Preset:
    title: str
    facts: Fields = field(default_factory=dict)
    kind: Literal["maker", "gateway", "local"] = "maker"
    like: str = ""  # the preset whose facts it begins with
    base_url: str = ""
    example_url: str = ""  # where each customer has an address of their own
    needs_key: bool = False
    suggested_model: str = ""
    deployments: bool = False  # its customers name its models, so a name says nothing
    lists_models: bool = True
    tells: Literal["", "list", "ollama", "llamacpp", "litellm"] = ""  # how discovery.py asks it about a model
    families: bool = False  # it serves other makers' models, whose own needs then apply
    own_tools: bool = False  # it has tools of its own, as in agents/tools/web/zai.py
    models: list[Fields] = field(default_factory=list)
    prices: dict[str, Fields] = field(default_factory=dict)

    @property
    def needs_base_model(self) -> bool:
        """Whether only an administrator can say which model a deployment is."""
        return self.deployments and not self.tells

    def facts_for(self, model: str, *overrides: Fields) -> ModelFacts:
        """`model` is its maker's name for it, or a host's. It is empty for a deployment of an unknown model."""
        merged = self.fields_for(model.lower())
        merged["price"] = self.prices.get(SNAPSHOT_DATE.sub("", model.lower()))
        return ModelFacts(**merged | {key: value for layer in overrides for key, value in layer.items()})

    def fields_for(self, model: str) -> Fields:
        fields = (PRESETS[self.like].fields_for(model) if self.like else {}) | self.facts
        names = {model, HOST_PREFIX.sub("", model)}
        for layer in [*(FAMILIES if self.families else []), *self.models]:
            if any(fnmatchcase(name, pattern) for name in names for pattern in layer["match"]):
                fields = PRESETS[layer["like"]].fields_for(model) if "like" in layer else fields
                fields |= {key: value for key, value in layer.items() if key not in ("match", "like")}
        return fields


def combine(*parts: Fields) -> Fields:
    """Request fields. Where two parts fill the same object, it gets the keys of both."""
    combined: Fields = {}
    for key, value in (item for part in parts for item in part.items()):
        both = isinstance(value, dict) and isinstance(combined.get(key), dict)
        combined[key] = combine(combined[key], value) if both else value
    return combined


DATA = tomllib.loads(Path(__file__).with_name("presets.toml").read_text("utf-8"))
FAMILIES: list[Fields] = DATA.pop("families")
PRESETS = {name: Preset(**entry) for name, entry in DATA.items()}
