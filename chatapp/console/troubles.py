"""What is wrong with the configuration, although each part of it was sound when it was saved."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from allauth.mfa.models import Authenticator
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from agents.text import name_key, shorten
from chatapp.accounts.models import Group, User
from chatapp.audit.changesets import Changeset
from chatapp.catalog.links import FIELDS, Find, fault_in, lost_arguments
from chatapp.catalog.models import Reading, Tool
from chatapp.common.phrases import say
from chatapp.common.visible import in_order
from chatapp.console.policy.misfits import misfits
from chatapp.permissions.models import Permission, Rule


class Line(NamedTuple):
    name: str
    link: str
    words: str

    def __str__(self) -> str:
        return in_order(f"{self.name}: {self.words}")


def configuration_troubles(changeset: Changeset | None = None) -> list[Line]:
    """Of the stored configuration, or of the one that a changeset would leave."""
    rows = changeset or Changeset()
    checks = (
        *(broken_rules, empty_signing_groups, unreachable_quorums),
        *(broken_links, broken_summaries, shared_names, moved_servers),
    )
    return [line for check in checks for line in check(rows)]


def enabled_rules(changeset: Changeset) -> list[Rule]:
    return [rule for rule in changeset.rows(Rule) if rule.enabled]


def broken_rules(changeset: Changeset) -> Iterator[Line]:
    rules = enabled_rules(changeset)
    groups = {name_key(group.name) for group in changeset.rows(Group)}
    names_users = any(rule.names("username") for rule in rules)
    users = {name_key(user.username) for user in (changeset.rows(User) if names_users else ())}
    for rule, failing in misfits(rules, changeset):
        link = reverse("admin:permissions_rule_change", args=[rule.pk])
        if failing:
            words = _("This rule no longer fits %(tool)s, so it matches every call until you change it. %(cause)s")
            tools = shorten(", ".join(tool.name for tool, _cause in failing), 300)
            yield Line(rule.name, link, words % {"tool": tools, "cause": say(failing[0][1])})
        for field, known in (("groups", groups), ("username", users)):
            for name in rule.names(field):
                if name_key(name) not in known:
                    words = _("This rule names “%(name)s”, and no group or user has that name. Check its spelling.")
                    yield Line(rule.name, link, words % {"name": name})


def empty_signing_groups(changeset: Changeset) -> Iterator[Line]:
    signing = {each.approvers_name for each in [*changeset.rows(Permission), *enabled_rules(changeset)]} - {""}
    active = [user for user in changeset.rows(User) if user.is_active] if signing else []
    unstaffed = signing - {group.name for user in active for group in changeset.members(user, "groups")}
    for group in changeset.rows(Group):
        if group.name in unstaffed:
            words = _(
                "This group must sign calls, and has no active member. Those calls are blocked until you add one."
            )
            yield Line(group.name, reverse("admin:accounts_group_change", args=[group.pk]), words)


def unreachable_quorums(changeset: Changeset) -> Iterator[Line]:
    """A group that has no member at all is named by `empty_signing_groups`."""
    if not (rules := [rule for rule in enabled_rules(changeset) if rule.signatures > 1 or rule.passkey]):
        return
    members = defaultdict[str, list[User]](list)
    for user in changeset.rows(User):
        for group in changeset.members(user, "groups") if user.is_active else ():
            members[group.name].append(user)
    with_passkeys = set(Authenticator.objects.filter(type=Authenticator.Type.WEBAUTHN).values_list("user", flat=True))
    for rule in rules:
        people, link = members[rule.approvers_name], reverse("admin:permissions_rule_change", args=[rule.pk])
        names = {"group": rule.approvers_name, "wanted": rule.signatures}
        if 0 < len(people) < rule.signatures:
            words = _(
                "This rule needs %(wanted)s signatures of “%(group)s”, whose active members number %(count)s. "
                "Its calls are blocked until you add members, or ask for fewer."
            )
            yield Line(rule.name, link, words % (names | {"count": len(people)}))
        elif people and rule.passkey and (count := sum(user.pk in with_passkeys for user in people)) < rule.signatures:
            words = _(
                "This rule needs %(wanted)s of “%(group)s” to sign with a passkey, and those who have one number "
                "%(count)s. Its calls wait until enough members have added one, under Settings."
            )
            yield Line(rule.name, link, words % (names | {"count": count}))


def broken_links(changeset: Changeset) -> Iterator[Line]:
    tools = {tool.name: tool for tool in changeset.rows(Tool)}
    for tool in (each for each in tools.values() if each.is_on):
        for field in FIELDS:
            if words := link_trouble(tool, field, tools.get):
                yield Line(tool.name, reverse(f"tool_{field}", args=[tool.pk or 0]), words)


def link_trouble(tool: Tool, field: str, find: Find) -> str:
    """Why the tool's `preview` or its `undo` does not work for anyone. Empty if it does, or if it has none."""
    if not (stored := getattr(tool, field)):
        return ""
    if not (cause := fault_in(tool, field, find)) and (other := find(stored["tool"])):
        if not other.is_on:
            cause = _("“%(name)s” is turned off.") % {"name": other.name}
        elif other.is_new:
            cause = _("“%(name)s” is new in its toolset, and is held.") % {"name": other.name}
        elif other.held:
            cause = _("“%(name)s” has changed at its source, and is held.") % {"name": other.name}
    words = (
        _("Its preview cannot be taken. %(cause)s Mend that, or change or remove the preview.")
        if field == "preview"
        else _("Its calls cannot be undone. %(cause)s Mend that, or change or remove the undo.")
    )
    return cause and words % {"cause": cause}


def broken_summaries(changeset: Changeset) -> Iterator[Line]:
    for tool in (each for each in changeset.rows(Tool) if each.is_on):
        for name in lost_arguments(tool):
            words = _("Its summary names “%(name)s”, which is no longer one of its arguments. Change the summary.")
            yield Line(tool.name, reverse("admin:catalog_tool_change", args=[tool.pk]), words % {"name": name})


def shared_names(changeset: Changeset) -> Iterator[Line]:
    groups = {name_key(group.name): group for group in changeset.rows(Group)}
    for own, group in groups.items():
        for key in sorted(group.other_keys & groups.keys() - {own}):
            words = _(
                "Its other name “%(name)s” is also a group's, so an identity provider's people get both, from their "
                "next sign-in. Remove that other name, or move that group's members here and delete it."
            )
            link = reverse("admin:accounts_group_change", args=[group.pk])
            yield Line(group.name, link, words % {"name": groups[key]})


def moved_servers(changeset: Changeset) -> Iterator[Line]:
    for reading in changeset.rows(Reading):
        if reading.server_moved:
            yield Line(reading.toolset.name, reverse("toolset", args=[reading.pk or 0]), moved_server_words(reading))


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
