"""An OAuth client that speaks the protocol step by step, and a user who answers it in their browser."""

import base64
import hashlib
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.support.pages import visitor

REDIRECT = "http://127.0.0.1:33418/callback"
VERIFIER = "v" * 50
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


def register(**metadata):
    body = {"client_name": "Editor", "redirect_uris": [REDIRECT]} | metadata
    return visitor().post("/oauth/register", body, content_type="application/json")


def answer_in(reply):
    """The parameters with which the page sends the browser back to the client."""
    return dict(parse_qsl(urlsplit(reply["Refresh"].removeprefix("0; url=")).query))


class OAuthClient:
    def __init__(self, client_id=None, redirect_uri=REDIRECT, **metadata):
        self.id, self.redirect_uri = client_id or register(**metadata).json()["client_id"], redirect_uri
        self.tokens = {}

    def page(self, **changes):
        query = {"client_id": self.id, "redirect_uri": self.redirect_uri, "response_type": "code", "state": "a b&c"}
        query |= {"code_challenge": CHALLENGE, "code_challenge_method": "S256"} | changes
        return "/oauth/authorize?" + urlencode({key: value for key, value in query.items() if value}, doseq=True)

    def code(self, username="clerk", **changes):
        return answer_in(visitor(username).post(self.page(**changes), {"allow": ""}))["code"]

    def post(self, path, **form):
        body = urlencode({"client_id": self.id} | form)
        reply = visitor().post(path, body, content_type="application/x-www-form-urlencoded")
        if path == "/oauth/token" and reply.status_code == 200:
            self.tokens = reply.json()
        return reply

    def redeem(self, code, **changes):
        form = {"grant_type": "authorization_code", "code_verifier": VERIFIER, "redirect_uri": self.redirect_uri}
        return self.post("/oauth/token", code=code, **form | changes)

    def refresh(self, **changes):
        form = {"grant_type": "refresh_token", "refresh_token": self.tokens["refresh_token"]}
        return self.post("/oauth/token", **form | changes)

    def sign_in(self, username="clerk", **changes):
        assert (reply := self.redeem(self.code(username, **changes))).status_code == 200, reply.text
        return self

    @property
    def access_token(self):
        return self.tokens["access_token"]
