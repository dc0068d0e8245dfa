from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django_stubs_ext import StrOrPromise


def page(request: HttpRequest, name: str, title: StrOrPromise, **context: object) -> HttpResponse:
    """Renders one of the console's templates within the admin's frame."""
    return render(request, f"admin/console/{name}.html", admin.site.each_context(request) | context | {"title": title})


def go_back(request: HttpRequest) -> HttpResponse:
    """Redirects to the page that a form names as `next`."""
    back = request.POST.get("next", "")
    return redirect(back if back.startswith("/") and url_has_allowed_host_and_scheme(back, None) else "admin:index")
