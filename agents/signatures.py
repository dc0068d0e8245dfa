"""Who gives which of a call's signatures, where each needs a person of its own."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from agents.policy import Quorum


class Seat(NamedTuple):
    """One of the signatures that a group must give."""

    group: str
    number: int


def seats_of(quorums: Iterable[Quorum]) -> list[Seat]:
    return [Seat(quorum.group, number) for quorum in quorums for number in range(quorum.signatures)]


def assign(candidates: Mapping[Seat, Collection[int]]) -> dict[Seat, int]:
    """Gives as many seats as possible one of their candidates, and no person to two seats."""
    seats: dict[int, Seat] = {}

    def place(seat: Seat, tried: set[int]) -> bool:
        """Kuhn's algorithm: a person who is taken is freed if their seat can have someone else."""
        for person in candidates[seat]:
            if person not in tried:
                tried.add(person)
                if person not in seats or place(seats[person], tried):
                    seats[person] = seat
                    return True
        return False

    for seat in sorted(candidates):
        place(seat, set())
    return {seat: person for person, seat in seats.items()}


def seat_for(signer: int, candidates: Mapping[Seat, Collection[int]]) -> Seat | None:
    """The seat that this person should sign for: the one that leaves the others the best chance to find theirs."""

    def prospects(seat: Seat) -> tuple[int, int]:
        others = {other: set(people) - {signer} for other, people in candidates.items() if other != seat}
        return len(assign(others)), -len(candidates[seat])

    return max((seat for seat in sorted(candidates) if signer in candidates[seat]), key=prospects, default=None)


def counted_signatures(
    signed: Mapping[Seat, Sequence[int]], candidates: Mapping[Seat, Collection[int]]
) -> dict[Seat, int]:
    """For each seat that has a signature which counts, its signer. `signed` has those who have signed for each.

    A signature does not count while another seat has nobody but its signer, who must then sign for that one.
    """
    valid = {seat: [person for person in signed[seat] if person in candidates[seat]] for seat in signed}
    counted = assign(valid)
    completed = assign({seat: [counted[seat]] if seat in counted else candidates[seat] for seat in candidates})
    if len(completed) == len(candidates):
        return counted
    rearranged = assign({seat: [*valid[seat], *candidates[seat]] for seat in candidates})
    if len(rearranged) < len(candidates):
        return counted  # no choice of signers would do
    return {seat: person for seat, person in rearranged.items() if person in valid[seat]}
