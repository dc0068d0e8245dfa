"""An authorisation server that approves at once. Codes and refresh tokens work once, and a reuse ends every grant."""

import base64
import hashlib
import secrets
import threading
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit

import httpx

from tests.support.peers import Peer, Response, json_response


def approve(address):
    """Does the browser's part, and gives the query that it would bring back."""
    return dict(parse_qsl(urlsplit(httpx.get(address, trust_env=False, verify=False).headers["Location"]).query))


def form_of(seen):
    return dict(parse_qsl(seen.raw.decode()))


class OAuthServer(Peer):
    def __init__(self):
        self.access, self.refresh, self.challenges, self.metadata = set(), set(), {}, {}
        self.refreshes, self.deny, self.lock = 0, False, threading.Lock()
        self.before_refresh = lambda: None
        self.client = None  # the id and secret that each request for a token must have
        self.takes_basic, self.lifetime = True, 3600
        super().__init__()

    def expire(self):
        self.access.clear()

    def revoke(self):
        self.access.clear()
        self.refresh.clear()

    def answer(self, seen):
        address = urlsplit(seen.path)
        match address.path:
            case "/.well-known/oauth-authorization-server":
                return json_response(self.describe() | self.metadata)
            case "/register":
                return json_response(seen.body | {"client_id": "client-1", "token_endpoint_auth_method": "none"}, 201)
            case "/authorize":
                return self.authorize(dict(parse_qsl(address.query)))
            case "/token":
                if self.client not in (None, self.client_in(seen)):
                    return json_response({"error": "invalid_client"}, 401)
                with self.lock:
                    return self.token(form_of(seen))
            case "/revoke" if form_of(seen)["token"] in self.refresh:
                self.revoke()
                return json_response({})
        return json_response({}, 404)

    def client_in(self, seen):
        if self.takes_basic and (header := seen.headers.get("authorization")):
            return tuple(map(unquote_plus, base64.b64decode(header.removeprefix("Basic ")).decode().split(":")))
        return form_of(seen).get("client_id"), form_of(seen).get("client_secret")

    def forms(self, path):
        return [form_of(seen) for seen in self.requests if seen.path == path]

    def describe(self):
        return {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "registration_endpoint": f"{self.url}/register",
            "revocation_endpoint": f"{self.url}/revoke",
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["none"],
        }

    def authorize(self, query):
        code = secrets.token_hex(8)
        self.challenges[code] = query["code_challenge"]
        back = {"state": query["state"], **({"error": "access_denied"} if self.deny else {"code": code})}
        return Response([], 302, {"Location": f"{query['redirect_uri']}?{urlencode(back)}"})

    def token(self, form):
        if form["grant_type"] == "refresh_token":
            self.refreshes += 1
            self.before_refresh()
            valid = form["refresh_token"] in self.refresh
            self.refresh.discard(form["refresh_token"])
        elif form["grant_type"] == "client_credentials":
            valid = bool(self.client)
        else:
            proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            valid = self.challenges.pop(form["code"], None) == proof.decode().rstrip("=")
        if not valid:
            self.revoke()
            return json_response({"error": "invalid_grant"}, 400)
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        self.access.add(access)
        self.refresh.add(refresh)
        tokens = {"access_token": access, "refresh_token": refresh}
        return json_response(tokens | {"token_type": "Bearer", "expires_in": self.lifetime})
