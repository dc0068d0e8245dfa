"""What a dry run warns of, and what it says of lists and of wide permissions and rules."""

import pytest
from django.core.management import CommandError

RULE = '[[rules]]\nname = "large"\ntool = "refund"\n'


@pytest.fixture
def warned(site):
    site.tool("look", "allow", method="GET")
    site.apply(f"""
        lists = {{ closed = ["A9"], unread = [1] }}
        users.colleague.groups = ["support", "interns"]
        tools.refund.preview = {{ tool = "look", arguments = {{ order_id = "args.order_id", amount = "1" }} }}
        budgets = [{{ group = "interns", tokens = 100 }}]
        permissions = [
            {{ tool = "look", group = "interns", level = "deny" }},
            {{ tool = "look", user = "signer", expires = 2090-01-01 }},
            {{ tool = "refund", user = "signer", level = "countersign", approvers = "support" }},
        ]
        {RULE}
        when = "args.order_id in lists.closed"
        level = "countersign"
        approvers = "finance"
        signatures = 2
        passkey = true
    """)
    return lambda text: [line[2:] for line in site.apply(text, "--dry-run").splitlines() if line.startswith("! ")]


def permission(keys):
    return f"permissions = [{{ {keys} }}]"


LOOSER = {
    permission('tool = "refund", group = "support", level = "allow"'): [
        "Loosens: group support: ask becomes allow for refund."
    ],
    permission('tool = "refund"'): ["Loosens: everyone: deny becomes ask for refund."],
    permission('toolset = "builtin", only = "reads", user = "clerk", level = "allow"'): [
        "Loosens: user clerk: ask becomes allow for current_time.",
        "Loosens: user clerk: deny becomes allow for read_attachment, read_page, run_python, search_attachments.",
    ],
    permission('tool = "refund", user = "signer", approvers = "interns"'): [
        "Loosens: user signer: countersign (support) becomes countersign (interns) for refund."
    ],
    permission('tool = "look", group = "interns", expires = 2001-01-01'): [
        "Loosens: user colleague: deny becomes allow for look."
    ],
    permission('tool = "look", user = "signer", expires = false'): [
        "Loosens: permission look · user signer: it lasts longer."
    ],
    'users.colleague.groups = ["support"]': [
        "Loosens: user colleague: deny becomes allow for look.",
        "Loosens: user colleague: they leave the budget of interns.",
    ],
    'users.new = { groups = ["finance"], admin = true, reviewer = true, delegate_for = ["support"] }': [
        "Loosens: user new: they become an administrator.",
        "Loosens: user new: they become a reviewer.",
        "Loosens: user new: they may be a delegate for support.",
        "Loosens: user new: they can sign for finance.",
    ],
    RULE + "enabled = false": ["Loosens: rule large (refund): it is turned off."],
    RULE + 'level = "ask"': ["Loosens: rule large (refund): its level is lowered from countersign to ask."],
    RULE + 'when = "false"\nsignatures = 1\npasskey = false': [
        "May loosen: rule large (refund): its condition changes.",
        "Loosens: rule large (refund): it needs fewer signatures.",
        "Loosens: rule large (refund): it no longer needs a passkey.",
    ],
    "lists.closed = []": ["May loosen: list closed: it changes, and these rules read it: large."],
    'budgets = [{ group = "interns", tokens = 101 }]': [
        "Loosens: budget group interns · a month: its limit of 100 is raised or removed."
    ],
    "tools.refund = { trusted = true, read_only = true, standing_approvals = true, preview = false }": [
        "Loosens: tool refund: trusted becomes true.",
        "Loosens: tool refund: standing_approvals becomes true.",
        "Loosens: tool refund: it now counts as only reading.",
        "Loosens: tool refund: its preview is removed.",
    ],
    "settings.approval_hours = 48": ["Loosens: settings Settings: approval_hours is raised."],
}
NO_LOOSER = [
    permission('tool = "look", group = "support", level = "ask"'),
    permission('tool = "look", user = "colleague", level = "allow"'),  # their group's denial still wins
    RULE + 'level = "deny"',
    "lists.unread = [2]",
    'budgets = [{ group = "interns", tokens = 99 }]',
    "tools.refund.enabled = false",
    "users.clerk.groups = []",
]


def test_each_change_that_loosens_is_named_and_no_other(warned):
    expected = LOOSER | {text: [] for text in NO_LOOSER}
    assert {text: warned(text) for text in expected} == expected


def test_a_long_lists_difference_is_what_is_added_and_removed(site):
    site.apply(f"lists.ids = {list(range(5000))}")
    lines = site.apply(f"lists.ids = {[*range(4999), 'new']}", "--dry-run").splitlines()
    assert lines[:3] == ["~ namedlist ids", "    items removed: 4999", '    items added: "new"']


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("lists.ids = [1, true]", r"lists\.ids: Item 2"),
        ("lists.a-b = []", "lists.a-b: Use"),
        ("lists.a = 1", "lists.a: "),
    ],
)
def test_a_mistake_in_a_list_is_named_by_its_place(site, text, named):
    with pytest.raises(CommandError, match=named):
        site.apply(text)


def test_saving_for_many_tools_says_how_many_and_where_it_would_fail(site):
    text = """
        permissions = [{ toolset = "builtin", group = "support" }]
        rules = [{ name = "wide", when = "args.amount > 5" }]
    """
    said = site.apply(text)
    assert "permissions[1]: tools that it covers: 5." in said
    assert "rules[1]: tools that “wide” covers: 6." in said
    assert "rules[1]: it would fail on current_time, read_attachment, read_page" in said
    assert "covers" not in site.apply(text)


def test_binding_an_argument_that_a_wide_rule_tests_is_named(site):
    site.tool("void")
    site.apply("""rules = [{ name = "wide", when = "has(args.order_id) && args.order_id != 'A1'", level = "deny" }]""")
    said = site.apply('tools.void.bound = { order_id = "username" }', "--dry-run")
    assert "! May loosen: tool void: this changes: bound." in said
