"""What a user can choose from: models, and the tools that they are permitted."""

from ninja import Router
from typing_extensions import TypedDict

from agents.providers.facts import EFFORTS
from chatapp.accounts.authentication import ApiRequest
from chatapp.accounts.models import Scope
from chatapp.audit.versions import Config, current_config
from chatapp.catalog import cached
from chatapp.catalog.built_ins import translated_purpose
from chatapp.catalog.models import Assistant, Model, Tool
from chatapp.catalog.models.toolsets import BUILT_IN
from chatapp.permissions.access import permitted_tools, usable_assistants, usable_models
from chatapp.permissions.budgets import balances
from chatapp.turns.prompting.offers import tokens_of

router = Router(tags=["choices"])


class ModelChoice(TypedDict):
    name: str
    provider: str
    effort: str
    efforts: dict[str, str]
    max_tools: int
    vision: bool


class ToolChoice(TypedDict):
    name: str
    title: str
    toolset: str | None
    description: str
    read_only: bool
    tokens: int


class AssistantChoice(TypedDict):
    name: str
    description: str
    starters: list[str]
    model: str | None
    effort: str | None
    tools: list[str]


class Balance(TypedDict):
    unit: str
    period: str
    limit: float
    spent: float
    shared: bool


class Choices(TypedDict):
    assistants: list[AssistantChoice]
    budgets: list[Balance]
    models: list[ModelChoice]
    tools: list[ToolChoice]


@router.get("/choices", response=Choices)
def list_choices(request: ApiRequest) -> Choices:
    """The default model is first. `efforts` gives the level that a model gets for each that is asked of it.

    A tool's `tokens` is an estimate of what it adds to each request that carries it.
    """
    request.auth.require(Scope.CHAT)
    config, user_id = current_config(), request.auth.user.pk
    permitted, models = permitted_tools(config, user_id), usable_models(config, user_id)
    tools: list[ToolChoice] = [
        {
            "name": tool.name,
            "title": tool.translated_label,
            "toolset": tool.toolset.name if tool.toolset and tool.toolset.module != BUILT_IN else None,
            "description": translated_purpose(tool.label, tool.description)
            if tool.toolset and tool.toolset.is_built_in
            else tool.description,
            "read_only": tool.only_reads,
            "tokens": tokens_of(config, tool),
        }
        for tool in permitted
        if not tool.is_for_attachments
    ]
    budgets: list[Balance] = [
        {
            "unit": each.unit,
            "period": each.budget.period,
            "limit": float(each.limit),
            "spent": float(each.spent),
            "shared": each.shared,
        }
        for each in balances(config, user_id)
    ]
    return {
        "models": list(map(model_choice, models)),
        "tools": tools,
        "budgets": budgets,
        "assistants": [
            assistant_choice(config, each, models, permitted) for each in usable_assistants(config, user_id)
        ],
    }


def assistant_choice(config: Config, assistant: Assistant, models: list[Model], tools: list[Tool]) -> AssistantChoice:
    tool_ids = cached.related_ids(config, Assistant, "tools")[assistant.pk]
    return {
        "name": assistant.name,
        "description": assistant.description,
        "starters": assistant.questions,
        "model": next((model.name for model in models if model.pk == assistant.model_id), None),
        "effort": assistant.effort or None,
        "tools": [tool.name for tool in tools if tool.pk in tool_ids],
    }


def model_choice(model: Model) -> ModelChoice:
    facts = model.all_facts()
    return {
        "name": model.name,
        "provider": model.provider.name,
        "effort": model.effort,
        "efforts": {wanted: level for wanted in EFFORTS if (level := facts.nearest_effort(wanted))},
        "max_tools": facts.max_tools if facts.tools else 0,
        "vision": facts.vision,
    }
