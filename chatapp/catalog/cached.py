"""The configuration's rows, each read once a version. All threads share them, so never change one."""

from collections import defaultdict
from typing import Any

from django.db.models import QuerySet

from agents import tools as agent_tools
from agents.messages import ToolSpec
from agents.providers import models as providers
from chatapp.accounts.models import Group, User
from chatapp.audit.versions import Config, once_a_version
from chatapp.catalog.models import Assistant, Model, Settings, Tool
from chatapp.db.queries import prepared


@once_a_version
def settings(config: Config) -> Settings:
    return Settings.objects.get()


@once_a_version
def user(config: Config, user_id: int) -> User:
    return stored_users(user_id)[0]


@prepared
def stored_users(user_id: int) -> QuerySet[User]:
    return User.objects.filter(pk=user_id)


@once_a_version
def groups(config: Config) -> dict[int, Group]:
    return Group.objects.in_bulk()


@once_a_version
def groups_by_name(config: Config) -> dict[str, Group]:
    return {group.name: group for group in groups(config).values()}


@once_a_version
def groups_of(config: Config, user_id: int) -> dict[int, str]:
    """The names of the user's groups, by id."""
    return dict(stored_memberships(user_id))


@prepared
def stored_memberships(user_id: int) -> QuerySet[Group, tuple[int, str]]:
    return Group.objects.filter(members=user_id).values_list("pk", "name")


@once_a_version
def active_members(config: Config, group_name: str) -> frozenset[int]:
    return frozenset(User.objects.filter(groups__name=group_name, is_active=True).values_list("pk", flat=True))


@once_a_version
def person(config: Config, user_id: int) -> agent_tools.User:
    """The user as tools and rules see them."""
    found = user(config, user_id)
    return agent_tools.User(found.username, found.name, found.email, tuple(groups_of(config, user_id).values()))


@once_a_version
def tools(config: Config) -> dict[int, Tool]:
    """All tools by id, in order of name."""
    return {tool.pk: tool for tool in Tool.objects.prefetch_related("toolset__provider")}


@once_a_version
def tools_by_name(config: Config) -> dict[str, Tool]:
    return {tool.name: tool for tool in tools(config).values()}


@once_a_version
def preview_tools(config: Config) -> dict[int, int]:
    """For each tool that has a preview, the id of the tool that takes it."""
    named = {pk: tools_by_name(config).get(tool.preview.get("tool")) for pk, tool in tools(config).items()}
    return {pk: other.pk for pk, other in named.items() if other}


@once_a_version
def spec(config: Config, tool: Tool) -> ToolSpec:
    return tool.spec()


@once_a_version
def definition_digest(config: Config, tool: Tool) -> str:
    return tool.definition_digest


@once_a_version
def models(config: Config) -> dict[int, Model]:
    """The default is first."""
    return {model.pk: model for model in Model.objects.select_related("provider")}


@once_a_version
def ready_model(config: Config, model: Model, effort: str) -> providers.Model:
    return model.ready(effort)


@once_a_version
def assistants(config: Config) -> dict[int, Assistant]:
    return {assistant.pk: assistant for assistant in Assistant.objects.all()}


@once_a_version
def related_ids(config: Config, kind: type[Model] | type[Assistant], field: str) -> defaultdict[int, set[Any]]:
    """For each model or assistant, the ids of its `groups` or `tools`."""
    found = defaultdict[int, set[Any]](set)
    for pk, other in kind.objects.values_list("pk", field):
        found[pk].add(other)
    return found
