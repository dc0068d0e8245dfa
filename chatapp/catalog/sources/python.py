"""A Python module's functions that are marked with `@tool`."""

from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from agents.messages import ToolSpec
from agents.tools import base, pages
from agents.tools.python import PythonTool, functions_of, load_module
from chatapp.catalog.models import Connection, Tool
from chatapp.catalog.sources.base import Offer, Source

# Those that read a conversation are added by the apps that know of one.
BUILT_INS: dict[str, base.Tool] = {pages.SPEC.name: pages.PageReader()}


class PythonModule(Source):
    field = protocol = "module"
    runs_code = True
    rereadable = False

    def read(self, upload: bytes = b"") -> Offer:
        toolset = self.toolset
        try:
            module, version = load_module(toolset.module, toolset.folder)
        except Exception as error:  # noqa: BLE001  (importing runs the operator's code)
            cause = _("It could not be imported: %(error)s") % {"error": f"{type(error).__name__}: {error}"}
            raise ValidationError({"module": cause}) from None
        if not (functions := functions_of(module).values()):
            raise ValidationError({"module": _("It has no function that is marked with @tool.")})
        offer = Offer.of(*(ToolSpec(each.name, each.description, each.parameters) for each in functions))
        offer.skip_bad_schemas()
        for name, reason in offer.skipped.items():
            raise ValidationError(f"{toolset.name}_{name}: {reason}")
        is_ours = toolset.module.startswith("agents.")  # which changes with each upgrade
        offer.toolset_values = {"version": "" if is_ours else version}
        return offer

    def runnable(self, tool: Tool, connection: Connection | None, headers: dict[str, str]) -> base.Tool:
        toolset = self.toolset
        if toolset.is_built_in and tool.function in BUILT_INS:
            return BUILT_INS[tool.function]
        return PythonTool(toolset.module, tool.function, toolset.folder, toolset.version)

    def exported(self, table: dict[str, Any]) -> dict[str, Any]:
        return {"enabled": self.toolset.enabled} if self.toolset.is_built_in else super().exported(table)
