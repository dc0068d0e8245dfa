"""Which of a conversation's tools a request carries: all or, if they are too many, the finder and those loaded."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from agents.messages import ToolSpec
from agents.prompting.trimming import tool_tokens
from agents.providers.facts import ModelFacts
from agents.tools.finding import finder
from agents.tools.finding.search import Entry, entry_for
from agents.tools.schemas.adapting import alias
from chatapp.audit.versions import Config, once_a_version
from chatapp.catalog import cached
from chatapp.catalog.models import Tool
from chatapp.catalog.models.toolsets import BUILT_IN
from chatapp.conversations.models import Conversation
from chatapp.permissions.access import permitted_tools

MAX_LOADED = 25


def available_tools(config: Config, conversation: Conversation) -> list[Tool]:
    """The tools that are both permitted and picked, in order of name. `excerpts.py` adds those for attachments."""
    permitted = pickable_tools(config, conversation.user_id)
    if (picked := conversation.tools) is None:
        return permitted
    names = set(picked)
    return [tool for tool in permitted if tool.name in names]


@once_a_version
def pickable_tools(config: Config, user_id: int) -> list[Tool]:
    return [tool for tool in permitted_tools(config, user_id) if not tool.is_for_attachments]


@once_a_version
def tokens_of(config: Config, tool: Tool) -> int:
    return tool_tokens(cached.spec(config, tool))


@once_a_version
def search_entry(config: Config, tool: Tool) -> Entry:
    toolset = tool.toolset.name if tool.toolset and tool.toolset.module != BUILT_IN else ""
    return entry_for(cached.spec(config, tool), tool.title, toolset)


@dataclass(frozen=True)
class Offer:
    config: Config
    facts: ModelFacts
    available: list[Tool]
    loaded: tuple[Tool, ...] = ()  # the one last found or called is first

    @property
    def max_tokens(self) -> int:
        most = cached.settings(self.config).max_tool_tokens
        return min(most, self.facts.context_tokens // 2) if self.facts.context_tokens else most

    @property
    def is_on_demand(self) -> bool:
        """Whether the tools are too many to send, so that the model must search for them.

        A handful of tools is sent whatever its size, since one search would load as many.
        """
        if not self.facts.tools:
            return False
        if len(self.available) > self.facts.max_tools:
            return True
        tokens = sum(tokens_of(self.config, tool) for tool in self.available)
        return len(self.available) > finder.LOADED_BY_SEARCH and tokens > self.max_tokens

    @cached_property
    def by_name(self) -> dict[str, Tool]:
        """The available tools, by their own names and by those that this model is given."""
        aliases = {alias(tool.name, self.facts): tool for tool in self.available}
        return aliases | {tool.name: tool for tool in self.available}

    def resuming(self, tool_ids: Sequence[int]) -> "Offer":
        """This offer, with the branch's loaded tools that are still available and that the model has room for."""
        by_id = {tool.pk: tool for tool in self.available}
        return self.loading(by_id[pk] for pk in tool_ids if pk in by_id)

    def loading(self, tools: Iterable[Tool]) -> "Offer":
        """This offer, with these tools loaded.

        Those that have gone unused for longest give way. The first is loaded whatever its size.
        """
        kept, room = list[Tool](), self.max_tokens
        for tool in list(dict.fromkeys([*tools, *self.loaded]))[: min(MAX_LOADED, max(1, self.facts.max_tools - 1))]:
            room -= tokens_of(self.config, tool)
            if kept and room < 0:
                break
            kept.append(tool)
        return replace(self, loaded=tuple(kept))

    def specs(self, *, is_call_due: bool) -> list[ToolSpec]:
        """In order of name, so that using a loaded tool does not change the prefix.

        A model that takes only one tool has the finder, but for the response in which a call of the loaded one is due.
        """
        loaded = [cached.spec(self.config, tool) for tool in sorted(self.loaded, key=lambda tool: tool.name)]
        if self.facts.max_tools == 1 and loaded and is_call_due:
            return loaded
        return [self.finder_spec, *loaded][: self.facts.max_tools]

    @cached_property
    def finder_spec(self) -> ToolSpec:
        entries = [search_entry(self.config, tool) for tool in self.available]
        return finder.spec(finder.free_name({each.name for each in entries}), entries)
