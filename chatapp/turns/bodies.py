"""What API clients send."""

import json
from typing import Annotated, Any, Literal
from uuid import UUID

from django.utils.translation import gettext as _
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from agents.messages import ToolChoice
from agents.providers.facts import Effort
from agents.text import clean
from agents.tools.schema import InvalidSchema, parse_schema
from chatapp.common.errors import Invalid
from chatapp.common.phrases import say
from chatapp.conversations.files import MAX_FILES_A_MESSAGE

MAX_MESSAGE_CHARACTERS = 300_000

Cleaned = BeforeValidator(lambda value: clean(value) if isinstance(value, str) else value)
Trimmed = BeforeValidator(lambda value: " ".join(clean(value).split()) if isinstance(value, str) else value)
Name = Annotated[str, Field(min_length=1, max_length=200), Cleaned]


class Strict(BaseModel):
    """A key that this version does not know is refused: ignoring it could approve something other than was meant."""

    model_config = ConfigDict(extra="forbid")


class Choices(Strict):
    """With null, the model and the effort are the default, and the tools are all that are permitted."""

    title: Annotated[str, Field(max_length=200), Trimmed] = ""
    model: Name | None = None
    effort: Effort | None = None
    tools: Annotated[list[Name], Field(max_length=10_000)] | None = None


class NewConversation(Choices):
    assistant: Name | None = None  # its model, effort and tools are then the default


class ConversationEdit(Choices):
    title: Annotated[str, Field(min_length=1, max_length=200), Trimmed] = ""
    leaf: UUID | None = None
    pinned: bool = False
    archived: bool = False


class NamedTool(Strict):
    name: Name


class NewMessage(Strict):
    text: Annotated[str, Field(max_length=MAX_MESSAGE_CHARACTERS), Cleaned]
    files: Annotated[list[UUID], Field(max_length=MAX_FILES_A_MESSAGE)] = []
    replaces: UUID | None = None
    client_id: Annotated[str | None, Cleaned] = None
    model: Name | None = None  # the one that the sender expects to answer
    tool_choice: Literal["auto", "none", "required"] | NamedTool | None = None
    answer_schema: dict[str, Any] | None = Field(None, alias="schema")

    def choice(self) -> ToolChoice:
        if isinstance(self.tool_choice, NamedTool):
            return ToolChoice("named", self.tool_choice.name)
        return ToolChoice(self.tool_choice or "auto")

    def schema_text(self, default: str) -> str:
        if not (text := default if self.answer_schema is None else json.dumps(self.answer_schema)):
            return ""
        try:
            return json.dumps(parse_schema(text, of_object=False))
        except InvalidSchema as error:
            if place := error.phrase.values.get("place"):  # the rest of that phrase is the validator's English
                words = _("The answer's schema is not valid JSON Schema at %(place)s. Correct it, or remove it.")
                raise Invalid(words % {"place": place}) from None
            raise Invalid(say(error.phrase)) from None


class Regeneration(Strict):
    message: UUID | None = None  # with none, the last reply
    model: Name | None = None  # the one that the sender expects to answer


class Feedback(Strict):
    rating: Literal[1, 0, -1]
    comment: Annotated[str, Field(max_length=2000), Cleaned] = ""
