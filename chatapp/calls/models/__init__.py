from chatapp.calls.models.approvals import Approval, AskedGroup, Assertion, Comment, SharedFile, StandingApproval
from chatapp.calls.models.calls import (
    ASKING,
    OPEN,
    UNSTARTED,
    WAITING,
    Batch,
    CallStatus,
    Image,
    Origin,
    Settlement,
    ToolCall,
)
from chatapp.calls.models.notifications import Notification, Topic
from chatapp.calls.models.parts import AskedQuestion, CallFile, Need
from chatapp.calls.models.previews import Preview
from chatapp.calls.models.totals import RunningTotal, Series

__all__ = [
    "ASKING",
    "OPEN",
    "UNSTARTED",
    "WAITING",
    "Approval",
    "AskedGroup",
    "AskedQuestion",
    "Assertion",
    "Batch",
    "CallFile",
    "CallStatus",
    "Comment",
    "Image",
    "Need",
    "Notification",
    "Origin",
    "Preview",
    "RunningTotal",
    "Series",
    "Settlement",
    "SharedFile",
    "StandingApproval",
    "ToolCall",
    "Topic",
]
