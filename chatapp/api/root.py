"""The HTTP API: its routers, its sign-in, and the one form that its errors take."""

import json
import logging
from collections.abc import Callable
from functools import cached_property
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.translation import gettext as _
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.openapi.schema import OpenAPISchema
from ninja.parser import Parser

from agents.tools.arguments import InvalidArguments, check_digits, unique_keys
from chatapp.accounts.authentication import BearerAuth, SessionAuth
from chatapp.api.approvals import router as approvals
from chatapp.api.calls import router as calls
from chatapp.api.choices import router as choices
from chatapp.api.conversations import router as turns
from chatapp.api.decisions import router as decisions
from chatapp.api.feed import router as feed
from chatapp.api.files import router as files
from chatapp.api.own_data import router as own_data
from chatapp.api.review import router as review
from chatapp.api.routines import router as routines
from chatapp.api.shares import router as shares
from chatapp.api.tables import router as tables
from chatapp.common.errors import Invalid, Refusal
from chatapp.common.phrases import say
from chatapp.common.validation import describe_faults
from chatapp.db.threads import DB_UNAVAILABLE

logger = logging.getLogger(__name__)

SENT_TO_TOOLS = {"arguments", "content"}  # the keys of a call or an edit, and of an answer to a tool's question


class StrictParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        """A key that is given twice, or a rounded number, could approve something other than its sender believes."""
        body = json.loads(request.body, object_pairs_hook=unique_keys)
        if isinstance(body, dict) and body.keys() & SENT_TO_TOOLS:
            try:
                check_digits(request.body)
            except InvalidArguments as error:
                raise Invalid(say(error.phrase)) from None
        return body


class Api(NinjaAPI):
    @cached_property
    def document(self) -> OpenAPISchema:
        return super().get_openapi_schema()

    def get_openapi_schema(self, **_: Any) -> OpenAPISchema:
        """Anyone may ask for it, and building it takes a tenth of a second."""
        return self.document


api = Api(parser=StrictParser(), title="Countersign", version="1", auth=[BearerAuth(), SessionAuth()], docs_url=None)
api.add_router("", turns)
api.add_router("", choices)
api.add_router("", calls)
api.add_router("", decisions)
api.add_router("", approvals)
api.add_router("", files)
api.add_router("", own_data)
api.add_router("", routines)
api.add_router("", shares)
api.add_router("", tables)
api.add_router("review", review)
api.add_router("review", feed)


def problem(request: HttpRequest, status: int, detail: str) -> HttpResponse:
    return api.create_response(request, {"detail": detail}, status=status)


@api.exception_handler(Refusal)
def refused(request: HttpRequest, error: Refusal) -> HttpResponse:
    return problem(request, error.status, str(error))


def unavailable(request: HttpRequest, error: object) -> HttpResponse:
    logger.error("%s could not use the database: %s", request.path, error)
    return problem(request, 503, _("The database is unavailable, or its disk is full. Try again."))


for kind in DB_UNAVAILABLE:
    api.add_exception_handler(kind, unavailable)


@api.exception_handler(AuthenticationError)
def not_signed_in(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    return problem(request, 401, _("Sign in, or send a valid API token."))


@api.exception_handler(ValidationError)
def invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    return problem(request, 422, describe_faults(error.errors, is_message=request.path.endswith("/messages")))


@api.exception_handler(HttpError)
def unreadable(request: HttpRequest, error: HttpError) -> HttpResponse:
    if isinstance(error.__cause__, Refusal):  # Ninja wraps whatever the parser raises
        return refused(request, error.__cause__)
    if error.status_code == 400:
        return problem(request, 422, _("The request's body is not valid JSON, or gives a key twice."))
    return problem(request, error.status_code, str(error))


def wrong_method(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Middleware. Ninja answers this one error in plain text, without asking a handler."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if response.status_code == 405 and request.path.startswith("/api/"):
            return JsonResponse(
                {"detail": _("This address does not take that method.")},
                status=405,
                headers={"Allow": response["Allow"]},
            )
        return response

    return middleware
