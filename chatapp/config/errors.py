"""What is wrong with a file, and where."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.utils.translation import gettext as _
from pydantic_core import PydanticCustomError

from chatapp.common.visible import in_order

MAX_NAMED = 20


class ConfigurationError(Exception):
    """Its message names the key or the line. It goes to a terminal, and may quote a tool server."""

    def __str__(self) -> str:
        return in_order(super().__str__())


def invalid(words: str) -> PydanticCustomError:
    """The error that a validator of the file's form raises."""
    return PydanticCustomError("invalid", "{words}", {"words": words})


def place(*keys: str | int) -> str:
    """A path in the file, as it would be written in TOML, with the entries of a list counted from 1."""
    parts = (f"[{key + 1}]" if isinstance(key, int) else f'."{key}"' if "." in key else f".{key}" for key in keys)
    return "".join(parts).removeprefix(".")


def some(names: Iterable[object]) -> str:
    """The first few, and how many more there are."""
    first, more = ", ".join((all_ := list(map(str, names)))[:MAX_NAMED]), len(all_) - MAX_NAMED
    return _("%(names)s and %(count)s more") % {"names": first, "count": more} if more > 0 else first


@contextmanager
def at(*keys: str | int, key_of_field: Mapping[str, str]) -> Iterator[None]:
    """Turns a model's ValidationError into one that names the table, and the key of each field at fault."""
    try:
        yield
    except ValidationError as error:
        faults = error.message_dict if hasattr(error, "error_dict") else {NON_FIELD_ERRORS: error.messages}
        lines = []
        for field, messages in faults.items():
            key = [] if field == NON_FIELD_ERRORS else filter(None, [key_of_field.get(field, field)])
            lines.append(f"{place(*keys, *key)}: {' '.join(messages)}")
        raise ConfigurationError("\n".join(lines)) from None
