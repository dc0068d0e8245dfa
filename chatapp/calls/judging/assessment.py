"""The verdict on one call as things stand, and the first stage that its approvals do not cover."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from agents.policy import Level, Verdict, permission_verdict
from agents.signatures import counted_signatures
from agents.tools.arguments import InvalidArguments, digest
from agents.tools.base import Arguments
from agents.wording import Phrase
from chatapp.audit.versions import Config
from chatapp.calls.judging.facts import Facts
from chatapp.calls.judging.policies import Circumstances, ToolPolicy, signers
from chatapp.calls.models import Approval, CallStatus, ToolCall
from chatapp.catalog import cached

NO_POLICY = "none"  # what a call is judged under once its tool has been removed


@dataclass(frozen=True)
class Assessment:
    stage: CallStatus  # pending, awaiting_countersign or approved; or blocked or invalid, if it cannot run
    reason: Phrase
    columns: dict[str, object] = field(default_factory=dict)  # of the call: what its card should show
    is_repeat: bool = False


def assess(facts: Facts, call: ToolCall) -> Assessment:
    """Changes nothing."""
    if not (policy := facts.policy(call)):
        return refused(Phrase("An administrator has removed this tool."), NO_POLICY)
    if policy.refusal:
        return refused(policy.refusal.reason, policy.digest)
    if (picked := facts.picked_tools[call.batch_id]) is not None and policy.tool.name not in picked:
        return refused(Phrase("The user has not picked this tool for the conversation."), policy.digest)

    tool, arguments, circumstances = policy.tool, json.loads(call.arguments), facts.circumstances(call)
    columns: dict[str, object] = {
        "judged_under": policy.digest,
        "definition_digest": policy.definition_digest,
        "redefined": call.redefined or call.definition_digest not in ("", policy.definition_digest),
        "title": tool.label,
        "read_only": tool.only_reads,
        "trusted": tool.trusted,
    }
    try:
        verdict = policy.verdict(arguments, circumstances)
    except InvalidArguments as error:
        return Assessment(CallStatus.INVALID, error.phrase, columns)
    columns |= verdict_columns(verdict) | {
        "destination": policy.runnable.destination(arguments),
        "unconnected_id": tool.toolset_id if policy.unconnected else None,
        "may_stand": verdict.level is Level.ASK and could_stand(policy, arguments, circumstances),
    }
    if verdict.level is Level.DENY:
        return Assessment(CallStatus.BLOCKED, verdict.reason, columns)

    approvals = fitting_approvals(call, policy.definition_digest)
    awaited = sorted(set(verdict.approvers) - signatures(facts.config, call, approvals, verdict.approvers).keys())
    approved_by_user = any(each.stage == "user" and each.user_id == call.user_id for each in approvals)
    if policy.unconnected or (verdict.level is not Level.ALLOW and not approved_by_user):
        stage = CallStatus.PENDING
    else:
        stage = CallStatus.AWAITING_COUNTERSIGN if awaited else CallStatus.APPROVED
    is_repeat = not tool.only_reads and (circumstances.twin_started or circumstances.twin_ahead)
    return Assessment(stage, verdict.reason, columns | {"awaited": awaited}, is_repeat)


def refused(reason: Phrase, judged_under: str) -> Assessment:
    columns = verdict_columns(Verdict(Level.DENY, reason)) | {"judged_under": judged_under}
    return Assessment(CallStatus.BLOCKED, reason, columns)


def verdict_columns(verdict: Verdict) -> dict[str, object]:
    approvers = list(verdict.approvers)
    return {"level": verdict.level, "reason": verdict.reason, "warning": verdict.warning, "approvers": approvers}


def could_stand(policy: ToolPolicy, arguments: Arguments, circumstances: Circumstances) -> bool:
    """Whether a standing approval would have spared this question, leaving a repeat aside."""
    if not policy.tool.takes_standing or permission_verdict(policy.grants).level is not Level.ASK:
        return False
    first_time = replace(circumstances, twin_started=False, twin_ahead=False)
    return policy.weigh(arguments, first_time, standing=True).level is Level.ALLOW


def fitting_approvals(call: ToolCall, definition_digest: str) -> list[Approval]:
    """Those given to these arguments and this definition. It digests the very text that will run, not its column."""
    if not (approvals := [each for each in call.decisions if each.approved]):
        return []
    digests = (digest(json.loads(call.arguments)), definition_digest)
    return [each for each in approvals if (each.arguments_digest, each.definition_digest) == digests]


def signatures(config: Config, call: ToolCall, approvals: list[Approval], groups: Collection[str]) -> dict[str, int]:
    """The signatures that count now: for each of the groups that has one, its signer."""
    ids = {name: group.pk for name in groups if (group := cached.groups_by_name(config).get(name))}
    signed = {name: [each.user_id for each in approvals if each.group_id == pk] for name, pk in ids.items()}
    return counted_signatures(signed, {name: signers(config, name, call.user_id) for name in ids})
