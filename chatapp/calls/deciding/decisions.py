"""What people decide about calls: each call's user first, then its countersigners."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal, NamedTuple
from uuid import UUID

from django.utils import timezone
from django.utils.translation import gettext as _

from agents.policy import Quorum
from agents.signatures import seat_for, seats_of
from agents.tools.execution import error_result
from agents.wording import Phrase
from chatapp.accounts.credentials import Credential
from chatapp.accounts.models import Group, Scope, User
from chatapp.audit.changes import acting_as
from chatapp.audit.versions import current_config
from chatapp.calls import cards, gate
from chatapp.calls.deciding.access import calls_of, check_groups_fresh, check_not_maker
from chatapp.calls.deciding.edits import edit
from chatapp.calls.deciding.shown import shown_of
from chatapp.calls.judging import signers
from chatapp.calls.judging.assessment import fitting_approvals
from chatapp.calls.judging.deciders import deciders_of
from chatapp.calls.loading import calls_with_status, take_in
from chatapp.calls.models import OPEN, WAITING, Approval, Assertion, CallStatus, SharedFile, StandingApproval, ToolCall
from chatapp.calls.models.calls import milliseconds
from chatapp.calls.recovery import EXPIRED
from chatapp.calls.transitions import LockedCalls
from chatapp.catalog import cached
from chatapp.common.errors import Conflict, Forbidden, Invalid
from chatapp.common.phrases import say

STANDING = timedelta(days=30)


@dataclass(frozen=True)
class Standing:
    within: Literal["conversation", "30d"]
    arguments: Literal["any", "exact"]


@dataclass(frozen=True)
class Decision:
    approve: bool
    seen: str | None = None  # the digest of the call as the person saw it
    reason: str = ""  # with a user's approval, their note for the signers
    arguments: dict[str, Any] | None = None
    standing: Standing | None = None
    approvers: Collection[str] = ()  # the groups that the person was told must also sign
    warned: bool | None = None  # whether the call had a warning when they saw it
    files: Mapping[UUID | None, list[SharedFile]] = field(default_factory=dict)  # for signers, by conversation
    assertion: Assertion | None = None

    @property
    def is_unwarned_yes(self) -> bool:
        return self.approve and self.warned is False


def decide(credential: Credential, decisions: Mapping[UUID, Decision]) -> list[ToolCall]:
    """Takes all of the decisions or, raising a Refusal, none. Gives the calls in the same order."""
    with calls_of(credential.user, decisions) as locked:
        approved = []
        if any(decisions[call.id].approve and call.user_id != credential.user.pk for call in locked.named):
            check_groups_fresh(credential.user)
        locked.lock_totals()  # before anything is recorded
        cards.refresh(locked, [call for call in locked.named if is_outdated(locked, call)])
        check_distinct([call for call in locked.named if decisions[call.id].is_unwarned_yes])
        for call in locked.named:
            decision, is_user = decisions[call.id], call.user_id == credential.user.pk
            if decision.approve:
                check_not_maker(call, credential)
            credential.require(Scope.CHAT if is_user and not decision.approve else Scope.APPROVE)
            own = is_at_users_stage(locked, call, credential.user, decision)
            check_open(call, decision, own=own)
            role = None if own else role_of(locked, call, credential.user, decision)
            if decision.arguments is not None and not edit(locked, call, credential.user, decision.arguments):
                continue
            sign(locked, call, credential, decision, role)
            if not decision.approve:
                deny(locked, call, credential.user, decision.reason)
                continue
            approved.append(call)
            if decision.standing:
                approved += let_stand(locked, call, credential, decision.standing)
        Assertion.objects.bulk_create(
            {each.assertion for each in decisions.values() if each.assertion}, ignore_conflicts=True
        )
        gate.advance(locked, approved)
        for call in locked.named:
            check_approvers(call, decisions[call.id])
    return [locked.calls[call_id] for call_id in decisions]


def is_outdated(locked: LockedCalls, call: ToolCall) -> bool:
    """Whether the policy has changed so lately that the sweep has not yet judged the call again."""
    return call.status in WAITING and call.judged_under != cards.policy_digest(
        locked.config, call.user_id, call.tool_id, call.routine_id
    )


def is_at_users_stage(locked: LockedCalls, call: ToolCall, user: User, decision: Decision) -> bool:
    """Whether the person decides as the call's user, or as an approver in their place. Otherwise they countersign."""
    if user.pk not in deciders_of(locked.config, call):
        if user.pk == call.user_id and decision.approve:
            raise Forbidden(
                _("Only a member of “%(group)s” can approve this routine's calls.") % {"group": call.deciders}
            )
        return user.pk == call.user_id
    if call.status != CallStatus.AWAITING_COUNTERSIGN or user.pk in call.requesters:
        return True
    if decision.approvers or decision.arguments is not None:  # meant as an approval, which another has just given
        raise too_late(call)
    return False


