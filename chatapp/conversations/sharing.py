"""Sharing a conversation, and ending that. `access.py` says what a share lets its readers open."""

from datetime import timedelta
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.text import name_key
from chatapp.accounts.models import Group, User, user_named
from chatapp.audit import chain
from chatapp.audit.changes import acting_as
from chatapp.audit.models import Entry
from chatapp.common.errors import Conflict, Invalid, NotFound, TooMany
from chatapp.conversations.actions import changing_own
from chatapp.conversations.changes import Change, tell_readers
from chatapp.conversations.models import Share

MAX_SHARES = 100  # of one conversation
MAX_SHARES_A_MINUTE = 60  # of one user. Each makes all nodes read the configuration again
MAX_SUGGESTIONS = 20


def share(user: User, conversation_id: UUID, *, username: str | None, group_name: str | None) -> Share:
    """Shares a conversation with the named user or group. If they have it already, this gives that share."""
    with changing_own(user, conversation_id) as change, acting_as(user.get_username):
        chain.lock()  # so that nobody is erased, and no group deleted, between here and the commit
        reader = None if username is None else colleague_named(user, username)
        group = None if group_name is None else group_named(group_name)
        shares = change.conversation.shares
        if existing := shares.filter(reader=reader, group=group).first():
            return existing
        check_limits(user, shares.count())
        new = shares.create(reader=reader, group=group)
        change.edit(was_shared=True)
        tell_readers(shares.filter(pk=new.pk))
        return new


def colleague_named(user: User, name: str) -> User:
    if not (found := user_named(User.objects.filter(is_active=True), name)):
        raise Invalid(_("No active user has the username “%(name)s”.") % {"name": name})
    if found == user:
        raise Invalid(_("This conversation is your own. Name someone else."))
    return found


def group_named(name: str) -> Group:
    groups = [group for group in Group.objects.only("name") if name_key(group.name) == name_key(name)]
    if not groups:
        raise Invalid(_("There is no group named “%(name)s”.") % {"name": name})
    return min(groups, key=lambda group: group.name != name)


def check_limits(user: User, shares: int) -> None:
    if shares >= MAX_SHARES:
        raise Conflict(
            _("A conversation can be shared with at most %(limit)s users and groups.") % {"limit": MAX_SHARES}
        )
    since = timezone.now() - timedelta(minutes=1)
    if Entry.objects.filter(owner=user.pk, action="share.created", at__gt=since).count() >= MAX_SHARES_A_MINUTE:
        raise TooMany(_("The limit is %(limit)s shares a minute. Wait a little.") % {"limit": MAX_SHARES_A_MINUTE})


def revoke(user: User, conversation_id: UUID, share_id: int) -> None:
    with changing_own(user, conversation_id) as change:
        if not end_shares(change, change.conversation.shares.filter(pk=share_id)):
            raise NotFound


def end_shares(change: Change, shares: QuerySet[Share]) -> bool:
    """Deletes these shares, in the name of the conversation's user. Says whether there were any."""
    chain.lock()
    tell_readers(shares)
    with acting_as(change.conversation.user.get_username):
        ended = shares.delete()[0] > 0
    change.visible |= ended
    return ended


def suggestions(user: User, words: str) -> tuple[QuerySet[User], QuerySet[Group]]:
    """The user's own groups, and the others in them. Anyone else can be named, but is not listed."""
    colleagues = User.objects.filter(groups__members=user, is_active=True).exclude(pk=user.pk).distinct()
    return (
        colleagues.filter(Q(username__icontains=words) | Q(name__icontains=words))[:MAX_SUGGESTIONS],
        user.groups.filter(name__icontains=words)[:MAX_SUGGESTIONS],
    )
