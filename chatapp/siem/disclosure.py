"""The reviewers' switch that lets content go to the SIEM: arguments, results, and whatever else people wrote."""

from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from chatapp.accounts.models import User
from chatapp.audit import chain
from chatapp.catalog.models import Settings
from chatapp.common.errors import Conflict, Forbidden
from chatapp.db.transactions import writing
from chatapp.review.access import Viewer
from chatapp.siem.models import Disclosure

TURNED_ON, TURNED_OFF = "siem.content_enabled", "siem.content_disabled"


def for_address(settings: Settings) -> Disclosure | None:
    return Disclosure.objects.filter(address=settings.siem_url).first()


def recipient_digest(settings: Settings) -> str:
    """A digest of who gets the push.

    The headers count, since a hosted service tells its customers apart by their tokens.
    """
    return salted_hmac(
        "countersign.siem", f"{settings.siem_url}\n{settings.siem_headers}", algorithm="sha256"
    ).hexdigest()


def obstacle(viewer: Viewer) -> str:
    """Why this reviewer may not turn it on, if so."""
    if viewer.limited:
        return _("Only a reviewer who may see everyone can turn this on.")
    others = User.objects.filter(is_reviewer=True, review_limited=False, is_active=True, is_admin=False)
    if viewer.user.is_admin and others.exists():
        return _("You can also choose the address, so a reviewer who is no administrator must turn this on.")
    return ""


@writing()
def turn_on(viewer: Viewer, seen: str) -> None:
    """`seen` is the `recipient_digest` that the reviewer's page had."""
    chain.lock()  # as each change of the settings does
    if words := obstacle(viewer):
        raise Forbidden(words)
    if seen != recipient_digest(settings := Settings.objects.get()):
        raise Conflict(_("Nothing was done, because the address or its headers have changed. Look at it again below."))
    if not for_address(settings):
        facts = {"credential": viewer.credential, "url": settings.siem_url}
        entry = chain.record(viewer.user.username, TURNED_ON, "siem", **facts)
        Disclosure.objects.all().delete()
        Disclosure.objects.create(address=settings.siem_url, entry=entry)


@writing()
def turn_off(actor: str, **facts: object) -> None:
    chain.lock()
    if Disclosure.objects.all().delete()[0]:
        chain.record(actor, TURNED_OFF, "siem", **facts)
