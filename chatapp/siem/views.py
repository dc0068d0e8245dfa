"""Review's page for the SIEM: how the push stands, who reads the feed, and the switch for content."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from chatapp.accounts.authentication import from_page
from chatapp.catalog.models import Settings
from chatapp.common.errors import Invalid, Refusal
from chatapp.review.access import Viewer, reviewer
from chatapp.review.views import page, private
from chatapp.siem import disclosure, facts, feed
from chatapp.siem.state import push_state

READERS_SHOWN = 50


@private
def siem(request: HttpRequest) -> HttpResponse:
    viewer, refusal = reviewer(from_page(request)), None
    if request.method == "POST":
        try:
            messages.success(request, switch(viewer, request.POST.get("act", ""), request.POST.get("seen", "")))
            return redirect("siem")
        except Refusal as error:
            refusal = error
    settings = Settings.objects.get()
    reads = [] if viewer.limited else list(feed.recent_reads().order_by("-at")[:READERS_SHOWN])
    return page(
        request,
        viewer,
        "siem",
        refusal=refusal,
        settings=settings,
        state=push_state(),
        disclosed=disclosure.for_address(settings),
        obstacle=disclosure.obstacle(viewer),
        seen=disclosure.recipient_digest(settings),
        reads=[(entry, facts.parsed(entry.content)) for entry in reads],
    )


def switch(viewer: Viewer, act: str, seen: str) -> str:
    """Gives a sentence that says what took effect, or raises a Refusal."""
    if act == "on":
        disclosure.turn_on(viewer, seen)
        return _("Content now goes to the SIEM.")
    if act != "off":
        raise Invalid(_("Nothing was done. Use one of the page's buttons."))
    disclosure.turn_off(viewer.user.username, credential=viewer.credential)
    return _("Content no longer goes to the SIEM. What it has been given stays there.")
