"""From a list's address to its rows. The pages and the API share these forms."""

from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from typing import Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.lookups import In
from django.http import QueryDict
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatapp.accounts.locale import zones
from chatapp.accounts.models import User, user_ever_named, user_named
from chatapp.audit.models import Entry
from chatapp.calls.models import OPEN, Approval, CallStatus, ToolCall
from chatapp.conversations import fingerprints, search
from chatapp.conversations.models import Conversation, Message
from chatapp.review.access import Viewer
from chatapp.review.call_details import NOT_A_PREVIEW
from chatapp.review.findings import AWAITS_SETTLING
from chatapp.review.lists import suggestions
from chatapp.review.lists.query_plans import Rows, are_few, having, having_words
from chatapp.review.lists.spellings import names_meant
from chatapp.review.models import Mark, is_held, is_unreviewed
from chatapp.usage.models import NONE, ModelUse, ToolUse
from chatapp.usage.reports import Scope

ANY = ("", _("any"))
FIRST_DAY, LAST_DAY = date(1970, 1, 1), date(2999, 12, 31)
YEARS = [MinValueValidator(FIRST_DAY), MaxValueValidator(LAST_DAY)]
# The outcomes that are more, or less, than one status.
OUTCOMES = {
    "unsettled": (_("unknown, and not settled"), AWAITS_SETTLING),
    "ran": (_("ran, with any outcome"), Q(started_at__isnull=False, finished_at__isnull=False)),
    "failed_or_unknown": (_("failed or unknown"), Q(status__in=[CallStatus.FAILED, CallStatus.UNKNOWN])),
    "unsuccessful": (_("ended without success"), ~Q(status__in=[*OPEN, CallStatus.SUCCEEDED])),
}
# A call with a preview makes two more to take it, so the ledger has those only if it is asked for them.
KINDS = {
    "": (_("all but previews"), NOT_A_PREVIEW),
    "undo": (_("undos"), Q(undoes__isnull=False)),
    "undone": (
        _("undone calls"),
        Q(undone=True, pk__in=ToolCall.objects.filter(undoes__isnull=False).values("undoes")),
    ),
    "client": (_("other clients' calls"), Q(credential__isnull=False)),
    "preview": (_("previews"), Q(preview_of__isnull=False)),
    "all": (_("all"), Q()),
}


class AnyCaseChoice(forms.ChoiceField):
    def to_python(self, value: Any) -> str:
        titles = {name: str(title) for name, title in self.choices}  # type: ignore[misc, union-attr]
        return names_meant(super().to_python(value) or "", titles)[0]

    def prepare_value(self, value: Any) -> str:
        return self.to_python(value)


def text(label: Any, suggestions: str = "") -> forms.CharField:
    widget = forms.TextInput({"list": suggestions} if suggestions else {})
    return forms.CharField(label=label, max_length=250, required=False, widget=widget)


def words(label: Any) -> forms.CharField:
    return forms.CharField(label=label, max_length=500, required=False, widget=forms.SearchInput)


def choice(label: Any, choices: Any) -> forms.ChoiceField:
    return AnyCaseChoice(label=label, required=False, choices=[ANY, *choices])


def day(label: Any) -> forms.DateField:
    widget = forms.DateInput({"type": "date"}, "%Y-%m-%d")
    return forms.DateField(label=label, required=False, input_formats=["%Y-%m-%d"], validators=YEARS, widget=widget)


def calls_of(tool: str) -> Q:
    return Q(tool=None, definition_digest="") if tool == NONE else Q(name__in=names_meant(tool, suggestions.tools()))


def responses_of(model: str) -> QuerySet[Message]:
    return Message.objects.filter(model__in=names_meant(model, suggestions.models()))


