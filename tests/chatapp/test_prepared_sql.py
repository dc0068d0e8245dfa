"""SQL that is built once gives and writes what the ORM would."""

from datetime import timedelta
from decimal import Decimal

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from chatapp.accounts.models import Group, User
from chatapp.audit.models import Head
from chatapp.audit.versions import current_config, once_a_version
from chatapp.conversations.models import Conversation
from chatapp.db.queries import prepared, prepared_count
from chatapp.db.rows import Overwritten, add_to, save_all
from chatapp.permissions.models import Spending


def conversations(ids, since, title):
    return Conversation.objects.filter(pk__in=ids, created_at__gt=since).exclude(title=title).order_by("title")


@pytest.mark.parametrize("wanted", [0, 1, 4])
def test_a_prepared_query_gives_what_its_queryset_gives(site, wanted):
    user, now = User.objects.get(username="clerk"), timezone.now()
    made = [
        Conversation.objects.create(user=user, title=title, known_cost=Decimal("0.1"), created_at=now - timedelta(age))
        for age, title in enumerate(["100% '%s'", "{b}", "left out", "too old"])
    ]
    arguments = ([each.pk for each in made[:wanted]], now - timedelta(3), "left out")
    expected = conversations(*arguments)
    assert len(expected) == min(wanted, 2)
    assert [vars(each) | {"_state": 0} for each in prepared(conversations)(*arguments)] == [
        vars(each) | {"_state": 0} for each in expected
    ]
    columns = prepared(lambda ids, since, title: conversations(ids, since, title).values_list("pk", "created_at"))
    assert columns(*arguments) == list(expected.values_list("pk", "created_at"))
    assert prepared_count(conversations)(*arguments) == len(expected)


def test_only_the_columns_that_changed_are_written_and_only_over_what_was_read(site):
    head, stale = Head.objects.get(), Head.objects.get()
    Head.objects.update(frontier="another's")
    head.number += 1
    save_all([head], if_unchanged="number")
    assert Head.objects.values_list("number", "frontier").get() == (head.number, "another's")
    with CaptureQueriesContext(connection) as queries:
        save_all([head])
    assert len(queries) == 0
    stale.number += 2
    with pytest.raises(Overwritten):
        save_all([stale], if_unchanged="number")


def test_sums_are_made_and_then_added_to(site):
    user, today = User.objects.get(username="clerk"), timezone.now().date()
    for tokens in (5, 7):
        add_to([Spending(user=user, day=today, tokens=tokens, dollars=Decimal("0.25"))], ("user", "day"))
    assert Spending.objects.values_list("user", "day", "tokens", "dollars").get() == (user.pk, today, 12, 0.5)


@once_a_version
def group_names(config):
    return sorted(Group.objects.values_list("name", flat=True))


def test_configuration_is_read_once_a_version_and_what_was_rolled_back_is_never_used(site):
    before = group_names(current_config())
    assert group_names(current_config()) is before
    with transaction.atomic():
        Group.objects.create(name="undone")
        assert "undone" in group_names(current_config())
        transaction.set_rollback(True)
    assert group_names(current_config()) == before
    Group.objects.create(name="legal")
    assert group_names(current_config()) == sorted([*before, "legal"])
