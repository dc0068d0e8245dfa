from chatapp.calls.models.approvals import Approval, AskedGroup, Notification, StandingApproval
from chatapp.calls.models.calls import (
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
from chatapp.calls.models.totals import RunningTotal, Series

__all__ = [
    "OPEN",
    "UNSTARTED",
    "WAITING",
    "Approval",
    "AskedGroup",
    "Batch",
    "CallStatus",
    "Image",
    "Notification",
    "Origin",
    "RunningTotal",
    "Series",
    "Settlement",
    "StandingApproval",
    "ToolCall",
]
