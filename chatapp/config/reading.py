"""Reads the file, and words what is wrong with it by its line or key."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, Literal, Required

import pydantic
from django.utils.translation import gettext as _
from typing_extensions import TypedDict

from chatapp.config.cases import Case
from chatapp.config.errors import ConfigurationError, invalid, place
from chatapp.config.kinds import KINDS, Kind
from chatapp.config.plan import File, Label, Table

MAX_BYTES = 10 * 2**20
MAX_FAULTS_NAMED = 10


def read(path: Path) -> File:
    try:
        with path.open("rb") as file:
            if len(raw := file.read(MAX_BYTES + 1)) > MAX_BYTES:
                raise ConfigurationError(_("It is larger than %(limit)s MiB.") % {"limit": MAX_BYTES // 2**20})
        refuse_nul(tables := tomllib.loads(raw.decode("utf-8-sig")))
        sections = file_type().validate_python(tables)
    except OSError as error:
        raise ConfigurationError(error.strerror) from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise ConfigurationError(_("Line %(line)s is not UTF-8. Save the file as UTF-8.") % {"line": line}) from None
    except RecursionError:
        raise ConfigurationError(_("It is nested too deeply.")) from None
    except pydantic.ValidationError as error:
        raise ConfigurationError("\n".join(map(describe, error.errors()[:MAX_FAULTS_NAMED]))) from None
    except ValueError as error:  # tomllib's own, or Python's for a number of thousands of digits
        words = _("It is not valid TOML: %(error)s.") % {"error": f"{error}{stray_character(raw, error)}"}
        raise ConfigurationError(words) from None
    for name in ("users", "groups"):
        refuse_twins(name, sections.get(name, ()))
    labelled = {kind.section: by_label(kind, sections[kind.section]) for kind in KINDS if kind.section in sections}
    return File(labelled, path.resolve().parent, sections.get("tests", []))


@cache
def file_type() -> pydantic.TypeAdapter[Any]:
    sections: dict[str, Any] = {"tests": list[Case]}
    for kind in KINDS:
        table = table_type(kind)
        layouts = {"single": table, "named": dict[str, table], "list": list[table]}  # type: ignore[valid-type]
        sections[kind.section] = layouts.get(kind.layout) or dict[str, kind.field_keys()[0].type]  # type: ignore[misc]
    return pydantic.TypeAdapter(strict_table("file", sections))


def table_type(kind: type[Kind]) -> Any:
    types = kind.other_keys | dict.fromkeys(kind.limits.values(), Literal[True])
    for key in kind.field_keys():
        is_required = key.field.name in kind.identity and not (key.field.blank or key.field.has_default())
        types[key.name] = Required[key.type] if is_required else key.type
    if secrets := [key.name for key in kind.secret_keys()]:  # as an export lists them. It stores nothing.
        types["needs_secrets"] = Annotated[list[str], pydantic.AfterValidator(partial(only_among, secrets))]
    return strict_table(kind.section, types)


def strict_table(name: str, types: dict[str, Any]) -> Any:
    return pydantic.with_config(extra="forbid", strict=True)(TypedDict(name, types, total=False))  # type: ignore[operator]


def only_among(keys: list[str], needed: list[str]) -> list[str]:
    if any(each.partition(".")[0] not in keys for each in needed):
        raise invalid(_("It may only list these keys: %(keys)s.") % {"keys": ", ".join(keys)})
    return needed


def by_label(kind: type[Kind], section: Any) -> dict[Label, Table]:
    if kind.layout == "single":
        return {None: section}
    if kind.layout == "values":
        return {name: {kind.field_keys()[0].name: value} for name, value in section.items()}
    return dict(enumerate(section) if kind.layout == "list" else section)


def stray_character(raw: bytes, error: ValueError) -> str:
    """Pasted text brings curly quotes and no-break spaces, which look like the plain ones."""
    if not (found := re.search(r"\(at line (\d+), column (\d+)\)$", str(error))):
        return ""
    character = raw.decode("utf-8-sig").split("\n")[int(found[1]) - 1][int(found[2]) - 1 :][:1]
    return "" if character.isascii() else f": U+{ord(character):04X} {unicodedata.name(character, '')}"


def refuse_nul(value: object, *keys: str | int) -> None:
    """PostgreSQL can neither store it nor look it up."""
    if any(isinstance(text, str) and "\0" in text for text in (value, *keys[-1:])):
        raise ConfigurationError(place(*keys) + ": " + _("It holds a NUL character."))
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            refuse_nul(each, *keys, key)


def refuse_twins(table: str, names: Iterable[str]) -> None:
    """These names ignore case, so the later table would silently overrule the earlier."""
    seen: dict[str, str] = {}
    for name in names:
        if (first := seen.setdefault(name.strip().lower(), name)) != name:
            words = _("%(place)s: this is the same name as “%(first)s”. Join the two tables.")
            raise ConfigurationError(words % {"place": place(table, name), "first": first})


def describe(fault: Any) -> str:
    """Never quotes the value, which may be a key that was pasted in the wrong place."""
    message = fault["msg"]
    if fault["type"] == "extra_forbidden":
        message = _("There is no such key.")
        if len(fault["loc"]) == 3 and isinstance(fault["loc"][1], str) and isinstance(fault["input"], dict):
            message += " " + _('A name with a dot needs quotes: [models."glm-5.3"].')
    elif fault["type"] in ("dict_type", "model_type"):
        message = _("This should be a table.")
    elif fault["type"] == "list_type" and len(fault["loc"]) == 1:
        message = _("Begin each entry with [[%(name)s]], in double brackets.") % {"name": fault["loc"][0]}
    return f"{place(*fault['loc'])}: {message}"
