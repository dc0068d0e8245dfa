"""From an identity provider's verified claims to a user and their groups. No claim gives a role."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q
from django.utils.translation import gettext as _

from chatapp.accounts.models import Group, Identity, IdentityProvider, User, groups_called
from chatapp.accounts.models.people import ERASED_NAME
from chatapp.audit import chain
from chatapp.audit.changes import acting_as

MAX_GROUPS = 200  # as many as Microsoft Entra ID puts in a token

Claims = dict[str, Any]


class Refused(Exception):
    """Its message is for the person who tried to sign in."""

    def __init__(self, sentence: str, user: User | None = None) -> None:
        super().__init__(sentence)
        self.user = user


def admit(provider: IdentityProvider, claims: Claims, *, groups_restrict: bool) -> User:
    """Finds or makes the user, and sets their groups. Raises Refused.

    `groups_restrict` says that someone in no group may do more than a member, so a new account needs the claim.
    Someone who may no longer sign in still loses the groups that they have left, as their API tokens use them.
    """
    names = claimed_groups(provider, claims)
    with transaction.atomic(), acting_as(lambda: f"(identity provider {provider.name})"):
        chain.lock()  # two first sign-ins at once make one user
        user = linked_user(provider, claims["sub"])
        if not user and provider.admits(names or []):
            user = create_user(provider, claims, lacks_groups=groups_restrict and names is None)
        if user and names is not None:
            user.groups.set(groups_named(names))
    if not user or not provider.admits(names or []):
        raise Refused(_("You are in no group that may sign in here. Ask an administrator."), user)
    return user


def is_text(value: object, longest: int) -> bool:
    return isinstance(value, str) and value.isprintable() and 0 < len(value.strip()) <= len(value) <= longest


def groups_named(names: list[str]) -> list[Group]:
    """A name that no group has makes one."""
    known, found = list(Group.objects.only("name", "other_names")), []
    for name in names:
        if not groups_called(name, known):
            known.append(Group.objects.create(name=name.removeprefix("/") or name))
        found += groups_called(name, known)
    return found


def claimed_groups(provider: IdentityProvider, claims: Claims) -> list[str] | None:
    """None if the claim is missing, which says nothing of the user's groups.

    A claim that cannot be read whole is refused, since a group that is left out might be one that is denied a tool.
    """
    found: Any = claims
    for key in [provider.groups_claim] if provider.groups_claim in claims else provider.groups_claim.split("."):
        found = found.get(key) if isinstance(found, dict) else None
    if found is None and provider.groups_claim and is_overage(provider.groups_claim, claims):
        words = _(
            "You are in too many groups for the identity provider to list in “%(claim)s” (a group overage). "
            "An administrator can have it send only the groups that are assigned to this application."
        )
        raise Refused(words % {"claim": provider.groups_claim})
    if found is None or not provider.groups_claim:
        return None
    names = [] if found == "" else found if isinstance(found, list) else [found]
    if len(names) > MAX_GROUPS or not all(is_text(name, 150) for name in names):
        words = _("The claim “%(claim)s” must hold at most %(limit)s names, each of 1 to 150 characters.")
        raise Refused(words % {"claim": provider.groups_claim, "limit": MAX_GROUPS})
    return [name.strip() for name in names]


def is_overage(claim: str, claims: Claims) -> bool:
    """Entra ID then sends a pointer to the claim (OpenID Connect Core 1.0, section 5.6.2), or `hasgroups`."""
    elsewhere = claims.get("_claim_names")
    return (isinstance(elsewhere, dict) and claim in elsewhere) or (claim == "groups" and bool(claims.get("hasgroups")))


def linked_user(provider: IdentityProvider, subject: str) -> User | None:
    if not is_text(subject, 255):
        raise Refused(_("The claim “sub” must hold 1 to 255 characters."))
    if not (identity := provider.identity_set.select_related("user").filter(subject=subject).first()):
        return None
    if identity.issuer != provider.issuer:
        raise Refused(_("The issuer has changed. An administrator must confirm your identity by saving it again."))
    if not identity.user.is_active:
        raise Refused(_("This account is deactivated. An administrator can turn it on again."), identity.user)
    return identity.user


def create_user(provider: IdentityProvider, claims: Claims, *, lacks_groups: bool) -> User:
    """An address that is not verified is left out, since a tool can be told that it is the user's."""
    email = str(claims.get("email") or "") if claims.get("email_verified") in (True, "true") else ""
    username = User.normalize_username(str(claims.get("preferred_username") or email or claims["sub"]))
    user = User(username=username, email=email, name=claims["name"] if is_text(claims.get("name"), 150) else "")
    user.set_unusable_password()
    link = _("An administrator can link an account to your subject at %(provider)s, which is “%(subject)s”.")
    link %= {"provider": provider.title, "subject": claims["sub"]}
    if not (provider.admit_everyone or provider.allowed_groups):
        raise Refused(_("You have no account here.") + " " + link)
    # Entra ID and Keycloak leave the claim out for someone in no group, which looks just like a missing scope.
    if lacks_groups and provider.groups_claim:
        words = _("%(provider)s did not send your groups in “%(claim)s”. Ask to be put in a group there.")
        raise Refused(words % {"provider": provider.title, "claim": provider.groups_claim} + " " + link)
    try:
        user.clean_fields()
    except ValidationError:
        raise Refused(_("Your username or email address cannot be used here.") + " " + link) from None
    same = Q(username__iexact=username) | (Q(email__iexact=email) if email else Q())
    if User.objects.filter(same).exists() or ERASED_NAME.fullmatch(username):
        raise Refused(_("An account with your username or email address exists.") + " " + link)
    user.save()
    Identity.objects.create(user=user, provider=provider, subject=claims["sub"])
    return user
