"""Today's configuration as a file. It lists its secrets without their values, and applying it keeps those stored."""

from decimal import Decimal
from pathlib import Path
from typing import Any

import tomli_w
from django.db import models

from chatapp.accounts.models import Group, IdentityProvider, User
from chatapp.catalog.models import Assistant, Model, Provider, Settings, Tool, Toolset
from chatapp.catalog.models.toolsets import BUILT_IN
from chatapp.config import file, secrets
from chatapp.config.apply import FROM_CODE
from chatapp.permissions.models import Budget, Permission, Rule

Keys = dict[str, Any]


def export() -> str:
    tables = {
        "settings": keys_of(Settings.objects.get(), file.SettingsTable),
        "providers": {each.name: keys_of(each, file.ProviderTable) for each in Provider.objects.all()},
        "models": {each.name: keys_of(each, file.ModelTable) for each in Model.objects.all()},
        "toolsets": {each.name: toolset_keys(each) for each in Toolset.objects.all()},
        "tools": {each.name: tool_keys(each) for each in Tool.objects.all()},
        "assistants": {each.name: keys_of(each, file.AssistantTable) for each in Assistant.objects.all()},
        "groups": {each.name: keys_of(each, file.GroupTable) for each in Group.objects.all()},
        "users": {each.username: user_keys(each) for each in User.objects.all()},
        "identity_providers": {
            each.name: keys_of(each, file.IdentityProviderTable) for each in IdentityProvider.objects.all()
        },
        "permissions": [keys_of(each, file.PermissionTable) for each in Permission.objects.all()],
        "rules": [keys_of(each, file.RuleTable) for each in Rule.objects.all()],
        "budgets": [keys_of(each, file.BudgetTable) for each in Budget.objects.all()],
    }
    return tomli_w.dumps({name: table for name, table in tables.items() if table})


def keys_of(row: models.Model, table: type[file.Table], *left_out: str) -> Keys:
    """What is empty, and was so to begin with, is left out."""
    found = {}
    for name, key in table.model_fields.items():
        if name in left_out or not hasattr(row, name) or (value := plain(getattr(row, name))) is None:
            continue
        if value not in ("", {}, []) or (
            name not in ("groups", "review_groups", "tools")
            and getattr(type(row)(), name, None) not in ("", {}, [], None)
        ):
            found[key.alias or name] = value
    if needed := secrets.stored_keys(row):
        found["needs_secrets"] = needed
    return found


def plain(value: Any) -> Any:
    if isinstance(value, models.Manager):
        return [str(each) for each in value.all()]
    if isinstance(value, Decimal):
        return float(value)
    return str(value) if isinstance(value, models.Model) else value


def user_keys(user: User) -> Keys:
    """A file cannot say "limited to no group", and without the limit such a reviewer would read everything."""
    keys = keys_of(user, file.UserTable, *(() if user.review_limited else ("review_groups",)))
    return keys | {"reviewer": False} if user.review_limited and "review_groups" not in keys else keys


def tool_keys(tool: Tool) -> Keys:
    return keys_of(tool, file.ToolTable, *(FROM_CODE if tool.toolset else ()))


def toolset_keys(toolset: Toolset) -> Keys:
    if toolset.module == BUILT_IN:
        return {"enabled": toolset.enabled}
    keys = keys_of(toolset, file.ToolsetTable, *(() if toolset.provider else ("model",)))
    if toolset.module or toolset.command:
        keys["folder"] = toolset.folder
    if toolset.openapi:
        keys["operations"] = list(toolset.tool_set.values_list("function", flat=True))
    if toolset.openapi and not (toolset.is_fetched or Path(toolset.openapi).is_absolute()):
        del keys["openapi"]  # it was uploaded, and stays in the database
    return keys
