from chatapp.permissions.models.budgets import NO_AMOUNT, Budget, Period, Reservation, Spending
from chatapp.permissions.models.levels import LEVEL_NAMES
from chatapp.permissions.models.lists import NamedList, valid_items
from chatapp.permissions.models.permissions import TWICE, Permission, unexpired
from chatapp.permissions.models.restrictions import groups_restrict
from chatapp.permissions.models.rules import Reach, Rule, target_of
from chatapp.permissions.models.subjects import TWO_SUBJECTS

__all__ = [
    "LEVEL_NAMES",
    "NO_AMOUNT",
    "TWICE",
    "TWO_SUBJECTS",
    "Budget",
    "NamedList",
    "Period",
    "Permission",
    "Reach",
    "Reservation",
    "Rule",
    "Spending",
    "groups_restrict",
    "target_of",
    "unexpired",
    "valid_items",
]
