"""Has a user sign a challenge with a passkey, and checks the signature.

A passkey is a row of allauth's `Authenticator`. fido2 is imported at first use, which spares an idle server 4 MB.
"""

from typing import TYPE_CHECKING, Any

from allauth.mfa.models import Authenticator
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode
from django.utils.translation import gettext as _

from chatapp.accounts.models import User
from chatapp.accounts.relying_party import RelyingParty, relying_party
from chatapp.common.errors import Conflict, Invalid
from evidence.passkeys import UNSOUND, Proof

if TYPE_CHECKING:
    from fido2.webauthn import AttestedCredentialData


def request_options(request: HttpRequest, user: User, challenge: bytes) -> dict[str, Any]:
    """What `signWithPasskey` needs to have this user sign the challenge, which has at least 16 bytes.

    Raises `Conflict` if passkeys do not work at this address, or the user has none for it.
    """
    party = relying_party(request)
    if not (credentials := [credential_of(each) for each in passkeys_of(user) if works_at(party, each)]):
        raise Conflict(_("You have no passkey for this address. Add one under Settings, on the page of your sign-ins."))
    return options_for(party, credentials, challenge)


def verify(request: HttpRequest, user: User, challenge: bytes, response: dict[str, Any]) -> Proof:
    """Checks that one of the user's passkeys has signed the challenge at this address, and notes its use.

    Raises `Invalid` otherwise. The same response passes again, so the caller must let a challenge act only once.
    """
    from fido2.webauthn import AuthenticationResponse

    try:
        server = relying_party(request).server()
    except Conflict as refusal:
        raise Invalid(str(refusal)) from refusal
    stored = list(passkeys_of(user))
    credentials = [credential_of(each) for each in stored]
    try:
        answer = AuthenticationResponse.from_dict(response)
        _options, state = server.authenticate_begin(challenge=challenge, user_verification=verification_required())
        credential = server.authenticate_complete(state, credentials, answer)
    except UNSOUND as error:
        raise not_accepted() from error
    passkey = stored[credentials.index(credential)]
    if not passkeys_of(user).filter(pk=passkey.pk).update(last_used_at=timezone.now()):
        raise not_accepted()  # it has just been removed
    return Proof(
        **public_key_fields(credential),
        client_data=urlsafe_base64_encode(answer.response.client_data),
        authenticator_data=urlsafe_base64_encode(answer.response.authenticator_data),
        signature=urlsafe_base64_encode(answer.response.signature),
        passkey_name=passkey.data["name"],
    )


def signs_in(user: User) -> bool:
    """Whether the user's passkeys sign them in, in place of their password.

    Whoever has an identity provider must come through it, since only then does it update their groups or refuse them.
    """
    return user.has_usable_password() and not user.identity_set.exists()


def all_passkeys() -> QuerySet[Any]:
    passkeys: QuerySet[Any] = Authenticator.objects.filter(type=Authenticator.Type.WEBAUTHN).order_by("pk")
    return passkeys


def passkeys_of(user: User) -> QuerySet[Any]:
    return all_passkeys().filter(user=user)


def credential_of(passkey: Authenticator) -> "AttestedCredentialData":
    credential: AttestedCredentialData = passkey.wrap().authenticator_data.credential_data
    return credential


def public_key_fields(credential: "AttestedCredentialData") -> dict[str, str]:
    """Its id and public key, as both a proof and the audit record spell them."""
    from fido2 import cbor

    return {
        "credential_id": urlsafe_base64_encode(credential.credential_id),
        "public_key": urlsafe_base64_encode(cbor.encode(credential.public_key)),
    }


def works_at(party: RelyingParty, passkey: Authenticator) -> bool:
    return bool(passkey.wrap().authenticator_data.rp_id_hash == party.host_digest)


def options_for(party: RelyingParty, credentials: "list[AttestedCredentialData]", challenge: bytes) -> dict[str, Any]:
    """PublicKeyCredentialRequestOptions, as JSON. With no credentials, the browser offers all that it has."""
    options, _state = party.server().authenticate_begin(
        credentials, challenge=challenge, user_verification=verification_required()
    )
    return dict(options.public_key)


def verification_required() -> Any:
    """The device must ask for its PIN, a fingerprint or a face. A touch alone does not say who is there."""
    from fido2.webauthn import UserVerificationRequirement

    return UserVerificationRequirement.REQUIRED


def not_accepted() -> Invalid:
    return Invalid(_("The passkey was not accepted. Try again, with one that is listed on the page of your sign-ins."))