def check_open(call: ToolCall, decision: Decision, *, own: bool) -> None:
    if own and call.status == CallStatus.AWAITING_COUNTERSIGN:
        raise Conflict(_("You have approved this call. Someone else must countersign it."))
    if call.status != (CallStatus.PENDING if own else CallStatus.AWAITING_COUNTERSIGN):
        raise too_late(call)
    if call.expires_at <= timezone.now():
        raise Conflict(say(EXPIRED))
    if decision.seen is None:  # it is then taken to be about the call as it was first shown
        has_changed = call.redefined or bool(call.preview and call.preview.revision)
    else:
        has_changed = decision.seen != call.digest
    if has_changed:
        raise Conflict(_("The call or its tool has changed. Look at it again before you decide."))
    if decision.is_unwarned_yes and call.warning:
        raise Conflict(_("This call has a new warning. Look at it again before you decide."))
    if (decision.arguments is not None or decision.standing) and not (own and decision.approve):
        raise Invalid(_("Only a call's own user, in approving it, can edit it or stop being asked."))


def check_distinct(calls: list[ToolCall]) -> None:
    """Refuses identical writes. If they are of two conversations, neither is marked as a repeat until one starts."""
    writes = [(call.tool_id, call.arguments_digest) for call in calls if not call.read_only]
    if len(set(writes)) < len(writes):
        raise Conflict(_("Two of these calls are identical. If both are meant, decide them one at a time."))


def check_approvers(call: ToolCall, decision: Decision) -> None:
    """Someone who approves in the belief that a group will look at the call must not find that it has simply run."""
    is_judged = call.status in OPEN and call.status != CallStatus.PREVIEWING
    if decision.approve and is_judged and (gone := set(decision.approvers) - set(call.approvers)):
        words = _("“%(group)s” no longer has to sign this call. Look at it again before you decide.")
        raise Conflict(words % {"group": min(gone)})


def too_late(call: ToolCall) -> Conflict:
    """Says what has happened to a call that no longer waits for this decision."""
    last = call.decisions[-1] if call.decisions else None
    if call.status == CallStatus.PENDING:
        return Conflict(_("This call is not waiting for your decision. Its user must approve it first."))
    if call.status == CallStatus.PREVIEWING:
        return Conflict(_("This call's preview is being taken. Decide once it is shown."))
    if last and call.status == CallStatus.DENIED:
        return Conflict(_("Too late: %(user)s has denied it.") % {"user": last.user})
    if last and (call.started_at or call.status in OPEN):
        words = (
            _("Too late: %(group)s has signed it (%(user)s).")
            if last.signed_for
            else _("Too late: %(user)s has approved it.")
        )
        return Conflict(words % {"group": last.signed_for, "user": last.user})
    return Conflict(_("Too late: the call's status is now “%(status)s”.") % {"status": call.get_status_display()})


class Role(NamedTuple):
    """The group for which a signer decides, and as which of its members."""

    group: Group
    member_id: int  # they themselves, or whoever they stand in for


def role_of(locked: LockedCalls, call: ToolCall, signer: User, decision: Decision) -> Role:
    """The group for which this person signs: in their own name if they can, and otherwise as a delegate."""
    config, quorums = locked.config, [Quorum(each["group"], each["signatures"], each["passkey"]) for each in call.needs]
    approvals = fitting_approvals(call, call.definition_digest, call.preview_digest)
    signed = signers.counted(config, call, approvals, [each for each in quorums if each.group in call.approvers])
    taken = {person for each in signed.values() for person in (each.user_id, each.member_id)}
    if any(each.on_behalf_of_id == signer.pk for each in signed.values()):
        raise Conflict(_("Your delegate has signed this call for you."))
    if signer.pk in taken:
        raise Conflict(_("You have signed this call. Each signature needs a different person."))
    if signer.pk in call.requesters:
        raise Conflict(_("You have approved this call. Someone else must countersign it."))
    awaited = {
        seat: signers.members_who_can_sign(config, seat.group, call.user_id)
        - call.requesters
        - {each.member_id for each in signed.values()}
        for seat in seats_of(quorums)
        if seat not in signed
    }
    for member, groups in [(signer.pk, call.approvers), *signers.represented_by(config, signer.pk).items()]:
        candidates = {seat: people if seat.group in groups else people - {member} for seat, people in awaited.items()}
        if seat := seat_for(member, candidates):
            if (
                decision.approve
                and not decision.assertion
                and any(each.passkey for each in quorums if each.group == seat.group)
            ):
                raise Forbidden(_("This call must be signed with a passkey. Sign it under Approvals."))
            return Role(cached.groups_by_name(config)[seat.group], member)
    raise too_late(call) if signed else Conflict(_("This call is not waiting for your decision."))


