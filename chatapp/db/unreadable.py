"""Loads rows so that one which cannot be decoded does not hide the others."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar

from django.db import DataError

logger = logging.getLogger(__name__)

T = TypeVar("T")

# What decoding such a column raises.
UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError, DataError)


def load_each(ids: list[Any], load: Callable[[list[Any]], list[T]], stand_in: Callable[[Any], T]) -> list[T]:
    """What `load` gives for these ids, with a stand-in for each row that it cannot read."""
    try:
        return load(ids)
    except UNREADABLE as error:
        if len(ids) != 1:
            return [row for pk in ids for row in load_each([pk], load, stand_in)]
        logger.warning("The row %s cannot be read: %s", ids[0], type(error).__name__)
        return [stand_in(ids[0])]
