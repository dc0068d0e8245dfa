"""Who decides a call at its user's stage: that user or, in a routine that has approvers, any one of those."""

from collections.abc import Callable
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from agents.tools.arguments import digest
from chatapp.audit.versions import Config, current_config
from chatapp.calls.models import ToolCall
from chatapp.catalog import cached


class Terms(NamedTuple):
    """What the gate must know of a routine."""

    name: str
    user_id: int
    approvers: str  # a group's name. With none, its user is asked
    is_personal: bool  # its user made it, and no administrator


class Routines:
    """How the gate asks about routines, which it may not import. The app `routines` sets these at start-up."""

    terms: Callable[[Config, int], Terms | None]  # None once it has been deleted
    runs_for_approver: Callable[[int], QuerySet[Any, UUID]]  # the conversations in which this user is an approver


routines = Routines()


def terms_of(config: Config, call: ToolCall) -> Terms | None:
    """None if no routine made the call, or if that has since been deleted or given to another user."""
    terms = routines.terms(config, call.routine_id) if call.routine_id else None
    return terms if terms and terms.user_id == call.user_id else None


def deciders_of(config: Config, call: ToolCall) -> frozenset[int]:
    if (terms := terms_of(config, call)) and terms.approvers:
        return cached.active_members(config, terms.approvers)
    return frozenset([call.user_id])


def is_approver(user_id: int, call: ToolCall) -> bool:
    """Whether the user is among the approvers of the routine that made the call."""
    if not call.routine_id or not (terms := terms_of(config := current_config(), call)):
        return False
    return bool(terms.approvers) and user_id in cached.active_members(config, terms.approvers)


def with_approver(user_id: int) -> Q:
    """The calls of which `is_approver` holds."""
    runs = routines.runs_for_approver(user_id).filter(conversation=OuterRef("conversation_id"))
    return Q(Q(routine_id__isnull=False), Exists(runs))


def with_terms(config: Config, policy_digest: str, routine_id: int | None) -> str:
    """What a call is judged under. For a routine's, that changes with the routine's terms and its approvers too."""
    if not routine_id:
        return policy_digest
    terms = routines.terms(config, routine_id)
    approvers = cached.active_members(config, terms.approvers) if terms and terms.approvers else ()
    return digest([policy_digest, terms and list(terms), sorted(approvers)])
