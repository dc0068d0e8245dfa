"""The admin's pages for permissions and rules. Each says what it covers, and a rule what it would have done."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Q
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agents.policy import Level
from agents.tools.arguments import digest
from chatapp.accounts.authentication import from_page
from chatapp.audit.chain import record
from chatapp.audit.changes import current_actor
from chatapp.audit.changesets import Changeset
from chatapp.common.phrases import say
from chatapp.common.visible import in_order
from chatapp.common.widgets import NATIVE_DATES, TEXTS
from chatapp.console.permissions.permitting import hindrance
from chatapp.console.permissions.preview import Preview, essence, preview
from chatapp.console.policy import conditions
from chatapp.console.policy.builder import BuilderForm
from chatapp.console.policy.reach import (
    Breadth,
    CoversTool,
    ForGroup,
    InToolset,
    permissions_in_force,
    some_of,
    tools_of,
)
from chatapp.permissions.models import LEVEL_NAMES, Permission, Reach, Rule
from chatapp.review.access import reviewer
from chatapp.webforms.admin import GuardedAdmin

COVERAGE = ["tool", "toolset", "only"]
EXAMPLES = [
    ("args.amount > 500", _("One large call")),
    ("total('amount', '24h') > 2000", _("This user's sum over a day, this call included")),
    ("count('1h', 'everyone') > 100", _("All users' calls over an hour")),
    ("total_for('order_id', 'amount', '30d') > preview.total", _("More than the order's value, whoever asks")),
    ("count_for('order_id', '24h') > 1", _("A second call for one record")),
    ("sum(args.lines.map(line, line.amount)) > 1000", _("The sum of an array")),
    ("has(args.repo) && !(args.repo in lists.repos)", _("Outside a list, in each tool that has the argument")),
    ("now.getHours('Europe/Lisbon') >= 18", _("The clock, in a time zone")),
    ("tool.name.contains('delete')", _("Some of the tools that it covers")),
    ("origin != 'chat' && !tool.read_only", _("A change that does not come from a chat")),
    ("!args.to.endsWith('@example.com')", _("An outside address")),
    ("has(args.force) && args.force", _("An optional argument")),
    ("'trainees' in user.groups", _("Who is asking")),
    ("args.amount > preview.total - preview.refunded", _("What the tool's preview shows")),
]


class PermissionForm(forms.ModelForm[Permission]):
    class Meta:
        help_texts = {
            "toolset": _(
                "In place of a tool. For the same people, a tool's own permission counts instead, "
                "unless this one is deny or countersign. A tool that appears later is held until you accept it."
            ),
            "only": _("Narrows a toolset. Left empty, it covers all of its tools."),
        }


@admin.register(Permission)
class PermissionAdmin(GuardedAdmin[Permission]):
    form = PermissionForm
    fields = [*COVERAGE, "group", "user", "level", "approvers", "expires"]
    formfield_overrides = NATIVE_DATES
    list_display = ["covers", "subject", "level", "approvers", "expires"]
    list_filter = [CoversTool, InToolset, ForGroup, Breadth, "level"]
    list_select_related = ["tool", "toolset", "user", "group", "approvers"]
    search_fields = ["tool__name", "toolset__name", "user__username", "group__name"]
    show_facets = admin.ShowFacets.NEVER  # it would count the rows for each tool

    def save_model(self, request: HttpRequest, obj: Permission, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if obj.covers_many:
            messages.info(request, gettext("It covers: %(tools)s.") % {"tools": some_of(tools_of(obj))})
        messages.warning(request, hindrance(obj))  # an empty one is dropped

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        if (stored := context["original"]) and stored.covers_many and not request.POST:
            context["reach"] = Reach(tools_of(stored), [], [])
        return super().render_change_form(request, context, *args, **kwargs)

    def confirmation_context(self, chosen: list[Permission]) -> dict[str, Any]:
        return super().confirmation_context(chosen) | {"fallbacks": fallbacks(chosen)}

    @admin.display(description=_("covers"), ordering="tool__name")
    def covers(self, permission: Permission) -> str:
        return permission.coverage

    @admin.display(description=_("for"))
    def subject(self, permission: Permission) -> str:
        return permission.subject


def fallbacks(deleted: list[Permission]) -> list[Permission]:
    """The wider permissions of the same people, by which they could still use what these cover."""

    def is_wider(wide: Permission, own: Permission) -> bool:
        if (wide.user_id, wide.group_id) != (own.user_id, own.group_id):
            return False
        return wide.covers(own.tool) if own.tool else wide.toolset_id == own.toolset_id and not wide.only

    remaining = permissions_in_force(Q(tool=None) & ~Q(level=Level.DENY))
    return [wide for wide in remaining if wide not in deleted and any(is_wider(wide, own) for own in deleted)]


class RuleForm(forms.ModelForm[Rule]):
    """A rule that would have changed real calls, or would fail on a tool, is saved once its author has seen that."""

    previewed = forms.CharField(required=False, widget=forms.HiddenInput)
    found: Preview | None = None
    reach: Reach | None = None

    class Meta:
        widgets = {
            "when": forms.Textarea({"rows": 3, "class": "vLargeTextField code", "spellcheck": "false"}),
            "message": forms.TextInput({"class": "vLargeTextField"}),
        }
        help_texts = {
            "when": _(
                "A condition in CEL, over args, user, tool, now, origin, lists and, if the tool has one, preview. "
                "One that cannot be evaluated counts as matched, as when its preview has failed."
            ),
            "toolset": _("In place of a tool. With neither, the rule covers every tool, also those that come later."),
            "only": _("Narrows a toolset, or every tool."),
            "signatures": _("For countersign: how many different people of that group must sign, up to 10."),
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """The builder writes the condition here too, since the form may be sent before its script has had an answer."""
        super().__init__(*args, **kwargs)
        self.fields["signatures"].required = self.fields["when"].required = False  # see their `clean_` methods
        self.unfinished: BuilderForm | None = None
        written = self.data.get("build-written", "")
        is_by_hand = self.data.get("when", "").splitlines() != written.splitlines()
        if self.data.get("build-kind") and not is_by_hand:
            if (builder := BuilderForm(self.data, written, self.data)).is_valid():
                data: Any = self.data
                self.data = data = data.copy()
                data["when"] = builder.source
            else:
                self.unfinished = builder

    def builder(self) -> BuilderForm:
        chosen = {name: self[name].value() for name in COVERAGE}
        return self.unfinished or BuilderForm(chosen, self["when"].value() or "")

    def clean_when(self) -> str:
        if self.unfinished:
            raise forms.ValidationError(_("Complete the fields above, or write the condition yourself."))
        when: str = self.cleaned_data["when"]
        if not when:
            raise forms.ValidationError(self.fields["when"].error_messages["required"])
        return when

    def clean_signatures(self) -> int:
        """Most levels have no use for it."""
        given: int | None = self.cleaned_data["signatures"]
        return 1 if given is None else given

    def is_valid(self) -> bool:
        if not super().is_valid():
            return False
        rule = self.instance
        self.reach, found = rule.reach(Changeset()) if rule.covers_many else None, preview(rule)
        failing = [tool.pk for tool, _cause in self.reach.failing] if self.reach and rule.enabled else []
        mark = digest([*essence(rule), rule.enabled, failing])
        if found.calls:  # even the counts say something of those calls' arguments
            record(current_actor.get()(), "review.searched", "rule preview", when=rule.when, rows=found.calls)
        if "_preview" not in self.data and (self.cleaned_data["previewed"] == mark or not (found.changed or failing)):
            return True
        self.found, self.data = found, {**{key: self.data[key] for key in self.data}, "previewed": mark}
        return False


@admin.register(Rule)
class RuleAdmin(GuardedAdmin[Rule]):
    form = RuleForm
    formfield_overrides = TEXTS
    fieldsets = [  # the template puts the builder between these two
        (None, {"fields": ["name", *COVERAGE]}),
        (None, {"fields": ["when", "level", "approvers", "signatures", "passkey", "message", "enabled", "previewed"]}),
    ]
    list_display = ["name", "covers", "condition", "effect", "signers", "enabled"]
    list_filter = [CoversTool, InToolset, Breadth, "level"]
    list_select_related = ["tool", "toolset", "approvers"]
    search_fields = ["name", "when", "tool__name", "toolset__name"]
    show_facets = admin.ShowFacets.NEVER

    def save_model(self, request: HttpRequest, obj: Rule, form: Any, change: bool) -> None:
        """Also says which tools the rule covers. Those on which it fails are named by `warn_of_new_troubles`."""
        super().save_model(request, obj, form, change)
        if reach := form.reach:
            words = gettext("It covers: %(tools)s.") % {"tools": some_of(reach.covered)}
            if reach.never_matched:
                words += " " + gettext("It never matches: %(tools)s.") % {"tools": some_of(reach.never_matched)}
            messages.info(request, words)

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        form, stored = context["adminform"].form, context["original"]
        if (found := form.found) and (credential := from_page(request)).user.is_reviewer:
            viewer = reviewer(credential)
            theirs = set(viewer.users.values_list("pk", flat=True))
            context["changed"] = [each for each in found.changed if each.call.user_id in theirs]
        reach = stored.reach(Changeset()) if stored and stored.covers_many and not form.is_bound else form.reach
        failing = [(tool, say(cause)) for tool, cause in reach.failing] if reach else []
        context |= {"examples": EXAMPLES, "builder": form.builder(), "reach": reach, "failing": failing}
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.display(description=_("covers"), ordering="tool__name")
    def covers(self, rule: Rule) -> str:
        return rule.coverage

    @admin.display(description=_("when"), ordering="when")
    def condition(self, rule: Rule) -> str:
        built = conditions.read(rule.when, covers_many=rule.covers_many)
        return in_order(built.sentence()) if built else format_html("<code>{}</code>", rule.when)

    @admin.display(description=_("level"), ordering="level")
    def effect(self, rule: Rule) -> str:
        return format_html('{} <div class="quiet">{}</div>', LEVEL_NAMES[rule.level], in_order(rule.message))

    @admin.display(description=_("countersigned by"), ordering="approvers")
    def signers(self, rule: Rule) -> str | None:
        words = _("%(count)s of %(group)s, with a passkey") if rule.passkey else _("%(count)s of %(group)s")
        return words % {"count": rule.signatures, "group": rule.approvers} if rule.approvers else None
