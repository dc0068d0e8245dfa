"""The error pages."""

from django.conf import settings
from django.core.exceptions import TooManyFieldsSent, TooManyFilesSent
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views import defaults

from chatapp.common.errors import Refusal


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, TooManyFilesSent):
        words = _("Nothing was saved. Send at most %(limit)s files at a time.")
        return problem(request, 413, words % {"limit": settings.DATA_UPLOAD_MAX_NUMBER_FILES})
    if isinstance(exception, TooManyFieldsSent):
        words = _("Nothing was saved. A form can send at most %(limit)s values.")
        return problem(request, 413, words % {"limit": settings.DATA_UPLOAD_MAX_NUMBER_FIELDS})
    if request.path.startswith("/api/"):
        return problem(request, 400, _("The request is malformed, or is for a host that is not COUNTERSIGN_URL's."))
    return defaults.bad_request(request, exception)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return problem(request, 403, str(exception) if isinstance(exception, Refusal) else _("You may not open this page."))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return problem(request, 404, _("There is no such thing, or it is not yours."))


def server_error(request: HttpRequest) -> HttpResponse:
    return problem(request, 500, _("Countersign failed. The server's log has the details."))


def problem(request: HttpRequest, status: int, detail: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": detail}, status=status)
    return render(request, "problem.html", {"detail": detail}, status=status)
