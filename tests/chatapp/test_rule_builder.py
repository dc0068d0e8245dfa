"""Rules that are built in the form, without CEL."""

import json
from datetime import datetime

import pytest

from chatapp.permissions.models import NamedList, Rule
from tests.support.forms import following, open_form, words_of
from tests.support.pages import visitor
from tests.support.wide import add_git, entry, level, pk

ADD = "/admin/permissions/rule/add/"
TOTAL = {"kind": "total", "argument": ["amount"], "amount": "100", "length": "7", "unit": "d"}
HOURS = {"kind": "hours", "days": ["1", "2", "3", "4", "5"], "start": "09:00", "end": "18:00", "zone": "Asia/Tokyo"}


@pytest.fixture
def admin(site):
    return visitor("admin")


@pytest.fixture
def git(site):
    git = add_git(site)
    entry(site, "permissions", toolset="git", level="allow")
    return git


def fields(values):
    paths = {name: json.dumps(values[name]) for name in ("argument", "key") if name in values}
    return {f"build-{name}": value for name, value in (values | paths).items()}


def build(admin, values, **covered):
    return open_form(admin, ADD).send(fields(values), name="built", level="deny", **covered)


def reopen(admin):
    return open_form(admin, f"/admin/permissions/rule/{Rule.objects.get().pk}/change/")


@pytest.mark.parametrize(
    ("values", "when", "passing", "matching"),
    [
        (
            {"kind": "above", "argument": ["fee", "net"], "amount": "20.5"},
            "has(args.fee) && has(args.fee.net) && args.fee.net > 20.5",
            {"fee": {"net": 20.5}},
            {"fee": {"net": 20.51}},
        ),
        (TOTAL | {"whose": "user"}, "has(args.amount) && total('amount', '7d') > 100", {"amount": 40}, {"amount": 41}),
        (
            TOTAL | {"whose": "everyone"},
            "has(args.amount) && total('amount', '7d', 'everyone') > 100",
            {"amount": 40},
            {"amount": 41},
        ),
        (
            TOTAL | {"whose": "record", "key": ["repo"]},
            "has(args.repo) && has(args.amount) && total_for('repo', 'amount', '7d') > 100",
            {"repo": "b", "amount": 41},
            {"repo": "a", "amount": 41},
        ),
        (
            {"kind": "list", "argument": ["repo"], "list_name": "repos"},
            "has(args.repo) && !(args.repo in lists.repos)",
            {"repo": "shop/web"},
            {"repo": "other"},
        ),
        (
            {"kind": "list", "argument": ["to"], "list_name": "repos"},
            "has(args.to) && args.to.exists(item, !(item in lists.repos))",
            {"to": ["shop/web"]},
            {"to": ["shop/web", "other"]},
        ),
    ],
)
def test_a_built_rule_is_guarded_judges_as_it_says_and_reopens_as_built(admin, git, values, when, passing, matching):
    assert "It never matches:" in following(admin, build(admin, values, toolset=git.pk))
    assert Rule.objects.get().when == when
    earlier = [{"repo": "a", "amount": 60}]
    assert [level("git_pay", each, earlier) for each in (passing, matching)] == ["allow", "deny"]
    assert level("git_star") == "allow"
    form = reopen(admin)
    assert {name: form.values[name] for name in fields(values)} == {k: [v] for k, v in fields(values).items()}
    following(admin, form.send())
    assert Rule.objects.get().when == when


@pytest.mark.parametrize(
    ("changes", "inside", "outside"),
    [
        ({}, ["03-01T09:00", "03-05T17:59"], ["03-01T08:59", "03-01T18:00", "03-06T12:00", "03-07T12:00"]),
        ({"start": "08:30", "days": ["0"]}, ["03-07T08:30", "03-07T17:59"], ["03-07T08:29", "03-01T12:00"]),
        ({"start": "22:00", "end": "06:00"}, ["03-01T22:00", "03-02T05:59"], ["03-02T06:00", "03-02T21:59"]),
        ({"end": "00:00"}, ["03-01T23:59"], ["03-02T00:00"]),
        ({"start": "00:00", "end": "00:00"}, ["03-01T03:00"], ["03-06T12:00"]),
    ],
)
def test_hours_hold_in_their_own_zone(admin, git, changes, inside, outside):
    following(admin, build(admin, HOURS | changes))
    levels = [level("git_star", now=datetime.fromisoformat(f"2027-{at}+09:00")) for at in inside + outside]
    assert levels == ["allow"] * len(inside) + ["deny"] * len(outside)
    shown = reopen(admin).values
    assert all(shown[name] in (value, [value]) for name, value in fields(HOURS | changes).items())