class Filters(forms.Form):
    """Each field that is given narrows the rows, by the method `by_` and its name."""

    rows: Rows
    time = "created_at"
    owner = "user"

    user = text(_("User"), "users")
    group = choice(_("Group"), [])
    since = day(_("From"))
    until = day(_("To"))
    utc = forms.BooleanField(required=False, widget=forms.HiddenInput)  # the days are UTC's, as in the reports
    zone = forms.CharField(required=False, widget=forms.HiddenInput)  # or this zone's; with neither, the browser's

    def __init__(self, viewer: Viewer, data: QueryDict) -> None:
        super().__init__(data, label_suffix="")
        self.viewer = viewer
        groups = [(each.name, each.name) for each in viewer.groups]
        no_group = [] if viewer.limited else [(NONE, _("(no group)"))]
        self.fields["group"].choices = [ANY, *groups, *no_group]  # type: ignore[attr-defined]
        self.order_fields([name for name in self.fields if name not in ("since", "until")])
        self.order_fields(["q"])

    def clean_user(self) -> User | None:
        if not (name := self.cleaned_data["user"]):
            return None
        if user := user_ever_named(self.viewer.users, name):
            return user
        raise forms.ValidationError(_("There is no user named “%(name)s” whom you may see."), params={"name": name})

    def clean_zone(self) -> ZoneInfo | None:
        if (name := self.cleaned_data["zone"]) and name not in zones():
            raise forms.ValidationError(_("Give a time zone's name, such as Europe/Oslo."))
        return ZoneInfo(name) if name else None

    def clean(self) -> None:
        if self.cleaned_data.get("since") and self.cleaned_data["since"] > (self.cleaned_data.get("until") or date.max):
            self.add_error("until", _("The period ends before it begins."))

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if value}

    @property
    def export_query(self) -> str:
        """The query string of an export of the same rows.

        It names the zone of their days, since the browser's may have changed by then.
        """
        has_days = self.given.keys() & {"since", "until"}
        return urlencode(({"zone": timezone.get_current_timezone_name()} if has_days else {}) | self.given)

    def suggestions(self) -> dict[str, list[tuple[str, str]]]:
        """For each of the form's datalists, its values and their titles."""
        sources: dict[str, Callable[[], dict[str, str]]] = {
            "models": suggestions.models,
            "tools": suggestions.tools,
            "users": partial(suggestions.users, self.viewer),
            "clients": partial(suggestions.clients, self.viewer),
            "actions": suggestions.actions,
        }
        used = {field.widget.attrs.get("list") for field in self.fields.values()}
        return {name: list(source().items()) for name, source in sources.items() if name in used}

    def other_tool_names(self) -> list[str]:
        """The former and present names of the tool that is filtered by. Its calls under those are not in the list."""
        typed = self.given.get("tool") if self.is_valid() else None
        return suggestions.other_names(names_meant(typed, suggestions.tools())) if typed else []

    def found(self) -> Rows:
        """Call it during the request: the days are those of the request's time zone."""
        return self.rows.filter(self.condition(self.given))

    def condition(self, given: dict[str, Any]) -> Q:
        conditions = [
            getattr(self, f"by_{name}")(value) for name, value in given.items() if name not in ("utc", "zone")
        ]
        return Q(*conditions, self.of_users(self.viewer.users) if self.viewer.limited else Q())

    def of_users(self, users: QuerySet[User]) -> Q:
        ids = list(users.values_list("pk", flat=True))
        theirs = self.rows.filter(**{f"{self.owner}__in": ids})
        if are_few(theirs):
            return Q(pk__in=theirs.values("pk"))
        return Q(In(F(self.owner) + 0, ids))  # which keeps the planner from sorting all of them

    def midnight(self, of: date) -> datetime:
        zone = UTC if self.cleaned_data["utc"] else self.cleaned_data["zone"] or timezone.get_current_timezone()
        return datetime.combine(of, time(), zone)

    def by_user(self, user: User) -> Q:
        return Q(**{self.owner: user.pk})

    def by_group(self, name: str) -> Q:
        return self.of_users(User.objects.filter(groups__name=None if name == NONE else name))

    def by_since(self, first: date) -> Q:
        return Q(**{f"{self.time}__gte": self.midnight(first)})

    def by_until(self, last: date) -> Q:
        return Q(**{f"{self.time}__lt": self.midnight(last + timedelta(days=1))})


