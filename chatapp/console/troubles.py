"""What is wrong with the configuration, although each part of it was sound when it was saved."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from agents.text import name_key
from chatapp.accounts.models import Group, User
from chatapp.catalog.models import Reading
from chatapp.common.phrases import say
from chatapp.common.visible import in_order
from chatapp.permissions.models import Permission, Rule


class Line(NamedTuple):
    name: str
    link: str
    words: str

    def __str__(self) -> str:
        return in_order(f"{self.name}: {self.words}")


def configuration_troubles() -> list[Line]:
    return [*broken_rules(), *empty_signing_groups(), *shared_names(), *moved_servers()]


def broken_rules() -> Iterator[Line]:
    rules = list(Rule.objects.filter(enabled=True).select_related("tool__toolset"))
    groups = set(map(name_key, Group.objects.values_list("name", flat=True)))
    usernames = User.objects.values_list("username", flat=True) if any(rule.names("username") for rule in rules) else ()
    users = set(map(name_key, usernames))
    for rule in rules:
        link = reverse("admin:permissions_rule_change", args=[rule.pk])
        if misfit := rule.misfit():
            words = _("This rule no longer fits %(tool)s, so it matches every call until you change it. %(cause)s")
            yield Line(rule.name, link, words % {"tool": rule.tool, "cause": say(misfit)})
        for field, known in (("groups", groups), ("username", users)):
            for name in rule.names(field):
                if name_key(name) not in known:
                    words = _("This rule names “%(name)s”, and no group or user has that name. Check its spelling.")
                    yield Line(rule.name, link, words % {"name": name})


def empty_signing_groups() -> Iterator[Line]:
    signing = Q(pk__in=Permission.objects.values("approvers")) | Q(
        pk__in=Rule.objects.filter(enabled=True).values("approvers")
    )
    for group in Group.objects.filter(signing).exclude(members__is_active=True):
        words = _("This group must sign calls, and has no active member. Those calls are blocked until you add one.")
        yield Line(group.name, reverse("admin:accounts_group_change", args=[group.pk]), words)


def shared_names() -> Iterator[Line]:
    groups = {name_key(group.name): group for group in Group.objects.all()}
    for own, group in groups.items():
        for key in sorted(group.other_keys & groups.keys() - {own}):
            words = _(
                "Its other name “%(name)s” is also a group's, so an identity provider's people get both, from their "
                "next sign-in. Remove that other name, or move that group's members here and delete it."
            )
            link = reverse("admin:accounts_group_change", args=[group.pk])
            yield Line(group.name, link, words % {"name": groups[key]})


def moved_servers() -> Iterator[Line]:
    for reading in Reading.objects.exclude(server="").select_related("toolset").defer("operations", "skipped"):
        if reading.server_moved:
            yield Line(reading.toolset.name, reverse("toolset", args=[reading.pk]), moved_server_words(reading))


def moved_server_words(reading: Reading) -> str:
    words = _("Its document now names the server %(new)s, but calls still go to %(old)s. Say which it is to be.")
    return words % {"new": reading.server, "old": reading.toolset.base_url}


def warn_of_new_troubles(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Middleware. Whichever page of the admin causes one, the next page names it."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if not (request.method == "POST" and request.path.startswith("/admin/") and request.user.is_staff):
            return get_response(request)
        before, response = configuration_troubles(), get_response(request)
        for trouble in configuration_troubles():
            if trouble not in before:
                messages.warning(request, str(trouble))
        return response

    return middleware
