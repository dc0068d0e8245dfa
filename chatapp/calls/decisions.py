"""What people decide about calls: each call's user first, then its countersigners."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal
from uuid import UUID

from django.utils import timezone
from django.utils.translation import gettext as _

from agents.signatures import group_for
from agents.tools.arguments import InvalidArguments, canonical, digest, parse_arguments
from agents.tools.execution import error_result
from agents.wording import Phrase
from chatapp.accounts.credentials import Credential
from chatapp.accounts.models import Group, Scope, User
from chatapp.audit.changes import acting_as
from chatapp.audit.versions import current_config
from chatapp.calls import cards, gate
from chatapp.calls.inboxes import check_concerned
from chatapp.calls.judging import totals
from chatapp.calls.judging.assessment import Assessment, assess, fitting_approvals, signatures
from chatapp.calls.judging.policies import signers
from chatapp.calls.loading import calls_with_status, take_in
from chatapp.calls.locking import locked_calls
from chatapp.calls.models import OPEN, WAITING, Approval, CallStatus, StandingApproval, ToolCall
from chatapp.calls.models.calls import milliseconds
from chatapp.calls.recovery import EXPIRED
from chatapp.calls.transitions import LockedCalls
from chatapp.catalog import cached
from chatapp.common.errors import Conflict, Invalid, NotFound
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
    reason: str = ""
    arguments: dict[str, Any] | None = None
    standing: Standing | None = None
    approvers: Collection[str] = ()  # the groups that the person was told must also sign


def decide(credential: Credential, decisions: Mapping[UUID, Decision]) -> list[ToolCall]:
    """Takes all of the decisions or, raising a Refusal, none. Gives the calls in the same order."""
    with calls_of(credential.user, decisions) as locked:
        calls, approved = list(locked.calls.values()), []
        totals.lock(call.tool_id for call in calls)  # the gate will need these, and they come before the record's head
        cards.refresh(locked, [call for call in calls if is_outdated(locked, call)])
        for call in calls:
            decision, own = decisions[call.id], call.user_id == credential.user.pk
            credential.require(Scope.CHAT if own and not decision.approve else Scope.APPROVE)
            check_open(call, decision, own=own)
            group = None if own else group_to_sign_for(locked, call, credential.user)
            if decision.arguments is not None and not edit(locked, call, decision.arguments):
                continue
            sign(locked, call, credential, decision, group)
            if not decision.approve:
                deny(locked, call, credential.user, decision.reason)
                continue
            approved.append(call)
            if decision.standing:
                approved += let_stand(locked, call, credential, decision.standing)
        gate.advance(locked, approved)
        for call in calls:
            check_approvers(call, decisions[call.id])
    return [locked.calls[call_id] for call_id in decisions]


@contextmanager
def calls_of(user: User, call_ids: Collection[UUID]) -> Iterator[LockedCalls]:
    """Locks calls that are the user's own, or that a group of theirs is or was asked to sign. Raises NotFound."""
    check_concerned(user, call_ids)
    with locked_calls(call_ids) as locked:
        own = (call for call in locked.calls.values() if call.user_id == user.pk)
        if len(locked.calls) < len(call_ids) or any(locked.callers[call.batch_id].is_deleted() for call in own):
            raise NotFound
        yield locked


def is_outdated(locked: LockedCalls, call: ToolCall) -> bool:
    """Whether the policy has changed so lately that the sweep has not yet judged the call again."""
    return call.status in WAITING and call.judged_under != cards.policy_digest(
        locked.config, call.user_id, call.tool_id
    )


def check_open(call: ToolCall, decision: Decision, *, own: bool) -> None:
    if own and call.status == CallStatus.AWAITING_COUNTERSIGN:
        raise Conflict(_("You have approved this call. Someone else must countersign it."))
    if call.status != (CallStatus.PENDING if own else CallStatus.AWAITING_COUNTERSIGN):
        raise too_late(call)
    if call.expires_at <= timezone.now():
        raise Conflict(say(EXPIRED))
    if call.redefined if decision.seen is None else decision.seen != call.digest:
        raise Conflict(_("The call or its tool has changed. Look at it again before you decide."))
    if (decision.arguments is not None or decision.standing) and not (own and decision.approve):
        raise Invalid(_("Only a call's own user, in approving it, can edit it or stop being asked."))


def check_approvers(call: ToolCall, decision: Decision) -> None:
    """Someone who approves in the belief that a group will look at the call must not find that it has simply run."""
    if decision.approve and call.status in OPEN and (gone := set(decision.approvers) - set(call.approvers)):
        words = _("“%(group)s” no longer has to sign this call. Look at it again before you decide.")
        raise Conflict(words % {"group": min(gone)})


