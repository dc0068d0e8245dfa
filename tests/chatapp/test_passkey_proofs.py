"""A passkey's signature of a challenge, checked at once and later."""

import json
from dataclasses import replace

import pytest
from django.db import connection
from django.test import RequestFactory, override_settings
from django.test.utils import CaptureQueriesContext
from django.utils.http import urlsafe_base64_encode as encode

from chatapp.accounts.models import User
from chatapp.accounts.passkeys import request_options, verify
from chatapp.common.errors import Conflict, Invalid
from evidence.passkeys import is_genuine
from tests.support.passkeys import PRESENT, VERIFIED, Passkey

CHALLENGE, ORIGIN = b"c" * 32, "http://localhost:8000"
JUNK = [None, 1, 1e999, True, "", "é\0", "AAAA", [], [[]], {}, {"a": 1}, encode(b"[" * 5000), encode(b"\x81" * 5000)]


def at(host="localhost:8000"):
    return RequestFactory().get("/", headers={"Host": host})


@pytest.fixture
def signer(site):
    return User.objects.get(username="signer")


@pytest.fixture
def passkey(signer):
    return Passkey(signer)


@pytest.fixture
def options(signer, passkey):
    return json.loads(json.dumps(request_options(at(), signer, CHALLENGE)))


def test_the_options_name_the_users_passkeys_for_this_host_and_require_verification(signer, passkey):
    Passkey(User.objects.get(username="clerk"))
    Passkey(signer, host="old.example.com")
    assert request_options(at(), signer, CHALLENGE) == {
        "challenge": encode(CHALLENGE),
        "rpId": "localhost",
        "allowCredentials": [{"type": "public-key", "id": encode(passkey.id)}],
        "userVerification": "required",
        "timeout": 300_000,
    }


def test_a_user_without_a_passkey_is_told_to_add_one(signer):
    with pytest.raises(Conflict, match="Add one under Settings"):
        request_options(at(), signer, CHALLENGE)


@pytest.mark.parametrize(
    ("host", "public_url", "step"),
    [
        ("127.0.0.1:8123", "", "Open http://localhost:8123,"),
        ("[::1]:8123", "", "Open http://localhost:8123,"),
        ("localhost", "http://chat.example.com", "set COUNTERSIGN_URL"),
        ("localhost", "https://192.0.2.1", "set COUNTERSIGN_URL"),
    ],
)
def test_an_address_without_webauthn_names_the_way_out(signer, passkey, options, host, public_url, step):
    with override_settings(PUBLIC_URL=public_url):
        with pytest.raises(Conflict, match=step):
            request_options(at(host), signer, CHALLENGE)
        with pytest.raises(Invalid, match=step):
            verify(at(host), signer, CHALLENGE, passkey.sign(options, ORIGIN))


def test_behind_a_proxy_passkeys_belong_to_the_public_address(signer):
    passkey, request = Passkey(signer, host="chat.example.com"), at("127.0.0.1:8000")
    with override_settings(PUBLIC_URL="https://chat.example.com"):
        response = passkey.sign(request_options(request, signer, CHALLENGE), "https://chat.example.com")
        assert verify(request, signer, CHALLENGE, response).credential_id == encode(passkey.id)


def test_a_proof_outlives_its_passkey_and_holds_only_for_its_challenge(signer, passkey, options):
    proof = verify(at(), signer, CHALLENGE, passkey.sign(options, ORIGIN))
    assert proof.passkey_name == "Laptop"
    passkey.row.refresh_from_db()
    assert passkey.row.last_used_at
    passkey.row.delete()
    with CaptureQueriesContext(connection) as queries:
        assert is_genuine(proof, CHALLENGE)
    assert not queries.captured_queries
    assert not is_genuine(proof, b"d" * 32)
    with pytest.raises(Invalid):
        verify(at(), signer, CHALLENGE, passkey.sign(options, ORIGIN))


@pytest.mark.parametrize(
    ("asked", "signed"),
    [
        ({"challenge": encode(b"d" * 32)}, {}),
        ({"rpId": "example.com"}, {}),
        ({}, {"origin": "http://localhost:8001"}),
        ({}, {"origin": "http://sub.localhost:8000"}),
        ({}, {"flags": PRESENT}),
        ({}, {"flags": VERIFIED}),
        ({}, {"type": "webauthn.create"}),
        ({}, {"crossOrigin": True}),
    ],
)
def test_a_response_with_one_thing_wrong_is_refused(signer, passkey, options, asked, signed):
    with pytest.raises(Invalid):
        verify(at(), signer, CHALLENGE, passkey.sign(options | asked, **{"origin": ORIGIN} | signed))
    passkey.row.refresh_from_db()
    assert passkey.row.last_used_at is None


def test_another_persons_passkey_is_refused_under_either_id(signer, passkey, options):
    other = Passkey(User.objects.get(username="clerk"))
    for claimed in (other.id, passkey.id):
        other.id = claimed
        with pytest.raises(Invalid):
            verify(at(), signer, CHALLENGE, other.sign(options, ORIGIN))


def test_a_malformed_response_is_refused(signer, passkey, options):
    good = passkey.sign(options, ORIGIN)
    for junk in JUNK:
        parts = [good | {"response": good["response"] | {name: junk}} for name in good["response"]]
        for response in (junk, good | {"rawId": junk}, good | {"response": junk}, *parts):
            with pytest.raises(Invalid):
                verify(at(), signer, CHALLENGE, response)


def test_a_changed_proof_is_not_genuine(signer, passkey, options):
    proof = verify(at(), signer, CHALLENGE, passkey.sign(options, ORIGIN))
    other = verify(at(), signer, CHALLENGE, Passkey(signer).sign(options, ORIGIN, flags=PRESENT | VERIFIED | 8, a=1))
    for name in ("public_key", "client_data", "authenticator_data", "signature"):
        for value in (getattr(other, name), *JUNK):
            assert not is_genuine(replace(proof, **{name: value}), CHALLENGE)


@pytest.mark.parametrize("signed", [{"flags": PRESENT}, {"flags": VERIFIED}, {"type": "webauthn.create"}])
def test_a_sound_signature_of_something_weaker_is_not_genuine(signer, passkey, options, signed):
    proof = verify(at(), signer, CHALLENGE, passkey.sign(options, ORIGIN))
    client, data, signature = passkey.sign(options, ORIGIN, **signed)["response"].values()
    assert not is_genuine(replace(proof, client_data=client, authenticator_data=data, signature=signature), CHALLENGE)
