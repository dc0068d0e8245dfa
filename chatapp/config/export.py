"""Today's configuration as a file. It names an optional variable for each secret, so applying it keeps those stored."""

from pathlib import Path
from typing import Any

import tomli_w
from django.utils.translation import gettext as _

from chatapp.audit.changesets import Changeset
from chatapp.config.kinds import KINDS
from chatapp.config.plan import File, Plan
from chatapp.config.reading import MAX_BYTES


def export() -> str:
    kinds = Plan(File({}, Path()), Changeset(), KINDS).kinds.values()
    sections = {kind.section: kind.export_all() for kind in sorted(kinds, key=lambda kind: kind.layout != "single")}
    sections = {name: section for name, section in sections.items() if section}
    text, remarks = as_toml(sections), ""
    for key, words in {
        "schemas": _(
            "The toolsets' schemas would make this file too large to apply. Write those that your tests need."
        ),
        "openapi_text": _("The uploaded OpenAPI documents would too. Elsewhere, name each one's file as its openapi."),
    }.items():
        if len(text.encode()) > MAX_BYTES and (
            having := [table for table in sections.get("toolsets", {}).values() if key in table]
        ):
            for table in having:
                del table[key]
            remarks += f"# {words}\n"
            text = remarks + as_toml(sections)
    return text


def as_toml(sections: dict[str, Any]) -> str:
    """Writes each entry of a list under `[[NAME]]`. tomli_w would put short ones inline, and none could be appended."""
    parts = []
    for name, section in sections.items():
        if isinstance(section, list):
            tables = (tomli_w.dumps({name: entry}).removeprefix(f"[{name}]\n") for entry in section)
            parts += [f"[[{name}]]\n{table}" for table in tables]
        else:
            parts.append(tomli_w.dumps({name: section}))
    return "\n".join(parts)
