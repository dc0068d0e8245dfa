"""The verdict on one call as things stand, and the first stage that its approvals do not cover."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from agents.policy import Level, Quorum, Verdict, permission_verdict
from agents.signatures import Seat
from agents.tools.arguments import InvalidArguments, digest
from agents.tools.base import Arguments
from agents.wording import Phrase, joined
from chatapp.calls.judging import deciders, signers
from chatapp.calls.judging.facts import Facts
from chatapp.calls.judging.policies import Circumstances, ToolPolicy
from chatapp.calls.models import WAITING, Approval, CallStatus, Need, ToolCall

NO_POLICY = "none"  # what a call is judged under once its tool has been removed
CLIENT_LAPSED = Phrase("The client that made this call no longer has access.")
MAX_REVISIONS = 20  # of a call's preview, after which it gets no other kind


@dataclass(frozen=True)
class Assessment:
    stage: CallStatus  # previewing, pending, awaiting_countersign or approved; or blocked or invalid, if it cannot run
    reason: Phrase
    columns: dict[str, object] = field(default_factory=dict)  # of the call: what its card should show
    is_repeat: bool = False


def assess(facts: Facts, call: ToolCall) -> Assessment:
    """The verdict on a call, and the first stage that it lacks. It changes nothing."""
    found = assess_under_policy(facts, call)
    if not call.routine_id:
        return found
    terms, judged_under = deciders.terms_of(facts.config, call), str(found.columns["judged_under"])
    if found.stage == CallStatus.PENDING and terms and (why := obstacle_to_approvers(facts, call, terms.approvers)):
        found = replace(found, stage=CallStatus.BLOCKED, reason=why, columns=found.columns | refused(why, "").columns)
    columns: dict[str, object] = {"judged_under": deciders.with_terms(facts.config, judged_under, call.routine_id)}
    columns |= {"routine": terms.name, "deciders": terms.approvers} if terms else {"deciders": ""}
    if terms and terms.approvers and found.stage in WAITING:
        instead = Phrase("In this routine, one of “%(group)s” approves in its user's place.", group=terms.approvers)
        columns["reason"] = joined([found.reason, instead])
    return replace(found, columns=found.columns | columns)


def obstacle_to_approvers(facts: Facts, call: ToolCall, group: str) -> Phrase | None:
    """Why a routine's approvers could not let this call run."""
    if not deciders.deciders_of(facts.config, call):
        return Phrase("“%(group)s” has nobody who could approve it. An administrator can add someone.", group=group)
    if group and (policy := facts.policy(call)) and policy.unconnected:
        return Phrase("This tool acts as the routine's user, who must first connect their account, under Settings.")
    return None


def assess_under_policy(facts: Facts, call: ToolCall) -> Assessment:
    if not (policy := facts.policy(call)):
        return refused(Phrase("An administrator has removed this tool."), NO_POLICY)
    if refusal := refusal_of(facts, policy, call):
        return refused(refusal, policy.digest)

    tool, arguments = policy.tool, json.loads(call.arguments)
    key = "" if call.preview_of_id else policy.preview_key(arguments)
    preview = call.preview if key else None
    lacks_preview = bool(key) and not (preview and preview.key == digest([key, tool.previewed_fields]))
    if lacks_preview and preview and preview.revision >= MAX_REVISIONS:
        return refused(
            Phrase("Its preview asks for something else each time. An administrator can correct that."), policy.digest
        )
    circumstances = replace(facts.circumstances(call), preview=preview, lacks_preview=lacks_preview)
    if (terms := deciders.terms_of(facts.config, call)) and not terms.is_personal:
        circumstances = replace(circumstances, takes_standing=False)  # the user gave them for their own requests
    columns: dict[str, object] = {
        "judged_under": policy.digest,
        "definition_digest": policy.definition_digest,
        "redefined": call.redefined or call.definition_digest not in ("", policy.definition_digest),
        "title": tool.label,
        "summary": tool.summary,
        "read_only": tool.only_reads,
        "trusted": tool.trusted,
        "has_undo": bool(tool.undo) and not (call.undoes_id or call.preview_of_id),
        "preview_key": key,
        "preview": preview,
    }
    try:
        verdict = policy.verdict(arguments, circumstances)
    except InvalidArguments as error:
        return Assessment(CallStatus.INVALID, error.phrase, columns)
    columns |= verdict_columns(verdict) | {
        "destination": policy.runnable.destination(arguments),
        "unconnected_id": tool.toolset_id if policy.unconnected else None,
        "may_stand": verdict.level is Level.ASK and could_stand(policy, arguments, circumstances),
        "repeated_at": None if verdict.level is Level.ALLOW else circumstances.repeated_at,
    }
    if verdict.level is Level.DENY:
        return Assessment(CallStatus.BLOCKED, verdict.reason, columns)

    approvals = (
        [] if lacks_preview else fitting_approvals(call, policy.definition_digest, preview.digest if preview else "")
    )
    signatures = signers.counted(facts.config, call, approvals, verdict.quorums)
    needs = [need_of(quorum, signatures) for quorum in verdict.quorums]
    awaited = [need["group"] for need in needs if len(need["signed"]) < need["signatures"]]
    asked = deciders.deciders_of(facts.config, call)
    approved_by_user = any(each.stage == "user" and each.user_id in asked for each in approvals)
    if lack := awaited and lack_beside_approvers(policy, call, verdict.quorums, asked, approved=approved_by_user):
        why = joined([verdict.reason, lack])
        return Assessment(CallStatus.BLOCKED, why, columns | refused(why, policy.digest).columns)
    if lacks_preview:
        stage = CallStatus.PREVIEWING
    elif policy.unconnected or (verdict.level is not Level.ALLOW and not approved_by_user):
        stage = CallStatus.PENDING
    else:
        stage = CallStatus.AWAITING_COUNTERSIGN if awaited else CallStatus.APPROVED
    is_repeat = not tool.only_reads and bool(
        circumstances.twin_started
        or circumstances.twin_ahead
        or circumstances.twin_waiting
        or circumstances.repeated_at
    )
    return Assessment(stage, verdict.reason, columns | {"awaited": awaited, "needs": needs}, is_repeat)


