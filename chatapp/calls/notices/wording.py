"""What a notice says: who, which tool, how many, and where to look."""

from collections import Counter

from django.urls import reverse
from django.utils.translation import gettext as _

from agents.text import one_line
from chatapp.calls.models import Notification, Topic
from chatapp.calls.models.notifications import REQUESTS
from chatapp.calls.notices.triggers import waits_for_approvers
from chatapp.common.addresses import address_of
from chatapp.common.visible import in_order

Notice = list[Notification]  # of one topic, for one group or person and one channel


def sentence_of(notice: Notice) -> str:
    first, calls = notice[0], {each.call for each in notice}
    users, tools = sorted({call.user.username for call in calls}), sorted({call.title for call in calls})
    if len(calls) == 1:
        what = _("“%(tool)s”") % {"tool": tools[0]}
    elif len(tools) == 1:
        what = _("%(count)s calls of “%(tool)s”") % {"count": len(calls), "tool": tools[0]}
    else:
        what = _("%(count)s calls") % {"count": len(calls)}
    if first.group and all(map(waits_for_approvers, calls)) and first.topic in (Topic.TO_DECIDE, Topic.REMINDER):
        asking = (
            _("The routine “%(routine)s” asks %(group)s to decide on %(what)s")
            if first.topic == Topic.TO_DECIDE
            else _("Soon to expire: the routine “%(routine)s” asks %(group)s to decide on %(what)s")
        )
        routines = ", ".join(sorted({call.routine for call in calls}))
        return safe_line(asking % {"routine": routines, "group": first.group, "what": what})
    if len(calls) == 1 and first.call.credential:
        what = _("%(what)s from the client “%(client)s”") % {"what": what, "client": first.call.client_name}
    words = {
        Topic.ASKED.value: _("%(user)s asks %(group)s to countersign %(what)s"),
        Topic.REMINDER.value: _("Soon to expire: %(user)s asks %(group)s to countersign %(what)s")
        if first.group
        else _("Soon to expire: your approval is needed for %(what)s"),
        Topic.TO_DECIDE.value: _("Your answer is needed for %(what)s"),
        Topic.DECIDED.value: _("There is a decision on your request for %(what)s"),
        Topic.COMMENT.value: _("There is a new comment on %(what)s"),
        Topic.FAILED.value: _("Signed, but failed or of unknown outcome: %(what)s, asked for by %(user)s"),
    }[first.topic]
    return safe_line(words % {"user": ", ".join(users), "group": first.group, "what": what})


def safe_line(sentence: str) -> str:
    """Its names come from users and clients, and must not reorder the words or the link after them."""
    return in_order(one_line(sentence))


def link_of(notice: Notice) -> str:
    """The notice's link, which leads a call's own user to the conversation or the client's call.

    Everyone else finds the calls under Approvals.
    """
    first = notice[0]
    if (
        first.call.credential
        and all(each.call_id == first.call_id for each in notice)
        and first.user_id == first.call.user_id
    ):
        return address_of(reverse("call", args=[first.call_id]))
    places = {each.call.conversation_id if each.user_id == each.call.user_id else None for each in notice}
    conversation = places.pop() if len(places) == 1 else None
    return address_of(f"/c/{conversation}" if conversation else reverse("approvals"))


def letter_of(notice: Notice) -> str:
    names = {"sentence": sentence_of(notice), "link": link_of(notice)}
    if notice[0].topic in REQUESTS:
        return _("%(sentence)s.\n\nSign in to read it and decide:\n%(link)s\n") % names
    statuses = Counter(call.get_status_display() for call in {each.call for each in notice})
    names["statuses"] = "\n".join(f"{status}: {count}" for status, count in sorted(statuses.items()))
    return _("%(sentence)s.\n\n%(statuses)s\n\nSign in to read more:\n%(link)s\n") % names
