"""The API for making a call from another client."""

import json
from typing import Annotated, Any

from ninja import Body, Router
from pydantic import Field

from agents.text import clean
from chatapp.accounts.authentication import ApiRequest
from chatapp.api.calls import for_client
from chatapp.api.schemas import Cleaned, Name, Strict
from chatapp.calls import clients
from chatapp.calls.clients import MAX_ID_CHARACTERS, MAX_NOTE_CHARACTERS, ClientRequest
from chatapp.calls.display import shapes

router = Router(tags=["tool calls"])


class NewCall(Strict):
    tool: Name
    arguments: dict[str, Any] = {}
    client_id: Annotated[str, Field(max_length=MAX_ID_CHARACTERS), Cleaned] | None = None
    note: Annotated[str, Field(max_length=MAX_NOTE_CHARACTERS), Cleaned] | None = None  # for those who decide

    def request(self, *, joins: bool) -> ClientRequest:
        raw_arguments = clean(json.dumps(self.arguments, ensure_ascii=False, separators=(",", ":")))
        return ClientRequest(self.tool, raw_arguments, self.client_id or "", (self.note or "").strip(), joins)


@router.post("/tool-calls", response=shapes.ToolCall)
def make_call(request: ApiRequest, body: Body[NewCall]) -> shapes.ToolCall:
    """Replies at once, with a call that may yet wait for people. A repeated `client_id` gives the same call."""
    return for_client(clients.submit(request.auth, body.request(joins=False)))
