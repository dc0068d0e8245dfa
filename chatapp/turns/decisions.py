"""What people decide about a call: its user first, then its countersigners."""

import json
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal
from uuid import UUID

from django.utils import timezone
from django.utils.translation import gettext as _

from agents.policy import Level
from agents.signatures import group_for
from agents.tools.arguments import InvalidArguments, canonical, digest, parse_arguments
from agents.tools.execution import error_result
from agents.wording import Phrase
from chatapp.accounts.credentials import Credential
from chatapp.accounts.models import Group, Scope, User
from chatapp.audit.changes import acting_as
from chatapp.common.errors import Conflict, Invalid
from chatapp.common.phrases import say
from chatapp.conversations import tallying
from chatapp.conversations.access import access_call
from chatapp.conversations.changes import Change, changing
from chatapp.conversations.models import OPEN, WAITING, Approval, CallStatus, StandingApproval, ToolCall, TurnState
from chatapp.conversations.search import Kind
from chatapp.turns import cards, gate
from chatapp.turns.actions import start_runner
from chatapp.turns.judging import Judge, candidates
from chatapp.turns.runner import wake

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


def decide(credential: Credential, call_id: UUID, decision: Decision) -> ToolCall:
    with changing(access_call(credential.user, call_id).conversation_id) as change:
        call = access_call(credential.user, call_id)  # again, now that nobody else can change it
        own = credential.user == change.conversation.user
        credential.require(Scope.CHAT if own and not decision.approve else Scope.APPROVE)
        check_open(call, decision, own=own)
        group = None if own else group_to_sign_for(call, credential.user)
        if decision.arguments is not None and not edit(change, call, decision.arguments):
            return call
        sign(change, call, credential, decision, group)
        if decision.standing:
            let_stand(call, credential, decision.standing)
        if decision.approve:
            gate.advance(change, call)
        else:
            deny(change, call, credential.user, decision.reason)
        if decision.standing:
            release_covered(change, call)
        resume(change, call)
        return call


def check_open(call: ToolCall, decision: Decision, *, own: bool) -> None:
    if own and call.status == CallStatus.AWAITING_COUNTERSIGN:
        raise Conflict(_("You have approved this call. Someone else must countersign it."))
    if call.status != (CallStatus.PENDING if own else CallStatus.AWAITING_COUNTERSIGN):
        raise too_late(call)
    if call.expires_at <= timezone.now():
        raise Conflict(say(gate.EXPIRED))
    stale = call.redefined if decision.seen is None else decision.seen != call.digest
    if stale or (decision.approve and is_outdated(call)):
        raise Conflict(_("The call or its tool has changed. Look at it again before you decide."))
    if (decision.arguments is not None or decision.standing) and not (own and decision.approve):
        raise Invalid(_("Only a call's own user, in approving it, can edit it or stop being asked."))


def is_outdated(call: ToolCall) -> bool:
    """Whether its tool has changed so lately that the call has not followed. A forbidden call never does."""
    if not call.tool or call.tool.definition_digest == call.definition_digest:
        return False
    return not Judge(call.user, call.tool, []).refusal()


def too_late(call: ToolCall) -> Conflict:
    """Says what has happened to a call that no longer waits for this decision."""
    last = call.approvals.last()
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


def group_to_sign_for(call: ToolCall, signer: User) -> Group:
    signed = gate.signatures(call, call.user)
    if signer.pk in signed.values():
        raise Conflict(_("You have signed this call. Each group needs a different person."))
    awaited = candidates(set(call.approvers) - signed.keys(), call.user)
    if name := group_for(signer.pk, {name: people - set(signed.values()) for name, people in awaited.items()}):
        return Group.objects.get(name=name)
    raise too_late(call) if signed else Conflict(_("This call is not waiting for your decision."))


def edit(change: Change, call: ToolCall, wanted: dict[str, Any]) -> bool:
    """Says whether the approval may follow. An edit that repeats another call is first shown as that."""
    before, original, was_repeat = call.arguments_digest, call.original_arguments or call.arguments, is_repeat(call)
    take_edit(call, json.dumps(wanted))
    if call.arguments_digest == before:
        return True
    if call.level == Level.DENY:
        raise Invalid(
            _("%(reason)s The call still waits: change your edit, or deny it.") % {"reason": say(call.reason)}
        )
    change.note(call, "edited", change.conversation.user.username, arguments=call.arguments, original=original)
    change.index(call, Kind.ARGUMENTS, call.arguments)
    if is_repeat(call) and not was_repeat:
        change.move(call, CallStatus.PENDING)
        return False
    return True


