"""When routines run: due times, the sweep under a clock that the test sets, and the file."""

import threading
import tomllib
from datetime import UTC, datetime, time, timedelta
from io import StringIO
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone, translation
from hypothesis import given
from hypothesis import strategies as st

from chatapp.accounts.models import User
from chatapp.audit.models import Entry
from chatapp.catalog.models import Assistant
from chatapp.conversations.models import Conversation, Turn
from chatapp.routines import runs, timers
from chatapp.routines.models import Routine, Run, Timer
from chatapp.routines.schedules import Plain, due_times, in_words
from tests.support.peers import json_response
from tests.support.server import until
from tests.support.site import REFUND
from tests.support.streams import answer, calls, finish, stream, text

CHANGES = [  # of the clocks: by an hour, by half an hour, and at midnight
    ("Europe/Lisbon", "2027-03-28T01:00Z"),
    ("Europe/Lisbon", "2027-10-31T01:00Z"),
    ("America/New_York", "2027-11-07T06:00Z"),
    ("Australia/Lord_Howe", "2027-04-03T15:00Z"),
    ("Australia/Lord_Howe", "2027-10-02T15:30Z"),
    ("America/Santiago", "2027-09-05T04:00Z"),
]
MINUTE = timedelta(minutes=1)


@given(st.sampled_from(CHANGES), st.integers(0, 3), st.integers(0, 59), st.lists(st.integers(1, 200), max_size=40))
def test_a_time_of_day_is_due_once_a_day_whenever_it_is_asked_for(change, hour, minute, steps):
    zone, schedule, middle = ZoneInfo(change[0]), f"{minute} {hour} * * *", datetime.fromisoformat(change[1])
    first, expected, days = middle - timedelta(hours=36), [], set()
    for at in (first + count * MINUTE for count in range(72 * 60)):  # the first minute of each day that is not earlier
        if (local := at.astimezone(zone)).time() >= time(hour, minute) and local.date() not in days:
            days.add(local.date())
            expected += [at] if at > first else []
    assert list(islice(due_times(schedule, zone.key, first), len(expected))) == expected
    now = middle - timedelta(hours=3)
    for step in steps[:7]:
        now += step * MINUTE / 3
        assert next(due_times(schedule, zone.key, now)) == min(at for at in expected if at > now)


@given(st.sampled_from(CHANGES), st.sampled_from([1, 5, 15, 30]), st.integers(1, 120))
def test_an_interval_goes_by_the_time_that_passes(change, interval, before):
    start = datetime.fromisoformat(change[1]) - before * MINUTE
    times = list(islice(due_times(f"*/{interval} * * * *", change[0], start), 130))
    assert {later - earlier for earlier, later in pairwise(times)} == {interval * MINUTE}


@pytest.mark.parametrize(
    ("schedule", "words"),
    [
        ("0 8 * * 1-5", "Monday to Friday at 08:00"),
        ("5 23 * * 7", "Each week, on Sunday at 23:05"),
        ("0 0 L * *", "On the last day of each month at 00:00"),
        ("*/15 * * * *", "Every 15th minute of every hour"),
    ],
)
def test_a_schedule_in_words(schedule, words):
    assert in_words(schedule, "UTC") == f"{words} (UTC)"
    assert not (plain := Plain.of(schedule)) or plain.schedule == schedule


@pytest.mark.parametrize(("language", "words"), [("pt-br", "minuto */15, hora 9-17"), ("zh-hans", "分钟 */15")])
def test_an_unusual_schedule_is_given_in_the_readers_language(language, words):
    with translation.override(language):
        assert words in in_words("*/15  9-17 * * *", "UTC")


@pytest.fixture
def at(node, site, monkeypatch):
    """Sets the clock to a day of 2030 and a time, sweeps, and gives each run's due time so far."""

    def at(day, clock="08:00"):
        monkeypatch.setattr(timezone, "now", lambda: datetime.fromisoformat(f"2030-01-{day:02}T{clock}Z"))
        for _ in range(2):
            node.sweep()
            node.settle()
        return [f"{each.due_at:%d %H:%M}" for each in Run.objects.order_by("due_at")]

    at(1, "07:00")
    site.apply('[routines.morning]\nuser = "clerk"\nprompt = "Look."\nschedule = "0 8 * * *"')
    return at


def count(action):
    return Entry.objects.filter(action=action).count()


def test_each_due_time_starts_once_and_missed_ones_do_not_pile_up(at, model):
    model.script(*(answer() for _ in range(4)))
    assert at(1, "07:59:59") == []
    assert at(1) == at(1, "08:00:01") == at(1, "07:59") == at(1) == ["01 08:00"]
    assert at(9, "12:00") == ["01 08:00", "02 08:00"]  # a week was missed, or the clock is wrong
    assert at(1, "07:00") == at(1) == at(2) == ["01 08:00", "02 08:00"]  # it was wrong
    assert at(3) == ["01 08:00", "02 08:00", "03 08:00"]
    assert {each.routine for each in Conversation.objects.all()} == {"morning"}
    assert set(Run.objects.values_list("outcome", flat=True)) == {"done"}


