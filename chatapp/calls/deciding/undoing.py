"""Undo: a new call, of the tool that a finished call's tool names as its reverse. It always asks."""

import json
from uuid import UUID

from django.utils.translation import gettext as _

from agents.previews import value_of
from agents.rules.links import InvalidLink
from agents.tools.arguments import canonical
from chatapp.accounts.models import User
from chatapp.calls import gate
from chatapp.calls.deciding.access import calls_of
from chatapp.calls.display.arguments import call_summary
from chatapp.calls.execution import files
from chatapp.calls.intake import Wanted, add_batch, batch_beside
from chatapp.calls.judging.facts import policy_of
from chatapp.calls.models import CallStatus, Origin, ToolCall
from chatapp.calls.models.calls import NEW
from chatapp.calls.transitions import LockedCalls
from chatapp.common.errors import Conflict, Invalid
from chatapp.common.phrases import say

MAX_ATTEMPTS = 20


def undo(user: User, call_id: UUID) -> ToolCall:
    with calls_of(user, [call_id]) as locked:
        call = locked.calls[call_id]
        check_undoable(call, user)
        wanted, context = wanted_for(locked, call), _("Undo: %(call)s") % {"call": call_summary(call)}
        [call.undo] = new = add_batch(locked, batch_beside(call, Origin.UNDO, context), [wanted])
        locked.note(call, "undo_asked", user.username, undo=new[0])
        gate.advance(locked, [each for each in new if each.status == NEW])
    return new[0]


def check_undoable(call: ToolCall, user: User) -> None:
    if call.user_id != user.pk:
        raise Conflict(_("Only a call's own user can undo it."))
    if call.undoes_id or call.preview_of_id:
        raise Conflict(_("An undo or a preview cannot be undone. Ask for the action again."))
    if call.status != CallStatus.SUCCEEDED:
        raise Conflict(_("Only a call that has succeeded can be undone."))
    if call.undone:
        raise Conflict(_("This call has already been undone."))
    if call.undo and not call.undo.had_no_effect:
        raise Conflict(
            _("Its undo has been asked for already: %(status)s.") % {"status": call.undo.get_status_display()}
        )
    if ToolCall.objects.filter(undoes=call).count() >= MAX_ATTEMPTS:
        words = _("This call's undo has been tried %(limit)s times. Reverse it in the system itself.")
        raise Conflict(words % {"limit": MAX_ATTEMPTS})


def wanted_for(locked: LockedCalls, call: ToolCall) -> Wanted:
    policy = policy_of(locked.config, call.user_id, call.tool_id)
    if not (link := policy.tool.link("undo") if policy else None):
        raise Conflict(_("This tool names no undo. An administrator can give it one."))
    result = {} if (text := files.result_text(call)) is None else {"result": value_of(text)}
    try:
        arguments = link.arguments_for({"args": json.loads(call.arguments), **result})
    except InvalidLink as error:
        if not result:
            raise Invalid(_("This call's result is too long for its undo. Reverse it in the system itself.")) from None
        words = _("The undo does not fit this call. %(cause)s An administrator can correct it.")
        raise Invalid(words % {"cause": say(error.phrase)}) from None
    return Wanted(link.tool, canonical(arguments), undoes=call)
