"""Writes that wait at the same time share a commit, and each still succeeds or fails alone."""

import asyncio
import random
from functools import partial

import pytest
from django.db import connection, transaction

from chatapp.accounts.models import Group
from chatapp.common.errors import Conflict
from chatapp.db.group_commit import in_group
from chatapp.db.transactions import writing


def write_all(names):
    """A name that begins with `bad` is written and then refused. Gives the outcomes, and the order of the steps."""
    steps = []

    @writing()
    def add(name):
        Group.objects.create(name=name)
        steps.append("write")
        transaction.on_commit(partial(steps.append, name))
        if name.startswith("bad"):
            raise Conflict(name)
        return name

    async def run():
        return await asyncio.gather(*(in_group(add, name) for name in names), return_exceptions=True)

    return asyncio.run(run()), steps


def test_they_share_a_commit_on_sqlite(site):
    outcomes, steps = write_all(["a", "b", "c"])
    assert outcomes == ["a", "b", "c"]
    assert connection.vendor != "sqlite" or steps == ["write", "write", "write", "a", "b", "c"]


@pytest.mark.parametrize("seed", range(5))
def test_each_is_made_once_or_gets_its_own_error(site, seed):
    chance = random.Random(seed)
    names = [f"{chance.choice(['bad', *['good'] * 7])}{number}" for number in range(30)]
    good = sorted(name for name in names if name.startswith("good"))
    outcomes, steps = write_all(names)
    assert list(map(str, outcomes)) == names
    assert sorted(each for each in outcomes if not isinstance(each, Conflict)) == good
    assert sorted(step for step in steps if step != "write") == good
    assert sorted(Group.objects.filter(name__in=names).values_list("name", flat=True)) == good
