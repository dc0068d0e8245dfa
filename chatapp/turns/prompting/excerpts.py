"""A large attachment is not sent whole. The model gets its start and its size, and two tools to reach the rest.

Where those tools cannot be offered, the file is sent whole, so that nothing is ever cut in silence.
"""

from dataclasses import dataclass

from agents.messages import Attachment
from agents.prompting.files import quoted
from agents.providers.facts import ModelFacts
from chatapp.audit.versions import Config, once_a_version
from chatapp.catalog import cached
from chatapp.catalog.built_ins import ATTACHMENT_TOOLS, LARGE_CHARACTERS
from chatapp.catalog.models import Tool
from chatapp.permissions.access import permitted_tools

START_CHARACTERS = 4000


@dataclass(frozen=True)
class Excerpting:
    """How a request shortens files. It is stored with the request, so that it can be rebuilt as it was sent."""

    search_tool: str
    read_tool: str
    over: int = LARGE_CHARACTERS
    start: int = START_CHARACTERS

    def note(self, file: Attachment, characters: int) -> str:
        return (
            f"[The file {quoted(file)} has {characters:,} characters, and only the first {self.start:,} are above. "
            f"Find passages in all of it with {self.search_tool}, and read its pages with {self.read_tool}.]"
        )


@dataclass(frozen=True)
class Excerpt(Attachment):
    """An attachment of which only the start is sent."""


@once_a_version
def attachment_tools(config: Config) -> list[Tool]:
    """The one that searches, and the one that reads."""
    by_function = {tool.function: tool for tool in cached.tools(config).values() if tool.is_for_attachments}
    return [by_function[function] for function in ATTACHMENT_TOOLS if function in by_function]


@once_a_version
def may_search_attachments(config: Config, user_id: int) -> bool:
    return sum(tool.is_for_attachments for tool in permitted_tools(config, user_id)) == len(ATTACHMENT_TOOLS)


def excerpting_for(config: Config, user_id: int, facts: ModelFacts, other_tools: int) -> Excerpting | None:
    """None unless the user may use both tools, and the model has room for them."""
    if (
        facts.tools
        and other_tools + len(ATTACHMENT_TOOLS) <= facts.max_tools
        and may_search_attachments(config, user_id)
    ):
        search, read = attachment_tools(config)
        return Excerpting(search.name, read.name)
    return None
