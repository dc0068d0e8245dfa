"""Which groups a person's claims give them, by name and by the provider's map. It changes nothing."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from django.utils.translation import gettext as _

from agents.text import name_key
from chatapp.accounts.models import Group, IdentityProvider
from chatapp.accounts.sso.claims import Claims, Refused, names_in, parents_of, verified_email

OBJECT_ID = re.compile(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

# Whether one of the first groups, or with None any group, can take something from a member of the second.
Restricts = Callable[[Collection[Group] | None, Collection[Group]], bool]


@dataclass
class Memberships:
    names: list[str] = field(default_factory=list)  # that are claimed or mapped to, for `allowed_groups`
    given: list[Group] = field(default_factory=list)  # a group that is still to be made has no key
    mapped: set[Group] = field(default_factory=set)  # each that a line of the map can give
    missing: dict[str, set[Group]] = field(default_factory=dict)  # each mapped claim that is missing, and its groups
    is_complete: bool = False  # the groups claim has come
    unknown_ids: list[str] = field(default_factory=list)

    def after(self, provider: IdentityProvider, held: list[Group], restricts: Restricts) -> list[Group]:
        """The groups of someone who has `held` now.

        Of those that a missing claim might have given, they keep only the ones that restrict them: a provider
        leaves a claim out when its last value, such as a role, has been taken away.
        """
        groups = [*self.kept_in_doubt(provider, held, restricts), *self.certain(provider, held)]
        return sorted({group.name: group for group in groups}.values(), key=str)

    def certain(self, provider: IdentityProvider, held: list[Group]) -> list[Group]:
        """The groups that the claims give, and those that no claim decides."""
        local = [] if provider.claim_of_groups else [group for group in held if group not in self.mapped]
        return [*local, *self.given]

    def kept_in_doubt(self, provider: IdentityProvider, held: list[Group], restricts: Restricts) -> list[Group]:
        lacks_groups = provider.claim_of_groups and not self.is_complete
        in_doubt = set(held) if lacks_groups else set[Group]().union(*self.missing.values())
        certain = self.certain(provider, held)
        return [group for group in held if group in in_doubt and group not in certain and restricts([group], certain)]

    def lacks_id(self, group: Group) -> bool:
        """Whether one of the unknown IDs might mean this group."""
        has_id = group in self.mapped or any(map(OBJECT_ID.fullmatch, [group.name, *group.other_keys]))
        return bool(self.unknown_ids) and not has_id


def memberships(provider: IdentityProvider, claims: Claims) -> Memberships:
    """Raises Refused."""
    known, found = groups_by_key(), Memberships()
    values = {claim: values_of(provider, claim, claims) for claim in provider.claims_for_groups}
    keys, used = {claim: set(map(name_key, each or [])) for claim, each in values.items()}, set()
    for claim, value, name in provider.mappings:
        if not (groups := known.get(name_key(name))):
            words = _("The map of groups names “%(group)s”, and no group has that name. An administrator must mend it.")
            raise Refused(words % {"group": name})
        found.mapped.update(groups)
        if values[claim] is None:
            found.missing.setdefault(claim, set()).update(groups)
        elif name_key(value) in keys[claim]:
            used.add((claim, name_key(value)))
            found.names += [each for group in groups for each in [group.name, *group.other_keys]]
            found.given += groups
    claimed = values.get(provider.claim_of_groups)
    found.is_complete = claimed is not None
    for name in claimed or []:
        found.names.append(name)
        if (key := name_key(name)) not in known and (provider.claim_of_groups, key) not in used:
            if provider.facts.groups_are_ids and OBJECT_ID.fullmatch(name):
                found.unknown_ids.append(name)
            else:
                known[key] = [Group(name=name.removeprefix("/") or name)]
        found.given += known.get(key, [])
    return found


def values_of(provider: IdentityProvider, claim: str, claims: Claims) -> list[str] | None:
    if claim == "email":  # at many providers, people can type any address
        return [address] if (address := verified_email(provider, claims)) else None
    names = names_in(claim, claims)
    if names and provider.facts.groups_are_paths and claim == provider.claim_of_groups:
        return list(dict.fromkeys(each for name in names for each in [*parents_of(name), name]))
    return names


def groups_by_key() -> dict[str, list[Group]]:
    """The groups under each of their names. Several may share one, and any of them might be denied a tool."""
    known = defaultdict[str, list[Group]](list)
    for group in Group.objects.only("name", "other_names"):
        for key in {name_key(group.name), *group.other_keys}:
            known[key].append(group)
    return dict(known)
