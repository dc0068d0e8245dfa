"""What has been spent, and what is left."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any

from django.db.models import F, QuerySet, Sum
from django.dispatch import Signal
from django.utils import timezone

from agents.providers import models as providers
from agents.wording import Phrase
from chatapp.audit.versions import Config, once_a_version
from chatapp.catalog import cached
from chatapp.catalog.models import Model
from chatapp.db.queries import prepared
from chatapp.db.rows import add_to
from chatapp.permissions.models import Budget, Period, Spending

# Sent with `charge`, in the transaction that spends it.
charged = Signal()


@dataclass(frozen=True)
class Balance:
    budget: Budget
    unit: str  # "dollars" or "tokens"
    limit: Decimal
    spent: Decimal

    @property
    def shared(self) -> bool:
        return not (self.budget.user or self.budget.each)

    @property
    def left(self) -> Decimal:
        return max(Decimal(0), self.limit - self.spent)


@dataclass(frozen=True)
class Charge:
    """One request to a model, or one call of a tool that its provider bills."""

    user_id: int
    name: str
    tokens: int = 0  # these two are what the budgets are charged, which may be an estimate
    dollars: Decimal | None = None
    cost: Decimal | None = None  # with none, it is not known
    counts: Mapping[str, int] = field(default_factory=dict)  # for the reports


def spend(config: Config, charge: Charge) -> None:
    """The rows are written in one order, so that two spenders who share groups cannot deadlock."""
    amounts = {"day": timezone.now().date(), "tokens": charge.tokens, "dollars": charge.dollars or 0}
    groups = sorted(cached.groups_of(config, charge.user_id))
    add_to([Spending(user_id=charge.user_id, **amounts)], ("user", "day"))
    add_to([Spending(group_id=group, **amounts) for group in groups], ("group", "day"))
    charged.send(Charge, charge=charge)


def spend_for_installation(tokens: int, dollars: Decimal | int) -> None:
    """Adds the cost of work that is no user's, such as embedding documents.

    Only a budget that everyone shares counts it.
    """
    today = {"user": None, "group": None, "day": timezone.now().date()}
    first = Spending.objects.filter(pk__in=Spending.objects.filter(**today).values("pk")[:1])
    if not first.update(tokens=F("tokens") + tokens, dollars=F("dollars") + dollars):
        Spending.objects.create(**today, tokens=tokens, dollars=dollars)


@once_a_version
def budgets_of(config: Config, user_id: int) -> list[Budget]:
    groups = cached.groups_of(config, user_id)
    return [
        each for each in all_budgets(config) if each.user_id in (None, user_id) and each.group_id in (None, *groups)
    ]


@once_a_version
def all_budgets(config: Config) -> list[Budget]:
    return list(Budget.objects.select_related("user", "group"))


def shared_by_everyone(config: Config) -> list[Budget]:
    return [each for each in all_budgets(config) if not (each.user or each.group or each.each)]


def counts(config: Config, budget: Budget, user_id: int | None, spender_id: int | None) -> bool:
    """Whether what the spender spends is taken from this user's balance of the budget."""
    if budget.user or budget.each:
        return spender_id == user_id
    return not budget.group_id or (spender_id is not None and budget.group_id in cached.groups_of(config, spender_id))


def by_day(spending: QuerySet[Spending], since: date) -> QuerySet[Spending, Any]:
    return spending.filter(day__gte=since).values_list("day").annotate(Sum("dollars"), Sum("tokens"))


spent_by_user = prepared(lambda user_id, since: by_day(Spending.objects.filter(user=user_id), since))
spent_by_group = prepared(lambda group_id, since: by_day(Spending.objects.filter(group=group_id), since))
spent_by_everyone = prepared(lambda since: by_day(Spending.objects.filter(group=None), since))


def balances(config: Config, user_id: int) -> list[Balance]:
    """The one that is nearest its end comes first."""
    return balances_in(budgets_of(config, user_id), user_id)


def balances_in(budgets: list[Budget], user_id: int | None) -> list[Balance]:
    found = []
    for budget in budgets:
        since = budget.start(timezone.now().date())
        if budget.user or budget.each:
            days = spent_by_user(user_id, since)
        else:
            days = spent_by_group(budget.group_id, since) if budget.group_id else spent_by_everyone(since)
        spent = {"dollars": sum(day[1] for day in days), "tokens": sum(day[2] for day in days)}
        limits = {"dollars": budget.dollars, "tokens": budget.tokens}
        found += [
            Balance(budget, unit, Decimal(limit), Decimal(spent[unit]))
            for unit, limit in limits.items()
            if limit is not None
        ]
    return sorted(found, key=lambda balance: balance.left / balance.limit if balance.limit else 0)


def refusal(config: Config, user_id: int, model: Model) -> Phrase | None:
    """Why the user may not ask this model now, if a budget says so."""
    return refusal_by(balances(config, user_id), cached.ready_model(config, model, ""))


def refusal_by(all_balances: list[Balance], model: providers.Model) -> Phrase | None:
    for balance in all_balances:
        if not balance.left and balance.budget.period == Period.DAY:
            return Phrase("Today's budget is used up. It starts afresh at midnight, UTC.")
        if not balance.left:
            return Phrase("This month's budget is used up. It starts afresh on the first, UTC.")
        if balance.unit == "dollars" and not (model.facts.price or model.facts.reports_cost):
            return Phrase("%(model)s has no price, so it cannot be used under your budget in money.", model=model.name)
    return None
