"""The permissions that apply to a user. Each function takes a fixed number of queries."""

from collections import defaultdict

from django.db.models import Exists, Prefetch, Q, QuerySet
from django.utils.translation import gettext as _

from agents.policy import Grant, Level, Verdict, permission_verdict
from agents.wording import Phrase
from chatapp.accounts.models import User
from chatapp.catalog.models import Assistant, Model, Settings, Tool, Toolset
from chatapp.permissions.models import Permission, unexpired


def concerning(user: User) -> Q:
    return Q(user=user) | Q(group__in=user.groups.all()) | Q(user=None, group=None)


def applying_to(user: User) -> QuerySet[Permission]:
    if not user.is_active:
        return Permission.objects.none()
    in_use = unexpired().filter(Exists(Settings.objects.filter(tools_enabled=True)), tool__enabled=True, tool__held="")
    return (
        in_use.exclude(tool__toolset__enabled=False)
        .filter(concerning(user))
        .select_related("user", "group", "approvers")
        .order_by()
    )


def grants_for(user: User, tool: Tool) -> list[Grant]:
    return [permission.grant() for permission in applying_to(user).filter(tool=tool)]


def obstacle_to(user: User, tool: Tool) -> Phrase | None:
    """Why the user cannot have the tool now, whatever the permissions say."""
    return tool.obstacle() if user.is_active else Phrase("This user is deactivated.")


def verdicts_by_tool(user: User) -> defaultdict[int, Verdict]:
    """What the permissions alone say of each tool."""
    grants = defaultdict(list)
    for permission in applying_to(user):
        grants[permission.tool_id].append(permission.grant())
    return defaultdict(
        lambda: permission_verdict([]), {tool: permission_verdict(found) for tool, found in grants.items()}
    )


def permitted_tools(user: User) -> list[Tool]:
    """In order of name, so that a request's prefix stays the same."""
    permitted = [tool for tool, verdict in verdicts_by_tool(user).items() if verdict.level is not Level.DENY]
    if not permitted:
        return []
    toolsets = Prefetch("toolset", Toolset.objects.defer("secret", "secret_variables"))
    return list(Tool.objects.filter(pk__in=permitted).defer("secret_headers").prefetch_related(toolsets))


def crowding() -> str:
    """A warning, if someone is permitted more tools than the default model takes. It does not weigh a `deny`."""
    model, tools = Model.objects.first(), defaultdict[tuple[int | None, int | None], set[int]](set)
    permissions = Permission.objects.exclude(level=Level.DENY).filter(tool__enabled=True)
    for user, group, tool in permissions.values_list("user", "group", "tool"):
        tools[user, group].add(tool)
    most = max((len(own | tools.get((None, None), set())) for own in tools.values()), default=0)
    if not model or most <= (limit := model.all_facts().max_tools):
        return ""
    words = _("Some users may use %(most)s tools, and %(model)s takes %(limit)s. They must pick fewer in each chat.")
    return words % {"most": most, "model": model.name, "limit": limit}


def usable_models(user: User) -> QuerySet[Model]:
    of_groups = Model.objects.filter(groups__members=user)
    return Model.objects.filter(Q(restricted=False) | Q(pk__in=of_groups)).select_related("provider")


def default_model(user: User) -> Model | None:
    model = Model.objects.first()
    return usable_models(user).first() if model and model.restricted else model


def usable_assistants(user: User) -> QuerySet[Assistant]:
    of_groups = Assistant.objects.filter(groups__members=user)
    return Assistant.objects.filter(Q(restricted=False) | Q(pk__in=of_groups), enabled=True)
