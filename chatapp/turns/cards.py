"""Keeps the cards of waiting calls true when something about them changes. It lets nothing run: that is the gate's."""

from dataclasses import replace
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models.signals import m2m_changed, post_delete, post_save
from django.dispatch import receiver

from agents.policy import Level
from agents.tools.arguments import InvalidArguments
from agents.wording import Phrase, joined
from chatapp.accounts.models import Group, User
from chatapp.audit import chain
from chatapp.catalog.models import Connection, Provider, Settings, Tool, Toolset
from chatapp.catalog.models.tools import tools_saved
from chatapp.conversations.changes import Change, change_each
from chatapp.conversations.models import WAITING, CallStatus, StandingApproval, ToolCall
from chatapp.permissions.models import Permission, Rule
from chatapp.turns import gate
from chatapp.turns.claims import leave_to_sweep
from chatapp.turns.judging import candidates

ALREADY_WAITING = Phrase("This call was already waiting, so it still needs your decision.")


def refresh(change: Change, call: ToolCall) -> None:
    """Neither ends nor releases a call, since an administrator may be halfway through a change.

    One that nobody need sign any more goes back to its user, as does one whose tool has been redefined.
    """
    before, digest, stage = face(call), call.digest, CallStatus(call.status)
    try:
        verdict = gate.assess(call, change.conversation.user)
    except InvalidArguments as error:
        change.end_unrun(call, CallStatus.INVALID, error.phrase)
        return
    if verdict.level is Level.DENY:
        gate.adopt(call, replace(verdict, warning=True, approvers=tuple(call.approvers)))
    else:
        gate.adopt(call, verdict)
        if verdict.level is Level.ALLOW and not call.unconnected:
            call.reason = joined([verdict.reason, ALREADY_WAITING])
        if gate.lacking(call, change.conversation.user) is not CallStatus.AWAITING_COUNTERSIGN:
            stage = CallStatus.PENDING
    if face(call) != before or stage != call.status:
        gate.enter(change, call, stage if call.digest == digest else CallStatus.PENDING)


def face(call: ToolCall) -> tuple[object, ...]:
    return (
        call.digest,
        call.level,
        call.reason,
        call.title,
        call.may_stand,
        call.approvers,
        call.awaited,
        call.unconnected_id,
    )


def refresh_stale(change: Change) -> None:
    """Judges the conversation's waiting calls again, after a change of policy."""
    chain.lock()
    stale = [call for call in change.open_calls() if call.status in WAITING and call.stale]
    ToolCall.objects.filter(pk__in=[call.pk for call in stale]).update(stale=False)
    for call in stale:
        call.stale = False
        refresh(change, call)
        change.signers.update(*candidates(call.awaited, call.user).values())  # someone may have joined a group
    leave_to_sweep(change)


def refresh_others(change: Change, calls: list[ToolCall]) -> None:
    """What one call does can make another a repeat, or take it past a total."""
    tools = {call.tool_id for call in calls}
    for other in change.open_calls():
        if other.status in WAITING and other.tool_id in tools and other not in calls:
            refresh(change, other)


@receiver([post_save, post_delete], sender=Permission)
@receiver([post_save, post_delete], sender=Rule)
@receiver([post_save, post_delete], sender=Group)
@receiver([post_save, post_delete], sender=Connection)
@receiver(post_save, sender=Settings)
@receiver(post_save, sender=Toolset)
@receiver(post_save, sender=User)
@receiver(post_delete, sender=Tool)
@receiver(m2m_changed, sender=User.groups.through)
def policy_changed(update_fields: frozenset[str] | None = None, **_: Any) -> None:
    """The sweep judges them again, once, however many changes one file or form makes."""
    if update_fields != frozenset({"last_login"}):
        with transaction.atomic():
            chain.lock()  # as each writer of a call does first
            ToolCall.objects.filter(status__in=WAITING, stale=False).update(stale=True)


@receiver(tools_saved)
def each_saved(created: list[Tool], changed: list[Tool], **_: Any) -> None:
    for tool in created + changed:
        tool_saved(tool, tool in created)


def tool_saved(instance: Tool, created: bool = False) -> None:
    if created:  # one that was deleted and comes back must not start its totals afresh
        ToolCall.objects.filter(name=instance.name, tool=None).exclude(started_at=None).update(tool=instance)
    StandingApproval.objects.filter(tool=instance).exclude(definition_digest=instance.definition_digest).delete()
    # Afterwards, since the record's lock is held by now, and a conversation's must be taken before it.
    transaction.on_commit(partial(refresh_calls_of, instance))


def refresh_calls_of(tool: Tool) -> None:
    def refresh_in(change: Change) -> None:
        for call in change.open_calls():
            if call.status in WAITING and call.tool == tool:
                refresh(change, call)
        leave_to_sweep(change)

    waiting = ToolCall.objects.filter(tool=tool, status__in=WAITING).order_by()
    change_each(waiting.values_list("conversation", flat=True), refresh_in)


@receiver(post_save, sender=Provider)
def provider_saved(instance: Provider, **_: Any) -> None:
    for tool in Tool.objects.filter(toolset__provider=instance):
        tool_saved(tool)
