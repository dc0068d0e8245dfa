"""The administration's menu: its pages by job, in the order in which a new installation is set up."""

from typing import NamedTuple

from django.apps import apps
from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

# A name with a dot is a model's, and any other is a route's.
JOBS = [
    (_("Offer models"), ["catalog.provider", "catalog.model", "catalog.assistant", "permissions.budget"]),
    (_("Connect systems"), ["catalog.toolset", "catalog.tool", "routines.routine"]),
    (
        _("Control calls"),
        ["grid", "permissions.permission", "permissions.rule", "permissions.namedlist", "tester", "access"],
    ),
    (_("Manage people"), ["accounts.user", "accounts.group", "accounts.delegation"]),
    (_("Control sign-in"), ["accounts.identityprovider", "accounts.identity", "accounts.token"]),
    (_("Run the installation"), ["catalog.settings", "retention", "erasure"]),
]
LABELS = {
    "grid": _("Permission grid"),
    "tester": _("Policy tester"),
    "access": _("Who can do what"),
    "catalog.settings": _("Site settings"),  # "Settings", in the top bar, are a user's own
    "retention": _("Retention"),
    "erasure": _("Erase a user"),
}
# What each list is for, above it.
PURPOSES = {
    "provider": _("A provider is a service that runs language models, with its address and key."),
    "model": _("The language models that users can choose from."),
    "assistant": _("An assistant is a prompt, a model and some tools, made ready for one job."),
    "budget": _("A budget limits the tokens or the money that people can spend on models."),
    "toolset": _("A toolset is the tools of one source, such as an MCP server or an OpenAPI service."),
    "tool": _("A tool is one thing that a model can ask to do. Nobody can use it without a permission."),
    "routine": _("A routine sends a prompt as a user, on a schedule or on request."),
    "permission": _("A permission says who may use a tool, and who must approve each call."),
    "rule": _("A rule is stricter than a permission with the calls that match it, such as large refunds."),
    "namedlist": _("A list holds values that rules can read, such as known suppliers."),
    "group": _("A group's members share its permissions, and can be asked to countersign calls."),
    "delegation": _("A delegate signs for someone who is away. Signers name their own, under Settings."),
    "identityprovider": _("An identity provider lets people sign in with a work account, through OpenID Connect."),
    "identity": _("An identity links a user here to their account at an identity provider."),
    "token": _("A token lets a program act as a user. Users make their own, under Settings."),
}
# The paths of the console's pages that belong to a model's entry.
ALSO_UNDER = {
    "catalog.toolset": ("/admin/toolsets/", "/admin/paste-json/"),
    "catalog.tool": ("/admin/tools/",),
    "accounts.user": ("/admin/invite/",),
}


class Entry(NamedTuple):
    name: str
    label: StrOrPromise
    url: str
    add_url: str = ""

    @property
    def purpose(self) -> StrOrPromise:
        return PURPOSES.get(self.name, "")


class Menu(NamedTuple):
    jobs: list[tuple[StrOrPromise, list[Entry]]]
    current: Entry | None


def menu_for(request: HttpRequest) -> Menu:
    entries = {key: entry_for(request, key) for _job, keys in JOBS for key in keys}
    under = (each for key, each in entries.items() if request.path.startswith((each.url, *ALSO_UNDER.get(key, ()))))
    return Menu([(job, [entries[key] for key in keys]) for job, keys in JOBS], next(under, None))


def entry_for(request: HttpRequest, key: str) -> Entry:
    if "." not in key:
        return Entry(key, LABELS[key], reverse(key))
    model = apps.get_model(key)
    route = f"admin:{key.replace('.', '_')}"
    return Entry(
        key.partition(".")[2],
        LABELS.get(key) or capfirst(str(model._meta.verbose_name_plural)),
        reverse(f"{route}_changelist"),
        reverse(f"{route}_add") if admin.site.get_model_admin(model).has_add_permission(request) else "",
    )
