from chatapp.conversations.models.file_parts import FilePart
from chatapp.conversations.models.file_pictures import FilePicture
from chatapp.conversations.models.last_use import LastUse
from chatapp.conversations.models.messages import LIVE, Conversation, File, Lookup, Message, Turn, TurnState, Version
from chatapp.conversations.models.search import SearchEntry
from chatapp.conversations.models.shares import Share

__all__ = [
    "LIVE",
    "Conversation",
    "File",
    "FilePart",
    "FilePicture",
    "LastUse",
    "Lookup",
    "Message",
    "SearchEntry",
    "Share",
    "Turn",
    "TurnState",
    "Version",
]
