"""The one door to other people's conversations. What goes through it is recorded."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from math import ceil
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from chatapp.accounts.credentials import Credential
from chatapp.accounts.models import Group, Scope, User, user_named
from chatapp.audit.chain import NOBODY, About, record
from chatapp.audit.models import Entry
from chatapp.calls.models import Assertion, ToolCall
from chatapp.common.errors import Forbidden, NotFound, TooMany
from chatapp.conversations.access import VISIT
from chatapp.conversations.models import Conversation, Message

READS = ["review.read", "review.read_request", "review.read_file", VISIT]
JOBS = ["review.exported", "review.verifying", "user.exported"]
JOBS_AN_HOUR = 100
HOUR, MINUTE = timedelta(hours=1), timedelta(minutes=1)


@dataclass(frozen=True)
class Viewer:
    """A reviewer or, for counts alone, an administrator."""

    credential: Credential
    limited: bool

    @property
    def user(self) -> User:
        return self.credential.user

    @cached_property
    def groups(self) -> list[Group]:
        return list(self.user.review_groups.all() if self.limited else Group.objects.all())

    @property
    def users(self) -> QuerySet[User]:
        members = User.groups.through.objects.filter(group__in=self.user.review_groups.all()).values("user")
        return User.objects.filter(pk__in=members) if self.limited else User.objects.all()

    def note(self, action: str, subject: object = "", about: About = NOBODY, /, **facts: object) -> None:
        if action in JOBS:
            check_job_rate(self.user)
        record(self.user.username, action, str(subject), about, credential=self.credential, **facts)

    def conversation(self, pk: UUID) -> Conversation:
        """A conversation to act on. This records no read. Whoever shows its content calls `read`."""
        # Without its times, so that it opens even if one of them cannot be read.
        rows = Conversation.objects.select_related("user").defer("created_at", "updated_at", "deleted_at")
        if found := rows.filter(pk=pk, user__in=self.users).first():
            return found
        raise NotFound

    def read(self, pk: UUID, action: str = "review.read", /, **facts: object) -> Conversation:
        self.note(action, conversation := self.conversation(pk), conversation.about, **facts)
        return conversation

    def call(self, pk: UUID) -> ToolCall:
        if found := ToolCall.objects.filter(pk=pk, user__in=self.users).first():
            return found
        raise NotFound

    def read_call(self, pk: UUID, action: str = "review.read", /, **facts: object) -> ToolCall:
        """Gives a call, and records the read. One that is in a conversation counts as a read of that."""
        if (call := self.call(pk)).conversation_id:
            self.read(call.conversation_id, action, call=pk, **facts)
        else:
            self.note(action, call, call.about, **facts)
        return call

    def read_assertion(self, pk: str) -> Assertion:
        """Its statement names each call that it signs, so a limited reviewer gets it only if they may see them all."""
        signed = ToolCall.objects.filter(approvals__assertion=pk)
        if not (signed.filter(user__in=self.users).exists() and (found := Assertion.objects.filter(pk=pk).first())):
            raise NotFound
        if signed.exclude(user__in=self.users).exists():
            raise Forbidden(_("This assertion also signs calls that you may not see. Ask a reviewer who has no limit."))
        self.note("review.read_assertion", f"assertion:{pk}")
        return found

    def response(self, pk: UUID) -> Message:
        if not (found := Message.objects.filter(pk=pk, role=Message.Role.ASSISTANT).first()):
            raise NotFound
        self.read(found.conversation_id, "review.read_request", message=pk)
        return found

    def person(self, username: str) -> User:
        if found := user_named(self.users, username):
            return found
        raise NotFound


def reviewer(credential: Credential) -> Viewer:
    """Admits a reviewer to a list, or raises Forbidden.

    To anyone else, one conversation or call is not there at all: see `reviewer_or_404`.
    """
    if not credential.user.is_reviewer:
        raise Forbidden(_("Only reviewers can open this page."))
    credential.require(Scope.REVIEW)
    return Viewer(credential, credential.user.review_limited)


def reviewer_or_404(credential: Credential) -> Viewer:
    if not credential.user.is_reviewer:
        raise NotFound
    return reviewer(credential)


def counter(credential: Credential) -> Viewer:
    """Admits an administrator or a reviewer to the sums of usage, or raises Forbidden.

    A reviewer's limit holds here too, also if they are an administrator.
    """
    if credential.user.is_admin and not credential.user.is_reviewer:
        credential.require(Scope.REVIEW)
        return Viewer(credential, limited=False)
    if not credential.user.is_reviewer:
        raise Forbidden(_("Only administrators and reviewers can open this page."))
    return reviewer(credential)


def check_job_rate(user: User) -> None:
    now = timezone.now()
    recent = Entry.objects.filter(actor=user.username, at__range=(now - HOUR, now + HOUR), action__in=JOBS)
    for oldest in recent.order_by("-at").values_list("at", flat=True)[JOBS_AN_HOUR - 1 : JOBS_AN_HOUR]:
        minutes = max(1, ceil((oldest + HOUR - now) / MINUTE))
        words = ngettext(
            "The limit is %(limit)s exports and verifications an hour. Try again in %(minutes)s minute.",
            "The limit is %(limit)s exports and verifications an hour. Try again in %(minutes)s minutes.",
            minutes,
        )
        raise TooMany(words % {"limit": JOBS_AN_HOUR, "minutes": minutes})


def reads_of(conversation: Conversation) -> QuerySet[Entry]:
    """The entries that say who has read a conversation, for its owner to see.

    An export of all of their data has read it too.
    """
    own = Entry.objects.filter(conversation=str(conversation.id), action__in=READS)
    whole = Entry.objects.filter(owner=conversation.user_id, action="user.exported", at__gt=conversation.created_at)
    numbers = own.values("number").union(whole.values("number"))
    return Entry.objects.filter(number__in=numbers, erased_by=None).exclude(actor=conversation.user.username)
