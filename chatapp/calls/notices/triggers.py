"""Who is to be told of what. It is stored in the transaction that changes the calls, so a crash loses none of it."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from uuid import UUID, uuid4, uuid5

from django.dispatch import receiver
from django.utils import timezone

from agents.policy import Level
from agents.tools.arguments import digest
from chatapp.accounts.models import Group
from chatapp.audit.versions import Config
from chatapp.calls.deciding import inboxes
from chatapp.calls.judging.deciders import deciders_of
from chatapp.calls.models import WAITING, CallStatus, Comment, Notification, ToolCall, Topic
from chatapp.calls.models.notifications import REQUESTS
from chatapp.calls.transitions import Move, Saved, calls_saved
from chatapp.catalog import cached
from chatapp.db.rows import insert

GATHERING = timedelta(seconds=15)  # outcomes come one by one, and those of a batch within this time make one notice
LEFT_AT_REMINDER = 0.25  # of a call's wait


@receiver(calls_saved)
def note_triggers(saved: Saved, **others: Any) -> None:
    config, moved = saved.config, dict.fromkeys(move.call for move in saved.moves)
    wanted = [
        *(each for call in moved if call.status in WAITING for each in while_waiting(config, call)),
        *(each for call in saved.calls if call.deciders for each in for_approvers(config, call)),
        *(each for call in saved.calls if call.is_asking for each in about_question(config, call)),
        *(each for move in saved.moves for each in after_signing(config, move)),
        *(each for comment in saved.comments for each in about_comment(config, comment)),
    ]
    if not wanted:
        return
    earlier = Notification.objects.filter(call__in={each.call_id for each in wanted})
    told = set(earlier.values_list("call", "topic", "group", "user", "channel", "digest"))
    new = {(each.call_id, *audience(each), each.digest): each for each in wanted}
    rows, together = [each for key, each in new.items() if key not in told], defaultdict[object, UUID](uuid4)
    for each in rows:
        is_asking = each.topic in REQUESTS
        each.notice_id = together[audience(each)] if is_asking else uuid5(each.call.batch_id, repr(audience(each)))
    insert(rows)
    inboxes.recount({each.user_id for each in rows if each.user_id and each.channel == "page"})


def audience(each: Notification) -> tuple[str, int | None, int | None, str]:
    return str(each.topic), each.group_id, each.user_id, each.channel


def while_waiting(config: Config, call: ToolCall) -> Iterator[Notification]:
    reminder = partial(Notification, call=call, topic=Topic.REMINDER, digest=stage_of(call), due_at=reminder_time(call))
    if call.status == CallStatus.PENDING:
        if not call.deciders and wants_emails(config, call.user_id):
            yield reminder(user_id=call.user_id, channel="email")
        return
    askings = sum(each.stage == "user" for each in call.decisions)
    for need in call.needs if call.level != Level.DENY else ():
        if need["group"] not in call.awaited or not (group := cached.groups_by_name(config).get(need["group"])):
            continue
        # A signature can lapse, and the group is then asked in a new round.
        rounds = sum(each.group_id == group.pk for each in call.decisions) // need["signatures"]
        for channel in group.channels:
            yield Notification(
                call=call, group_id=group.pk, channel=channel, digest=digest([call.digest, rounds + askings - 1])
            )
            yield reminder(group_id=group.pk, channel=channel)


def for_approvers(config: Config, call: ToolCall) -> Iterator[Notification]:
    if not (waits_for_approvers(call) and (group := cached.groups_by_name(config).get(call.deciders))):
        return
    for channel in group.channels:
        notification = partial(Notification, call=call, group_id=group.pk, channel=channel, digest=stage_of(call))
        yield notification(topic=Topic.TO_DECIDE)
        if not call.is_asking:
            yield notification(topic=Topic.REMINDER, due_at=reminder_time(call))


def about_question(config: Config, call: ToolCall) -> Iterator[Notification]:
    """A mail about an open question. It is due after a pause, so that a user who is there to answer gets none."""
    if not call.deciders and wants_emails(config, call.user_id):
        notification = partial(Notification, call=call, user_id=call.user_id, channel="email", digest=stage_of(call))
        yield notification(topic=Topic.TO_DECIDE, due_at=timezone.now() + GATHERING)


def waits_for_approvers(call: ToolCall) -> bool:
    return bool(call.deciders) and (call.status == CallStatus.PENDING or call.is_asking)


def stage_of(call: ToolCall) -> str:
    """Names one wait. A call that goes back and comes again has another."""
    return digest([call.status, call.expires_at.timestamp()])


def reminder_time(call: ToolCall) -> datetime:
    return call.expires_at - (call.expires_at - call.asked_at) * LEFT_AT_REMINDER


def after_signing(config: Config, move: Move) -> Iterator[Notification]:
    call, previous, status = move
    signatures = [each for each in call.decisions if each.approved and each.stage == "countersign"]
    if not (signatures or previous == CallStatus.AWAITING_COUNTERSIGN):
        return
    soon = partial(Notification, call=call, digest=digest([call.digest, status]), due_at=timezone.now() + GATHERING)
    is_decided = previous == CallStatus.AWAITING_COUNTERSIGN and status not in (previous, CallStatus.CANCELLED)
    is_sent_back = status == CallStatus.PENDING and previous == CallStatus.APPROVED
    for user_id in askers_of(config, call) if is_decided or is_sent_back else ():
        if wants_emails(config, user_id):
            yield soon(topic=Topic.DECIDED, user_id=user_id, channel="email")
    for each in signatures if status in (CallStatus.FAILED, CallStatus.UNKNOWN) else ():
        group, failed = cached.groups(config).get(each.group_id or 0, Group()), partial(soon, topic=Topic.FAILED)
        yield failed(user_id=each.user_id, channel="page", due_at=None)
        if wants_emails(config, each.user_id) or (group.notify_by_email and cached.user(config, each.user_id).email):
            yield failed(user_id=each.user_id, channel="email")
        if group.webhook_url:
            yield failed(group_id=group.pk, channel="webhook")


def about_comment(config: Config, comment: Comment) -> Iterator[Notification]:
    call, due_at = comment.call, timezone.now() + GATHERING
    for user_id in {*askers_of(config, call), *(each.user_id for each in call.thread)} - {comment.user_id}:
        if wants_emails(config, user_id):
            occasion = digest(call.comment_count)
            yield Notification(
                call=call, topic=Topic.COMMENT, user_id=user_id, channel="email", digest=occasion, due_at=due_at
            )


def askers_of(config: Config, call: ToolCall) -> set[int]:
    """Its user and, while they are among its routine's approvers, whoever has sent it to its signers."""
    return {call.user_id, *(call.requesters & deciders_of(config, call))}


def wants_emails(config: Config, user_id: int) -> bool:
    user = cached.user(config, user_id)
    return user.wants_emails and bool(user.email)


def still_holds(each: Notification) -> bool:
    """Whether there is still anything to tell."""
    call = each.call
    if each.user and not each.user.is_active:
        return False
    if each.topic not in REQUESTS:
        return True
    if each.topic == Topic.TO_DECIDE and each.user:
        return call.is_asking and not call.deciders and each.digest == stage_of(call)
    if each.topic == Topic.TO_DECIDE or waits_for_approvers(call):
        return each.digest == stage_of(call) and each.group is not None and each.group.name == call.deciders
    if each.group and not (call.status == CallStatus.AWAITING_COUNTERSIGN and each.group.name in call.awaited):
        return False
    return each.topic == Topic.ASKED or each.digest == stage_of(call)