def too_late(call: ToolCall) -> Conflict:
    """Says what has happened to a call that no longer waits for this decision."""
    last = call.decisions[-1] if call.decisions else None
    if call.status == CallStatus.PENDING:
        return Conflict(_("This call is not waiting for your decision. Its user must approve it first."))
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


def group_to_sign_for(locked: LockedCalls, call: ToolCall, signer: User) -> Group:
    candidates = {name: signers(locked.config, name, call.user_id) for name in call.approvers}
    signed = signatures(locked.config, call, fitting_approvals(call, call.definition_digest), call.approvers)
    if signer.pk in signed.values():
        raise Conflict(_("You have signed this call. Each group needs a different person."))
    awaited = {name: people - set(signed.values()) for name, people in candidates.items() if name not in signed}
    if name := group_for(signer.pk, awaited):
        return cached.groups_by_name(locked.config)[name]
    raise too_late(call) if signed else Conflict(_("This call is not waiting for your decision."))


def sign(locked: LockedCalls, call: ToolCall, credential: Credential, decision: Decision, group: Group | None) -> None:
    approval = Approval(
        call=call,
        user=credential.user,
        stage="countersign" if group else "user",
        group=group,
        signed_for=group.name if group else "",
        credential=str(credential),
        approved=decision.approve,
        reason=decision.reason,
        waited_ms=milliseconds(call.asked_at, timezone.now()),
        arguments_digest=call.arguments_digest,
        definition_digest=call.definition_digest,
    )
    call.decisions.append(approval)
    locked.approvals.append(approval)
    facts = {"stage": approval.stage, "group": group, "approved": decision.approve, "comment": decision.reason}
    locked.note(call, "decided", credential.user.username, credential=approval.credential, **facts)


def deny(locked: LockedCalls, call: ToolCall, user: User, reason: str) -> None:
    words = (
        Phrase("The user denied this call. It did not run.")
        if user.pk == call.user_id
        else Phrase("A countersigner denied this call. It did not run.")
    )
    call.result = error_result("denied", words, reason=reason)
    locked.move(call, CallStatus.DENIED, user.username)


def withdraw(user: User, call_id: UUID) -> ToolCall:
    with calls_of(user, [call_id]) as locked:
        call = locked.calls[call_id]
        if user.pk != call.user_id or call.status == CallStatus.PENDING:
            raise Conflict(_("Only your own call can be withdrawn, while it waits for a countersignature."))
        if call.status != CallStatus.AWAITING_COUNTERSIGN:
            raise too_late(call)
        why = Phrase("The user withdrew this call before it was signed.")
        locked.end_unrun(call, CallStatus.CANCELLED, why, user.username)
        return call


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


def edit(locked: LockedCalls, call: ToolCall, wanted: dict[str, Any]) -> bool:
    """Says whether the approval may follow. An edit that repeats another call is first shown as that."""
    before, original = call.arguments_digest, call.original_arguments or call.arguments
    was_repeat = locked.judge([call], lambda facts: assess(facts, call)).is_repeat
    found = take_edit(locked, call, json.dumps(wanted))
    if call.arguments_digest == before:
        return True
    if found.stage == CallStatus.BLOCKED:
        words = _("%(reason)s The call still waits: change your edit, or deny it.")
        raise Invalid(words % {"reason": say(found.reason)})
    username = cached.user(locked.config, call.user_id).username
    locked.note(call, "edited", username, arguments=call.arguments, original=original)
    if found.is_repeat and not was_repeat:
        locked.move(call, CallStatus.PENDING)
        return False
    return True


def try_edit(user: User, call_id: UUID, text: str) -> ToolCall:
    """The call as it would be with these arguments. Nothing is saved."""
    with calls_of(user, [call_id]) as locked:
        take_edit(locked, call := locked.calls[call_id], text)
    return call


def take_edit(locked: LockedCalls, call: ToolCall, text: str) -> Assessment:
    """Gives the call these arguments, with their verdict and address. That alone does not have it saved."""
    original, seen = call.original_arguments or call.arguments, call.definition_digest
    try:
        arguments = parse_arguments(text)
    except InvalidArguments as error:
        raise Invalid(say(error.phrase)) from None
    if digest(arguments) != call.arguments_digest:
        call.arguments, call.arguments_digest = canonical(arguments), digest(arguments)
        call.original_arguments = "" if call.arguments_digest == digest(json.loads(original)) else original
    if (found := locked.judge([call], lambda facts: assess(facts, call))).stage == CallStatus.INVALID:
        raise Invalid(say(found.reason))
    vars(call).update(found.columns, definition_digest=seen)  # an approval is of the definition that its maker saw
    call.awaited = call.approvers
    return found
