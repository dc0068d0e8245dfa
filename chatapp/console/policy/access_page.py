"""The page "Who can do what", for one tool or one person, and its export."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agents.policy import Level, Verdict, permission_verdict
from chatapp.accounts.models import User
from chatapp.audit.versions import Config, current_config
from chatapp.catalog import cached
from chatapp.catalog.models import Tool
from chatapp.common.phrases import say
from chatapp.console.pages import page
from chatapp.console.policy.access import Demand, Signer, Signers, demands_of, verdicts_by_user
from chatapp.permissions import coverage
from chatapp.permissions.access import grants_for
from chatapp.review.lists.exports import as_csv, streamed

ROWS = 100
COLUMNS = ["user", "tool", "action", "allowed", "level", "group", "signatures", "needs_passkey", "role", "source"]

Row = dict[str, Any]


class QuestionForm(forms.Form):
    tool = forms.ModelChoiceField(Tool.objects.only("name"), label=_("Tool"), required=False)
    user = forms.ModelChoiceField(User.objects.order_by("username"), label=_("User"), required=False)


def access(request: HttpRequest) -> HttpResponseBase:
    form = QuestionForm(request.GET)
    chosen, config = form.cleaned_data if form.is_valid() else {}, current_config()
    tool = cached.tools(config).get(chosen["tool"].pk) if chosen.get("tool") else None
    user = None if tool else chosen.get("user")
    if "export" in request.GET and form.is_valid():
        batches = rows_of_user(config, user) if user else rows_of_tools(config, tool)
        return streamed(as_csv(batches, COLUMNS), "csv", "who-can-do-what")
    number = request.GET.get("page")
    answer = about_tool(config, tool, number) if tool else about_user(config, user, number) if user else {}
    return page(request, "access", _("Who can do what"), form=form, tool=tool, person=user, **answer)


def about_tool(config: Config, tool: Tool, number: str | None) -> dict[str, object]:
    verdicts = sorted(verdicts_by_user(config, tool).items(), key=lambda each: each[1].level is Level.DENY)
    shown, signers = Paginator(verdicts, ROWS).get_page(number), Signers(config)
    by_group = defaultdict[str, list[Demand]](list)
    for demand in demands_of(config, tool):
        by_group[demand.quorum.group].append(demand)
    return {
        "obstacle": say(tool.obstacle()),
        "shown": shown,
        "runners": [(user, verdict.level, say(verdict.reason)) for user, verdict in shown],
        "rules": coverage.rules_for(config, tool),
        "groups": [(group, demands, signers.of(group)) for group, demands in sorted(by_group.items())],
    }


def verdicts_of(config: Config, user: User) -> list[tuple[Tool, Verdict]]:
    """The verdict on each tool that any of the user's permissions covers. Those that are denied come last."""
    grants = grants_for(config, user.pk)
    found = [(tool, permission_verdict(grants[pk])) for pk, tool in cached.tools(config).items() if pk in grants]
    return sorted(found, key=lambda each: each[1].level is Level.DENY)


def signed_by(config: Config, user: User) -> list[tuple[Demand, Signer, list[Tool]]]:
    """Each demand that they can meet or help to meet, with the tools that it covers."""
    roles, tools = Signers(config).roles_of(user), defaultdict[Demand, list[Tool]](list)
    for tool in cached.tools(config).values() if roles else ():
        for demand in demands_of(config, tool, roles):
            tools[demand].append(tool)
    return [(demand, roles[demand.quorum.group], covered) for demand, covered in tools.items()]


def about_user(config: Config, user: User, number: str | None) -> dict[str, object]:
    shown = Paginator(verdicts_of(config, user), ROWS).get_page(number)
    return {
        "obstacle": "" if user.is_active else gettext("This user is deactivated."),
        "shown": shown,
        "runs": [
            (tool, verdict.level, say(verdict.reason), coverage.rules_for(config, tool)) for tool, verdict in shown
        ],
        "signs": signed_by(config, user),
    }


def run_row(tool: Tool, verdict: Verdict) -> Row:
    """The export's row on running a tool. It leaves out the user, since many share it."""
    names = {"tool": tool.name, "action": "run", "allowed": verdict.level is not Level.DENY}
    return names | {"level": verdict.level.value, "group": list(verdict.approvers), "source": say(verdict.reason)}


def sign_row(signer: Signer, tool: Tool, demand: Demand, source: str) -> Row:
    quorum = demand.quorum
    names = {"user": signer.user.username, "tool": tool.name, "action": "sign", "allowed": signer.can_sign(quorum)}
    needed = {"group": quorum.group, "signatures": quorum.signatures, "needs_passkey": quorum.passkey}
    return names | needed | {"role": signer.role, "source": source}


def rows_of_tools(config: Config, only: Tool | None) -> Iterator[list[Row]]:
    """A batch for each tool."""
    signers, source_of = Signers(config), cache(lambda demand: demand.source)
    for tool in [only] if only else cached.tools(config).values():
        verdicts = verdicts_by_user(config, tool)
        distinct = {id(verdict): verdict for verdict in verdicts.values()}
        shared = {key: run_row(tool, verdict) for key, verdict in distinct.items()}
        rows = [shared[id(verdict)] | {"user": user.username} for user, verdict in verdicts.items()]
        for demand in demands_of(config, tool):
            source = source_of(demand)
            rows += [sign_row(signer, tool, demand, source) for signer in signers.of(demand.quorum.group)]
        yield rows


def rows_of_user(config: Config, user: User) -> Iterator[list[Row]]:
    yield [run_row(tool, verdict) | {"user": user.username} for tool, verdict in verdicts_of(config, user)]
    for demand, signer, tools in signed_by(config, user):
        source = demand.source
        yield [sign_row(signer, tool, demand, source) for tool in tools]
