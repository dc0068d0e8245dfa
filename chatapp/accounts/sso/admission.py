"""From an identity provider's verified claims to a user, their address and their groups. No claim gives a role."""

from collections.abc import Collection
from dataclasses import dataclass

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from chatapp.accounts.models import Group, Identity, IdentityProvider, User
from chatapp.accounts.models.people import ERASED_NAME
from chatapp.accounts.sso.claims import Claims, Refused, check_domain, is_text, verified_email
from chatapp.accounts.sso.lapsing import has_lapsed
from chatapp.accounts.sso.memberships import Memberships, Restricts, memberships
from chatapp.audit import chain
from chatapp.audit.changes import acting_as


@dataclass(frozen=True)
class Admission:
    """What a sign-in comes to. A user or a group that is still to be made has no key."""

    user: User
    email: str
    groups: list[Group]
    refusal: str = ""  # for someone who may no longer sign in. They still lose groups, and their tokens lapse.
    is_in_doubt: bool = False  # it keeps a group that no claim confirms. That may grant too, so it must lapse in time


def admit(provider: IdentityProvider, claims: Claims, restricts: Restricts) -> User:
    """Finds or makes the user, and sets their address and groups. Raises Refused."""
    with transaction.atomic(), acting_as(lambda: f"(identity provider {provider.name})"):
        chain.lock()  # two first sign-ins at once make one user
        admission = assess(provider, claims, restricts)
        user = admission.user
        if not user.pk:
            user.save()
            Identity.objects.create(user=user, provider=provider, subject=claims["sub"])
        elif user.email != admission.email:
            user.email = admission.email
            user.save(update_fields=["email"])
        for group in admission.groups:
            if not group.pk:
                group.save()
        user.groups.set(admission.groups)
        if admission.refusal or not admission.is_in_doubt:
            confirmed_at = None if admission.refusal else timezone.now()
            provider.identity_set.filter(user=user).update(confirmed_at=confirmed_at)
    if admission.refusal:
        raise Refused(admission.refusal, user)
    return user


def assess(provider: IdentityProvider, claims: Claims, restricts: Restricts) -> Admission:
    """It changes nothing. Raises Refused where the sign-in would change nothing either."""
    try:
        check_domain(provider, claims)
    except Refused as refused:
        if not (user := linked_user(provider, claims["sub"])):
            raise
        return Admission(user, user.email, list(user.groups.all()), str(refused))
    found, user = memberships(provider, claims), linked_user(provider, claims["sub"])
    refusal = (
        "" if provider.admits(found.names) else _("You are in no group that may sign in here. Ask an administrator.")
    )
    if not user:
        if refusal:
            raise Refused(refusal)
        user = new_user(provider, claims, doubt_about_newcomer(provider, found, restricts))
        return Admission(user, user.email, found.after(provider, [], restricts))
    held = list(user.groups.all())
    groups = found.after(provider, held, restricts)
    if (unsure := [each for each in held if each not in groups and found.lacks_id(each)]) and restricts(unsure, groups):
        raise Refused(unmapped(provider), user)
    if (in_doubt := found.kept_in_doubt(provider, held, restricts)) and not refusal and has_lapsed(user):
        words = _(
            "%(provider)s has not confirmed your groups for too long. "
            "Ask to be put in a group there, or to be taken out of these here: %(groups)s."
        )
        refusal = words % {"provider": provider.title, "groups": ", ".join(map(str, in_doubt))}
    email = verified_email(provider, claims)
    is_free = email and not User.objects.filter(email__iexact=email).exclude(pk=user.pk).exists()
    return Admission(user, email if is_free else user.email, groups, refusal, bool(in_doubt))


def doubt_about_newcomer(provider: IdentityProvider, found: Memberships, restricts: Restricts) -> str:
    """Why the claims cannot rule out that this person belongs to a group that restricts its members, if they cannot.

    Entra ID and Keycloak leave the claim out for someone in no group, which looks just like a missing scope.
    """
    missing: dict[str, Collection[Group] | None] = dict(found.missing)
    if provider.claim_of_groups and not found.is_complete:
        missing[provider.claim_of_groups] = None
    for claim, groups in missing.items():
        if restricts(groups, found.given):
            words = _("%(provider)s did not send your groups in “%(claim)s”. Ask to be put in a group there.")
            return words % {"provider": provider.title, "claim": claim}
    return unmapped(provider) if found.unknown_ids and not found.given and restricts(None, []) else ""


def unmapped(provider: IdentityProvider) -> str:
    words = _("%(provider)s sent your groups as IDs that are not known here. An administrator must map them to groups.")
    return words % {"provider": provider.title}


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


def new_user(provider: IdentityProvider, claims: Claims, doubt: str) -> User:
    """The account that a first sign-in makes, not yet saved. Raises Refused."""
    email = verified_email(provider, claims)
    username = User.normalize_username(str(claims.get("preferred_username") or email or claims["sub"]))
    user = User(username=username, email=email, name=claims["name"] if is_text(claims.get("name"), 150) else "")
    user.set_unusable_password()
    link = _("An administrator can link an account to your subject at %(provider)s, which is “%(subject)s”.")
    link %= {"provider": provider.title, "subject": claims["sub"]}
    if not (provider.admit_everyone or provider.allowed_groups) or provider.admits_the_world:
        raise Refused(_("You have no account here.") + " " + link)
    if doubt:
        raise Refused(doubt + " " + link)
    try:
        user.clean_fields()
    except ValidationError:
        raise Refused(_("Your username or email address cannot be used here.") + " " + link) from None
    same = Q(username__iexact=username) | (Q(email__iexact=email) if email else Q())
    if User.objects.filter(same).exists() or ERASED_NAME.fullmatch(username):
        raise Refused(_("An account with your username or email address exists.") + " " + link)
    return user
