"""What a request to a model has cost."""

from decimal import Decimal

from agents.messages import Reply, Usage
from agents.providers.models import Model
from chatapp.conversations.changes import Change
from chatapp.permissions import budgets


def charge(change: Change, model: Model, reply: Reply, estimate: Usage | None, **counts: int) -> Decimal | None:
    """The cost is fixed now, at today's price. A response that was cut short was billed for more than it reported.

    Its cost is then unknown, and the budgets are charged the estimate.
    """
    usage, conversation, whole = reply.usage or Usage(), change.conversation, reply.usage and reply.finished
    cost, charged = model.cost(usage) if whole else None, usage if whole or not estimate else estimate
    tokens = {f"{kind}_tokens": getattr(usage, kind) for kind in ("input", "output", "reasoning", "cached")}
    spent = charged.input + charged.output, model.cost_for_budgets(charged)
    budgets.spend(change.config, budgets.Charge(conversation.user_id, model.name, *spent, cost, tokens | counts))
    change.edit(
        **{name: getattr(conversation, name) + count for name, count in tokens.items()},
        known_cost=conversation.known_cost + (cost or 0),
        unknown_costs=conversation.unknown_costs + (cost is None),
    )
    return cost
