"""Works out how to get what a prompt wants from one model, given what that model takes."""

from dataclasses import dataclass, replace

from agents.messages import Message, Prompt, ToolChoice, ToolSpec
from agents.prompting import demands, history
from agents.providers.facts import JsonMode
from agents.providers.models import Model
from agents.tools.schemas.adapting import alias, plain_schema
from agents.tools.schemas.schema import Schema


@dataclass(frozen=True)
class Request:
    """A prompt as fitted to one model. It holds only what the model takes, so a dialect has just to spell it."""

    system: str
    messages: list[Message]
    tools: list[ToolSpec]
    choice: ToolChoice
    json_mode: JsonMode
    schema: Schema | None
    prefix: str
    real_names: dict[str, str]  # by the name that the model is given
    text_is_call_of: str  # the response's text is this tool's arguments


def plan(model: Model, prompt: Prompt) -> Request:
    facts, choice, messages = model.facts, prompt.choice, prompt.messages
    offered = {alias(tool.name, facts): tool for tool in prompt.tools} if facts.tools else {}
    tools = [ToolSpec(name, tool.description, plain_schema(tool.parameters)) for name, tool in offered.items()]
    schema, text_is_call_of = None if choice.forced else prompt.answer_schema, ""

    if choice.mode == "named" and not model.takes("named"):
        wanted = next(tool for tool in tools if tool.name == alias(choice.name, facts))
        messages = with_instruction(messages, demands.arguments_wanted(wanted))
        choice, schema, text_is_call_of = ToolChoice("none"), wanted.parameters, choice.name
    json_mode = facts.json_mode if schema is not None and schema.get("type") == "object" else "none"
    if json_mode != "none" and tools and not facts.json_with_tools:
        # The model has its tools until it has answered wrongly. Then the answer's form matters more.
        tools, json_mode = ([], json_mode) if choice.mode == "none" or messages[-1].correction else (tools, "none")
    if choice.mode == "none" and not model.takes("none"):
        tools = []
    if not tools or not model.takes(choice.mode):
        choice = ToolChoice()

    sent = history.sendable(
        messages, model, prompt.news, calls_as_text=not facts.tools or (facts.calls_need_tools and not tools)
    )
    sent, prefix = history.unseal_moved(sent, [prompt.system, [vars(tool) for tool in tools]])
    choice = replace(choice, name=choice.name and alias(choice.name, facts))
    real_names = {name: tool.name for name, tool in offered.items()}
    return Request(prompt.system, sent, tools, choice, json_mode, schema, prefix, real_names, text_is_call_of)


def with_instruction(messages: list[Message], instruction: str) -> list[Message]:
    *earlier, last = messages
    if last.role == "user":
        return [*earlier, replace(last, text=last.text + instruction)]
    return [*messages, Message("user", instruction.strip())]
