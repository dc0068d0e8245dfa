"""How the well-known identity providers differ from plain OpenID Connect."""

from dataclasses import dataclass

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise


@dataclass(frozen=True)
class Preset:
    label: StrOrPromise
    steps: StrOrPromise = ""  # what an administrator must do at the provider
    known_issuer: str = ""  # a pattern. An issuer that matches it has this preset unless another is chosen.
    verified_claim: str = "email_verified"
    domain_claim: str = ""  # names the person's organisation. With none, the domain of a verified address does.
    own_domains: tuple[str, ...] = ()  # without the domain claim, it can vouch only for addresses in these
    has_groups: bool = True
    groups_are_ids: bool = False
    groups_are_paths: bool = False  # a member of /staff/temps is also one of /staff
    groups_scope: str = ""
    reads_userinfo: bool = True
    names_itself_bare: bool = False  # a token's `iss` may lack the https://
    test_prompt: str = "login"  # lets an administrator try another account than the one that is signed in there


PLAIN = Preset(_("By the issuer, or else plain OpenID Connect"))
PRESETS = {
    "entra": Preset(
        "Microsoft Entra ID",
        _(
            "The issuer is https://login.microsoftonline.com/TENANT-ID/v2.0. Under Token configuration, add the groups "
            "claim, and the ID token's optional claims email and xms_edov. Map each group's object ID below."
        ),
        known_issuer=r"https://login\.(microsoftonline\.(com|us)|partner\.microsoftonline\.cn)/.+/v2\.0/?",
        verified_claim="xms_edov",  # "email domain owner verified"
        groups_are_ids=True,
        reads_userinfo=False,  # it is part of Microsoft Graph, and says nothing that the ID token does not
        test_prompt="select_account",
    ),
    "google": Preset(
        "Google",
        _(
            "The issuer is https://accounts.google.com. Give your Workspace's domains below. "
            "Google sends no groups, so they are kept here."
        ),
        known_issuer=r"https://accounts\.google\.com/?",
        domain_claim="hd",  # anyone can make a private Google account with their work address
        own_domains=("gmail.com", "googlemail.com"),
        has_groups=False,
        names_itself_bare=True,
        test_prompt="select_account",
    ),
    "okta": Preset(
        "Okta",
        _(
            "The issuer is https://NAME.okta.com, or an authorization server's. "
            "Add a claim named groups to the ID token, with a filter that covers each group that is used here."
        ),
        groups_scope="groups",
    ),
    "keycloak": Preset(
        "Keycloak",
        _(
            "The issuer is https://HOST/realms/REALM. In the client's dedicated scope, add a Group Membership mapper "
            "with the claim name groups, and turn on “Add to ID token”."
        ),
        groups_are_paths=True,
    ),
}