def sign(locked: LockedCalls, call: ToolCall, credential: Credential, decision: Decision, role: Role | None) -> None:
    user, group = credential.user, role.group if role else None
    approval = Approval(
        call=call,
        user=user,
        stage="countersign" if group else "user",
        group=group,
        signed_for=group.name if group else "",
        on_behalf_of=cached.user(locked.config, role.member_id) if role and role.member_id != user.pk else None,
        credential=str(credential),
        assertion=decision.assertion,
        approved=decision.approve,
        reason=decision.reason,
        files=None if role else decision.files.get(call.conversation_id),
        waited_ms=milliseconds(call.asked_at, timezone.now()),
        arguments_digest=call.arguments_digest,
        definition_digest=call.definition_digest,
        preview_digest=call.preview_digest,
    )
    call.decisions.append(approval)
    locked.approvals.append(approval)
    facts: dict[str, object] = {
        "stage": approval.stage,
        "group": group,
        "approved": decision.approve,
        "comment": decision.reason,
        "shown": shown_of(locked.config, call),
    }
    more = {"group_id": approval.group_id, "on_behalf_of": approval.on_behalf_of, "files": approval.files}
    facts |= {name: value for name, value in more.items() if value}
    if assertion := decision.assertion:
        facts |= {"assertion": assertion.digest} | {
            key: assertion.proof[key] for key in ("credential_id", "public_key")
        }
    locked.note(call, "decided", user.username, credential=approval.credential, **facts)


def deny(locked: LockedCalls, call: ToolCall, user: User, reason: str) -> None:
    if user.pk == call.user_id:
        words = Phrase("The user denied this call. It did not run.")
    elif call.status == CallStatus.PENDING:
        words = Phrase("An approver denied this call. It did not run.")
    else:
        words = Phrase("A countersigner denied this call. It did not run.")
    call.result = error_result("denied", words, reason=reason)
    locked.move(call, CallStatus.DENIED, user.username)


def withdraw(user: User, call_ids: Collection[UUID]) -> list[ToolCall]:
    """Cancels calls that wait for a countersignature: all of them or, raising a Refusal, none."""
    with calls_of(user, call_ids) as locked:
        for call in locked.named:
            if user.pk not in {call.user_id, *deciders_of(locked.config, call)} or call.status == CallStatus.PENDING:
                raise Conflict(_("Only your own call can be withdrawn, while it waits for a countersignature."))
            if call.status != CallStatus.AWAITING_COUNTERSIGN:
                raise too_late(call)
            why = (
                Phrase("The user withdrew this call before it was signed.")
                if user.pk == call.user_id
                else Phrase("An approver withdrew this call before it was signed.")
            )
            locked.end_unrun(call, CallStatus.CANCELLED, why, user.username)
    return [locked.calls[call_id] for call_id in call_ids]


def let_stand(locked: LockedCalls, call: ToolCall, credential: Credential, standing: Standing) -> list[ToolCall]:
    """Stores a standing approval, and gives the other pending calls of the batch that it covers."""
    if not (call.tool_id and call.may_stand) or (standing.within == "conversation" and not call.conversation_id):
        raise Invalid(_("This call cannot be given a standing approval."))
    exact = standing.arguments == "exact"
    with acting_as(credential.user.get_username):
        StandingApproval.objects.create(
            user=credential.user,
            tool_id=call.tool_id,
            conversation_id=call.conversation_id if standing.within == "conversation" else None,
            arguments=call.arguments if exact else "",
            arguments_digest=call.arguments_digest if exact else "",
            definition_digest=call.definition_digest,
            credential=str(credential),
            expires_at=timezone.now() + STANDING,
        )
    locked.config = current_config()
    return [
        other
        for other in take_in(locked, calls_with_status(call.batch_id, [CallStatus.PENDING]))
        if other is not call
        and (other.tool_id, other.definition_digest) == (call.tool_id, call.definition_digest)
        and (not exact or other.arguments_digest == call.arguments_digest)
    ]