def test_a_time_that_finds_the_last_run_waiting_is_skipped(at, site, model):
    site.apply('[routines.morning]\nschedule = "* * * * *"')
    model.script(calls(("refund", REFUND)))
    assert at(1, "07:01") == at(1, "07:02") == at(1, "07:03") == ["01 07:01"]
    assert count("routine.skipped") == 2


def test_repeated_failure_stops_it_until_it_is_resumed(at, model):
    refusals = [json_response({"error": {"message": "No."}}, 400) for _ in range(5)]
    model.script(*refusals[:2], answer(), *refusals[2:], answer())
    assert [len(at(day)) for day in range(1, 9)] == [1, 2, 3, 4, 5, 6, 6, 6]
    assert (count("routine.stopped"), Timer.objects.get().due_at) == (1, None)
    timers.set_paused(Routine.objects.get().pk, paused=False)
    assert (len(at(8, "09:00")), at(9)[-1]) == (6, "09 08:00")


def test_a_spent_budget_fails_the_run(at, site, model):
    site.apply('[[budgets]]\nuser = "clerk"\nperiod = "day"\ntokens = 0')
    at(1)
    assert (Run.objects.get().outcome, model.requests) == ("failed", [])
    assert "budget" in str(Timer.objects.get().fault)


def test_a_pause_and_a_restore_pass_over_what_was_missed(at, site, model, node):
    site.apply("[routines.morning]\npaused = true")
    assert at(3) == []
    site.apply("[routines.morning]\npaused = false")
    assert at(3, "09:00") == []
    with node.leaving():
        at(5, "09:00")
    timers.pass_over_missed()
    assert (at(5, "09:01"), Timer.objects.get().due_at) == ([], datetime(2030, 1, 6, 8, tzinfo=UTC))


def test_a_user_at_their_limit_has_the_run_put_off(at, site, model, node):
    site.apply(
        '[settings]\nmax_running_turns = 1\n[routines.other]\nuser = "clerk"\nprompt = "P"\nschedule = "0 8 * * *"'
    )
    model.script(stream(hold := threading.Event(), text("Done."), finish()), answer())
    assert (at(1), Conversation.objects.count()) == (["01 08:00"], 1)
    hold.set()
    until(lambda: not Turn.objects.filter(state="running").exists())
    assert at(1, "08:00:06") == ["01 08:00", "01 08:00"]


def test_a_fault_in_one_routine_holds_up_no_other(at, site, model, monkeypatch):
    site.apply('[routines.other]\nuser = "colleague"\nprompt = "P"\nschedule = "0 8 * * *"')
    model.script(answer())
    start = runs.start

    def failing(routine, **more):
        run = start(routine, **more)
        assert routine.name == "other"
        return run

    monkeypatch.setattr(runs, "start", failing)
    assert (at(1), Conversation.objects.get().routine) == (["01 08:00"], "other")
    assert Timer.objects.get(stopped_at__isnull=False).routine.name == "morning"


def test_it_stops_without_its_user_or_its_assistant(at, site):
    site.apply('[assistants.Desk]\n[routines.other]\nuser = "colleague"\nprompt = "P"\nassistant = "Desk"')
    site.apply("[users.clerk]\nactive = false")
    Assistant.objects.get().delete()
    assert (at(1), count("routine.stopped")) == ([], 2)
    site.apply('[assistants.New]\n[routines.other]\nassistant = "New"')
    assert Timer.objects.get(stopped_at=None).routine.name == "other"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('schedule = "* * * * * *"', "five fields"),
        pytest.param(f'schedule = "{"9" * 5000} 8 * * *"', "at most 200", id="long"),
        ('schedule = "61 8 * * *"', "first field is the minute"),
        ('schedule = "0 8 30 2 *"', "a day that the month has"),
        ('schedule = "0 24 * * *"', "second field is the hour"),
        ('schedule = "0 8 * 13 *"', "fourth field is the month"),
        ('schedule = "0 8 * * 8"', "fifth field is the day of the week"),
        ('time_zone = "../Lisbon"', "no time zone"),
        ('assistant = "None"', "no assistant"),
        ("is_personal = true", "is_personal"),
    ],
)
def test_the_file_refuses(site, keys, words):
    with pytest.raises(CommandError, match=words):
        site.apply(f'[routines.morning]\nuser = "clerk"\nprompt = "Look."\n{keys}')
    assert not Routine.objects.exists()


def test_the_file_exports_and_prunes_all_but_users_own(site):
    def exported():
        call_command("export", stdout=(output := StringIO()))
        return output.getvalue()

    without = exported()
    own = Routine.objects.create(
        name="morning", user=User.objects.get(username="clerk"), prompt="Mine", is_personal=True
    )
    table = '[routines.morning]\nuser = "clerk"\nprompt = "Look."\nschedule = "0 8 * * *"\napprovers = "finance"'
    assert "it acts as clerk" in site.apply(table, "--dry-run")
    assert "“nobody” has no active member" in site.apply(table.replace("finance", "nobody"))
    site.apply(table)
    wanted = tomllib.loads(table)["routines"]["morning"] | {"time_zone": "UTC", "paused": False}
    assert tomllib.loads(exported())["routines"] == {"morning": wanted}
    site.apply(exported(), "--check", "--prune")
    site.apply(without, "--prune")
    assert (list(Routine.objects.all()), Routine.objects.get().prompt) == ([own], "Mine")
