"""Adds and removes a user's passkeys, on the record."""

from typing import Any

from allauth.mfa.models import Authenticator
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.crypto import salted_hmac
from django.utils.http import urlsafe_base64_encode
from django.utils.translation import gettext as _

from chatapp.accounts import passkeys
from chatapp.accounts.models import User
from chatapp.accounts.relying_party import relying_party
from chatapp.audit import chain
from chatapp.audit.changes import current_actor
from chatapp.common.errors import Conflict, Invalid
from chatapp.db.transactions import writing
from evidence.passkeys import UNSOUND

MAX_PASSKEYS = 10  # of one user
MAX_NAME_CHARACTERS = 60


def creation_options(request: HttpRequest, user: User, challenge: bytes) -> dict[str, Any]:
    """PublicKeyCredentialCreationOptions, as JSON. Raises `Conflict` if passkeys do not work at this address."""
    return dict(begin(request, user, challenge)[0].public_key)


def begin(request: HttpRequest, user: User, challenge: bytes) -> tuple[Any, Any]:
    """fido2's options, and the state against which it checks the response."""
    from fido2.webauthn import PublicKeyCredentialUserEntity, ResidentKeyRequirement

    # A device keeps one passkey for a host and a handle. With the bare id, installations on localhost would clash.
    handle = salted_hmac(__name__, str(user.pk), algorithm="sha256").digest()
    server = relying_party(request).server()
    return server.register_begin(
        PublicKeyCredentialUserEntity(id=handle, name=user.username, display_name=user.name or user.username),
        credentials=[passkeys.credential_of(each) for each in passkeys.passkeys_of(user)],
        resident_key_requirement=ResidentKeyRequirement.REQUIRED,
        user_verification=passkeys.verification_required(),
        challenge=challenge,
    )


def check_room(user: User, name: str) -> None:
    """Raises `Conflict` if the user has as many passkeys as they may, or one of this name."""
    names = [each.data["name"].casefold() for each in passkeys.passkeys_of(user)]
    if len(names) >= MAX_PASSKEYS:
        raise Conflict(_("You can have %(most)s passkeys. Remove one first.") % {"most": MAX_PASSKEYS})
    if name.casefold() in names:
        raise Conflict(_("You have a passkey named “%(name)s”. Choose another name.") % {"name": name})


def add(request: HttpRequest, user: User, name: str, challenge: bytes, response: Any) -> None:
    """Stores the passkey that a device has made for `creation_options`. Raises `Invalid` or `Conflict`."""
    from fido2.webauthn import RegistrationResponse

    party, (_options, state) = relying_party(request), begin(request, user, challenge)
    try:
        made = RegistrationResponse.from_dict(response)
        credential = party.server().register_complete(state, made).credential_data
        assert credential
        key = passkeys.public_key_fields(credential)
    except UNSOUND as error:
        raise Invalid(_("The new passkey was not accepted. Try again, or use another device.")) from error
    # In the shape that allauth reads, and with only what has been checked.
    parts = {
        "clientDataJSON": urlsafe_base64_encode(made.response.client_data),
        "attestationObject": urlsafe_base64_encode(made.response.attestation_object),
    }
    stored = {"id": key["credential_id"], "rawId": key["credential_id"], "type": "public-key", "response": parts}
    with writing():
        chain.lock()  # so that two requests cannot both pass the checks
        check_room(user, name)
        if with_id(key["credential_id"]).exists():
            raise Conflict(_("This passkey has been added already. Use another device."))
        data = {"name": name, "credential": stored}
        Authenticator.objects.create(user=user, type=Authenticator.Type.WEBAUTHN, data=data)
        note(user, "user.passkey_added", name=name, host=party.host, **key)


def remove(user: User, pk: int | None = None) -> int:
    """Removes all of the user's passkeys, unless one is named, and gives their number."""
    with writing():
        chain.lock()
        chosen = [each for each in passkeys.passkeys_of(user) if pk in (None, each.pk)]
        for passkey in chosen:
            name, credential_id = passkey.data["name"], passkey.data["credential"]["id"]
            note(user, "user.passkey_removed", name=name, credential_id=credential_id)
            passkey.delete()
    return len(chosen)


def with_id(credential_id: str) -> QuerySet[Any]:
    return passkeys.all_passkeys().filter(data__credential__id=credential_id)


def note(user: User, action: str, **content: str) -> None:
    chain.record(current_actor.get()(), action, user.subject, user.about, **content)
