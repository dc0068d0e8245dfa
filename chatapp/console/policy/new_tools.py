"""Tools that a source has added to a permitted toolset: what would cover each, and accepting them as they were seen."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from agents.tools.arguments import digest
from chatapp.audit import chain
from chatapp.audit.versions import current_config
from chatapp.catalog import cached, toolsets
from chatapp.catalog.models import Tool
from chatapp.common.visible import visible
from chatapp.console.pages import go_back
from chatapp.console.permissions.preview import essence
from chatapp.console.policy.reach import covering, permissions_in_force, some_of
from chatapp.permissions import coverage
from chatapp.permissions.coverage import FittedRule
from chatapp.permissions.models import Permission

SHOWN = 100  # on one page. The next appear as these are accepted.


@dataclass(frozen=True)
class NewTool:
    tool: Tool
    permissions: list[Permission]
    rules: list[FittedRule]

    @property
    def seen(self) -> str:
        """A digest of all that its page shows."""
        given = [(each.user_id, each.group_id, each.level, each.approvers_id, each.only) for each in self.permissions]
        judging = [(essence(rule), bool(fit.fault)) for rule, fit in self.rules]
        return digest([self.tool.definition_digest, self.tool.held, given, judging])

    @property
    def parameters(self) -> str:
        return visible(json.dumps(self.tool.schema, ensure_ascii=False, indent=2), line_ends=False)


def described(tools: Iterable[Tool]) -> list[NewTool]:
    """`tools` are of `cached.tools`."""
    config, found = current_config(), list[NewTool]()
    with_own = set(Permission.objects.filter(tool__is_new=True).values_list("tool", flat=True))
    given = dict[object, list[Permission]]()  # most share theirs
    for tool in tools:
        if (key := tool.pk if tool.pk in with_own else (tool.toolset_id, tool.only_reads)) not in given:
            given[key] = list(permissions_in_force(covering(tool)))
        found.append(NewTool(tool, given[key], coverage.rules_for(config, tool)))
    return found


def context(*, toolset_id: int | None = None, tool_id: int | None = None) -> dict[str, object]:
    """The context of templates/admin/console/new-tools.html.

    A tool that has changed since it came is accepted on its own page.
    """
    new = [tool for tool in cached.tools(current_config()).values() if tool.is_new and not tool.held]
    new = [tool for tool in new if toolset_id in (None, tool.toolset_id) and tool_id in (None, tool.pk)]
    new.sort(key=lambda tool: (str(tool.toolset), tool.only_reads))
    return {"new_tools": described(new[:SHOWN]), "more_new_tools": max(0, len(new) - SHOWN)}


@require_POST
@transaction.atomic
def accept_new(request: HttpRequest) -> HttpResponse:
    chain.lock()
    seen = dict(value.partition(":")[::2] for value in request.POST.getlist("new"))
    ticked = described(tool for pk, tool in cached.tools(current_config()).items() if str(pk) in seen and tool.is_new)
    changed = [each.tool for each in ticked if each.tool.held or each.seen != seen[str(each.tool.pk)]]
    accepted = list[Tool]()
    for tool in Tool.objects.filter(pk__in={each.tool.pk for each in ticked} - {tool.pk for tool in changed}):
        try:
            toolsets.accept(tool)
            accepted.append(tool)
        except ValidationError as error:
            messages.error(request, " ".join(error.messages))
    if accepted:
        messages.success(request, _("Accepted: %(tools)s.") % {"tools": some_of(accepted)})
    if changed:
        words = _("Not accepted, since the tool or what covers it has changed: %(tools)s. Look once more.")
        messages.error(request, words % {"tools": some_of(changed)})
    if not ticked:
        messages.info(request, _("No tool that is still held was ticked, so nothing was done."))
    return go_back(request)
