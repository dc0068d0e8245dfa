"""Stands between a model's wish and a tool. `start` is the only way to a running call."""

import json
from collections import defaultdict
from dataclasses import replace
from datetime import timedelta

from django.db.models import F, QuerySet
from django.utils import timezone

from agents.policy import Level, Verdict, permission_verdict
from agents.signatures import assign
from agents.text import shorten
from agents.tools.arguments import InvalidArguments, canonical, digest, parse_arguments
from agents.tools.execution import Job, error_result
from agents.wording import Phrase
from chatapp.accounts.models import User
from chatapp.audit import chain
from chatapp.catalog.connections import lacks_connection
from chatapp.catalog.models import Settings, Tool
from chatapp.catalog.runnable import runnable
from chatapp.catalog.secrets import all_secrets
from chatapp.conversations.changes import Change
from chatapp.conversations.models import UNSTARTED, Approval, CallStatus, ToolCall
from chatapp.turns import notifying
from chatapp.turns.judging import Circumstances, Judge, as_tool_user, rules_of

EXPIRED = Phrase("The call was not decided in time, and has expired.")


def admit(change: Change, call: ToolCall, *, cut_off: bool, bar: Phrase | None) -> None:
    """Gives a new call its first status. One that cannot run ends here, and bothers nobody."""
    call.tool = Tool.objects.select_related("toolset").filter(name=call.name).first()
    call.title, fault = call.name, None
    try:
        if cut_off and not call.written.strip():
            raise InvalidArguments(Phrase("The arguments are missing."))
        arguments = parse_arguments(call.written)
        call.arguments, call.arguments_digest = canonical(arguments), digest(arguments)
    except InvalidArguments as error:
        fault = Phrase("The call was cut off by the model's output cap.") if cut_off else error.phrase
    if bar:
        change.end_unrun(call, CallStatus.BLOCKED, bar)
    elif fault:
        change.end_unrun(call, CallStatus.INVALID, fault)
    elif not call.tool:
        change.end_unrun(call, CallStatus.INVALID, no_such_tool(call))
    else:
        advance(change, call)


def advance(change: Change, call: ToolCall) -> None:
    """Takes a call to the first stage that it lacks, or to `approved`."""
    if stage := next_stage(change, call):
        enter(change, call, stage)


def start(change: Change, call: ToolCall) -> Job | None:
    """Judges an approved call afresh. If it may run, it is stored as running, and is never started again."""
    if call.expires_at <= timezone.now():
        change.end_unrun(call, CallStatus.EXPIRED, EXPIRED)
        return None
    chain.lock()  # calls that race for a total take turns
    if (stage := next_stage(change, call)) is not CallStatus.APPROVED:
        if stage:
            enter(change, call, stage)
        return None
    call.started_at = timezone.now()
    change.move(call, CallStatus.RUNNING)
    return job_for(call, change.conversation.user)


def next_stage(change: Change, call: ToolCall) -> CallStatus | None:
    """What the verdict, as things stand, needs beyond the stored approvals. With None, the call has been ended."""
    user = change.conversation.user
    try:
        verdict = assess(call, user)
    except InvalidArguments as error:
        change.end_unrun(call, CallStatus.INVALID, error.phrase)
        return None
    adopt(call, verdict)
    if verdict.level is Level.DENY:
        block(change, call, verdict)
        return None
    return lacking(call, user)


def lacking(call: ToolCall, user: User) -> CallStatus:
    """The first stage of the call's verdict that no stored approval covers."""
    call.awaited = sorted(set(call.approvers) - signatures(call, user).keys())
    own = fitting_approvals(call).filter(user=user, stage="user")
    if call.unconnected or (call.level != Level.ALLOW and not own.exists()):
        return CallStatus.PENDING
    return CallStatus.AWAITING_COUNTERSIGN if call.awaited else CallStatus.APPROVED


def fitting_approvals(call: ToolCall) -> QuerySet[Approval]:
    """The digest is taken from the very text that will run, not from the column that describes it."""
    arguments_digest = digest(json.loads(call.arguments))
    return call.approvals.filter(
        approved=True, arguments_digest=arguments_digest, definition_digest=call.definition_digest
    )