@pytest.mark.parametrize("name", ["it's-due", "in", "a.b"])
def test_a_name_that_is_no_identifier_works(admin, git, name):
    following(admin, build(admin, {"kind": "above", "argument": [name], "amount": "5"}, tool=pk("git_pay")))
    assert [level("git_pay", {name: amount}) for amount in (5, 6)] == ["allow", "deny"]
    assert reopen(admin).values["build-argument"] == [json.dumps([name])]


@pytest.mark.parametrize(
    ("language", "typed", "written", "shown"),
    [
        ("en", "1,250.50", "1250.5", "1250.5"),
        ("pt-BR", "1.250,50", "1250.5", "1250,5"),
        ("pt-BR", "1.250", "1250", "1250"),
    ],
)
def test_an_amount_is_read_and_shown_in_its_users_language(admin, git, language, typed, written, shown):
    admin.defaults["HTTP_ACCEPT_LANGUAGE"] = language
    following(admin, build(admin, {"kind": "above", "argument": ["amount"], "amount": typed}, tool=pk("git_pay")))
    assert Rule.objects.get().when == f"args.amount > {written}"
    assert reopen(admin).values["build-amount"] == [shown]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (TOTAL | {"amount": "1.500"}, "can be read in two ways"),
        (TOTAL | {"amount": "1e99"}, "at most 15 digits"),
        (TOTAL | {"length": "400"}, "a year at most"),
        (TOTAL | {"argument": ["a.b"]}, "with a dot in it"),
        (TOTAL | {"argument": ["repo"]}, "Choose one of these"),
        (HOURS | {"days": list("0123456"), "end": "09:00"}, "leaves no time outside"),
    ],
)
def test_what_cannot_be_built_is_refused_with_its_reason(admin, git, values, words):
    assert words in words_of(build(admin, values, toolset=git.pk))
    assert not Rule.objects.exists()


def test_a_condition_that_is_edited_by_hand_wins_and_is_no_longer_shown_as_built(admin, git):
    following(admin, build(admin, {"kind": "above", "argument": ["amount"], "amount": "5"}, tool=pk("git_pay")))
    following(admin, reopen(admin).send(when="args.amount > 7"))
    assert reopen(admin).values["build-amount"] == ["7"]
    following(admin, reopen(admin).send(when="args.amount > 7 && true"))
    assert Rule.objects.get().when == "args.amount > 7 && true"
    assert reopen(admin).values["build-kind"] == [""]


def test_a_built_rule_gains_its_guard_when_it_is_widened_and_follows_a_renamed_list(admin, git):
    following(admin, build(admin, {"kind": "list", "argument": ["repo"], "list_name": "repos"}, tool=pk("git_pay")))
    following(admin, reopen(admin).send(tool="", toolset=git.pk))
    page = f"/admin/permissions/namedlist/{NamedList.objects.get().pk}/change/"
    following(admin, open_form(admin, page).send(name="ours"))
    assert Rule.objects.get().when == "has(args.repo) && !(args.repo in lists.ours)"
    assert "whose “repo” is not in the list ours" in words_of(admin.get(reopen(admin).page))


def test_a_stale_builder_does_not_undo_a_colleagues_condition(admin, git):
    following(admin, build(admin, {"kind": "above", "argument": ["amount"], "amount": "5"}, tool=pk("git_pay")))
    stale = reopen(admin)
    following(admin, reopen(admin).send({"build-amount": "9"}))
    reply = stale.send(message="Too much")
    assert "Nothing was saved" in words_of(reply)
    following(admin, stale.again(reply).send())
    assert (Rule.objects.get().when, Rule.objects.get().message) == ("args.amount > 9", "Too much")


@pytest.mark.parametrize(
    "when",
    [
        "args.amount > 5.50",
        "args.amount > 1234567890123456",
        "now.getHours('+01:00') < 9 || now.getHours('+01:00') >= 18",
    ],
)
def test_a_files_condition_that_reads_as_built_is_unchanged_by_a_save(admin, git, site, when):
    site.rule(when, "deny", tool="git_pay")
    form = reopen(admin)
    assert form.values["build-kind"] != [""]
    following(admin, form.send(message="Too much"))
    assert Rule.objects.get().when == when


@pytest.mark.parametrize("kind", ["above", "total"])
def test_over_many_tools_a_name_that_is_no_identifier_passes_over_those_without_it(admin, git, kind):
    page = following(admin, build(admin, TOTAL | {"kind": kind, "argument": ["it's-due"]}, toolset=git.pk))
    assert "It covers: git_pay. It never matches: git_push, git_read, git_star." in page
    assert [level("git_pay", each) for each in ({}, {"it's-due": 100}, {"it's-due": 101})] == ["allow", "allow", "deny"]
