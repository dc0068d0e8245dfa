"""A user's change to the arguments of a call that waits for them."""

import json
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from agents.provenance import details_in
from agents.tools.arguments import InvalidArguments, canonical, check_digits, digest, parse_arguments
from chatapp.accounts.models import User
from chatapp.calls.deciding.access import calls_of
from chatapp.calls.intake import with_found_files
from chatapp.calls.judging.assessment import Assessment, assess
from chatapp.calls.models import CallStatus, ToolCall
from chatapp.calls.transitions import LockedCalls
from chatapp.common.errors import Invalid
from chatapp.common.phrases import say


def edit(locked: LockedCalls, call: ToolCall, editor: User, wanted: dict[str, Any]) -> bool:
    """Says whether the approval may follow. An edit that repeats another call is first shown as that."""
    before, original = call.arguments_digest, call.original_arguments or call.arguments
    was_repeat = locked.judge([call], lambda facts: assess(facts, call)).is_repeat
    found = take_edit(locked, call, json.dumps(wanted))
    if call.arguments_digest == before:
        return True
    if found.stage == CallStatus.BLOCKED:
        words = _("%(reason)s The call still waits: change your edit, or deny it.")
        raise Invalid(words % {"reason": say(found.reason)})
    locked.note(call, "edited", editor.username, arguments=call.arguments, original=original)
    if found.is_repeat and not was_repeat and found.stage != CallStatus.PREVIEWING:  # which shows it again anyway
        locked.move(call, CallStatus.PENDING)
        return False
    return True


def try_edit(user: User, call_id: UUID, text: str) -> ToolCall:
    """The call as it would be with these arguments. Nothing is saved."""
    with calls_of(user, [call_id]) as locked:
        if take_edit(locked, call := locked.calls[call_id], text).stage == CallStatus.PREVIEWING:
            call.preview = None  # it is of something else
    return call


def take_edit(locked: LockedCalls, call: ToolCall, text: str) -> Assessment:
    """Gives the call these arguments, with their verdict and address. That alone does not have it saved."""
    if call.undoes_id:
        raise Invalid(_("An undo cannot be edited, or it would reverse something else. Approve it, or deny it."))
    original, seen = call.original_arguments or call.arguments, call.definition_digest
    try:
        arguments = with_found_files(locked.config, call, parse_arguments(text))
        check_digits(text)
    except InvalidArguments as error:
        raise Invalid(say(error.phrase)) from None
    if digest(arguments) != call.arguments_digest:
        call.arguments, call.arguments_digest = canonical(arguments), digest(arguments)
        call.original_arguments = "" if call.arguments_digest == digest(json.loads(original)) else original
        kept = {(detail.argument, detail.text) for detail in details_in(arguments)}
        call.traces = [trace for trace in call.traces or () if (trace[0], trace[1]) in kept] or None
    if (found := locked.judge([call], lambda facts: assess(facts, call))).stage == CallStatus.INVALID:
        raise Invalid(say(found.reason))
    vars(call).update(found.columns, definition_digest=seen)  # an approval is of the definition that its maker saw
    call.awaited = call.approvers
    return found