def signatures(call: ToolCall, user: User) -> dict[str, int]:
    """The signatures that count now: for each group that has one, its signer. Nobody counts for two groups."""
    valid = fitting_approvals(call).filter(
        group__name__in=call.approvers, user__is_active=True, user__groups=F("group")
    )
    signed = defaultdict[str, list[int]](list)
    for group, signer in valid.exclude(user=user).values_list("group__name", "user"):
        signed[group].append(signer)
    return assign(signed)


def adopt(call: ToolCall, verdict: Verdict) -> None:
    call.level, call.reason, call.warning = verdict.level, verdict.reason, verdict.warning
    call.approvers = list(verdict.approvers)


def enter(change: Change, call: ToolCall, stage: CallStatus) -> None:
    """Each stage has the whole time for its decision."""
    if call._state.adding or stage != call.status:
        call.asked_at = timezone.now()
        call.expires_at = call.asked_at + timedelta(hours=Settings.objects.get().approval_hours)
    change.move(call, stage)
    notifying.ask_signers(call)


def block(change: Change, call: ToolCall, verdict: Verdict) -> None:
    """To the model, a tool that it was never offered is the same as one that does not exist."""
    call.result = error_result("blocked", verdict.reason if call.definition_digest else no_such_tool(call))
    call.notice = verdict.reason
    change.move(call, CallStatus.BLOCKED)


def assess(call: ToolCall, user: User) -> Verdict:
    """The verdict as things stand. Also copies to the call what its card shows of the tool."""
    if not (tool := call.tool):
        return Verdict(Level.DENY, Phrase("An administrator has removed this tool."))
    judge = Judge(user, tool, rules_of(tool))
    if refusal := judge.refusal():
        return refusal
    if (picked := call.conversation.tools) is not None and tool.name not in picked:
        return Verdict(Level.DENY, Phrase("The user has not picked this tool for the conversation."))
    call.redefined = call.redefined or call.definition_digest not in ("", tool.definition_digest)
    call.definition_digest, call.title = tool.definition_digest, tool.label
    call.read_only, call.trusted = tool.only_reads, tool.trusted
    arguments, circumstances = json.loads(call.arguments), circumstances_of(call)
    verdict = judge.verdict(arguments, circumstances)
    call.destination = judge.runnable.destination(arguments)
    call.unconnected = tool.toolset if lacks_connection(tool.toolset, user.username) else None
    # It is offered only where it would have spared this question, leaving a repeat aside.
    call.may_stand = (
        tool.takes_standing
        and verdict.level is Level.ASK
        and judge.weigh(arguments, replace(circumstances, twin_started=False, twin_ahead=False), standing=True).level
        is Level.ALLOW
        and permission_verdict(judge.grants).level is Level.ASK
    )
    return verdict


def circumstances_of(call: ToolCall) -> Circumstances:
    twins = call.conversation.calls.filter(tool=call.tool, arguments_digest=call.arguments_digest).exclude(pk=call.pk)
    ahead = twins.filter(message=call.message, status__in=UNSTARTED)
    if not call.original_arguments:  # an edit can make a twin of a later call too
        ahead = ahead.filter(position__lt=call.position)
    return Circumstances(
        call.conversation, call.message.untrusted_source, twins.exclude(started_at=None).exists(), ahead.exists()
    )


def no_such_tool(call: ToolCall) -> Phrase:
    return Phrase("No tool named “%(name)s” is available.", name=shorten(call.name, 100))


def job_for(call: ToolCall, user: User) -> Job:
    assert call.tool
    tool = runnable(call.tool, person := as_tool_user(user))
    return Job(
        call_id=str(call.id),
        tool=tool,
        arguments=json.loads(call.arguments),
        user=person,
        read_only=call.read_only,
        timeout_seconds=call.tool.timeout_seconds,
        max_result_bytes=call.tool.max_result_bytes,
        secrets=[*tool.secrets(), *all_secrets(user)],
    )
