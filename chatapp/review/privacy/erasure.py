"""Erases one user: ends their work, purges their data, and takes their name off their account."""

import re
from dataclasses import replace
from functools import partial

from allauth.mfa.models import Authenticator
from django.contrib.admin.models import LogEntry
from django.db import transaction
from django.db.models import Q
from django.utils.translation import gettext as _

from chatapp.accounts import sessions
from chatapp.accounts.models import User
from chatapp.audit import chain
from chatapp.audit.changes import current_actor
from chatapp.audit.models import Entry
from chatapp.calls import gate
from chatapp.calls.loading import by_batch
from chatapp.calls.locking import locked_calls
from chatapp.calls.models import OPEN, Notification, RunningTotal, ToolCall
from chatapp.catalog.models.providers import Failure
from chatapp.common.errors import Conflict
from chatapp.conversations import search
from chatapp.conversations.changes import change_each
from chatapp.conversations.models import Share
from chatapp.review.findings import AWAITS_SETTLING
from chatapp.review.models import has_held_act
from chatapp.review.privacy.retention import (
    Exemption,
    belonging_to,
    count_exempt,
    live_turns,
    lone_calls,
    purge_some,
    unheld_delegations,
)
from chatapp.routines.models import Run
from chatapp.turns.actions import request_stop


def check_erasable(user: User) -> None:
    """Raises Conflict unless all of the user's data may go, so that nobody is erased in part."""
    exempt, calls = count_exempt(belonging_to(user)), lone_calls().filter(user=user)
    if user.holds.exists():
        raise Conflict(_("Some of this user's data is on hold. A reviewer must release it first."))
    if Exemption.HELD in exempt or calls.filter(has_held_act()).exists():
        raise Conflict(
            _(
                "Someone who is on hold has decided a call of this user, or commented on one. "
                "A reviewer must release that hold first."
            )
        )
    if Exemption.UNSETTLED in exempt or calls.filter(AWAITS_SETTLING).exists():
        raise Conflict(
            _("A call of this user has an unknown outcome. A reviewer must settle it first, under Needs attention.")
        )


def erase_user(user: User) -> None:
    """The account stays, under a number, because other people's calls name it as their signer.

    What it added to those calls stays with them, since their entries cover it: reasons, comments and assertions.
    """
    check_erasable(user)
    user.is_active = False
    user.save(update_fields=["is_active"])
    stop, open_calls = partial(request_stop, why=gate.STOPPED), ToolCall.objects.filter(user=user, status__in=OPEN)
    change_each(live_turns().filter(user=user).values_list("conversation", flat=True), stop)
    for calls in by_batch(open_calls.only("batch")).values():
        with locked_calls([call.id for call in calls]) as locked:
            gate.stop(locked, locked.named, lambda call: gate.STOPPED)
    if live_turns().filter(user=user).exists() or open_calls.exists():
        raise Conflict(_("The user has been deactivated, and a turn of theirs is stopping. Try again in a moment."))
    check_erasable(user)  # a write that was running may just have ended as unknown
    while purge_some(replace(belonging_to(user), entries=Entry.objects.none())):
        pass
    anonymise(user)
    while purge_some(belonging_to(user)):
        pass
    search.compact()


@transaction.atomic
def anonymise(user: User) -> None:
    chain.lock()
    check_erasable(user)  # a hold may have been placed meanwhile
    if user.conversation_set.exists():
        raise Conflict(_("The user has been deactivated, and a turn of theirs is stopping. Try again in a moment."))
    for rows in (user.tokens, user.connection_set, user.standingapproval_set, user.permission_set, user.budget_set):
        rows.all().delete()
    user.identity_set.all().delete()
    user.routines.all().delete()
    Run.objects.filter(asked_by=user).update(asked_by=None)
    Notification.objects.filter(user=user).delete()
    RunningTotal.objects.filter(owner=user.pk, series__everyone=False).delete()
    Authenticator.objects.filter(user=user).delete()
    sessions.end_sessions(user)
    belonging_to(user).unsent_files.only("pk").delete()
    Failure.objects.all().delete()  # a provider's error can quote a conversation
    user.groups.clear()
    user.review_groups.clear()
    user.delegate_for.clear()
    names = "|".join(map(re.escape, filter(None, [user.username, *user.former_names.splitlines()])))
    named = Q(object_repr__regex=rf"(^| )({names})( |$)")
    LogEntry.objects.filter(named | Q(user=user)).delete()  # the admin's own history
    user.username, user.name, user.email, user.instructions, user.language = f"erased-{user.pk}", "", "", "", ""
    user.is_admin = user.is_reviewer = user.wants_emails = False
    user.last_login = None
    user.set_unusable_password()
    user.save()
    unheld_delegations().filter(Q(user=user) | Q(delegate=user)).delete()  # now, so that its entry has the new name
    Share.objects.filter(reader=user).delete()
    chain.record(current_actor.get()(), "user.erased", f"user:{user.pk}", chain.About(user.pk))
