"""Lists a document's operations, each as a tool or with the reason why it cannot be one."""

import json
import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from agents.text import one_line
from agents.tools.arguments import digest
from agents.tools.openapi.loading import load
from agents.tools.openapi.parts import Part, Unsupported, follow, malformed, text
from agents.tools.openapi.planning import plan
from agents.tools.openapi.schemas import Converter, TooLarge
from agents.tools.openapi.security import in_words
from agents.tools.openapi.servers import NoServer, base_url, own_server, token_url
from agents.tools.openapi.source import InvalidDocument
from agents.tools.openapi.swagger import converted_operation, converted_root, is_swagger
from agents.tools.schemas.schema import InvalidSchema, Schema
from agents.wording import Phrase

MAX_OPERATIONS = 5000
MAX_READ_SECONDS = 120  # of CPU
MAX_NAME_CHARACTERS = 100
MAX_SUMMARY_CHARACTERS = 100
MAX_DESCRIPTION_CHARACTERS = 10_000
VERBS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")


@dataclass(frozen=True)
class Operation:
    name: str
    method: str
    path: str
    summary: str  # for the administrator
    description: str  # for the model
    parameters: Schema
    request: dict[str, Any]  # for OperationTool
    unsupported: Phrase | None


@dataclass(frozen=True)
class Document:
    title: str
    base_url: str
    operations: list[Operation]
    credential: Phrase | None
    no_server: Phrase | None  # why it has no base URL
    token_url: str  # for client credentials. It may be relative to the base URL.


@dataclass(frozen=True)
class Entry:
    method: str
    path: str
    item: Part
    operation: Part
    fault: Phrase | None = None


def read_document(data: bytes, address: str = "", variables: Mapping[str, str] | None = None) -> Document:
    """`address` is where it came from, and `variables` are for its server. A large document takes seconds of CPU."""
    deadline = time.thread_time() + MAX_READ_SECONDS
    root = checked(load(data))
    if is_swagger(root):
        root = converted_root(root, address)
        address = address if root["servers"] else ""  # its server is now a whole address, or unknown
    entries = []
    for entry in entries_of(root):
        entries.append(entry)
        if len(entries) > MAX_OPERATIONS:
            raise InvalidDocument(Phrase("The document has more than %(limit)s operations.", limit=MAX_OPERATIONS))
    operations = []
    for name, entry in zip(names_of(entries), entries, strict=True):
        if time.thread_time() > deadline:
            raise InvalidDocument(Phrase("The document took more than %(limit)s s to read.", limit=MAX_READ_SECONDS))
        operations.append(read_operation(name, entry, root))
    title = text(root["info"].get("title"), MAX_NAME_CHARACTERS) if isinstance(root.get("info"), dict) else ""
    try:
        server, no_server = base_url(root, address, variables or {}), None
    except NoServer as error:
        server, no_server = "", error.phrase
    return Document(title, server, operations, credential_of(operations, root), no_server, token_url(root))


def checked(root: Any) -> Part:
    if not isinstance(root, dict) or not has_known_version(root):
        raise InvalidDocument(Phrase("This is not an OpenAPI 3.0, 3.1 or 3.2 document, nor a Swagger 2.0 one."))
    if not isinstance(root.get("paths"), dict):
        raise InvalidDocument(Phrase("The document has no paths."))
    return root


def has_known_version(root: Part) -> bool:
    if is_swagger(root):
        return text(root["swagger"], 20) == "2.0"
    return bool(re.match(r"3\.[012]\b", text(root.get("openapi"), 20)))


def entries_of(root: Part) -> Iterator[Entry]:
    for path, source in root["paths"].items():
        if path.startswith("x-"):
            continue
        try:
            item = follow(source, root, "paths")
        except Unsupported as error:
            yield Entry("", path, {}, {}, error.phrase)
            continue
        others = more if isinstance(more := item.get("additionalOperations"), dict) else {}
        listed = {text(verb, 30).upper(): each for verb, each in others.items() if verb.lower() not in VERBS}
        for method, operation in ({verb.upper(): item[verb] for verb in item if verb in VERBS} | listed).items():
            if isinstance(operation, dict):
                yield Entry(method, path, item, operation)
            else:
                yield Entry(method, path, item, {}, malformed(method.lower()).phrase)


def names_of(entries: list[Entry]) -> list[str]:
    """A shared name gets a mark made from the method and path, so that the document's order does not matter."""
    names = []
    for entry in entries:
        given = re.sub(r"[^\w ./:-]+", "_", text(entry.operation.get("operationId"), 1000))
        made = "_".join(re.findall(r"\w+", f"{entry.method.lower()} {entry.path}")) or "path"
        names.append(given[:MAX_NAME_CHARACTERS].strip(" ./:-") or made[:MAX_NAME_CHARACTERS])
    uses = Counter(names)
    while len(uses) < len(names):
        names = [
            name
            if uses[name] == 1
            else f"{name[: MAX_NAME_CHARACTERS - 9]}_{digest([name, entry.method, entry.path])[:8]}"
            for name, entry in zip(names, entries, strict=True)
        ]
        uses = Counter(names)
    return names


def read_operation(name: str, entry: Entry, root: Part) -> Operation:
    path = text(entry.path, 2000)
    texts = [text(entry.operation.get(key), MAX_DESCRIPTION_CHARACTERS) for key in ("summary", "description")]
    summary = text(one_line(texts[0] or texts[1]), MAX_SUMMARY_CHARACTERS)
    description = text("\n\n".join(dict.fromkeys(texts)), MAX_DESCRIPTION_CHARACTERS) or f"{entry.method} {path}"
    try:
        parameters, request = planned(entry, root)
    except (Unsupported, InvalidSchema) as error:
        return Operation(name, entry.method, path, summary, description, {"type": "object"}, {}, error.phrase)
    return Operation(name, entry.method, path, summary, description, parameters, request, None)


def planned(entry: Entry, root: Part) -> tuple[Schema, Part]:
    if entry.fault:
        raise Unsupported(entry.fault)
    if is_swagger(root):
        entry = Entry(entry.method, entry.path, {}, converted_operation(entry.item, entry.operation, root))
    nullable = "x-nullable" if is_swagger(root) else "nullable"
    if own := own_server([entry.operation, entry.item], root):
        raise Unsupported(Phrase("It has a server of its own: %(url)s.", url=own))
    for converter in Converter.attempts(root, nullable):
        try:
            return plan(entry.method, entry.path, entry.item, entry.operation, converter)
        except (TooLarge, RecursionError):
            continue
    raise TooLarge


def credential_of(operations: list[Operation], root: Part) -> Phrase | None:
    """What most operations want."""
    if not isinstance(root.get("components"), dict) or not root["components"].get("securitySchemes"):
        return None
    plans = [each.request["credential"] for each in operations if not each.unsupported]
    uses = Counter(json.dumps(each) for each in plans if each["in"] != "none")
    return in_words(json.loads(uses.most_common(1)[0][0])) if uses else None
