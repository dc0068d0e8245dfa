"""What API clients send."""

import json
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from agents.messages import ToolChoice
from agents.providers.facts import Effort
from agents.text import clean, one_line
from chatapp.conversations.storage.files import MAX_FILES_A_MESSAGE
from chatapp.turns.actions import Question, normal_schema

MAX_MESSAGE_CHARACTERS = 300_000

Cleaned = BeforeValidator(lambda value: clean(value) if isinstance(value, str) else value)
Trimmed = BeforeValidator(lambda value: one_line(clean(value)) if isinstance(value, str) else value)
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

    def question(self) -> Question:
        wanted = self.tool_choice
        choice = ToolChoice("named", wanted.name) if isinstance(wanted, NamedTool) else ToolChoice(wanted or "auto")
        schema = None if self.answer_schema is None else normal_schema(json.dumps(self.answer_schema))
        return Question(self.text, self.files, self.replaces, self.client_id, choice, schema, self.model)


class Regeneration(Strict):
    message: UUID | None = None  # with none, the last reply
    model: Name | None = None  # the one that the sender expects to answer


class Feedback(Strict):
    rating: Literal[1, 0, -1]
    comment: Annotated[str, Field(max_length=2000), Cleaned] = ""
