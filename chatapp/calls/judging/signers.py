"""Who can sign for a group, in their own name or as a delegate, and which signatures on a call count now."""

from collections import defaultdict
from collections.abc import Sequence

from agents.policy import Quorum
from agents.signatures import Seat, counted_signatures, seats_of
from chatapp.accounts.models import Delegation, User
from chatapp.audit.versions import Config, once_a_version
from chatapp.calls.models import Approval, ToolCall
from chatapp.catalog import cached


@once_a_version
def members_who_can_sign(config: Config, group_name: str, requester_id: int) -> frozenset[int]:
    members = cached.active_members(config, group_name)
    return members - {requester_id} if requester_id in members else members


@once_a_version
def allowed_delegates(config: Config, group_name: str) -> frozenset[int]:
    """Those whom an administrator lets stand in for the group's members."""
    return frozenset(User.objects.filter(delegate_for__name=group_name, is_active=True).values_list("pk", flat=True))


@once_a_version
def delegations_today(config: Config) -> dict[int, dict[int, list[str]]]:
    """For each delegate, the people whom they stand in for, and for each of those the groups."""
    found = defaultdict[int, dict[int, list[str]]](dict)
    today = Delegation.objects.filter(first_day__lte=config.day, last_day__gte=config.day, user__is_active=True)
    for member, delegate in today.values_list("user", "delegate"):
        groups = cached.groups_of(config, member).values()
        if allowed := [name for name in groups if delegate in allowed_delegates(config, name)]:
            found[delegate][member] = allowed
    return dict(found)


def represented_by(config: Config, user_id: int) -> dict[int, list[str]]:
    """The people whom this user stands in for today, each with the groups."""
    return delegations_today(config).get(user_id, {})


@once_a_version
def people_of(config: Config, group_name: str) -> frozenset[int]:
    """All whom a request to this group concerns today: its members, and their delegates."""
    delegates = (
        delegate
        for delegate, members in delegations_today(config).items()
        if any(group_name in groups for groups in members.values())
    )
    return cached.active_members(config, group_name).union(delegates)


def counted(
    config: Config, call: ToolCall, approvals: Sequence[Approval], quorums: Sequence[Quorum]
) -> dict[Seat, Approval]:
    """The signatures that count now. No person counts twice: neither a member, nor whoever signed in their place."""
    last_member = {each.user_id: each.member_id for each in approvals if each.group_id}
    valid: dict[str, dict[int, Approval]] = {}
    for quorum in quorums:
        group = cached.groups_by_name(config).get(quorum.group)
        valid[quorum.group] = {
            each.member_id: each
            for each in approvals
            if group and each.group_id == group.pk
            if call.requesters.isdisjoint([each.user_id, each.member_id])
            if each.assertion_id or not quorum.passkey
            if each.member_id == last_member[each.user_id]
            if not each.on_behalf_of_id or each.user_id in allowed_delegates(config, quorum.group)
        }
    seats = seats_of(quorums)
    signed = {seat: list(valid[seat.group]) for seat in seats}
    candidates = {seat: members_who_can_sign(config, seat.group, call.user_id) for seat in seats}
    return {seat: valid[seat.group][member] for seat, member in counted_signatures(signed, candidates).items()}
