from chatapp.conversations.models.calls import (
    OPEN,
    UNSTARTED,
    WAITING,
    Approval,
    CallStatus,
    Image,
    Notification,
    Settlement,
    StandingApproval,
    ToolCall,
)
from chatapp.conversations.models.file_parts import FilePart
from chatapp.conversations.models.messages import LIVE, Conversation, File, Message, Turn, TurnState, Version
from chatapp.conversations.models.search import SearchEntry
from chatapp.conversations.models.tallies import ModelUse, ToolUse

__all__ = [
    "LIVE",
    "OPEN",
    "UNSTARTED",
    "WAITING",
    "Approval",
    "CallStatus",
    "Conversation",
    "File",
    "FilePart",
    "Image",
    "Message",
    "ModelUse",
    "Notification",
    "SearchEntry",
    "Settlement",
    "StandingApproval",
    "ToolCall",
    "ToolUse",
    "Turn",
    "TurnState",
    "Version",
]
