"""What a user may use. Each answer is worked out once a version of the configuration."""

from collections import defaultdict
from typing import NamedTuple

from django.db.models import Q

from agents.policy import Grant, Level, Verdict, denies, permission_verdict
from agents.wording import Phrase
from chatapp.accounts.models import User
from chatapp.audit.versions import Config, once_a_version
from chatapp.catalog import cached
from chatapp.catalog.models import Assistant, Model, Tool
from chatapp.permissions.models import unexpired

Subject = tuple[int | None, int | None]  # the ids of a user or a group, or neither for everyone


def concerning(user: User) -> Q:
    return Q(user=user) | Q(group__in=user.groups.all()) | Q(user=None, group=None)


class Given(NamedTuple):
    """A permission that is in force."""

    tool_id: int | None
    toolset_id: int | None
    grant: Grant


@once_a_version
def permissions_by_subject(config: Config) -> dict[Subject, list[Given]]:
    """The narrowest first."""
    found = defaultdict[Subject, list[Given]](list)
    names = ("user__username", "group__name", "approvers__name", "toolset__name", "only")
    for user, group, tool, toolset, level, *rest in (
        unexpired().order_by("id").values_list("user", "group", "tool", "toolset", "level", *names)
    ):
        found[user, group].append(Given(tool, toolset, Grant(Level(level), *(name or "" for name in rest))))
    return {subject: sorted(given, key=lambda each: each.grant.breadth) for subject, given in found.items()}


@once_a_version
def tools_in_use(config: Config) -> dict[tuple[int | None, int | None, str], list[int]]:
    """Their ids, by each tool, toolset and `only` with which a permission can name them."""
    found = defaultdict[tuple[int | None, int | None, str], list[int]](list)
    for pk, tool in cached.tools(config).items() if cached.settings(config).tools_enabled else ():
        if tool.enabled and not tool.is_held and (not tool.toolset or tool.toolset.enabled):
            found[pk, None, ""].append(pk)
            for only in ("", "reads" if tool.only_reads else "writes") if tool.toolset else ():
                found[None, tool.toolset_id, only].append(pk)
    return dict(found)


@once_a_version
def grants_of(config: Config, subject: Subject) -> dict[int, list[Grant]]:
    """What the permissions of one user, one group or everyone give, by the tool's id."""
    found = defaultdict[int, list[Grant]](list)
    for tool_id, toolset_id, grant in permissions_by_subject(config).get(subject, ()):
        for pk in tools_in_use(config).get((tool_id, toolset_id, grant.only), ()):
            if grant.counts_beside(found[pk]):
                found[pk].append(grant)
    return dict(found)


@once_a_version
def grants_for(config: Config, user_id: int) -> dict[int, list[Grant]]:
    """What applies to a user, from their own permissions, their groups' and everyone's, by the tool's id."""
    found = defaultdict[int, list[Grant]](list)
    subjects: list[Subject] = [
        (user_id, None),
        *((None, group) for group in cached.groups_of(config, user_id)),
        (None, None),
    ]
    for subject in subjects if cached.user(config, user_id).is_active else ():
        for tool_id, grants in grants_of(config, subject).items():
            found[tool_id] += grants
    return dict(found)


def obstacle_to(user: User, tool: Tool) -> Phrase | None:
    """Why the user cannot have the tool now, whatever the permissions say."""
    return tool.obstacle() if user.is_active else Phrase("This user is deactivated.")


def verdicts_by_tool(config: Config, user_id: int) -> defaultdict[int, Verdict]:
    """What the permissions alone say of each tool."""
    verdicts = {tool_id: permission_verdict(grants) for tool_id, grants in grants_for(config, user_id).items()}
    return defaultdict(lambda: permission_verdict([]), verdicts)


@once_a_version
def permitted_tools(config: Config, user_id: int) -> list[Tool]:
    """The tools that the user may call, in order of name, so that a request's prefix stays the same."""
    grants = grants_for(config, user_id)
    return [tool for pk, tool in cached.tools(config).items() if pk in grants and not denies(grants[pk])]


@once_a_version
def usable_models(config: Config, user_id: int) -> list[Model]:
    return [model for model in chat_models(config) if is_open_to(config, user_id, model)]


@once_a_version
def chat_models(config: Config) -> list[Model]:
    """The models to chat with: all but those that make a toolset's embeddings, unless one is the default."""
    embedding = {tool.toolset.embedding_model_id for tool in cached.tools(config).values() if tool.toolset}
    return [model for pk, model in cached.models(config).items() if model.default or pk not in embedding]


def default_model(config: Config, user_id: int) -> Model | None:
    return next(iter(usable_models(config, user_id)), None)


@once_a_version
def usable_assistants(config: Config, user_id: int) -> list[Assistant]:
    return [each for each in cached.assistants(config).values() if each.enabled and is_open_to(config, user_id, each)]


def is_open_to(config: Config, user_id: int, row: Model | Assistant) -> bool:
    if not row.restricted:
        return True
    return not cached.related_ids(config, type(row), "groups")[row.pk].isdisjoint(cached.groups_of(config, user_id))
