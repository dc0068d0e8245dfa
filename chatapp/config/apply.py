"""Creates or updates what a configuration names. It deletes nothing, and keys that are left out keep their values."""

from pathlib import Path

from django.contrib.auth.hashers import check_password, make_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from chatapp.accounts.models import Group, IdentityProvider, User
from chatapp.catalog.models import Assistant, Model, Provider, Settings, Tool
from chatapp.common.visible import in_order
from chatapp.config import difference, file, governance, secrets, toolsets
from chatapp.config.reading import ConfigurationError
from chatapp.config.saving import (
    assign,
    at,
    find,
    group_named,
    note_former_names,
    refuse_former_name,
    save,
    secret_removed,
    variable,
)
from chatapp.console.troubles import configuration_troubles
from chatapp.permissions.access import crowding
from chatapp.review import retention

FROM_CODE = {"description", "parameters", "method", "url", "secret_headers_env"}


def apply(configuration: file.Configuration, folder: Path, *, dry_run: bool = False) -> list[str]:
    """All or nothing. Gives what the operator should know of, and for a dry run, first, what would change."""
    # Reading toolsets and hashing passwords are slow, so they come before the transaction, which holds up the server.
    sources = read_toolsets(configuration, folder)
    passwords = {name: hashed_password(name, table) for name, table in configuration.users.items()}
    configuration, put_off = toolsets.without_unread(configuration, sources)
    notes: list[str | None] = [*put_off]
    with transaction.atomic():
        last, groups = difference.last_entry(), list(Group.objects.values_list("pk", flat=True))
        note_former_names(
            "groups", dict(Group.objects.values_list("name", "other_names")), configuration.groups, "other_names"
        )
        note_former_names(
            "users", dict(User.objects.values_list("username", "former_names")), configuration.users, "former_names"
        )
        notes += [apply_provider(name, table) for name, table in configuration.providers.items()]
        for name, model in configuration.models.items():
            apply_model(name, model)
        notes.append(apply_settings(configuration.settings))
        rebind(configuration.tools)
        notes += [note for source in sources for note in toolsets.store(source)]
        notes += [apply_tool(name, table) for name, table in configuration.tools.items()]
        for name, assistant in configuration.assistants.items():
            apply_assistant(name, assistant)
        for name, user in configuration.users.items():
            apply_user(name, user, passwords[name])
        for name, group in configuration.groups.items():
            governance.apply_group(name, group)
        notes += [apply_identity_provider(name, table) for name, table in configuration.identity_providers.items()]
        governance.apply_permissions(configuration.permissions)
        notes += governance.apply_rules(configuration.rules)
        notes += governance.apply_budgets(configuration.budgets)
        notes += [*governance.empty_groups(groups), crowding(), *map(str, configuration_troubles())]
        if days := configuration.settings.retention_days:
            notes.append(retention.preview(retention.older_than(days)).sentence())
        notes += [*secrets.missing(configuration), secrets.missing_password(configuration)]
        if dry_run:
            notes = [*difference.since(last), *notes]
            transaction.set_rollback(True)
    return [in_order(note) for note in notes if note]


def read_toolsets(configuration: file.Configuration, folder: Path) -> list[toolsets.Source]:
    """A source may fail for want of its secret, so the error names those that are missing."""
    try:
        return [toolsets.read(name, table, folder) for name, table in configuration.toolsets.items()]
    except ConfigurationError as error:
        raise ConfigurationError("\n".join([*error.args, *secrets.missing(configuration)])) from None


def apply_settings(table: file.SettingsTable) -> str | None:
    with at("settings"):
        settings = assign(Settings.objects.get(), table.given("smtp_password_env") | named_model(table, "title_model"))
        had_password, source = settings.smtp_password, table.smtp_password_env
        settings.set_smtp_password(source and variable(source, "smtp_password"))
        save(settings, {})
    return secret_removed("settings", "smtp_url") if had_password and not settings.smtp_password else None


def named_model(table: file.Table, key: str) -> dict[str, Model | None]:
    if key not in table.model_fields_set:
        return {}
    return {key: None if (name := getattr(table, key)) is None else find(Model, key, name=name)}


