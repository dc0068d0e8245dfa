"""`signWithPasskey`, with Chromium's virtual authenticator."""

import pytest
from django.test import RequestFactory

from chatapp.accounts.models import User
from chatapp.accounts.passkeys import request_options, verify
from evidence.passkeys import is_genuine
from tests.support.passkeys import Passkey, add_virtual_authenticator, on_localhost

SIGN = """(options) => import("/static/js/passkeys.js")
    .then((module) => module.signWithPasskey(options)).catch((error) => error.message)"""
CHALLENGE = bytes(range(224, 256))


@pytest.mark.usefixtures("site")
def test_the_browser_signs_a_challenge_or_says_why_it_has_not(open_page, server):
    user, page = User.objects.get(username="signer"), open_page(on_localhost(server.url), "signer")
    device = add_virtual_authenticator(page, Passkey(user))
    request = RequestFactory().get("/", headers={"Host": f"localhost:{server.port}"})
    options = request_options(request, user, CHALLENGE)
    page.goto("/")
    assert is_genuine(verify(request, user, CHALLENGE, page.evaluate(SIGN, options)), CHALLENGE)
    device("setUserVerified", isUserVerified=False)
    assert page.evaluate(SIGN, options).startswith("No passkey was used")
    assert page.evaluate(SIGN, options | {"rpId": "a.localhost"}).startswith("Passkeys work only at a.localhost.")
    page.evaluate("delete window.PublicKeyCredential")
    assert page.evaluate(SIGN, options).startswith("This browser cannot use passkeys.")
