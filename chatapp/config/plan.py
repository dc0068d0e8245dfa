"""One pass over a file, which works out what it changes and writes nothing."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from django.db import models

from chatapp.audit.changesets import Changeset
from chatapp.config.cases import Case

if TYPE_CHECKING:
    from chatapp.config.kinds.base import Kind

T = TypeVar("T")

Table = dict[str, Any]  # only the keys that the file gives
Label = Any  # of a table within its section: its name, its number in a list, or None for the only one
Sections = dict[str, dict[Label, Table]]


class File:
    def __init__(self, sections: Sections, folder: Path, tests: Sequence[Case] = ()) -> None:
        self.sections, self.folder, self.tests = sections, folder, tests
        self.results: dict[Hashable, Any] = {}

    def once(self, key: Hashable, work: Callable[[], T]) -> T:
        """Does slow work, such as hashing a password, only once, however often the file has to be planned."""
        if key not in self.results:
            self.results[key] = work()
        result: T = self.results[key]
        return result


class Plan:
    """One that is `offline` reads no variable and asks no server."""

    def __init__(
        self,
        file: File,
        changeset: Changeset,
        kinds: Iterable[type["Kind"]],
        *,
        prune: bool = False,
        offline: bool = False,
    ) -> None:
        self.prune, self.offline = prune, offline
        self.partly_known: list[Any] = []  # the toolsets that may have more tools than an offline plan knows of
        self.file, self.changeset = file, changeset
        self.notes: list[str] = []  # what the operator should know of
        self.kinds = {kind.model: kind(self) for kind in kinds}

    def find(self, model: type[models.Model], name: str) -> Any:
        """The row that a table refers to. Raises ValidationError."""
        return self.kinds[model].find(name)