def lack_beside_approvers(
    policy: ToolPolicy, call: ToolCall, quorums: Sequence[Quorum], asked: Iterable[int], *, approved: bool
) -> Phrase | None:
    """Why too few could sign a routine's call, given that whoever approves it, of those asked, cannot sign as well."""
    if not call.routine_id:
        return None
    lack = None
    for barred in [call.requesters] if approved else (call.requesters | {each} for each in asked):
        if not (lack := policy.lack_of_signers(quorums, barred)):
            break
    return lack


def refusal_of(facts: Facts, policy: ToolPolicy, call: ToolCall) -> Phrase | None:
    """Why the call cannot run, whatever its arguments."""
    if policy.refusal:
        return policy.refusal.reason
    if (call.user_id, call.credential) in facts.lapsed_clients:
        return CLIENT_LAPSED
    if call.routine_id and not deciders.terms_of(facts.config, call):
        return Phrase("The routine has been deleted, or given to another user.")
    if (picked := facts.picked_tools[call.batch_id]) is not None and policy.tool.name not in picked:
        return Phrase("The user has not picked this tool for the conversation.")
    if call.undoes_id and call.undoes and call.undoes.undone:
        return Phrase("The call that this would undo has already been undone.")
    if call.preview_of_id and not policy.tool.only_reads:
        return Phrase("This tool changes data, so it cannot be a preview.")
    return None


def refused(reason: Phrase, judged_under: str) -> Assessment:
    columns = verdict_columns(Verdict(Level.DENY, reason)) | {"judged_under": judged_under}
    return Assessment(CallStatus.BLOCKED, reason, columns)


def verdict_columns(verdict: Verdict) -> dict[str, object]:
    approvers = list(verdict.approvers)
    return {"level": verdict.level, "reason": verdict.reason, "warning": verdict.warning, "approvers": approvers}


def need_of(quorum: Quorum, signatures: dict[Seat, Approval]) -> Need:
    signed = sorted([each.user_id, each.member_id] for seat, each in signatures.items() if seat.group == quorum.group)
    return {"group": quorum.group, "signatures": quorum.signatures, "passkey": quorum.passkey, "signed": signed}


def could_stand(policy: ToolPolicy, arguments: Arguments, circumstances: Circumstances) -> bool:
    """Whether a standing approval would have spared this question, leaving a repeat aside."""
    takes_standing = policy.tool.takes_standing and circumstances.takes_standing
    if not takes_standing or permission_verdict(policy.grants).level is not Level.ASK:
        return False
    first_time = replace(circumstances, twin_started=False, twin_ahead=False, twin_waiting=False)
    return policy.weigh(arguments, first_time, standing=True).level is Level.ALLOW


def fitting_approvals(call: ToolCall, definition_digest: str, preview_digest: str) -> list[Approval]:
    """The approvals that were given to these arguments, definition and preview.

    It digests the very text that will run.
    """
    if not (approvals := [each for each in call.decisions if each.approved]):
        return []
    seen = (digest(json.loads(call.arguments)), definition_digest, preview_digest)
    return [each for each in approvals if (each.arguments_digest, each.definition_digest, each.preview_digest) == seen]
