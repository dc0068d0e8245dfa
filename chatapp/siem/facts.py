"""What the SIEM gets while content is turned off. Whatever is not listed is withheld, also in a new action.

Nothing here was written by a user, a model or a tool. Nor is there an unsalted digest, from which a short text
could be guessed.
"""

import json
import re
from collections.abc import Callable, Collection
from functools import lru_cache
from ipaddress import ip_address
from typing import Any

from chatapp.audit.changesets import recorded_models
from chatapp.db.unreadable import UNREADABLE

Check = Callable[[Any], bool]

ID = r"[0-9]{1,20}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
SUBJECT = re.compile(rf"(([a-z]{{1,30}}):(?:{ID}))(?: (.*))?", re.DOTALL)
# The subjects whose names an administrator or an identity provider chose.
NAMED = {"user", "group", "provider", "model", "assistant", "tool", "toolset", "rule", "permission", "identityprovider"}


def like(pattern: str) -> Check:
    compiled = re.compile(pattern, re.ASCII)
    return lambda value: isinstance(value, str) and bool(compiled.fullmatch(value))


def of_type(kind: type) -> Check:
    return lambda value: type(value) is kind


def list_of(check: Check) -> Check:
    return lambda value: isinstance(value, list) and all(map(check, value))


def is_address(value: object) -> bool:
    try:
        return isinstance(value, str) and "%" not in value and bool(ip_address(value))
    except ValueError:
        return False


FLAG, COUNT, NAME, WORD = of_type(bool), of_type(int), of_type(str), like(r"[a-z][\w-]{0,49}")
CREDENTIAL, CALL = like(r"[a-z]{1,20} [0-9a-f]{1,20}"), like(f"call:(?:{ID})")
POLICY = {"level": WORD, "enabled": FLAG, "tool": NAME, "toolset": NAME, "group": NAME, "user": NAME}

OF_ANY_ACTION: dict[str, Check] = {"credential": CREDENTIAL}
# By the part of an action before its dot: each key of the content that may go, and the form that its value must have.
ALLOWED: dict[str, dict[str, Check]] = {
    "call": {
        **dict.fromkeys(["verdict", "stage", "settlement", "channel", "topic"], WORD),
        **dict.fromkeys(["approved", "undone"], FLAG),
        **dict.fromkeys(["group", "on_behalf_of"], NAME),
        **dict.fromkeys(["preview_of", "undoes", "undo", "parent"], CALL),
        "routine": like(f"routine:(?:{ID})"),
    },
    "message": {"role": WORD, "status": WORD, "model": NAME, "attachments": COUNT, "parent": like(ID)},
    "user": {
        **dict.fromkeys(["is_active", "is_admin", "is_reviewer", "review_limited"], FLAG),
        **dict.fromkeys(["groups added", "groups removed"], list_of(NAME)),
        "address": is_address,
        "proof": CREDENTIAL,
        "methods": list_of(WORD),
    },
    "group": dict.fromkeys(["users added", "users removed"], list_of(NAME)),
    "token": {"scopes": list_of(WORD)},
    "permission": POLICY,
    "rule": POLICY,
    "tool": {"enabled": FLAG, "read_only": FLAG, "trusted": FLAG},
    "toolset": {"enabled": FLAG},
    "settings": {"tools_enabled": FLAG, "retention_days": COUNT},
    "review": {"rows": COUNT, "flagged": FLAG, "reviewed": FLAG, "content": FLAG},
}


def subject_of(subject: str) -> tuple[str, str]:
    """Its kind and id, such as `tool:12`, and its name. Each is empty if it has none that may go."""
    if not (found := SUBJECT.fullmatch(subject)):
        return "", ""
    return found[1], found[3] or "" if found[2] in NAMED else ""


def parsed(content: str) -> dict[str, Any]:
    """An entry's content, which is empty if it was erased or cannot be read."""
    try:
        return dict(json.loads(content))
    except UNREADABLE:
        return {}


def disclosed_facts(action: str, content: dict[str, Any], tools: Collection[str]) -> dict[str, Any]:
    """`tools` are the names that real tools have or have had. A model can call any name, so no other goes."""
    kind, _dot, verb = action.partition(".")
    facts: dict[str, Any] = {}
    if verb == "changed":
        facts["changed"] = [key for key in content if key.partition(" ")[0] in field_names(kind)]
        content = {key: value.get("to") if isinstance(value, dict) else value for key, value in content.items()}
    if kind == "call" and isinstance(tool := content.get("tool"), str) and tool in tools:
        facts["tool"] = tool
    checks = OF_ANY_ACTION | ALLOWED.get(kind, {})
    return facts | {
        key.replace(" ", "_"): value for key, value in content.items() if key in checks and checks[key](value)
    }


@lru_cache(maxsize=100)
def field_names(kind: str) -> set[str]:
    return {
        field.name for model in recorded_models if model._meta.model_name == kind for field in model._meta.get_fields()
    }
