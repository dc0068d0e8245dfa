"""This installation's own address: `COUNTERSIGN_URL` or, without it, the one by which it was reached."""

from django.conf import settings
from django.http import HttpRequest


def origin_of(request: HttpRequest) -> str:
    return settings.PUBLIC_URL or f"{request.scheme}://{request.get_host()}"


def absolute(request: HttpRequest, path: str) -> str:
    return origin_of(request) + path


def address_of(path: str) -> str:
    """A path's full address, where there is no request to take it from."""
    return (settings.PUBLIC_URL or settings.SERVED_AT) + path
