"""The form of a file's `[[tests]]`. `apply` checks it and no more, and `policy_tests` runs them."""

import json
from datetime import datetime
from typing import Annotated, Any, Literal

from django.utils.translation import gettext as _
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from agents.tools.arguments import InvalidArguments, parse_json
from chatapp.common.phrases import say
from chatapp.config.errors import invalid


def json_text(value: object) -> str:
    """The value as JSON text. A string is taken as JSON already, since TOML has no null."""
    try:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        parse_json(text)
    except TypeError:
        raise invalid(_("JSON has no dates or times. Put each in quotes.")) from None
    except InvalidArguments as error:
        raise invalid(say(error.phrase) or "") from None
    return text


def json_object(value: object) -> str:
    if not isinstance(parse_json(text := json_text(value)), dict):
        raise invalid(_("Give a table, or a JSON object in a string."))
    return text


def moment(value: object) -> datetime:
    """Reads a time that has a zone. Without a zone, a time would mean another moment to each reader."""
    try:
        value = datetime.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        value = None
    if not (isinstance(value, datetime) and value.tzinfo):
        raise invalid(_("Give a time with its zone, such as 2027-03-01T22:00:00Z or 2027-03-01T22:00:00+01:00."))
    return value


def lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


JsonObject = Annotated[str, BeforeValidator(json_object)]


class Case(BaseModel):
    """One call, and what the policy should say of it."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    name: str = Field(min_length=1)
    user: str
    tool: str
    arguments: JsonObject = "{}"
    at: Annotated[datetime | None, BeforeValidator(moment)] = None
    earlier: list[JsonObject] = []
    preview: Annotated[str | None, BeforeValidator(json_text)] = None
    untrusted: bool = False
    origin: Literal["chat", "client", "routine"] = "chat"

    expect: Annotated[Literal["allow", "ask", "countersign", "deny"], BeforeValidator(lower)]
    approvers: list[str] | None = None  # all the groups that must sign
    rules: list[str] | None = None  # all that match
