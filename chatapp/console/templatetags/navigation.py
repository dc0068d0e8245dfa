"""What the top bar, the tabs of a user's settings and the administration's menu show."""

from django import template
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _

from chatapp.accounts.models import User
from chatapp.audit.versions import current_config
from chatapp.calls.deciding import inboxes
from chatapp.console import menu
from chatapp.console.accounts.delegates import concerns

register = template.Library()


@register.simple_tag
def inbox_counts(user: User) -> inboxes.Counts:
    """The inbox's counts, as they are when the page is made. The chat gets its own from the socket."""
    return inboxes.counts(current_config(), user.pk)


@register.simple_tag
def settings_tabs(user: User, path: str) -> list[tuple[str, str, bool]]:
    """Each tab's route, its label, and whether `path` is under it."""
    labels = {
        "settings": _("General"),
        "sign_ins": _("Sign-ins"),
        "clients": _("Other clients"),
        "routines": _("Routines"),
    }
    if path == reverse("delegates") or concerns(user):
        labels["delegates"] = _("Delegates")
    current = max((name for name in labels if path.startswith(reverse(name))), key=reverse, default=None)
    return [(name, label, name == current) for name, label in labels.items()]


@register.simple_tag
def admin_menu(request: HttpRequest) -> menu.Menu:
    return menu.menu_for(request)
