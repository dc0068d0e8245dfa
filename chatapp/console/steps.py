"""How far an installation has come on the way from a model to a countersigned call."""

from typing import NamedTuple

from agents.policy import Level
from chatapp.accounts.models import User
from chatapp.audit.versions import current_config
from chatapp.catalog import cached
from chatapp.catalog.models import Model, Provider, Tool
from chatapp.permissions.models import Rule, unexpired


class Steps(NamedTuple):
    provider: int | None  # the newest, from which models can be picked
    models: int
    tools: int  # the built-in ones are left out, since every installation has them
    permitted: int  # of those tools
    users: int
    has_signer: bool
    rules: int

    @property
    def are_done(self) -> bool:
        return all([self.models, self.tools, self.permitted, self.has_signer, self.rules])


def steps() -> Steps:
    tools = [tool for tool in cached.tools(current_config()).values() if not is_built_in(tool)]
    users = User.objects.filter(is_active=True)
    count = users.count()
    return Steps(
        provider=Provider.objects.order_by("pk").values_list("pk", flat=True).last(),
        models=Model.objects.count(),
        tools=len(tools),
        permitted=count_permitted(tools),
        users=count,
        has_signer=count > 1 and users.filter(groups__isnull=False).exists(),
        rules=Rule.objects.filter(enabled=True).count(),
    )


def is_built_in(tool: Tool) -> bool:
    return bool(tool.toolset and tool.toolset.is_built_in)


def count_permitted(tools: list[Tool]) -> int:
    """Those that someone has a permission for, by name or through their toolset."""
    given, count = set(unexpired().exclude(level=Level.DENY).values_list("tool", "toolset", "only")), 0
    for tool in tools:
        kind = "reads" if tool.only_reads else "writes"
        count += not given.isdisjoint([(tool.pk, None, ""), (None, tool.toolset_id, ""), (None, tool.toolset_id, kind)])
    return count