def apply_provider(name: str, table: file.ProviderTable) -> str | None:
    with at("providers", name):
        provider = Provider.objects.filter(name=name).first() or Provider(name=name)
        had_key = provider.api_key
        assign(provider, table.given("api_key_env"))
        provider.set_key(table.api_key_env and variable(table.api_key_env, "api_key_env").strip())
        save(provider, {})
    return secret_removed("providers", name) if had_key and not provider.api_key else None


def apply_identity_provider(name: str, table: file.IdentityProviderTable) -> str | None:
    with at("identity_providers", name):
        provider = IdentityProvider.objects.filter(name=name).first() or IdentityProvider(name=name)
        had_secret, source = provider.client_secret, table.client_secret_env
        assign(provider, table.given("client_secret_env"))
        provider.set_secret(source and variable(source, "client_secret_env"))
        save(provider, {})
    return secret_removed("identity_providers", name) if had_secret and not provider.client_secret else None


def apply_model(name: str, table: file.ModelTable) -> None:
    with at("models", name):
        values = table.given("provider", "groups") | (
            {} if table.groups is None else {"restricted": bool(table.groups)}
        )
        if table.provider is not None:
            values["provider"] = find(Provider, "provider", name=table.provider)
        model = save(Model.objects.filter(name=name).first() or Model(name=name), values)
        if table.groups is not None:
            model.groups.set(map(group_named, table.groups))


def rebind(tables: dict[str, file.ToolTable]) -> None:
    """Ahead of the toolsets, whose code may have renamed a bound argument. `apply_tool` checks it."""
    for name, table in tables.items():
        if "bound" in table.model_fields_set and (tool := Tool.objects.exclude(toolset=None).filter(name=name).first()):
            tool.bound = table.bound
            tool.save()


def apply_tool(name: str, table: file.ToolTable) -> str | None:
    with at("tools", name):
        tool = Tool.objects.filter(name=name).first() or Tool(name=name)
        if tool.toolset and (fixed := FROM_CODE & table.model_fields_set):
            raise ValidationError(dict.fromkeys(fixed, _("For a toolset's tool, this comes from its source.")))
        had_headers, variables = tool.secret_headers, table.secret_headers_env
        assign(tool, table.given("secret_headers_env"))
        lines = [f"{header}: {variable(source, 'secret_headers_env')}" for header, source in (variables or {}).items()]
        tool.set_headers(None if variables is None else "\n".join(lines))
        save(tool, {})
    return secret_removed("tools", name) if had_headers and not tool.secret_headers else None


def apply_assistant(name: str, table: file.AssistantTable) -> None:
    with at("assistants", name):
        values = table.given("tools", "groups") | named_model(table, "model")
        if table.groups is not None:
            values["restricted"] = bool(table.groups)
        assistant = save(Assistant.objects.filter(name=name).first() or Assistant(name=name), values)
        if table.tools is not None:
            assistant.tools.set([find(Tool, "tools", name=tool) for tool in table.tools])
        if table.groups is not None:
            assistant.groups.set(map(group_named, table.groups))


def user_named(name: str) -> User:
    name = User.normalize_username(name)
    return User.objects.filter(username__iexact=name).first() or User(username=name)


def hashed_password(name: str, table: file.UserTable) -> str:
    """An unchanged password keeps its hash, since a new one would sign its user out everywhere."""
    user = user_named(name)
    with at("users", name):
        password = variable(table.password_env, "password_env") if table.password_env else None
    if password and not check_password(password, user.password):
        return make_password(password)
    return "" if user.pk else make_password(None)


def apply_user(name: str, table: file.UserTable, password: str) -> None:
    with at("users", name):
        refuse_former_name("users", name)
        values = table.given("groups", "review_groups", "password_env") | ({"password": password} if password else {})
        if table.review_groups is not None:
            values["review_limited"] = bool(table.review_groups)
        user = save(user_named(name), values)
    for key in ("groups", "review_groups"):
        if (names := getattr(table, key)) is not None:
            with at("users", name, key):
                getattr(user, key).set(map(group_named, names))
