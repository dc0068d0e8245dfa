"""What went wrong, in words. The text of an exception is left out, since it may hold a secret."""

import httpx2
from mcp import MCPError
from mcp.client.oauth import AuthorizationRequiredError, OAuthError, OAuthUnavailableError, PreRegistrationRequiredError
from mcp_types import CONNECTION_CLOSED

from agents.tools.base import Failed
from agents.tools.mcp.server import GrantTooNarrow, NotConnected, Server
from agents.tools.mcp.transports.sse import PostFailed
from agents.tools.mcp.transports.web import BadReply, TooLong
from agents.wording import Phrase

OAUTH_REASONS = {
    "access_denied": Phrase("Access was not granted."),
    "wrong_user": Phrase("Another user began this sign-in."),
    "unknown_state": Phrase("This sign-in is unknown or has expired. Begin again."),
    "unsafe_url": Phrase("The MCP server named a sign-in address that is private or not HTTPS."),
    "insecure_server_url": Phrase("OAuth needs HTTPS, both for the MCP server and for this site."),
    "client_rejected": Phrase("The sign-in service refused the client. Check its id and its secret."),
    "metadata_not_found": Phrase("No sign-in service was found. Check the MCP server's address, and the issuer."),
}


class NoToken(OAuthError):
    """As an OAuthError it fails one request, which was not sent."""

    def __init__(self, phrase: Phrase) -> None:
        super().__init__(str(phrase))
        self.phrase = phrase


def root(error: BaseException) -> BaseException:
    """The SDK wraps errors in groups, and a network's errors in its own."""
    if isinstance(error, BaseExceptionGroup):
        return root(error.exceptions[0])
    if isinstance(error, MCPError | PostFailed) and error.__cause__:
        return root(error.__cause__)
    return error


def not_connected() -> NotConnected:
    return NotConnected(Phrase("Your account is not connected to this MCP server. Connect it, and try again."))


def oauth_failure(error: OAuthError) -> Failed:
    if isinstance(error, NoToken):
        return Failed(error.phrase)
    if isinstance(error, AuthorizationRequiredError):
        return not_connected()
    if isinstance(error, PreRegistrationRequiredError):
        return Failed(
            Phrase("The sign-in service needs a registered client. An administrator must give the toolset its id.")
        )
    if isinstance(error, OAuthUnavailableError):
        return Failed(Phrase("The MCP server's sign-in service is not available. Try again later."))
    other = Phrase("Signing in to the MCP server failed (%(reason)s).", reason=error.reason)
    return Failed(OAUTH_REASONS.get(error.reason, other))


def status_failure(reply: BadReply, server: Server) -> Failed:
    status = reply.status
    if status == 401 and server.grant:
        return not_connected()
    if status == 401 and not (server.headers or server.client_credentials):
        return Failed(Phrase("The MCP server asks who is calling (HTTP 401). Give it a secret, or sign in with OAuth."))
    if status in (401, 403):
        return Failed(Phrase("The MCP server refused access (HTTP %(status)s).", status=status))
    if status < 300:
        return Failed(Phrase("The MCP server's reply was broken or could not be understood."))
    if status < 400 and reply.only_moves_slash:
        return Failed(Phrase("The MCP server redirects to its address with or without a last slash. Give that one."))
    if status < 400:
        return Failed(Phrase("The reply was a redirect (HTTP %(status)s), which is never followed.", status=status))
    return Failed(Phrase("The MCP server refused the request (HTTP %(status)s).", status=status))


def failure(error: BaseException, server: Server) -> Failed:
    """Puts into words an error that came before any tool was called."""
    match root(error):
        case Failed() as failed:
            return failed
        case TooLong(phrase=phrase):
            return Failed(phrase)
        case OAuthError() as refusal:
            return oauth_failure(refusal)
        case BadReply(scopes=scopes) if scopes:
            return GrantTooNarrow(scopes)
        case BadReply() as reply:
            return status_failure(reply, server)
        case httpx2.ConnectError() | httpx2.ConnectTimeout() | httpx2.ProxyError():
            return Failed(Phrase("The MCP server could not be reached. Check its address and its certificate."))
        case OSError() if server.command:
            return Failed(Phrase("The MCP server could not be started. Check its command and its folder."))
        case MCPError(code=code) if code == CONNECTION_CLOSED:
            return Failed(Phrase("The MCP server ended before it had answered."))
        case MCPError(code=code):
            return Failed(Phrase("The server did not list its tools (error %(code)s). Does it speak MCP?", code=code))
        case _:
            return Failed(Phrase("The MCP server's reply was broken or could not be understood."))
