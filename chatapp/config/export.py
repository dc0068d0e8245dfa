"""Today's configuration as a file. It lists its secrets without their values, and applying it keeps those stored."""

from pathlib import Path

import tomli_w

from chatapp.audit.changesets import Changeset
from chatapp.config.kinds import KINDS
from chatapp.config.plan import File, Plan


def export() -> str:
    kinds = Plan(File({}, Path()), Changeset(), KINDS).kinds.values()
    sections = {kind.section: kind.export_all() for kind in sorted(kinds, key=lambda kind: kind.layout != "single")}
    return tomli_w.dumps({name: section for name, section in sections.items() if section})
