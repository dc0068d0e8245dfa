"""A preview in plain fields, with what has changed in it marked."""

from collections.abc import Iterator
from typing import Any

from django.utils.translation import gettext as _

from agents.previews import value_of
from chatapp.calls.display import shapes
from chatapp.calls.display.arguments import label, value_text
from chatapp.calls.models import Preview
from chatapp.common.phrases import say
from chatapp.common.visible import in_order

Path = tuple[str | int, ...]


def preview_shape(preview: Preview) -> shapes.Preview:
    now = dict(leaves(preview.value, ())) if preview.status == "succeeded" else {}
    before = dict(leaves(value_of(preview.earlier), ())) if preview.earlier is not None else now
    nothing, notice = _("(not given)"), say(preview.notice)
    fields: list[shapes.PreviewField] = [
        {
            "label": " · ".join(str(part + 1) if isinstance(part, int) else label(part) for part in path),
            "value": now.get(path, nothing),
            "was": None if before.get(path) == now.get(path) else before.get(path, nothing),
        }
        for path in (dict.fromkeys([*now, *before]) if now else ())
    ]
    return {
        "status": preview.status,
        "result": preview.result or None,
        "notice": notice and in_order(notice),
        "fields": fields,
        "changed": preview.revision > 0,
    }


def leaves(value: Any, path: Path) -> Iterator[tuple[Path, str]]:
    """An object in a list, such as a row of a table, is one field."""
    if isinstance(value, dict) and value and not (path and isinstance(path[-1], int)):
        for key, item in value.items():
            yield from leaves(item, (*path, key))
    elif isinstance(value, list) and value:
        for position, item in enumerate(value):
            yield from leaves(item, (*path, position))
    elif isinstance(value, dict) and value:
        yield path, "; ".join(f"{label(key)}: {value_text(item)}" for key, item in value.items())
    else:
        yield path, _("(none)") if value in ([], {}, None) else value_text(value)
