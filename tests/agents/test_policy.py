import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.policy import Case, Grant, Level, RuleResult, judge

ALLOW, ASK, COUNTERSIGN, DENY = Level
GRANTS = st.lists(
    st.builds(Grant, st.sampled_from(Level))
    | st.builds(Grant, st.sampled_from(Level), user=st.just("u"))
    | st.builds(Grant, st.sampled_from(Level), group=st.sampled_from("abc")),
    unique_by=lambda grant: (grant.user, grant.group),
)


@pytest.mark.parametrize(
    ("grants", "level", "reason"),
    [
        ([], DENY, "No permission"),
        ([Grant(ALLOW)], ALLOW, "Everyone may"),
        ([Grant(ASK), Grant(ALLOW, group="a")], ALLOW, "“a” may"),
        ([Grant(ALLOW, group="a"), Grant(ASK, group="b")], ASK, "“b” must"),
        ([Grant(ASK, group="a"), Grant(ALLOW, user="u")], ALLOW, "u may"),
        ([Grant(ALLOW, user="u"), Grant(DENY)], DENY, "Everyone is denied"),
        ([Grant(ALLOW, user="u"), Grant(DENY, group="a")], DENY, "“a” are denied"),
    ],
)
def test_which_permission_counts(grants, level, reason):
    verdict = judge(Case(grants, read_only=False))
    assert verdict.level is level
    assert reason in str(verdict.reason)


@given(GRANTS, st.randoms())
def test_the_order_of_permissions_does_not_matter(grants, random):
    assert judge(Case(random.sample(grants, len(grants)), False)) == judge(Case(grants, False))


@given(GRANTS, st.booleans(), st.sampled_from(["", "Mail"]), st.booleans(), st.booleans())
def test_circumstances_only_ever_turn_allow_into_ask_and_only_for_a_write(grants, read_only, source, started, ahead):
    plain = judge(Case(grants, read_only)).level
    tightens = plain is ALLOW and not read_only and (source or started or ahead)
    assert judge(Case(grants, read_only, source, started, ahead)).level is (ASK if tightens else plain)


RULES = st.lists(
    st.builds(RuleResult, st.just("r"), st.sampled_from([ASK, COUNTERSIGN, DENY]), st.sampled_from("xy"), st.booleans())
)


@given(GRANTS, RULES, st.booleans())
def test_rules_only_tighten_and_a_standing_approval_loosens_only_a_permissions_ask(grants, rules, standing):
    plain = judge(Case(grants, False)).level
    levels = [ALLOW if standing and plain is ASK else plain, *(rule.level for rule in rules if rule.matched)]
    assert judge(Case(grants, False, standing=standing, rules=rules)).level is max(levels, key=lambda level: level.rank)


def test_a_countersign_anywhere_counts_and_each_group_must_sign():
    grants = [Grant(ALLOW, user="u"), Grant(COUNTERSIGN, approvers="legal")]
    verdict = judge(Case(grants, False, rules=[RuleResult("large", COUNTERSIGN, "finance", True)]))
    assert (verdict.level, verdict.approvers) == (COUNTERSIGN, ("finance", "legal"))
