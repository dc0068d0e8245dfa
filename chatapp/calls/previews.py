"""A call's preview is a call of its own, through the same gate. This asks for it, and hands its outcome back."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from uuid import UUID

from agents.policy import Level
from agents.previews import MAX_CHARACTERS, Unshowable, shown_part
from agents.rules.links import InvalidLink
from agents.tools.arguments import canonical
from agents.wording import Phrase
from chatapp.calls.intake import Wanted, add_batch, batch_beside
from chatapp.calls.judging.facts import policy_of
from chatapp.calls.models import OPEN, UNSTARTED, CallStatus, Origin, Preview, ToolCall
from chatapp.calls.models.calls import NEW
from chatapp.calls.transitions import LockedCalls

MAX_SECONDS = 15  # of one preview, whatever its tool's own limit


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


def deliver(locked: LockedCalls) -> list[ToolCall]:
    """Gives each preview that has ended to its subject, and gives those subjects, in order."""
    subjects = []
    for call in list(locked.changed.values()):
        subject = call.preview_of if call.preview_of_id and call.status not in (NEW, *OPEN) else None
        if subject and subject.preview_call_id == call.id and subject.status in UNSTARTED:
            policy = policy_of(locked.config, subject.user_id, subject.tool_id)
            show = policy.preview.show if policy and policy.preview else ()
            subject.preview = following(subject.preview, replace(outcome_of(call, show), key=subject.preview_key))
            subject.preview_call = None
            locked.note(subject, "previewed", preview=call, shown=subject.preview.digest, row=subject.fingerprint())
            subjects.append(subject)
    return sorted(subjects, key=lambda subject: subject.position)


def outcome_of(call: ToolCall, show: Sequence[str]) -> Preview:
    too_large = Preview(status="too_large", notice=Phrase("Its result is too large to show."))
    if call.status == CallStatus.BLOCKED and call.level not in ("", Level.DENY):
        return Preview(status="needs_approval", notice=call.notice)
    if call.status != CallStatus.SUCCEEDED:
        return Preview(status=call.status, notice=call.notice)
    if call.notice:  # it was cut off
        return too_large
    try:
        shown = shown_part(call.result, show)
    except Unshowable as error:
        return Preview(status=CallStatus.FAILED, notice=error.phrase)
    return Preview(status=CallStatus.SUCCEEDED, result=shown) if len(shown) <= MAX_CHARACTERS else too_large


def following(old: Preview | None, new: Preview) -> Preview:
    """The preview to keep. A change is a new revision, which no approval has seen."""
    if old is None:
        return new
    if old.content == new.content:
        return old
    earlier = (old.result if old.status == CallStatus.SUCCEEDED else old.earlier) if old.key == new.key else None
    return replace(new, earlier=earlier, revision=old.revision + 1)
