"""Makes each form act once, however often it is sent.

Django masks the CSRF token anew for each page, so a token and the values beside it name one submission.
"""

import json
import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any
from urllib.parse import parse_qs, urlencode, urlsplit

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from chatapp.webforms.models import Ticket

REPLAYED = timedelta(seconds=20)  # long enough for a double click on a slow connection
REMEMBERED = timedelta(seconds=settings.SESSION_COOKIE_AGE)
WAIT_SECONDS, POLL_SECONDS = 60, 0.1


class ActOnce:
    """Middleware. A double click gets the first click's reply, and a later repeat is told that it is one.

    It stands outside the sessions and messages, since their cookies are part of that reply.
    """

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.method != "POST" or request.path.startswith("/api/"):
            return self.get_response(request)
        if len(request.POST.get("csrfmiddlewaretoken", "")) != CSRF_TOKEN_LENGTH:
            return self.respond(request)
        name, deadline = name_of(request), time.monotonic() + WAIT_SECONDS
        sent, reply = Ticket(f"sent {name}"), Ticket(f"reply {name}")
        while not sent.claim(REMEMBERED):
            finished = sent.read()  # before the reply, which is written first
            if (first := reply.read()) and request.COOKIES.get(settings.CSRF_COOKIE_NAME) in first["browsers"]:
                return replay(first)
            if finished or time.monotonic() > deadline:
                request.META["form.repeated"] = True
                return self.get_response(request)
            time.sleep(POLL_SECONDS)
        response = self.respond(request)
        if 400 <= response.status_code < 500:  # it did nothing, so it may be tried again
            sent.memo.delete()
            return response
        reply.claim(REPLAYED)
        reply.write(recording(request, response), REPLAYED)
        signed_in = hasattr(request, "user") and request.user.is_authenticated
        sent.write(True, REMEMBERED if signed_in and not request.META.get("form.repeatable") else REPLAYED)
        return response

    def process_view(self, request: HttpRequest, *_: Any) -> HttpResponse | None:
        """Here the user and their language are known, and the view has not run."""
        if request.META.get("form.repeated"):
            return render(request, "repeated.html", {"page": page_of(request)}, status=409)
        return None

    def respond(self, request: HttpRequest) -> HttpResponse:
        """After a sign-in, Django would lead to the form's target, which may take only a POST. We lead to its page."""
        response = self.get_response(request)
        target, login = urlsplit(response.get("Location", "")), reverse(settings.LOGIN_URL)
        to_sign_in = target.path in (login, reverse("admin:login")) and not request.user.is_authenticated
        if to_sign_in and parse_qs(target.query).get("next") == [request.get_full_path()]:
            return redirect(f"{login}?{urlencode({'next': page_of(request), 'unsent': 1})}")
        return response


def allow_repeat(request: HttpRequest) -> None:
    """Has this submission forgotten with its reply, since it has saved nothing."""
    request.META["form.repeatable"] = True


def name_of(request: HttpRequest) -> str:
    files = [(name, file.name, file.size) for name in request.FILES for file in request.FILES.getlist(name)]
    return json.dumps([request.get_full_path(), list(request.POST.lists()), files])


def page_of(request: HttpRequest) -> str:
    """The path of the page that has the form."""
    try:
        page = urlsplit(request.headers.get("Referer", ""))
    except ValueError:
        return "/"
    path = page._replace(scheme="", netloc="").geturl()
    is_ours = page.netloc in (request.get_host(), urlsplit(settings.PUBLIC_URL).netloc or None)
    return path if is_ours and url_has_allowed_host_and_scheme(path, None) else "/"


def recording(request: HttpRequest, response: HttpResponse) -> dict[str, Any]:
    """What is kept of a reply, to answer a repeat of its form.

    Only the browser that sent the form gets it again. A sign-in renews that browser's CSRF cookie.
    """
    renewed = response.cookies.get(settings.CSRF_COOKIE_NAME)
    return {
        "browsers": [request.COOKIES.get(settings.CSRF_COOKIE_NAME, ""), renewed.value if renewed else ""],
        "status": response.status_code,
        "headers": dict(response.headers),
        "cookies": [[cookie.key, cookie.value, dict(cookie)] for cookie in response.cookies.values()],
        "body": response.content.decode("latin-1"),
    }


def replay(first: dict[str, Any]) -> HttpResponse:
    location = first["headers"].get("Location")
    kind = partial(HttpResponseRedirect, location) if location else HttpResponse
    response: HttpResponse = kind(
        content=first["body"].encode("latin-1"), status=first["status"], headers=first["headers"]
    )
    for name, value, attributes in first["cookies"]:
        response.cookies[name] = value
        response.cookies[name].update(attributes)
    return response
