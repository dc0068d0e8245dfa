"""The file's tables and keys. Values are checked by the models, as they are in the admin."""

import json
from datetime import date
from typing import Annotated, Any

import pydantic
from django.utils.translation import gettext as _
from pydantic import BeforeValidator, Field
from pydantic_core import PydanticCustomError

Lower = Annotated[str, pydantic.AfterValidator(lambda text: text.strip().lower())]
Upper = Annotated[str, pydantic.AfterValidator(lambda text: text.strip().upper())]
Json = Annotated[
    str, BeforeValidator(lambda v: json.dumps(v, ensure_ascii=False, default=str) if type(v) is dict else v)
]

Price = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) in (int, float) else value)]

Lines = Annotated[str, BeforeValidator(lambda v: "\n".join(map(str, v)) if type(v) is list else v)]

Unset = BeforeValidator(lambda value: None if value is False else value)  # TOML has no null


def as_date(value: object) -> object:
    return None if value is False else date.fromisoformat(value) if isinstance(value, str) else value


class Table(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", strict=True)

    def given(self, *others: str) -> dict[str, Any]:
        """The keys that the file sets, less those that need more than copying."""
        return self.model_dump(exclude_unset=True, exclude=set(others))


class TableWithSecrets(Table):
    # The keys that give its secrets, as an export lists them. It stores nothing.
    needs_secrets: list[str] = Field(default=[], exclude=True)

    @pydantic.field_validator("needs_secrets")
    @classmethod
    def check_keys(cls, needed: list[str]) -> list[str]:
        keys = [key for key in cls.model_fields if key.endswith("_env")]
        if any(each.partition(".")[0] not in keys for each in needed):
            words = _("It may only list these keys: %(keys)s.") % {"keys": ", ".join(keys)}
            raise PydanticCustomError("secret_key", "{words}", {"words": words})
        return needed


class SettingsTable(TableWithSecrets):
    system_prompt: str = ""
    title_model: Annotated[str | None, Unset] = None
    tools_enabled: bool = True
    max_rounds: int = 0
    max_calls_per_response: int = 0
    max_calls_per_conversation: int = 0
    max_running_turns: int = 0
    max_messages_per_minute: int = 0
    approval_hours: int = 0
    retention_days: Annotated[int | None, Unset] = None
    totp_for_admins: bool = False
    totp_for_reviewers: bool = False
    totp_for_signers: bool = False
    smtp_url: str = ""
    smtp_password_env: str | None = None
    email_from: str = ""


class ProviderTable(TableWithSecrets):
    preset: Lower = ""
    base_url: str = ""
    api_key_env: str | None = None
    facts: dict[str, pydantic.JsonValue] = {}


class ModelTable(Table):
    provider: str | None = None
    name_at_provider: str = ""
    default: bool = False
    max_output_tokens: int = 0
    effort: Lower = ""
    groups: list[str] | None = None
    preserve_thinking: bool = False
    context_tokens: int = 0
    input_price: Price = "0"
    cached_price: Price = "0"
    output_price: Price = "0"
    facts: dict[str, pydantic.JsonValue] = {}


class ToolTable(TableWithSecrets):
    title: str = ""
    description: str = ""
    method: Upper = ""
    url: str = ""
    parameters: Json = ""
    secret_headers_env: dict[str, str] | None = None
    enabled: bool = True
    read_only: bool = False
    trusted: bool = False
    open_destination: bool = False
    standing_approvals: bool = False
    timeout_seconds: int = 0
    max_result_bytes: int = 0
    bound: dict[str, str] = {}
    bound_headers: dict[str, str] = {}


class ToolsetTable(TableWithSecrets):
    enabled: bool = True
    module: str = ""
    command: list[str] = []
    folder: str = "."
    secret_variables_env: dict[str, str] | None = None
    url: str = ""
    openapi: str = ""
    operations: list[str] | None = None
    base_url: str = ""
    searxng: str = ""
    sign_in: Lower = ""
    secret_env: str | None = None
    secret_header: str = ""
    bound_headers: dict[str, str] = {}
    provider: str | None = None
    model: str = ""
    knowledge_id: str = ""


class AssistantTable(Table):
    description: str = ""
    prompt: str = ""
    starters: Lines = ""
    model: Annotated[str | None, Unset] = None
    effort: Lower = ""
    tools: list[str] | None = None
    answer_schema: Json = Field("", alias="schema")
    enabled: bool = True
    groups: list[str] | None = None


class UserTable(Table):
    former_names: Lines = ""
    name: str = ""
    email: str = ""
    groups: list[str] | None = None
    password_env: str | None = None
    is_admin: bool = Field(False, alias="admin")
    is_reviewer: bool = Field(False, alias="reviewer")
    review_groups: list[str] | None = None
    is_active: bool = Field(True, alias="active")


class PermissionTable(Table):
    tool: str
    group: str | None = None
    user: str | None = None
    level: Lower = ""
    approvers: str | None = None
    expires: Annotated[date | None, BeforeValidator(as_date)] = None


class RuleTable(Table):
    name: str
    tool: str
    when: str = ""
    level: Lower = ""
    approvers: str | None = None
    enabled: bool = True


class BudgetTable(Table):
    group: str | None = None
    user: str | None = None
    period: Lower = "month"
    each: bool = False
    dollars: Annotated[Price | None, Unset] = None
    tokens: Annotated[int | None, Unset] = None


class GroupTable(TableWithSecrets):
    other_names: Lines = ""
    notify_by_email: bool = False
    webhook_url_env: str | None = None
    webhook_secret_env: str | None = None


class IdentityProviderTable(TableWithSecrets):
    label: str = ""
    enabled: bool = True
    issuer: str = ""
    client_id: str = ""
    client_secret_env: str | None = None
    scopes: str = ""
    groups_claim: str = ""
    allowed_groups: Lines = ""
    admit_everyone: bool = False


class Configuration(Table):
    settings: SettingsTable = SettingsTable()
    providers: dict[str, ProviderTable] = {}
    models: dict[str, ModelTable] = {}
    toolsets: dict[str, ToolsetTable] = {}
    tools: dict[str, ToolTable] = {}
    assistants: dict[str, AssistantTable] = {}
    users: dict[str, UserTable] = {}
    groups: dict[str, GroupTable] = {}
    identity_providers: dict[str, IdentityProviderTable] = {}
    permissions: list[PermissionTable] = []
    rules: list[RuleTable] = []
    budgets: list[BudgetTable] = []
