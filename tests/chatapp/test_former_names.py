"""A name that has changed hands, or a claim that is missing, never lifts a denial."""

import io

import pytest
from django.contrib.admin.models import LogEntry
from django.core.management import CommandError, call_command

from chatapp.accounts.models import Group, Identity, IdentityProvider, User
from chatapp.audit.chain import About, record
from chatapp.catalog.models import Tool
from chatapp.permissions.models import Rule
from chatapp.review.privacy import erasure
from tests.chatapp.test_oidc import groups_of, issuer, pytestmark, running_issuer, sign_in  # noqa: F401
from tests.support.forms import following, open_form
from tests.support.pages import visitor
from tests.support.site import REFUND
from tests.support.streams import answer, calls

# ruff: noqa: F811  (the fixtures are imported)

DENIES_CLERK = """
    users.clerk.groups = ["support"]
    rules = [{ name = "no", tool = "refund", level = "deny", when = "user.username == 'clerk'" }]
"""


def change(row, **values):
    """In the admin. Gives the words of the next page."""
    admin = visitor("admin")
    return following(admin, open_form(admin, f"/admin/accounts/{row._meta.model_name}/{row.pk}/change/").send(values))


def exported():
    call_command("export", stdout=(output := io.StringIO()))
    return output.getvalue()


@pytest.fixture
def contractors(site):
    site.permit("refund", "deny", group="contractors")
    return Group.objects.get(name="contractors")


def test_a_new_group_with_a_renamed_groups_name_takes_nobody_out_of_that_one(issuer, contractors):
    issuer.knows("u1", preferred_username="ada", groups=["/contractors"])
    change(contractors, name="external")
    admin = visitor("admin")
    said = following(admin, open_form(admin, "/admin/accounts/group/add/").send(name="Contractors"))
    assert (sign_in(issuer), groups_of("ada")) == ("ada", ["Contractors", "external"])
    assert "external: Its other name “Contractors” is also a group's" in said
    change(contractors, other_names="")
    assert (sign_in(issuer), groups_of("ada")) == ("ada", ["Contractors"])


def test_another_name_holds_although_a_sign_in_has_made_a_group_of_it(issuer, contractors):
    issuer.knows("u1", preferred_username="ada", groups=["ext-staff"])
    sign_in(issuer)
    said = change(contractors, other_names="ext-staff")
    assert (sign_in(issuer), groups_of("ada")) == ("ada", ["contractors", "ext-staff"])
    assert "from their next sign-in" in said


@pytest.mark.parametrize(
    "old_file",
    [
        'users.clerk.groups = ["contractors"]',
        """rules = [{ name = "no", tool = "refund", level = "deny", when = "'contractors' in user.groups" }]""",
    ],
    ids=["member", "rule"],
)
def test_a_file_must_say_that_it_knows_both_groups_of_a_shared_name(site, contractors, old_file):
    change(contractors, name="external")
    Group.objects.create(name="Contractors")
    with pytest.raises(CommandError, match="“contractors” is another name of the group “external”"):
        site.apply(old_file)
    assert "Applied" in site.apply(exported())
    assert "Applied" in site.apply(f"{old_file}\ngroups.external.other_names = []")


@pytest.mark.parametrize("line", DENIES_CLERK.strip().splitlines(), ids=["table", "rule"])
def test_a_file_that_has_a_users_former_name_is_refused(site, line):
    site.apply(DENIES_CLERK)
    change(User.objects.get(username="clerk"), username="ana")
    with pytest.raises(CommandError, match="“clerk” is a former name of the user “ana”"):
        site.apply(line)
    assert Rule.objects.get().when == "user.username == 'ana'"


def test_a_former_name_can_be_given_to_someone_else(site):
    change(User.objects.get(username="clerk"), username="ana")
    site.apply('users.clerk.name = "New"\nusers.ana.former_names = []')
    assert User.objects.get(username="clerk").name == "New"


def test_an_erased_user_keeps_no_former_name(site):
    change(user := User.objects.get(username="clerk"), name="The clerk")
    change(user, username="ana")
    assert LogEntry.objects.filter(object_repr="clerk").exists()
    erasure.anonymise(User.objects.get(pk=user.pk))
    assert User.objects.get(pk=user.pk).former_names == ""
    assert not LogEntry.objects.filter(object_repr__in=["clerk", "ana"]).exists()


@pytest.mark.parametrize(
    "restriction",
    [
        'permissions = [{ tool = "refund", group = "finance", level = "deny" }]',
        'permissions = [{ tool = "refund", group = "finance" }, { tool = "refund", level = "allow" }]',
        """rules = [{ name = "no", tool = "refund", level = "deny", when = "'finance' in user.groups" }]""",
        'budgets = [{ group = "finance", tokens = 5 }]',
    ],
    ids=["denial", "stricter than everyone's", "rule", "budget"],
)
def test_no_account_is_made_without_the_groups_claim_while_a_group_restricts_its_members(issuer, site, restriction):
    issuer.knows("u2", preferred_username="bob")
    assert sign_in(issuer, sub="u2") == "bob"
    site.apply(restriction)
    issuer.knows("u1", preferred_username="ada")
    refusal = sign_in(issuer)
    assert "did not send your groups" in refusal
    assert "which is “u1”" in refusal
    assert not User.objects.filter(username="ada").exists()

    issuer.knows("u3", preferred_username="eve", groups=[])
    assert sign_in(issuer, sub="u3") == "eve"
    Identity.objects.create(
        user=User.objects.create(username="ada"), provider=IdentityProvider.objects.get(), subject="u1"
    )
    assert sign_in(issuer) == "ada"


def test_a_reviewer_finds_what_a_renamed_user_did_by_either_name_until_another_user_takes_the_old_one(site, server):
    reviewer = site.client("reviewer")

    def found(**filters):
        rows = reviewer.request("GET", "/review/audit", params={"action": "share.read", **filters}).json()["items"]
        return [row["subject"] for row in rows]

    user = User.objects.get(username="clerk")
    record("clerk", "share.read", "before", About(user.pk))
    change(user, username="ana")
    record("ana", "share.read", "after", About(user.pk))
    assert found(actor="ana") == found(actor="Clerk") == found(user="clerk") == ["after", "before"]
    User.objects.create(username="clerk")
    assert (found(actor="ana"), found(user="clerk")) == (["after"], [])


@pytest.mark.parametrize("path", ["/review/", "/review/tool-calls", "/usage/tools"])
def test_a_list_that_is_filtered_by_a_renamed_tool_links_to_its_other_name(clerk, model, path):
    model.script(calls(("refund", REFUND)), answer())
    clerk.ask().approve().rest()
    reviewer = visitor("reviewer")
    assert "has been renamed" not in reviewer.get(path, {"tool": "refund"}).text
    (tool := Tool.objects.get(name="refund")).name = "pay_back"
    tool.save()
    assert '<a href="?tool=refund">' in reviewer.get(path, {"tool": "pay_back"}).text
    assert '<a href="?tool=pay_back">' in reviewer.get(path, {"tool": "refund"}).text
    assert "has been renamed" not in reviewer.get(path, {"tool": "current_time"}).text
