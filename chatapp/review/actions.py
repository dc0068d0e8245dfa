"""What a reviewer writes. Each act is an entry in the record."""

from uuid import UUID

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.text import clean
from chatapp.accounts.models import User
from chatapp.audit import chain
from chatapp.calls.cards import mark_outdated
from chatapp.calls.locking import locked_calls
from chatapp.calls.models import WAITING, Settlement, ToolCall
from chatapp.common.errors import Conflict, Invalid, NotFound
from chatapp.common.visible import in_order
from chatapp.conversations.models import Conversation
from chatapp.review import findings
from chatapp.review.access import Viewer
from chatapp.review.models import Hold, Mark, Note
from chatapp.review.privacy import retention

MAX_NOTE_CHARACTERS = 5000
MAX_NOTES = 1000


class AlreadySettled(Conflict):
    """The call has another finding than its reviewer saw. The message quotes it, and `digest` names it."""

    def __init__(self, call: ToolCall) -> None:
        words = {
            Settlement.DONE.value: _("%(user)s has meanwhile found that this call was done: “%(note)s”"),
            Settlement.NOT_DONE.value: _("%(user)s has meanwhile found that this call was not done: “%(note)s”"),
        }.get(call.settlement, _("This call has no such finding."))
        found = words % {"user": call.settled_by, "note": in_order(call.settlement_note)}
        advice = _("Yours was not saved. To put it in its place, settle the call again.")
        super().__init__(f"{found} {advice}")
        self.digest = findings.settlement_digest(call)


def checked(text: str) -> str:
    if not 0 < len(text := clean(text).replace("\r\n", "\n").strip()) <= MAX_NOTE_CHARACTERS:
        raise Invalid(_("Write a note, of at most %(limit)s characters.") % {"limit": MAX_NOTE_CHARACTERS})
    return text


def settle(viewer: Viewer, call_id: UUID, settlement: Settlement, note: str, seen: str | None) -> ToolCall:
    """The call keeps its status, which is what happened. A mistake is put right by settling it again.

    `seen` is the digest of the finding that the reviewer had before them. With None, any finding is replaced.
    """
    with locked_calls([viewer.call(call_id).id]) as locked:
        if not (call := locked.calls.get(call_id)):
            raise NotFound
        if not findings.can_be_settled(call):
            raise Conflict(_("Only a call whose outcome is unknown, or that may have failed midway, can be settled."))
        if call.user == viewer.user and has_other_reviewer(viewer.user):  # "not done" would lower their own totals
            raise Conflict(_("This call is your own. Another reviewer must settle it."))
        if seen not in (None, findings.settlement_digest(call)):
            raise AlreadySettled(call)
        call.settlement, call.settlement_note = settlement, checked(note)
        call.settled_by, call.settled_at = viewer.user, timezone.now()
        facts = {"settlement": settlement, "note": call.settlement_note, "row": call.fingerprint()}
        locked.note(call, "settled", viewer.user.username, credential=viewer.credential, **facts)
        locked.save()
        # A total has changed, and with it perhaps the verdict on a waiting call.
        mark_outdated(ToolCall.objects.filter(tool=call.tool_id, status__in=WAITING))
    return call


def has_other_reviewer(user: User) -> bool:
    reviewers = User.objects.filter(Q(review_limited=False) | Q(review_groups__members=user), is_reviewer=True)
    return reviewers.filter(is_active=True).exclude(pk=user.pk).exists()


@transaction.atomic
def mark(
    viewer: Viewer,
    conversation_id: UUID,
    seen: int | None = None,
    *,
    flagged: bool | None = None,
    reviewed: bool | None = None,
) -> None:
    """Being reviewed lasts until the conversation is next used. `seen` is its `seq` as the reviewer read it."""
    conversation = viewer.conversation(conversation_id)
    # Under its lock, so that nothing happens in it between this check and the time of the mark.
    locked = Conversation.objects.select_for_update(no_key=True).filter(pk=conversation.pk)
    if (seq := locked.values_list("seq", flat=True).first()) is None:
        raise NotFound
    if reviewed and seen not in (None, seq):
        raise Conflict(_("The conversation has changed since you opened it. Look at it again."))
    if reviewed and conversation.live_turn():
        raise Conflict(_("A turn is under way in this conversation. Mark it once that has ended."))
    if reviewed and conversation.user == viewer.user and has_other_reviewer(viewer.user):
        raise Conflict(_("This conversation is your own. Another reviewer must review it."))
    values: dict[str, object] = {} if flagged is None else {"flagged": flagged}
    if reviewed is not None:
        values |= {
            "reviewed_by": viewer.user if reviewed else None,
            "reviewed_at": timezone.now() if reviewed else None,
        }
    viewer.note("review.marked", conversation, conversation.about, flagged=flagged, reviewed=reviewed)
    Mark.objects.update_or_create(conversation=conversation, defaults=values)


@transaction.atomic
def annotate(viewer: Viewer, conversation_id: UUID, text: str, message_id: UUID | None) -> None:
    conversation, text = viewer.conversation(conversation_id), checked(text)
    if message_id and not conversation.messages.filter(pk=message_id).exists():
        raise Invalid(_("This conversation has no such message."))
    if conversation.notes.count() >= MAX_NOTES:
        raise Conflict(_("A conversation holds at most %(limit)s notes.") % {"limit": MAX_NOTES})
    Note.objects.create(conversation=conversation, message_id=message_id, author=viewer.user, text=text)
    viewer.note("review.annotated", conversation, conversation.about, note=text, message=message_id)


@transaction.atomic
def hold(viewer: Viewer, user: User, conversation: Conversation | None, reason: str) -> None:
    chain.lock()  # as a purge does, before it looks for holds
    if Hold.objects.filter(user=user, conversation=conversation).exists():
        raise Conflict(_("That is already on hold. Its reason is under Holds and data."))
    placed = Hold.objects.create(user=user, conversation=conversation, reason=checked(reason), placed_by=viewer.user)
    note_hold(viewer, "review.held", placed)


def releasable(viewer: Viewer, hold_id: int) -> Hold:
    """The hold, if this reviewer may release it."""
    if not (found := Hold.objects.filter(pk=hold_id, user__in=viewer.users).first()):
        raise Conflict(_("That hold is no longer there. The list shows those that are."))
    if found.user == viewer.user and found.placed_by != viewer.user and has_other_reviewer(viewer.user):
        raise Conflict(_("This hold is on your own data. Another reviewer must release it."))
    return found


def release(viewer: Viewer, hold_id: int, seen: str) -> Hold:
    """`seen` is the digest of the preview of what retention would then purge."""
    if seen != retention.preview(retention.freed_by(releasable(viewer, hold_id))).digest:
        raise Conflict(_("Nothing was done, because what would go has changed. Look at it again below."))
    with transaction.atomic():
        chain.lock()  # so that of two who release it at once, one is refused
        note_hold(viewer, "review.released", found := releasable(viewer, hold_id))
        found.delete()
    return found


def note_hold(viewer: Viewer, action: str, held: Hold) -> None:
    about = (held.conversation or held.user).about
    viewer.note(action, held.conversation or held.user.subject, about, reason=held.reason)
