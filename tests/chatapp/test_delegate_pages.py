"""Naming, allowing and ending delegates, and the preference for emails."""

from datetime import timedelta

import pytest

from chatapp.accounts.models import Delegation, Group, User
from chatapp.audit.models import Entry
from chatapp.console.accounts.delegates import MAX_DELEGATIONS, today
from tests.support.forms import following, open_form, words_of
from tests.support.pages import visitor

PAGE = "/settings/delegates"


@pytest.fixture
def signer(site):
    site.rule("args.amount > 5")
    site.apply('users.colleague.delegate_for = ["finance"]')
    return visitor("signer")


def user(name):
    return User.objects.get(username=name)


def day(offset):
    return (today() + timedelta(days=offset)).isoformat()


def name_delegate(browser, first=0, last=3, delegate="colleague"):
    return open_form(browser, PAGE, "delegate").send(
        delegate=user(delegate).pk, first_day=day(first), last_day=day(last)
    )


def test_exactly_the_people_allowed_for_ones_signing_groups_are_offered(site, signer):
    site.apply("""
        users.signer = { groups = ["finance", "support"], delegate_for = ["finance"] }
        users.reviewer.delegate_for = ["support"]
        users.gone = { delegate_for = ["finance"], active = false }
    """)
    assert open_form(signer, PAGE, "delegate").element.xpath(".//option[@value != '']/text()") == [
        "colleague · finance"
    ]
    for other in ("reviewer", "signer", "gone"):
        assert "That person may not stand in for you." in words_of(name_delegate(signer, delegate=other))
    assert not Delegation.objects.exists()


def test_settings_links_to_the_page_only_for_those_whom_it_concerns(signer):
    linked = [name for name in ("clerk", "colleague", "signer") if PAGE in visitor(name).get("/settings/").text]
    assert linked == ["colleague", "signer"]
    assert "None of your groups signs calls" in words_of(visitor("clerk").get(PAGE))


def test_both_see_a_delegation_in_their_own_zone_and_only_its_signer_ends_it(signer):
    signer.cookies["countersign_zone"] = "Asia/Kolkata"
    page = following(signer, name_delegate(signer))
    assert f"colleague · finance {day(0)} to {day(3)}, in UTC {day(0)} 05:30 to {day(4)} 05:30, in your" in page
    assert f"In your time zone, Asia/Kolkata, that day began at {day(0)} 05:30." in page
    assert "You stand in for signer · finance" in words_of(visitor("colleague").get(PAGE))
    end = f"{PAGE}/{Delegation.objects.get().pk}/end"
    visitor("colleague").post(end)
    assert Delegation.objects.exists()
    assert "The delegation is ended." in following(signer, signer.post(end))
    entries = Entry.objects.filter(action__startswith="delegation.").order_by("number")
    assert list(entries.values_list("action", "actor")) == [
        ("delegation.created", "signer"),
        ("delegation.deleted", "signer"),
    ]


@pytest.mark.parametrize(
    ("first", "last", "words"),
    [
        (-1, 0, "which is today in UTC"),
        (400, 401, "within a year of it"),
        (9, 8, "Give a last day from the first day on"),
        (9, 400, "Give a last day from the first day on"),
        (3, 5, "colleague already stands in for you on some of these days."),
    ],
)
def test_days_that_make_no_sense_are_refused(signer, first, last, words):
    name_delegate(signer)
    assert words in words_of(name_delegate(signer, first, last))
    assert Delegation.objects.count() == 1


def test_the_number_of_delegations_is_limited_and_those_that_are_over_do_not_count(signer):
    for offset in range(-1, MAX_DELEGATIONS - 1):
        user("signer").delegations.create(delegate=user("colleague"), first_day=day(offset), last_day=day(offset))
    assert "up to 20 delegations" in following(signer, name_delegate(signer, 50, 50))
    assert "You have 20 delegations. End one." in words_of(name_delegate(signer, 60, 60))


def test_an_administrator_allows_sees_and_ends_delegates(signer):
    admin, finance = visitor("admin"), Group.objects.get(name="finance")
    page = f"/admin/accounts/user/{user('reviewer').pk}/change/"
    following(admin, open_form(admin, page, "delegate_for").send(delegate_for=[finance.pk]))
    assert "stand in: colleague, reviewer" in words_of(admin.get(f"/admin/accounts/group/{finance.pk}/change/"))
    name_delegate(signer, delegate="reviewer")
    assert "in effect" in words_of(admin.get("/admin/accounts/delegation/"))
    following(admin, open_form(admin, page, "delegate_for").send(delegate_for=None))
    assert "This has no effect" in words_of(signer.get(PAGE))
    assert "no longer allowed" in words_of(admin.get("/admin/accounts/delegation/"))
    following(admin, open_form(admin, f"/admin/accounts/delegation/{Delegation.objects.get().pk}/delete/").send())
    assert not Delegation.objects.exists()


def test_an_allowed_delegate_needs_an_authenticator_app_where_signers_do(site, signer):
    site.apply('settings.totp_for_signers = true\nusers.reviewer.delegate_for = ["support"]')
    assert visitor("colleague").get("/settings/")["Location"] == "/accounts/totp/on/"
    assert visitor("reviewer").get("/settings/").status_code == 200


def test_the_preference_for_emails_is_saved_and_says_when_it_cannot_work(site):
    clerk = visitor("clerk")
    page = following(clerk, open_form(clerk, "/settings/", "wants_emails").send(preferences="", wants_emails="on"))
    assert user("clerk").wants_emails
    assert "your account has no email address" in page
    assert "until an administrator has set a mail server" in page
    site.apply("""
        users.clerk.email = "clerk@example.com"
        settings = { smtp_url = "smtp://mail.example.com", email_from = "desk@example.com" }
    """)
    page = words_of(clerk.get("/settings/"))
    assert "They go to clerk@example.com." in page
    assert "None can be sent" not in page
