"""The policy tester: a verdict and each step to it, from the function that the gate uses. Nothing is run."""

from functools import partial
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agents.previews import Unshowable, shown_part
from agents.tools.arguments import InvalidArguments, parse_arguments, parse_json
from chatapp.accounts.models import User
from chatapp.audit.chain import record
from chatapp.audit.changes import current_actor
from chatapp.audit.versions import current_config
from chatapp.calls.judging.facts import policy_of
from chatapp.calls.judging.policies import Circumstances
from chatapp.calls.judging.totals import Totals
from chatapp.calls.models import CallStatus, Preview
from chatapp.catalog.models import Tool
from chatapp.common.errors import NotFound
from chatapp.common.phrases import say
from chatapp.console.pages import page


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
    untrusted = forms.BooleanField(label=_("The model has read untrusted content"), required=False)
    repeat = forms.BooleanField(label=_("An identical call has already been started"), required=False)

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
        data = self.cleaned_data
        source = gettext("an example") if data["untrusted"] else ""
        user_id, tool_id, totals = data["user"].pk, data["tool"].pk, Totals()
        earlier = partial(totals.earlier, tool_id, user_id)
        circumstances = Circumstances(
            earlier, untrusted_source=source, twin_started=data["repeat"], preview=data["preview"]
        )
        if not (policy := policy_of(current_config(), user_id, tool_id)):
            raise NotFound
        try:
            verdict = policy.verdict(parse_arguments(data["arguments"]), circumstances)
        except InvalidArguments as error:
            self.add_error("arguments", say(error.phrase) or "")
            return None
        if any(sums.calls for sums in totals.known.values()):  # its steps give the totals of real calls
            record(current_actor.get()(), "review.searched", "policy tester", user=data["user"], tool=data["tool"])
        steps = [{"words": say(step.words), "level": step.level} for step in verdict.steps]
        return {"level": verdict.level, "reason": say(verdict.reason), "steps": steps, "quorums": verdict.quorums}


def tester(request: HttpRequest) -> HttpResponse:
    form = TesterForm(request.POST or None)
    verdict = form.verdict() if form.is_valid() else None
    return page(request, "tester", _("Policy tester"), form=form, verdict=verdict)
