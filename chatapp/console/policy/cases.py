"""A case of the policy tester as a `[[tests]]` table for the configuration file."""

import json
from collections.abc import Mapping

import tomli_w


def as_table(values: Mapping[str, object]) -> str:
    """Writes a policy test as TOML.

    Each value is on its key's line, so the table can be pasted anywhere between two others.
    """
    return "\n".join(["[[tests]]", *(pair(key, value) for key, value in values.items())]) + "\n"


def pair(key: str, value: object) -> str:
    return tomli_w.dumps({key: 0}).removesuffix("0\n") + inline(value)


def inline(value: object) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(pair(*item) for item in value.items())} }}" if value else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    return tomli_w.dumps({"value": value}).removeprefix("value = ").removesuffix("\n")


def for_toml(value: object) -> object:
    """An object as it is, if TOML can hold it. Anything else becomes JSON text, which a test also takes."""
    return value if isinstance(value, dict) and fits_toml(value) else json.dumps(value, ensure_ascii=False)


def fits_toml(value: object) -> bool:
    """TOML has no null, and its whole numbers have 64 bits."""
    if isinstance(value, dict | list):
        return all(map(fits_toml, value.values() if isinstance(value, dict) else value))
    return value is not None and not (isinstance(value, int) and abs(value) >= 2**63)
