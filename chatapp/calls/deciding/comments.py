"""Questions and answers between a call's user and its signers."""

from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from django.utils.translation import gettext as _

from chatapp.accounts.credentials import Credential
from chatapp.accounts.models import Scope, User
from chatapp.audit.versions import Config
from chatapp.calls.deciding.access import calls_of, concerning, has_reached
from chatapp.calls.loading import load_decisions
from chatapp.calls.models import Comment, ToolCall
from chatapp.common.errors import Conflict, Invalid, NotFound

MAX_COMMENTS = 100
ALL_ROWS = "@all "  # the page begins a comment with this if it is about all of a batch's calls of one tool


def comment(credential: Credential, call_id: UUID, text: str) -> ToolCall:
    """Adds a comment to a call.

    The same words again, with none between, add nothing: they are a second click or a repeated request.
    """
    user = credential.user
    with calls_of(user, [call_id]) as locked:
        call = locked.calls[call_id]
        credential.require(Scope.CHAT if call.user_id == user.pk else Scope.APPROVE)
        if call.preview_of_id or not has_reached(user, call):
            raise NotFound
        if not (text := text.strip()):
            raise Invalid(_("The comment is empty."))
        if call.thread and (call.thread[-1].user_id, call.thread[-1].text) == (user.pk, text):
            return call
        if call.comment_count >= MAX_COMMENTS:
            raise Conflict(_("A call holds at most %(limit)s comments.") % {"limit": MAX_COMMENTS})
        call.thread.append(new := Comment(call=call, user=user, text=text))
        call.comment_count += 1
        locked.comments.append(new)
        locked.note(call, "commented", user.username, credential=str(credential), text=text, row=call.fingerprint())
        return call


def from_other_rows(config: Config, reader: User, listed: Sequence[ToolCall]) -> dict[UUID, list[Comment]]:
    """The comments about all rows that are stored on a row which is not listed, by the id of the first one that is."""
    firsts = {(call.batch_id, call.name): call.id for call in reversed(listed)}
    commented = ToolCall.objects.filter(batch__in={batch for batch, _name in firsts}, comment_count__gt=0)
    found = defaultdict[UUID, list[Comment]](list)
    if others := set(commented.values_list("pk", flat=True)) - {call.id for call in listed}:
        for call in load_decisions(config, list(concerning(reader, others))):
            if (first := firsts.get((call.batch_id, call.name))) and has_reached(reader, call):
                found[first] += [each for each in call.thread if each.text.startswith(ALL_ROWS)]
    return found
