"""An administrator's test sign-in. It shows the claims and what would follow, signs nobody in and changes nothing."""

import json
from contextlib import suppress
from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from agents.text import clean, shorten
from chatapp.accounts.models import IdentityProvider
from chatapp.accounts.sso.admission import Admission, assess
from chatapp.accounts.sso.claims import Claims, Refused, is_private_account, verified_email
from chatapp.accounts.sso.memberships import memberships
from chatapp.permissions.models import groups_restrict

MAX_CLAIMS_SHOWN = 200
MAX_VALUE_SHOWN = 10_000  # 200 object IDs take 8,000 characters


def show_trial(request: HttpRequest, provider: IdentityProvider, state: dict[str, Any]) -> HttpResponse:
    from chatapp.accounts.sso import oidc

    context: dict[str, Any] = {"title": _("Test sign-in"), "provider": provider}
    try:
        claims = oidc.finish(request, provider, state)
        context |= {"claims": listed(claims), "remarks": remarks(provider, claims)}
        context |= described(assess(provider, claims, groups_restrict))
    except Refused as refusal:
        context["refusal"] = clean(str(refusal))
    return render(request, "admin/accounts/identityprovider/trial.html", admin.site.each_context(request) | context)


def listed(claims: Claims) -> list[tuple[str, str]]:
    return [
        (clean(shorten(name, 200)), clean(shorten(json.dumps(claims[name], ensure_ascii=False), MAX_VALUE_SHOWN)))
        for name in sorted(claims)[:MAX_CLAIMS_SHOWN]
    ]


def described(admission: Admission) -> dict[str, Any]:
    held = list(admission.user.groups.all()) if admission.user.pk else []
    return {
        "admission": admission,
        "refusal": admission.refusal,
        "made": [group for group in admission.groups if not group.pk],
        "left": [group for group in held if group not in admission.groups],
    }


def remarks(provider: IdentityProvider, claims: Claims) -> list[str]:
    """What the claims lack, also where that refuses nobody."""
    said = []
    if not provider.enabled:
        said.append(_("This provider is turned off, so nobody can sign in with it yet."))
    if "email" in claims and is_private_account(provider, claims):
        said.append(_("No address is taken: this is a private account, made with an address from elsewhere."))
    elif not verified_email(provider, claims):
        words = _("No address is taken: that needs the claim “email”, and “%(claim)s” to be true.")
        said.append(words % {"claim": provider.facts.verified_claim})
    with suppress(Refused):  # which the page shows as the outcome
        found = memberships(provider, claims)
        if (own := provider.claim_of_groups) and not found.is_complete:
            said.append(_("The claim “%(claim)s” is missing, so it changes no group.") % {"claim": own})
        words = _("The claim “%(claim)s” is missing, so it gives no group. A group that restricts its members is kept.")
        said += [words % {"claim": claim} for claim in found.missing if claim != own]
        if found.unknown_ids:
            said.append(_("These IDs are mapped to no group: %(ids)s") % {"ids": ", ".join(found.unknown_ids)})
    return said
