"""A tool's question as a form, and the check of what is filled in."""

import json
import math
import re
import sys
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import (
    MaxLengthValidator,
    MaxValueValidator,
    MinLengthValidator,
    MinValueValidator,
    validate_email,
)
from django.utils.translation import gettext as _

from agents.text import clean
from chatapp.calls.display import shapes
from chatapp.calls.display.arguments import label
from chatapp.calls.models import AskedQuestion
from chatapp.common.errors import Invalid
from chatapp.common.numbers import read_number, write_number
from chatapp.common.visible import visible

MAX_ANSWER_CHARACTERS = 10_000  # in one field
BOUNDS: dict[str, dict[str, Any]] = {
    "number": {"minimum": MinValueValidator, "maximum": MaxValueValidator},
    "text": {"minLength": MinLengthValidator, "maxLength": MaxLengthValidator},
}


def question_shape(number: int, question: AskedQuestion) -> shapes.Question:
    url, form = question["url"], json.loads(question["schema"]) or {}
    content = json.loads(question["content"])
    fields = [field_shape(name, schema, form) for name, schema in properties_of(form).items()]
    for field in fields:
        field["number_given"] = number_text((content or {}).get(field["name"]))
    return {
        "number": number,
        "message": visible(question["message"], line_ends=False),
        "url": url and visible(url),
        "host": host_of(url) if url else None,
        "fields": fields,
        "action": question["action"],
        "content": content,
        "at": question["at"],
    }


def number_text(value: object) -> str | None:
    return write_number(json.dumps(value)) if type(value) in (int, float) else None


def host_of(url: str) -> str | None:
    """The host as a browser would read it, or None if this is no web address.

    It is in ASCII, so that no letter can pass for another.
    """
    if not re.fullmatch(r"https?://[^\s/\\@]+(/\S*|[?#]\S*)?", url, re.IGNORECASE) or visible(url) != url:
        return None
    try:
        return (urlsplit(url).hostname or "").encode("idna").decode() or None
    except ValueError:
        return None


def properties_of(form: dict[str, Any]) -> dict[str, dict[str, Any]]:
    properties = form.get("properties")
    given = properties if isinstance(properties, dict) else {}
    return {name: schema if isinstance(schema, dict) else {} for name, schema in given.items()}


def list_in(schema: object, key: str) -> list[Any]:
    value = schema.get(key) if isinstance(schema, dict) else None
    return value if isinstance(value, list) else []


def options_of(schema: object) -> list[shapes.Option]:
    """The protocol has had three ways to give a choice's titles."""
    values, titles = list_in(schema, "enum"), list_in(schema, "enumNames")
    pairs = list(zip(values, titles if len(titles) == len(values) else values, strict=True))
    titled = [each for key in ("oneOf", "anyOf") for each in list_in(schema, key) if isinstance(each, dict)]
    pairs += [(each["const"], each.get("title", each["const"])) for each in titled if "const" in each]
    return [{"value": value, "label": visible(str(title))} for value, title in pairs]


def field_shape(name: str, schema: dict[str, Any], form: dict[str, Any]) -> shapes.QuestionField:
    kind, default = schema.get("type"), schema.get("default")
    field: shapes.QuestionField = {
        "name": name,
        "label": visible(str(schema.get("title") or label(name))),
        "help": visible(str(schema.get("description", "")), line_ends=False),
        "required": name in list_in(form, "required"),
        "kind": "text",
        "format": str(schema.get("format", "")),
        "options": options_of(schema.get("items") if kind == "array" else schema),
        "default": default,
        "number_given": None,
    }
    if kind == "array" or field["options"]:
        field["kind"] = "choices" if kind == "array" else "choice"
    elif kind in ("number", "integer"):
        field["kind"] = "number"
        field["default"] = number_text(default)
    elif kind == "boolean":
        field["kind"] = "boolean"
    return field


def checked_content(question: AskedQuestion, given: dict[str, Any]) -> dict[str, Any] | None:
    """What the tool is sent. A number may be given as text, in the user's language. Raises Invalid."""
    form = json.loads(question["schema"]) or {}
    properties, content = properties_of(form), {}
    for name in given.keys() - properties.keys():
        raise Invalid(_("The question has no field “%(name)s”.") % {"name": visible(name[:100])})
    for name, schema in properties.items():
        field = field_shape(name, schema, form)
        try:
            if given.get(name) not in (None, ""):
                content[name] = checked_value(field, schema, given[name])
            elif field["required"]:
                raise ValidationError(_("This field is required."))
        except ValidationError as error:
            raise Invalid(f"{field['label']}: {error.messages[0]}") from None
    return None if question["url"] else content


def checked_value(field: shapes.QuestionField, schema: dict[str, Any], value: Any) -> Any:
    """Raises ValidationError."""
    kind, offered = field["kind"], [option["value"] for option in field["options"]]
    if kind == "number":
        value = checked_number(value, is_whole=schema["type"] == "integer")
    elif kind == "choices":
        check_choices(schema, offered, value)
    elif not (value in offered if kind == "choice" else isinstance(value, bool if kind == "boolean" else str)):
        raise ValidationError(_("Enter a valid value."))
    elif kind == "text":
        MaxLengthValidator(MAX_ANSWER_CHARACTERS)(value := clean(value))
        if field["format"] == "email":
            validate_email(value)
    for keyword, validator in BOUNDS.get(kind, {}).items():
        if type(schema.get(keyword)) in (int, float):
            validator(schema[keyword])(value)
    return value


def checked_number(value: Any, *, is_whole: bool) -> Any:
    """The number, if a double can hold it. It may be given as text. Raises ValidationError."""
    if isinstance(value, str) and math.isfinite(float(text := read_number(value))):
        value = json.loads(text)
    if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:  # NaN fails this too
        raise ValidationError(_("Enter a number."))
    if is_whole and value != int(value):
        raise ValidationError(_("Enter a whole number."))
    return int(value) if is_whole else value


def check_choices(schema: dict[str, Any], offered: list[Any], value: Any) -> None:
    if not isinstance(value, list) or len(value) > len(offered) or any(each not in offered for each in value):
        raise ValidationError(_("Enter a valid value."))
    least, most = (each if type(each) is int else None for each in (schema.get("minItems"), schema.get("maxItems")))
    if len(value) < (least or 0) or (most is not None and len(value) > most):
        words = _("Choose from %(least)s to %(most)s of these.")
        raise ValidationError(words % {"least": least or 0, "most": len(offered) if most is None else most})
