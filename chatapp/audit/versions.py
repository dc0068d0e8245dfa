"""The version of the configuration, and what this process has read of it.

Each transaction that changes configuration gives it a new version, on the record's head. So a copy is exact for as long
as the version stays the same, on every node, and no copy is ever trusted because of its age.
"""

import secrets
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import lru_cache, wraps
from typing import Any, TypeVar, TypeVarTuple

from django.db.models import QuerySet

from chatapp.audit.models import Head
from chatapp.db.queries import prepared

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


@dataclass(frozen=True, eq=False)
class Config:
    """One version, on one day: permissions expire at midnight. Its rows are shared by threads, so never change one."""

    version: int
    day: date
    read: dict[Hashable, Any] = field(default_factory=dict, repr=False)


def current_config() -> Config:
    return config_at(stored_version()[0])


def config_at(version: int) -> Config:
    return shared_config(version, datetime.now(UTC).date())


shared_config = lru_cache(maxsize=2)(Config)  # a transaction that changes it has one version, and the others another


@prepared
def stored_version() -> QuerySet[Head, int]:
    return Head.objects.values_list("config_version", flat=True)


def new_version() -> None:
    """Call it in the transaction of the change. It is random, so that one which is rolled back never comes again."""
    Head.objects.update(config_version=secrets.randbits(63))


def once_a_version(load: Callable[[Config, *Arguments], T]) -> Callable[[Config, *Arguments], T]:
    """Keeps what the function gives. It may read only models that are `@recorded`."""

    @wraps(load)
    def cached(config: Config, *arguments: *Arguments) -> T:
        if (key := (load, *arguments)) not in config.read:
            config.read[key] = load(config, *arguments)
        found: T = config.read[key]
        return found

    return cached
