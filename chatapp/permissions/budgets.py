"""What has been spent, and what is left."""

from dataclasses import dataclass
from decimal import Decimal

from django.db.models import Sum
from django.utils import timezone

from agents.wording import Phrase
from chatapp.accounts.models import User
from chatapp.catalog.models import Model
from chatapp.db.rows import add_to
from chatapp.permissions.access import concerning
from chatapp.permissions.models import Budget, Period, Spending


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


def spend(user: User, tokens: int, dollars: Decimal | None) -> None:
    """A row at a time, in one order, so that two spenders who share groups cannot deadlock."""
    groups = User.groups.through.objects.filter(user=user).order_by("group_id").values_list("group", flat=True)
    amounts = {"day": timezone.now().date(), "tokens": tokens, "dollars": dollars or 0}
    add_to([Spending(user_id=user.pk, **amounts)], ("user", "day"))
    add_to([Spending(group_id=group, **amounts) for group in groups], ("group", "day"))


def balances(user: User) -> list[Balance]:
    """The one that is nearest its end comes first."""
    if not Budget.objects.exists():  # far quicker to ask than whose they are
        return []
    found = []
    for budget in Budget.objects.filter(concerning(user)).select_related("user", "group"):
        spending = Spending.objects.filter(day__gte=budget.start(timezone.now().date()))
        spending = spending.filter(user=user) if budget.user or budget.each else spending.filter(group=budget.group)
        spent = spending.aggregate(dollars=Sum("dollars", default=0), tokens=Sum("tokens", default=0))
        limits = {"dollars": budget.dollars, "tokens": budget.tokens}
        found += [
            Balance(budget, unit, Decimal(limit), Decimal(spent[unit]))
            for unit, limit in limits.items()
            if limit is not None
        ]
    return sorted(found, key=lambda balance: balance.left / balance.limit if balance.limit else 0)


def refusal(user: User, model: Model) -> Phrase | None:
    """Why the user may not ask this model now, if a budget says so."""
    for balance in balances(user):
        if not balance.left and balance.budget.period == Period.DAY:
            return Phrase("Today's budget is used up. It starts afresh at midnight, UTC.")
        if not balance.left:
            return Phrase("This month's budget is used up. It starts afresh on the first, UTC.")
        if balance.unit == "dollars" and not model.all_facts().price:
            return Phrase("%(model)s has no price, so it cannot be used under your budget in money.", model=model.name)
    return None