def take_edit(call: ToolCall, text: str) -> None:
    """Gives the call these arguments, with their verdict and address. It saves nothing."""
    original = call.original_arguments or call.arguments
    try:
        arguments = parse_arguments(text)
        if digest(arguments) != call.arguments_digest:
            call.arguments, call.arguments_digest = canonical(arguments), digest(arguments)
            call.original_arguments = "" if call.arguments_digest == digest(json.loads(original)) else original
        gate.adopt(call, gate.assess(call, call.user))
    except InvalidArguments as error:
        raise Invalid(say(error.phrase)) from None
    call.awaited = list(call.approvers)


def is_repeat(call: ToolCall) -> bool:
    circumstances = gate.circumstances_of(call)
    return not call.read_only and (circumstances.twin_started or circumstances.twin_ahead)


def sign(change: Change, call: ToolCall, credential: Credential, decision: Decision, group: Group | None) -> None:
    waited_ms = tallying.milliseconds(call.asked_at, timezone.now())
    approval = Approval.objects.create(
        call=call,
        user=credential.user,
        stage="countersign" if group else "user",
        group=group,
        signed_for=group.name if group else "",
        credential=str(credential),
        approved=decision.approve,
        reason=decision.reason,
        waited_ms=waited_ms,
        arguments_digest=call.arguments_digest,
        definition_digest=call.definition_digest,
    )
    facts = {"stage": approval.stage, "group": group, "approved": decision.approve, "comment": decision.reason}
    change.note(call, "decided", credential.user.username, credential=credential, **facts)
    if group:
        tallying.count_call(call, signatures=1, signature_ms=waited_ms)
    else:
        tallying.count_call(call, approvals=1, approval_ms=waited_ms)


def let_stand(call: ToolCall, credential: Credential, standing: Standing) -> None:
    if not (call.tool and call.may_stand):
        raise Invalid(_("This call cannot be given a standing approval."))
    exact = standing.arguments == "exact"
    with acting_as(credential.user.get_username):
        StandingApproval.objects.create(
            user=credential.user,
            tool=call.tool,
            conversation=call.conversation if standing.within == "conversation" else None,
            arguments=call.arguments if exact else "",
            arguments_digest=call.arguments_digest if exact else "",
            definition_digest=call.definition_digest,
            credential=str(credential),
            expires_at=timezone.now() + STANDING,
        )


def release_covered(change: Change, decided: ToolCall) -> None:
    """Lets the calls beside this one run, where the user's new standing approval covers them."""
    standing = StandingApproval.objects.filter(user=decided.user, tool=decided.tool).latest("id")
    for call in change.open_calls():
        covered = call.definition_digest == standing.definition_digest and standing.arguments_digest in (
            "",
            call.arguments_digest,
        )
        if covered and call.status == CallStatus.PENDING:
            gate.advance(change, call)


def deny(change: Change, call: ToolCall, user: User, reason: str) -> None:
    own = user == change.conversation.user
    words = (
        Phrase("The user denied this call. It did not run.")
        if own
        else Phrase("A countersigner denied this call. It did not run.")
    )
    call.result = error_result("denied", words, reason=reason)
    change.move(call, CallStatus.DENIED, user.username)


def withdraw(user: User, call_id: UUID) -> ToolCall:
    with changing(access_call(user, call_id).conversation_id) as change:
        call = access_call(user, call_id)
        if user != change.conversation.user or call.status == CallStatus.PENDING:
            raise Conflict(_("Only your own call can be withdrawn, while it waits for a countersignature."))
        if call.status != CallStatus.AWAITING_COUNTERSIGN:
            raise too_late(call)
        change.end_unrun(
            call, CallStatus.CANCELLED, Phrase("The user withdrew this call before it was signed."), user.username
        )
        resume(change, call)
        return call


def resume(change: Change, decided: ToolCall) -> None:
    """A runner that is parking holds the same lock, so it has either parked by now, or will see the decision."""
    assert change.turn
    cards.refresh_others(change, [decided])
    statuses = {call.status for call in change.open_calls()}
    if change.turn.state == TurnState.RUNNING:
        wake(change.turn.id)
    elif not statuses or statuses - set(WAITING):
        start_runner(change)
