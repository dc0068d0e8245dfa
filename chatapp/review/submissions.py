"""From a form on a review page to the action that its button names."""

from uuid import UUID

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext as _

from agents.text import clean
from chatapp.accounts.models import User
from chatapp.calls.models import Settlement
from chatapp.common.errors import Invalid, NotFound
from chatapp.review import actions
from chatapp.review.access import Viewer


def perform(viewer: Viewer, data: QueryDict, conversation_id: UUID | None) -> str:
    """Gives a sentence that says what took effect, or raises a Refusal."""
    act = data.get("act", "")
    try:
        if act in Settlement.values:
            return settle(viewer, data, Settlement(act))
        if act == "release":
            return release(viewer, data)
        if act == "hold":
            return hold(viewer, data, conversation_id)
        if conversation_id and act == "note":
            return annotate(viewer, data, conversation_id)
        if conversation_id and act in ("flagged", "reviewed"):
            return mark(viewer, data, conversation_id, act)
    except forms.ValidationError:  # of a hidden field, which no page would send so
        raise NotFound from None
    raise Invalid(_("Nothing was done. Use one of the page's buttons."))


def settle(viewer: Viewer, data: QueryDict, settlement: Settlement) -> str:
    call_id = forms.UUIDField().clean(data.get("call"))
    actions.settle(viewer, call_id, settlement, data.get("text", ""), data.get("seen", ""))
    if settlement == Settlement.DONE:
        return _("The call is settled as done. Its user sees your finding, and the model gets it on the next turn.")
    return _("The call is settled as not done. Its user sees your finding, and the model gets it on the next turn.")


def release(viewer: Viewer, data: QueryDict) -> str:
    released = actions.release(viewer, forms.IntegerField().clean(data.get("hold")), data.get("seen", ""))
    if released.conversation_id:
        return _("The hold on that conversation of %(user)s is released.") % {"user": released.user}
    return _("The hold on all data of %(user)s is released.") % {"user": released.user}


def hold(viewer: Viewer, data: QueryDict, conversation_id: UUID | None) -> str:
    if conversation_id:
        conversation = viewer.conversation(conversation_id)
        actions.hold(viewer, conversation.user, conversation, data.get("text", ""))
        return _("The conversation is on hold.")
    actions.hold(viewer, user := person(viewer, data.get("user", "")), None, data.get("text", ""))
    return _("All data of %(user)s is on hold.") % {"user": user}


def annotate(viewer: Viewer, data: QueryDict, conversation_id: UUID) -> str:
    message_id = forms.UUIDField(required=False).clean(data.get("message"))
    actions.annotate(viewer, conversation_id, data.get("text", ""), message_id)
    return _("Your note is saved.")


def mark(viewer: Viewer, data: QueryDict, conversation_id: UUID, act: str) -> str:
    seen, wanted = forms.IntegerField(required=False).clean(data.get("seen")), "undo" not in data
    actions.mark(viewer, conversation_id, seen, **{act: wanted})
    if act == "flagged":
        return _("The conversation is flagged.") if wanted else _("The flag is removed.")
    return _("The conversation is marked as reviewed.") if wanted else _("The conversation is marked as not reviewed.")


def person(viewer: Viewer, name: str) -> User:
    try:
        return viewer.person(clean(name).strip())
    except NotFound:
        raise Invalid(_("There is no user named “%(name)s” whom you may see.") % {"name": name}) from None
