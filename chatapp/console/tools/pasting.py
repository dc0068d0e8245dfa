"""Takes a README's JSON for MCP servers. An address becomes a toolset, and a command lines for the file."""

from dataclasses import dataclass
from functools import partial

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.debug import sensitive_post_parameters

from chatapp.audit.changes import commit
from chatapp.audit.changesets import Changeset, validate
from chatapp.catalog import mcp_json, toolsets
from chatapp.catalog.forms import NO_TYPING_AIDS
from chatapp.catalog.models import Reading, Toolset
from chatapp.catalog.models.toolsets import NOT_READ_YET
from chatapp.console.pages import page
from chatapp.webforms.secrets import SecretTextarea

EXAMPLE = '{\n  "mcpServers": {\n    "tickets": { "url": "https://tickets.example.com/mcp" }\n  }\n}'


class PasteForm(forms.Form):
    text = forms.CharField(
        label=_("JSON"),
        max_length=mcp_json.MAX_CHARACTERS,
        widget=SecretTextarea(
            {"rows": 12, "class": "vLargeTextField code", "data-secret": True, "placeholder": EXAMPLE, **NO_TYPING_AIDS}
        ),
        help_text=_("From the server's README, or from another client's settings. It is not shown again."),
    )

    def clean_text(self) -> list[mcp_json.Pasted]:
        return mcp_json.read_servers(self.cleaned_data["text"])


@dataclass
class Outcome:
    server: mcp_json.Pasted
    toolset: Toolset | None = None
    fault: str = ""


@sensitive_post_parameters()
def paste(request: HttpRequest) -> HttpResponse:
    outcomes = []
    if (form := PasteForm(request.POST or None)).is_valid():
        outcomes, form = list(map(take, form.cleaned_data["text"])), PasteForm()
    if len(outcomes) == 1 and (toolset := outcomes[0].toolset):
        toolsets.refresh(toolset)
        for note in outcomes[0].server.notes:
            messages.warning(request, note)
        return redirect("toolset", toolset.pk)
    for each in outcomes:
        if each.toolset:  # several could take minutes, so they are read in the background
            Reading.objects.get_or_create({"at": NOT_READ_YET, "due_at": timezone.now()}, toolset=each.toolset)
    return page(request, "paste", gettext("Paste an MCP server's JSON"), form=form, outcomes=outcomes)


def take(server: mcp_json.Pasted) -> Outcome:
    if server.lines:
        if Toolset.objects.filter(name=server.name).exists():
            server.notes.append(gettext("A toolset has this name already, and these lines would change it."))
        return Outcome(server)
    try:
        commit(partial(add, server))
    except ValidationError as error:
        return Outcome(server, fault=" ".join(error.messages))
    return Outcome(server, Toolset.objects.filter(name=server.name).first())


def add(server: mcp_json.Pasted, changeset: Changeset) -> None:
    if any(each.name == server.name for each in changeset.rows(Toolset)):
        raise ValidationError(gettext("A toolset has this name already, and was left as it is."))
    if mcp_json.REFERENCE.search(server.values["url"]):
        raise ValidationError(gettext("Its address holds a placeholder. Fill that in, and paste it again."))
    validate(changeset.save(Toolset(name=server.name, **server.values)))
