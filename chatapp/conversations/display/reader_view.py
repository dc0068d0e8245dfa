"""A conversation as it is sent to a reader: someone who may read it, and is not its user.

They are not given how its user keeps it, the feedback that went to reviewers, a provider's errors, or any way to act.
"""

from typing import Any, TypeVar, cast

from django.utils.translation import gettext as _

from chatapp.accounts.models import User
from chatapp.calls.display.shapes import Question, ToolCall
from chatapp.conversations.display import shapes
from chatapp.conversations.models import Conversation

S = TypeVar("S", bound=shapes.Summary)


def sharer(conversation: Conversation, user: User) -> str | None:
    """The username of the conversation's user, unless that is this one."""
    return None if conversation.user_id == user.pk else conversation.user.username


def summary(shown: S, owner: str) -> S:
    return cast(S, {**shown, "pinned": False, "archived": False, "shared_by": owner})


def snapshot(shown: shapes.Snapshot, owner: str) -> shapes.Snapshot:
    return {**summary(shown, owner), "tools": [], "messages": [message(each, owner) for each in shown["messages"]]}


def message(shown: shapes.Message, owner: str) -> shapes.Message:
    return shown | {
        "rating": 0,
        "comment": "",
        "error_detail": None,
        "notice": delay_notice() if shown["notice"] and shown["status"] == "streaming" else shown["notice"],
        "tool_calls": [call(each, owner) for each in shown["tool_calls"]],
    }


def call(shown: ToolCall, owner: str) -> ToolCall:
    undo = call(shown["undo"], owner) if shown["undo"] else None
    questions: list[Question] = [{**each, "url": None} for each in shown["questions"]]  # a link can sign its user in
    shown = {**shown, "questions": questions}
    return shown | {"shared_by": owner, "may_undo": False, "may_stand": False, "connect": None, "undo": undo}


def event(sent: dict[str, Any], owner: str) -> dict[str, Any]:
    if sent["type"] == "update":
        return sent | {
            "heading": summary(sent["heading"], owner) | {"tools": []},
            "messages": [message(each, owner) for each in sent["messages"]],
            "tool_calls": [call(each, owner) for each in sent["tool_calls"]],
        }
    return sent | {"notice": delay_notice()} if sent.get("notice") else sent


def delay_notice() -> str:
    """What a reader sees in place of a streaming reply's own notice, which is in its user's language."""
    return _("The reply is delayed.")