class ConversationFilters(Filters):
    rows = Conversation.objects.filter(last_use__isnull=False)

    q = words(_("Words"))
    model = text(_("Model"), "models")
    tool = text(_("Tool"), "tools")
    outcome = choice(_("Outcome"), CallStatus.choices)
    feedback = choice(_("Feedback"), [("up", _("thumbs up")), ("down", _("thumbs down"))])
    flag = choice(
        _("Marked"),
        [
            ("flagged", _("flagged")),
            ("reviewed", _("reviewed")),
            ("unreviewed", _("not reviewed")),
            ("held", _("on hold")),
        ],
    )

    def by_q(self, query: str) -> Q:
        return having_words(query, "conversation")

    def by_since(self, first: date) -> Q:
        """It was begun before the period's end, and last used after its start."""
        return Q(last_use__at__gte=self.midnight(first))

    def by_model(self, name: str) -> Q:
        return having(responses_of(name), "conversation")

    def by_tool(self, name: str) -> Q:
        """With an outcome, one call must have both."""
        outcome = self.cleaned_data["outcome"]
        calls = ToolCall.objects.filter(NOT_A_PREVIEW, Q(status=outcome) if outcome else Q(), calls_of(name))
        return having(calls, "conversation_id")

    def by_outcome(self, status: str) -> Q:
        calls = ToolCall.objects.filter(NOT_A_PREVIEW, status=status)
        return Q() if self.cleaned_data["tool"] else having(calls, "conversation_id")

    def by_feedback(self, thumb: str) -> Q:
        return having(Message.objects.filter(rating=1 if thumb == "up" else -1), "conversation")

    def by_flag(self, flag: str) -> Q:
        if flag == "held":
            return is_held()
        if flag == "flagged":
            return having(Mark.objects.filter(flagged=True), "conversation")
        reviewed = Mark.objects.filter(reviewed_at__gte=F("conversation__last_use__at"))
        return (
            having(reviewed, "conversation") if flag == "reviewed" else ~Q(Exists(reviewed.filter(pk=OuterRef("pk"))))
        )


class CallFilters(Filters):
    rows = ToolCall.objects.all()

    q = words(_("Argument value"))
    tool = text(_("Tool"), "tools")
    outcome = choice(_("Outcome"), [*CallStatus.choices, *((name, label) for name, (label, _q) in OUTCOMES.items())])
    signer = text(_("Decided by"), "users")
    model = text(_("Model"), "models")
    client = text(_("Client"), "clients")
    stage = choice(_("Decided as"), [("user", _("its user")), ("countersign", _("a countersigner"))])
    flag = choice(_("Marked"), [("unreviewed", _("not reviewed"))])
    kind = AnyCaseChoice(
        label=_("Kind"), required=False, choices=[(name, label) for name, (label, _q) in KINDS.items()]
    )
    batch = forms.UUIDField(required=False, widget=forms.HiddenInput)

    def condition(self, given: dict[str, Any]) -> Q:
        return super().condition({"kind": ""} | given)

    def by_kind(self, kind: str) -> Q:
        condition = KINDS[kind][1]
        if kind in ("preview", "undo", "client") and are_few(rows := self.rows.filter(condition)):
            return Q(pk__in=rows.values("pk"))  # or the planner would walk the whole list to fill a page
        return condition

    def by_client(self, name: str) -> Q:
        """By its name, or by its credential, such as `token 12`."""
        condition = Q(Q(client_name__iexact=name) | Q(credential=name.lower()), credential__isnull=False)
        return Q(pk__in=rows.values("pk")) if are_few(rows := self.rows.filter(condition)) else condition

    def by_batch(self, pk: object) -> Q:
        return Q(batch=pk)

    def by_q(self, query: str) -> Q:
        """A preview is not in the index. It is found by the arguments of the call that it previews."""
        found = having_words(query, "call", search.Kind.ARGUMENTS)
        if self.cleaned_data["kind"] not in ("preview", "all"):
            return found
        return found | Q(preview_of__in=ToolCall.objects.filter(found).values("pk"))

    def by_tool(self, name: str) -> Q:
        return calls_of(name)

    def by_outcome(self, outcome: str) -> Q:
        return OUTCOMES[outcome][1] if outcome in OUTCOMES else Q(status=outcome)

    def by_flag(self, unreviewed: str) -> Q:
        return is_unreviewed("finished_at")

    def by_signer(self, name: str) -> Q:
        """A delegate's decision is found under both names."""
        stage, signer = self.cleaned_data["stage"], user_ever_named(User.objects.all(), name)
        decisions = Approval.objects.filter(stage=stage) if stage else Approval.objects.all()
        # Given a plain id, SQLite would go through all of that user's decisions for each call.
        person = User.objects.filter(pk=signer.pk if signer else 0)
        own, delegated = having(decisions.filter(user__in=person), "call"), decisions.filter(on_behalf_of__in=person)
        return own | having(delegated, "call") if delegated.exists() else own

    def by_stage(self, stage: str) -> Q:
        return Q() if self.cleaned_data["signer"] else having(Approval.objects.filter(stage=stage), "call")

    def by_model(self, name: str) -> Q:
        if are_few(responses := responses_of(name)):
            return Q(batch__in=responses.values("pk"))
        return Q(Exists(responses.filter(pk=OuterRef("batch"))))


