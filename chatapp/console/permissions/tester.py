"""The policy tester: a verdict and each step to it, from the function that the gate uses. Nothing is run."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agents import rules
from agents.policy import Level
from agents.previews import Unshowable, shown_part
from agents.rules.totals import earlier_among
from agents.tools.arguments import InvalidArguments, digest, parse_arguments, parse_json
from agents.tools.base import Arguments
from agents.tools.schemas.validation import validate
from chatapp.accounts.models import User
from chatapp.audit.chain import record
from chatapp.audit.changes import current_actor
from chatapp.audit.versions import current_config
from chatapp.calls.judging.facts import policy_of
from chatapp.calls.judging.policies import Circumstances, ToolPolicy
from chatapp.calls.judging.totals import Totals
from chatapp.calls.models import CallStatus, Preview
from chatapp.catalog.models import Tool
from chatapp.common.errors import NotFound
from chatapp.common.phrases import say
from chatapp.console.pages import page
from chatapp.console.policy.cases import as_table, for_toml
from chatapp.console.policy.reach import covering
from chatapp.permissions.access import concerning
from chatapp.permissions.models import LEVEL_NAMES, Permission

YEARS = range(1970, 3000)


def fault_in(arguments: Arguments, tool: Tool) -> str:
    try:
        validate(arguments, tool.schema)
    except InvalidArguments as error:
        return say(error.phrase) or ""
    return ""


class TesterForm(forms.Form):
    user = forms.ModelChoiceField(User.objects.all(), label=_("User"))
    tool = forms.ModelChoiceField(Tool.objects.all(), label=_("Tool"))
    arguments = forms.CharField(
        label=_("Arguments"),
        required=False,
        widget=forms.Textarea(
            {"rows": 5, "class": "vLargeTextField code", "placeholder": '{"order_id": "A1001", "amount": 640}'}
        ),
    )
    preview = forms.CharField(
        label=_("Preview"),
        required=False,
        widget=forms.Textarea(
            {"rows": 3, "class": "vLargeTextField code", "placeholder": '{"total": 900, "refunded": 400}'}
        ),
        help_text=_("What the tool's preview returns, as JSON. Left empty, the preview counts as failed."),
    )
    at = forms.DateTimeField(
        label=_("Time"), required=False, widget=forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M")
    )
    origin = forms.ChoiceField(
        label=_("Origin"),
        required=False,
        choices={"chat": _("a chat"), "client": _("a client"), "routine": _("a routine")},
    )
    earlier = forms.CharField(
        label=_("Earlier calls"),
        required=False,
        widget=forms.Textarea(
            {"rows": 3, "class": "vLargeTextField code", "placeholder": '{"order_id": "A1001", "amount": 200}'}
        ),
        help_text=_(
            "What this user has just sent to this tool: one JSON object a line, or a JSON array. "
            "Totals then count these in place of the real calls."
        ),
    )
    untrusted = forms.BooleanField(label=_("The model has read untrusted content"), required=False)
    repeat = forms.BooleanField(label=_("An identical call has already been started"), required=False)
    offline = forms.BooleanField(label=_("Leave out real calls and standing approvals, as a test does"), required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        words = gettext("The clock that rules read, in %(zone)s. Left empty, it is now.")
        self.fields["at"].help_text = words % {"zone": timezone.get_current_timezone_name()}

    def clean_at(self) -> datetime | None:
        at: datetime | None = self.cleaned_data["at"]
        if at and at.year not in YEARS:
            raise forms.ValidationError(_("Give a year from 1970 to 2999."))
        return at

    def clean_earlier(self) -> list[Arguments]:
        text = self.cleaned_data["earlier"]
        try:
            calls = (
                parse_json(text)
                if text.startswith("[")
                else [parse_json(line) for line in text.split("\n") if line.strip()]
            )
        except InvalidArguments:
            calls = [None]
        if not all(isinstance(each, dict) for each in calls):
            raise forms.ValidationError(_("Give one JSON object a line, or a JSON array of objects."))
        tool: Any = self.cleaned_data.get("tool")
        for number, each in enumerate(calls if tool else (), 1):
            if fault := fault_in(each, tool):
                raise forms.ValidationError(_("Call %(number)s: %(fault)s"), params={"number": number, "fault": fault})
        return list(calls)

    def clean_preview(self) -> Preview | None:
        """Rules read only the fields that a card shows."""
        text, tool = self.cleaned_data["preview"], self.cleaned_data.get("tool")
        if not (text and tool):
            return None
        if tool.previewed_fields is None:
            raise forms.ValidationError(gettext("This tool has no preview. Leave this empty, or give it one."))
        try:
            parse_json(text)
            return Preview(status=CallStatus.SUCCEEDED, result=shown_part(text, tool.previewed_fields))
        except InvalidArguments:
            raise forms.ValidationError(_("This is not valid JSON. Text needs double quotes around it.")) from None
        except Unshowable as error:
            raise forms.ValidationError(say(error.phrase) or "") from None

    def verdict(self) -> dict[str, Any] | None:
        """The call is judged twice: as the gate would now, and as a file's test would, which knows less."""
        data, totals = self.cleaned_data, Totals()
        user_id, tool_id = data["user"].pk, data["tool"].pk
        if not (policy := policy_of(current_config(), user_id, tool_id)):
            raise NotFound
        test_policy, in_test = (
            replace(policy, standing=[]),
            Circumstances(
                earlier_among(data["earlier"]),
                untrusted_source=gettext("an example") if data["untrusted"] else "",
                origin=data["origin"] or "chat",
                now=(data["at"] or timezone.now()).astimezone(UTC).replace(microsecond=0),  # CEL takes no named zone
                preview=data["preview"],
            ),
        )
        here = replace(in_test, twin_started=data["repeat"])
        if not (data["earlier"] or data["offline"]):
            here = replace(here, earlier=partial(totals.earlier, tool_id, user_id))
        try:
            arguments = parse_arguments(data["arguments"])
            verdict = (test_policy if data["offline"] else policy).verdict(arguments, here)
            tested = test_policy.verdict(arguments, in_test).level
        except InvalidArguments as error:
            self.add_error("arguments", say(error.phrase) or "")
            return None
        if any(sums.calls for sums in totals.known.values()):  # its steps give the totals of real calls
            record(current_actor.get()(), "review.searched", "policy tester", user=data["user"], tool=data["tool"])
        return {
            "level": verdict.level,
            "reason": say(verdict.reason),
            "steps": [{"words": say(step.words), "level": step.level} for step in verdict.steps],
            "quorums": verdict.quorums,
            "no_test": (why := self.why_no_test(arguments, verdict.level, tested)),
            "test": "" if why else self.as_test(policy, arguments, in_test, tested),
        }

    def why_no_test(self, arguments: Arguments, level: Level, tested: Level) -> str:
        """Why a file's test of this case would not give the same verdict. Empty if it would."""
        data = self.cleaned_data
        if fault := fault_in(arguments, data["tool"]):  # a denial comes before any look at them, but not in a test
            return gettext("To get a test, mend the arguments. %(fault)s") % {"fault": fault}
        first, last = sorted((each or timezone.now()).astimezone(UTC).date() for each in (data["at"], None))
        given = Permission.objects.filter(concerning(data["user"]), covering(data["tool"]))
        if ending := given.filter(expires__gt=first, expires__lte=last).first():
            words = gettext(
                "This verdict is under today's permissions, but “%(name)s” ends on %(day)s, and a test goes by its own "
                "time. To get a test, give a time on today's side of that day."
            )
            return words % {"name": ending, "day": ending.expires}
        words = gettext(
            "A test would give %(level)s instead, since a file knows of no real calls, standing approvals or repeats. "
            "To get a test, tick the last box and not the one before it, and give any earlier calls yourself."
        )
        return "" if tested is level else words % {"level": LEVEL_NAMES[tested]}

    def as_test(self, policy: ToolPolicy, arguments: Arguments, case: Circumstances, level: Level) -> str:
        """Where a rule reads the clock, the test names the time, or it would pass only at some hours."""
        data, preview = self.cleaned_data, self.data["preview"].strip() if case.preview else ""
        reads_clock = any("now" in rules.parse(fit.source).names for _rule, fit in policy.rules if not fit.fault)
        user, tool = data["user"].username, data["tool"].name
        values = {
            "name": f"{user}, {tool}: {level} ({digest([arguments, data['earlier'], preview, str(case.now)])[:6]})",
            "user": user,
            "tool": tool,
            "arguments": for_toml(arguments),
            "at": timezone.localtime(case.now) if data["at"] or reads_clock else None,
            "origin": None if case.origin == "chat" else case.origin,
            "earlier": list(map(for_toml, data["earlier"])) or None,
            "preview": for_toml(parse_json(preview)) if preview else None,
            "untrusted": data["untrusted"] or None,
            "expect": level.value,
        }
        return as_table({key: value for key, value in values.items() if value is not None})


def tester(request: HttpRequest) -> HttpResponse:
    form = TesterForm(request.POST or None)
    verdict = form.verdict() if form.is_valid() else None
    return page(request, "tester", _("Policy tester"), form=form, verdict=verdict)
