from itertools import permutations

from hypothesis import given
from hypothesis import strategies as st

from agents.signatures import assign, seat_for

GROUPS = st.dictionaries(st.sampled_from("abcd"), st.sets(st.integers(1, 4)))


def can_all_sign(groups):
    return any(all(map(set.__contains__, groups.values(), people)) for people in permutations(range(1, 5), len(groups)))


@given(GROUPS)
def test_each_group_gets_a_person_of_its_own_whenever_that_is_possible(groups):
    assigned = assign(groups)
    assert len(set(assigned.values())) == len(assigned)
    assert all(person in groups[group] for group, person in assigned.items())
    assert (len(assigned) == len(groups)) == can_all_sign(groups)


@given(GROUPS.filter(can_all_sign), st.permutations(range(1, 5)))
def test_the_order_in_which_people_sign_never_leaves_a_group_without_one(groups, people):
    for person in people:
        signed = seat_for(person, groups)
        groups = {name: members - {person} for name, members in groups.items() if name != signed}
    assert groups == {}
