"""Who signs for which group, where each group needs a person of its own."""

from collections.abc import Collection, Mapping, Sequence


def assign(candidates: Mapping[str, Collection[int]]) -> dict[str, int]:
    """Gives as many groups as possible one of their candidates, and no person to two groups."""
    groups: dict[int, str] = {}

    def place(group: str, tried: set[int]) -> bool:
        """Kuhn's algorithm: a person who is taken is freed if their group can have someone else."""
        for person in candidates[group]:
            if person not in tried:
                tried.add(person)
                if person not in groups or place(groups[person], tried):
                    groups[person] = group
                    return True
        return False

    for group in sorted(candidates):
        place(group, set())
    return {group: person for person, group in groups.items()}


def group_for(signer: int, candidates: Mapping[str, Collection[int]]) -> str | None:
    """The group that this person should sign for: the one that leaves the others the best chance to find theirs."""

    def prospects(group: str) -> tuple[int, int]:
        others = {name: set(people) - {signer} for name, people in candidates.items() if name != group}
        return len(assign(others)), -len(candidates[group])

    return max((group for group in sorted(candidates) if signer in candidates[group]), key=prospects, default=None)


def counted_signatures(
    signed: Mapping[str, Sequence[int]], candidates: Mapping[str, Collection[int]]
) -> dict[str, int]:
    """For each group that has a signature which counts, its signer. `signed` has those who have signed for each.

    A signature does not count while another group has nobody but its signer, who must then sign for that one.
    """
    valid = {group: [person for person in signed[group] if person in candidates[group]] for group in signed}
    counted = assign(valid)
    completed = assign({group: [counted[group]] if group in counted else candidates[group] for group in candidates})
    if len(completed) == len(candidates):
        return counted
    rearranged = assign({group: [*valid[group], *candidates[group]] for group in candidates})
    if len(rearranged) < len(candidates):
        return counted  # no choice of signers would do
    return {group: person for group, person in rearranged.items() if person in valid[group]}
