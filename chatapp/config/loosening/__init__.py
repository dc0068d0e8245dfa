"""Which of a changeset's changes let someone do more, or with less oversight."""

from chatapp.audit.changesets import Changeset
from chatapp.config.loosening.grants import looser_grants
from chatapp.config.loosening.rows import RowChecks


def loosenings(changeset: Changeset) -> list[str]:
    """A line for each. Call it before the changeset is written."""
    if not any(changeset.differences()):
        return []
    stored = Changeset()
    return list(map(str, [*looser_grants(stored, changeset), *RowChecks(stored, changeset).findings()]))
