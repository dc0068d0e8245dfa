"""The kinds of configuration that a file can hold, in the order in which they are applied."""

from chatapp.config.kinds.base import Kind
from chatapp.config.kinds.catalog import Assistants, Models, Providers, SiteSettings, Tools
from chatapp.config.kinds.people import Groups, IdentityProviders, Users
from chatapp.config.kinds.policy import Budgets, Lists, Permissions, Rules
from chatapp.config.kinds.routines import Routines
from chatapp.config.kinds.toolsets import Toolsets

__all__ = ["KINDS", "Kind"]

KINDS: list[type[Kind]] = [
    Providers,
    Models,
    SiteSettings,
    Toolsets,
    Tools,
    Assistants,
    Groups,
    Users,
    IdentityProviders,
    Lists,
    Permissions,
    Rules,
    Budgets,
    Routines,
]
