"""Prints the JSON Schema of what the chat page is sent. scripts/lint checks the page's JavaScript against it."""

import json
from typing import Any

from pydantic import TypeAdapter

from chatapp.api.approvals import Inbox
from chatapp.api.calls import CheckedEdit, Context, Form
from chatapp.api.choices import Choices
from chatapp.api.shares import Recipient, Share
from chatapp.api.tables import Table
from chatapp.conversations.display.shapes import FileContent, Found, Snapshot, Summary, Update

schema: dict[str, Any] = TypeAdapter(
    CheckedEdit
    | Choices
    | Context
    | FileContent
    | Form
    | Found
    | Inbox
    | Recipient
    | Share
    | Snapshot
    | Summary
    | Table
    | Update
).json_schema()
for shape in schema["$defs"].values():
    shape["additionalProperties"] = False
    for field in shape["properties"].values():
        field.pop("title", None)  # or each would become a type of its own
print(json.dumps(schema))
