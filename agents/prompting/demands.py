"""What a user can demand of a response: a tool call, or JSON that fits a schema. It is asked for, and then checked."""

import json
import re
from dataclasses import dataclass

from agents.messages import Reply, ToolChoice, ToolSpec
from agents.tools.arguments import InvalidArguments, parse_arguments, parse_json
from agents.tools.schemas.schema import Schema
from agents.tools.schemas.validation import faults_in
from agents.wording import Phrase

ATTEMPTS = 3
FENCED = re.compile(r"```[a-zA-Z]*\s*\n(.*)```", re.DOTALL)


@dataclass(frozen=True)
class Unmet:
    fault: Phrase  # for the user
    correction: str  # for the model


def instructed(text: str, choice: ToolChoice, schema: Schema | None) -> str:
    """A user's message with its demands. They stay in it for good, so that the prefix never changes."""
    if choice.mode == "required":
        text += "\n\n[You must call at least one tool before you answer this message.]"
    if schema is not None:
        text += (
            "\n\n[Your final answer to this message, and to no later one, must be only JSON that satisfies this "
            f"JSON Schema: {json.dumps(schema, ensure_ascii=False)}]"
        )
    return text


def arguments_wanted(tool: ToolSpec) -> str:
    return (
        f"\n\n[The tool {tool.name} will now be called for this. What it does: {tool.description}\n"
        "Reply with only its arguments, as one JSON object that satisfies this JSON Schema: "
        f"{json.dumps(tool.parameters, ensure_ascii=False)}]"
    )


def unfenced(text: str) -> str:
    """Models put JSON in a Markdown code block even when they are told not to."""
    fenced = FENCED.fullmatch(text.strip())
    return (fenced[1] if fenced else text).strip()


def is_object(arguments: str) -> bool:
    try:
        parse_arguments(arguments)
    except InvalidArguments:
        return False
    return True


def unmet(reply: Reply, choice: ToolChoice, schema: Schema | None) -> Unmet | None:
    if choice.mode == "named" and not any(
        call.name == choice.name and is_object(call.arguments) for call in reply.calls
    ):
        fault = Phrase("The model did not call “%(tool)s”.", tool=choice.name)
        return Unmet(fault, f"[That was not a call of the tool {choice.name} with a JSON object. Make one now.]")
    if choice.mode == "required" and not reply.calls:
        return Unmet(Phrase("The model did not call a tool."), "[You did not call a tool. Call one now.]")
    if schema is None or reply.calls:
        return None
    try:
        faults = faults_in(parse_json(unfenced(reply.text)), schema)
    except InvalidArguments:
        faults = "it is not one valid JSON value with unique keys"
    if not faults:
        return None
    correction = f"[That answer does not satisfy the JSON Schema: {faults}. Answer again, with only the JSON.]"
    return Unmet(Phrase("The answer does not fit the schema: %(faults)s.", faults=faults), correction)
