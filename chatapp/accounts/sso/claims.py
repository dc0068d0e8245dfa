"""Reads an identity provider's verified claims. Nothing here knows of users or groups in the database."""

from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.utils.translation import gettext as _

from chatapp.accounts.models import IdentityProvider, User

MAX_GROUPS = 200  # as many as Microsoft Entra ID puts in a token
MAX_ADDRESS_LENGTH = 254

Claims = dict[str, Any]


class Refused(Exception):
    """Its message is for the person who tried to sign in."""

    def __init__(self, sentence: str, user: User | None = None) -> None:
        super().__init__(sentence)
        self.user = user


def is_text(value: object, longest: int) -> bool:
    return isinstance(value, str) and value.isprintable() and 0 < len(value.strip()) <= len(value) <= longest


def verified_email(provider: IdentityProvider, claims: Claims) -> str:
    """Empty unless the provider vouches for it, since a tool can be told that it is the user's."""
    email = claims.get("email")
    is_verified = claims.get(provider.facts.verified_claim) in (True, "true", "True", "1")
    if not (is_verified and is_text(email, MAX_ADDRESS_LENGTH)):
        return ""
    try:
        validate_email(email)
    except ValidationError:
        return ""
    return "" if is_private_account(provider, claims) else str(email)


def is_private_account(provider: IdentityProvider, claims: Claims) -> bool:
    """Whether it was made with an address from elsewhere. That stays "verified" after its owner has lost it."""
    facts, domain = provider.facts, str(claims.get("email")).rpartition("@")[2].lower()
    return bool(facts.domain_claim) and not claims.get(facts.domain_claim) and domain not in facts.own_domains


def check_domain(provider: IdentityProvider, claims: Claims) -> None:
    """Raises Refused unless the person is shown to be of an allowed domain, or the provider lists none."""
    claim = provider.facts.domain_claim
    domain = claims.get(claim) if claim else verified_email(provider, claims).rpartition("@")[2]
    if provider.domains and not (isinstance(domain, str) and domain.isascii() and domain.lower() in provider.domains):
        raise Refused(_("The identity provider does not confirm that your account is of a domain that may sign in."))


def names_in(claim: str, claims: Claims) -> list[str] | None:
    """The values of a claim that decides groups. None if it is missing, which says nothing of the user's groups.

    A claim that cannot be read whole is refused, since a group that is left out might be one that is denied a tool.
    """
    found: Any = claims
    for key in [claim] if claim in claims else claim.split("."):
        found = found.get(key) if isinstance(found, dict) else None
    if found is None and is_overage(claim, claims):
        words = _(
            "You are in too many groups for the identity provider to list in “%(claim)s” (a group overage). "
            "An administrator can have it send only the groups that are assigned to this application."
        )
        raise Refused(words % {"claim": claim})
    if found is None:
        return None
    names = [] if found == "" else found if isinstance(found, list) else [found]
    if len(names) > MAX_GROUPS or not all(is_text(name, 150) for name in names):
        words = _("The claim “%(claim)s” must hold at most %(limit)s names, each of 1 to 150 characters.")
        raise Refused(words % {"claim": claim, "limit": MAX_GROUPS})
    return [name.strip() for name in names]


def is_overage(claim: str, claims: Claims) -> bool:
    """Entra ID then sends a pointer to the claim (OpenID Connect Core 1.0, section 5.6.2), or `hasgroups`."""
    elsewhere = claims.get("_claim_names")
    return (isinstance(elsewhere, dict) and claim in elsewhere) or (claim == "groups" and bool(claims.get("hasgroups")))


def parents_of(path: str) -> list[str]:
    """The groups above a nested one: for `/a/b/c`, they are `/a` and `/a/b`.

    Keycloak writes `~/` for a slash within a name.
    """
    ends = [at for at in range(1, len(path)) if path[at] == "/" and path[at - 1] != "~"]
    return [path[:end] for end in ends] if path.startswith("/") else []
