"""A call's preview is a call of its own, through the same gate. This asks for it, and hands its outcome back."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from uuid import UUID

from django.utils import timezone

from agents.policy import Level
from agents.previews import MAX_CHARACTERS, Unshowable, shown_part
from agents.rules.links import InvalidLink
from agents.tools.arguments import canonical, digest
from agents.tools.results import tells_of_loss
from agents.wording import Phrase, character_limit, joined
from chatapp.calls.intake import Wanted, add_batch, batch_beside
from chatapp.calls.judging.facts import policy_of
from chatapp.calls.loading import calls_with_ids, take_in
from chatapp.calls.models import OPEN, UNSTARTED, CallStatus, Origin, Preview, ToolCall
from chatapp.calls.models.calls import NEW
from chatapp.calls.queues import Queues
from chatapp.calls.transitions import LockedCalls

MAX_SECONDS = 15  # of one preview, whatever its tool's own limit
FRESH = timedelta(seconds=MAX_SECONDS)  # a last preview may wait so long for those before it


def request(locked: LockedCalls, subjects: Sequence[ToolCall]) -> list[ToolCall]:
    """Adds a call that previews each of these, and gives those that are to be judged."""
    alike, added = defaultdict[tuple[UUID, int | None], list[ToolCall]](list), []
    for subject in subjects:
        alike[subject.batch_id, subject.tool_id].append(subject)
    for own in alike.values():
        calls = add_batch(locked, batch_beside(own[0], Origin.PREVIEW), [wanted_for(locked, each) for each in own])
        for subject, call in zip(own, calls, strict=True):
            subject.preview_call, locked.unsaved[subject.id] = call, subject
        added += calls
    return [call for call in added if call.status == NEW]


def wanted_for(locked: LockedCalls, subject: ToolCall) -> Wanted:
    policy = policy_of(locked.config, subject.user_id, subject.tool_id)
    assert policy
    assert policy.preview
    try:
        arguments = policy.preview.arguments_for({"args": json.loads(subject.arguments)})
    except InvalidLink as error:
        return Wanted(policy.preview.tool, "", bar=error.phrase, preview_of=subject)
    return Wanted(policy.preview.tool, canonical(arguments), preview_of=subject)


def deliver(locked: LockedCalls, queues: Queues) -> dict[ToolCall, datetime | None]:
    """Gives each preview that has ended to its subject. The last ones before a start go in their queue's order.

    Gives those subjects, in order, each with the time at which its preview began, unless that is too old to start on.
    """
    ended = (call.preview_of for call in locked.changed.values() if call.preview_of_id and has_ended(call))
    if not (touched := [subject for subject in ended if subject and subject.preview_call_id]):
        return {}
    subjects = [each for each in {*touched, *queues.previewing_beside(touched)} if each.status in UNSTARTED]
    if unread := {each.preview_call_id for each in subjects if each.preview_call_id} - locked.calls.keys():
        take_in(locked, calls_with_ids(unread))
    delivered, held_up = {}, set[tuple[UUID, int | None]]()
    for subject in sorted(subjects, key=lambda each: each.position):
        assert subject.preview_call_id
        call, queue = locked.calls[subject.preview_call_id], (subject.batch_id, subject.tool_id)
        if subject.status == CallStatus.APPROVED and (queue in held_up or not has_ended(call)):
            held_up.add(queue)
        elif has_ended(call):
            hand_over(locked, call, subject)
            begun = call.started_at or call.finished_at
            delivered[subject] = begun if call.finished_at and timezone.now() - call.finished_at < FRESH else None
    return delivered


def has_ended(call: ToolCall) -> bool:
    return call.status not in (NEW, *OPEN)


def hand_over(locked: LockedCalls, call: ToolCall, subject: ToolCall) -> None:
    policy = policy_of(locked.config, subject.user_id, subject.tool_id)
    show = policy.preview.show if policy and policy.preview else ()
    taken = replace(outcome_of(call, show), key=digest([subject.preview_key, show]))
    subject.preview, subject.preview_call = following(subject.preview, taken), None
    locked.note(subject, "previewed", preview=call, shown=subject.preview.digest, row=subject.fingerprint())


def outcome_of(call: ToolCall, show: Sequence[str]) -> Preview:
    too_large = Phrase("Its result is too large to show.")
    if call.status == CallStatus.BLOCKED and call.level not in ("", Level.DENY):
        return Preview(status="needs_approval", notice=call.notice)
    if call.status != CallStatus.SUCCEEDED:
        return Preview(status=call.status, notice=call.notice)
    if tells_of_loss(call.notice):
        return Preview(status="too_large", notice=too_large)
    try:
        shown = shown_part(call.result, show)
    except Unshowable as error:
        return Preview(status=CallStatus.FAILED, notice=error.phrase)
    if len(shown) > MAX_CHARACTERS:
        return Preview(status="too_large", notice=joined([too_large, character_limit(MAX_CHARACTERS)]))
    return Preview(status=CallStatus.SUCCEEDED, result=shown)


def following(old: Preview | None, new: Preview) -> Preview:
    """The preview to keep. A change is a new revision, which no approval has seen."""
    if old is None:
        return new
    if old.content == new.content:
        return old
    earlier = (old.result if old.status == CallStatus.SUCCEEDED else old.earlier) if old.key == new.key else None
    return replace(new, earlier=earlier, revision=old.revision + 1)
