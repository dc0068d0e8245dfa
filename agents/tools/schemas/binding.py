"""Arguments and headers that say who the user is. The model neither sees nor sets them."""

from dataclasses import dataclass
from urllib.parse import quote

from agents.tools.arguments import InvalidArguments
from agents.tools.base import Arguments, Context, Result, Tool, User
from agents.tools.schemas.schema import Schema, in_place
from agents.wording import Phrase

FACTS = ("username", "name", "email", "groups")


def without(schema: Schema, names: set[str]) -> Schema:
    if not names:
        return schema
    properties = {name: part for name, part in schema.get("properties", {}).items() if name not in names}
    required = [name for name in schema.get("required", []) if name not in names]
    return schema | {"properties": properties, "required": required}


def fact(user: User, name: str) -> list[str]:
    """An empty name or address could mean “anyone” to the system behind the tool."""
    if name == "groups":
        return list(user.groups)
    if not (value := getattr(user, name)):
        raise InvalidArguments(Phrase("The tool needs the user's %(fact)s, and their account has none.", fact=name))
    return [value]


def listed(values: list[str]) -> str:
    return ",".join(quote(value, safe="@+") for value in values)


def bound_headers(bound: dict[str, str], user: User) -> dict[str, str]:
    return {header: listed(fact(user, name)) for header, name in bound.items()}


def bound_arguments(bound: dict[str, str], schema: Schema, user: User) -> Arguments:
    values: Arguments = {}
    for argument, name in bound.items():
        part, found = schema.get("properties", {}).get(argument), fact(user, name)
        kinds = [each["type"] for each in in_place([part], schema) if "type" in each]
        takes_list = any("array" in kind for kind in kinds) if kinds else name == "groups"
        values[argument] = found if takes_list else listed(found) if name == "groups" else found[0]
    return values


@dataclass(frozen=True)
class Bound:
    tool: Tool
    values: Arguments
    headers: dict[str, str]  # which `tool` sends, and takes for secrets

    def whole(self, arguments: Arguments) -> Arguments:
        for name in arguments.keys() & self.values.keys():
            raise InvalidArguments(Phrase("The argument “%(name)s” cannot be set.", name=name))
        return arguments | self.values

    def destination(self, arguments: Arguments) -> Phrase:
        return self.tool.destination(self.whole(arguments))

    def secrets(self) -> list[str]:
        return [secret for secret in self.tool.secrets() if secret not in self.headers.values()]

    async def run(self, arguments: Arguments, context: Context) -> Result:
        return await self.tool.run(self.whole(arguments), context)