class EntryFilters(Filters):
    rows, time, owner = Entry.objects.all(), "at", "owner"

    actor = text(_("Done by"), "users")
    action = text(_("Action"), "actions")
    subject = text(_("Subject"))
    entry = forms.IntegerField(label=_("Entry"), required=False, min_value=1, max_value=2**63 - 1)
    kind = AnyCaseChoice(label=_("Kind"), required=False, choices=[("", _("all but messages")), ("all", _("all"))])
    conversation = forms.UUIDField(required=False, widget=forms.HiddenInput)

    def condition(self, given: dict[str, Any]) -> Q:
        """Each message has an entry, so the list has those only if it is asked for them."""
        return super().condition(given if given.keys() & {"action", "subject", "entry"} else {"kind": ""} | given)

    def by_kind(self, kind: str) -> Q:
        return Q() if kind else ~Q(action__in=fingerprints.ACTIONS)

    def by_actor(self, name: str) -> Q:
        """An entry keeps the name that its actor had then. A former name that someone else has now is left out."""
        if name.startswith("("):  # such as (system), which is no user
            return Q(actor=name.lower())
        if not (user := user_ever_named(everyone := User.objects.all(), name)):
            return Q(actor=name)
        former = [each for each in user.former_names.splitlines() if not user_named(everyone, each)]
        return Q(actor__in={name, user.username, str(user), *former})

    def by_entry(self, number: int) -> Q:
        return Q(number=number)

    def by_action(self, action: str) -> Q:
        return Q(action=action.lower())

    def by_subject(self, subject: str) -> Q:
        """Such as `tool:12`, which the tool's name follows."""
        if subject.lower().startswith(("call:", "conversation:", "message:")):
            return Q(subject=subject.lower())
        return Q(Q(subject__iexact=subject) | Q(subject__istartswith=f"{subject} "), conversation="")

    def by_conversation(self, pk: object) -> Q:
        return Q(conversation=str(pk))


class UseFilters(Filters):
    """Its days are always UTC's."""

    time = "day"

    def scope(self) -> Scope:
        others = {name: value for name, value in self.given.items() if name not in ("since", "until")}
        rows, groups = (
            self.rows.model.objects.filter(self.condition(others)),
            {each.name for each in self.viewer.groups},
        )
        return Scope(rows, self.given, groups, self.viewer.user.is_reviewer)

    def of_users(self, users: QuerySet[User]) -> Q:
        return Q(In(F("user_id") + 0, list(users.values_list("pk", flat=True))))

    def by_since(self, first: date) -> Q:
        return Q(day__gte=first)

    def by_until(self, last: date) -> Q:
        return Q(day__lte=last)

    def by_model(self, name: str) -> Q:
        return Q(name__in=names_meant(name, suggestions.models()))

    def by_tool(self, name: str) -> Q:
        return Q(name="") if name == NONE else calls_of(name)


class ModelUseFilters(UseFilters):
    rows = ModelUse.objects.filter(monthly__in=[False])  # SQLite uses no index for NOT monthly
    model = text(_("Model"), "models")


class ToolUseFilters(UseFilters):
    rows = ToolUse.objects.filter(monthly__in=[False])
    tool = text(_("Tool"), "tools")
