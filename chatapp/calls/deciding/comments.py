"""Questions and answers between a call's user and its signers."""

from uuid import UUID

from django.utils.translation import gettext as _

from chatapp.accounts.credentials import Credential
from chatapp.accounts.models import Scope
from chatapp.calls.deciding.access import calls_of
from chatapp.calls.judging.deciders import is_approver
from chatapp.calls.models import Comment, ToolCall
from chatapp.common.errors import Conflict, Invalid, NotFound

MAX_COMMENTS = 100


def comment(credential: Credential, call_id: UUID, text: str) -> ToolCall:
    """Adds a comment to a call.

    The same words again, with none between, add nothing: they are a second click or a repeated request.
    """
    user = credential.user
    with calls_of(user, [call_id]) as locked:
        call = locked.calls[call_id]
        credential.require(Scope.CHAT if call.user_id == user.pk else Scope.APPROVE)
        if call.preview_of_id or not (call.user_id == user.pk or call.is_sent_on or is_approver(user.pk, call)):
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
