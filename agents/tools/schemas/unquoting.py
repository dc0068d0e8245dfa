"""Some hosts of open models quote every argument: "12", "true", "[1, 2]". This gives such a value its own type."""

from contextlib import suppress
from typing import Any

from agents.tools.arguments import InvalidArguments, check_digits, normalise, parse_json
from agents.tools.base import Arguments
from agents.tools.schemas.file_arguments import is_file
from agents.tools.schemas.schema import Schema, item_schemas, member_schemas, type_of, types_allowed
from agents.tools.schemas.validation import first_faults

JSON_STARTS = (*"-0123456789[{", "true", "false", "null")


def unquoted(arguments: Arguments, schema: Schema) -> Arguments:
    """Converts a string only where the schema allows none, and never in a call that is valid as it is.

    It is read as strictly as the arguments were. Raises InvalidArguments if the whole is then nested too deeply.
    """
    found = Unquoter(schema).convert(arguments, [schema])
    return normalise(found, 0) if found != arguments and first_faults(arguments, schema) else arguments


class Unquoter:
    def __init__(self, root: Schema) -> None:
        self.root, self.known = root, dict[int, frozenset[str]]()

    def convert(self, value: Any, schemas: list[Any]) -> Any:
        """`schemas` are all that may describe the value."""
        if not schemas:
            return value
        if isinstance(value, str):
            value = self.parsed(value, schemas)
        if isinstance(value, dict):
            members = member_schemas(schemas, self.root)
            return {key: self.convert(item, members(key)) for key, item in value.items()}
        if isinstance(value, list):
            items = item_schemas(schemas, self.root)
            return [self.convert(item, items(index)) for index, item in enumerate(value)]
        return value

    def parsed(self, text: str, schemas: list[Any]) -> Any:
        if text.lstrip().startswith(JSON_STARTS):
            if any(map(is_file, schemas)):  # its name, such as "1.5", is a string
                return text
            allowed = {kind for each in schemas for kind in types_allowed(each, self.root, self.known)}
            with suppress(InvalidArguments):
                if "string" not in allowed and type_of(value := parse_json(text)) in allowed:
                    check_digits(text)
                    return value
        return text
