"""A user's own routines, and what an administrator can and cannot do with a routine."""

from datetime import UTC, datetime

import pytest

from chatapp.accounts.models import Group, User
from chatapp.audit.models import Entry
from chatapp.catalog.models import Assistant
from chatapp.routines import timers
from chatapp.routines.models import MAX_PERSONAL, Routine, Run, Timer
from chatapp.turns.steps import OWN_FAULT
from tests.support.forms import open_form
from tests.support.pages import visitor
from tests.support.streams import answer

OWN = {"name": "Digest", "prompt": "Confidential", "at": "07:30", "time_zone": "Asia/Tokyo"}


def schedule(page="/settings/routines/new", **values):
    return open_form(visitor("clerk"), page, "prompt").send(OWN | values)


def act(username, routine, action):
    path = f"/admin/routines/{routine.pk}/act/" if username == "admin" else f"/settings/routines/{routine.pk}/act"
    return visitor(username).post(path, {"action": action}).status_code


@pytest.mark.parametrize(
    ("values", "cron"),
    [
        ({"repeat": "daily"}, "30 7 * * *"),
        ({"repeat": "weekdays"}, "30 7 * * 1-5"),
        ({"repeat": "weekly", "weekday": "6"}, "30 7 * * 7"),
        ({"repeat": "monthly", "day": "L"}, "30 7 L * *"),
    ],
)
def test_a_user_schedules_a_prompt_without_cron_and_an_edit_keeps_its_time(site, values, cron):
    schedule(**values)
    routine = Routine.objects.get(user__username="clerk", is_personal=True)
    assert (routine.schedule, f"{routine.timer.due_at:%H:%M}") == (cron, "22:30")
    schedule(f"/settings/routines/{routine.pk}", name="Renamed")
    assert Routine.objects.values_list("name", "schedule", "timer__due_at").get() == (
        "Renamed",
        cron,
        routine.timer.due_at,
    )


def test_a_name_is_taken_once_and_there_is_a_limit(site):
    schedule()
    assert "A routine of that name exists." in schedule().text
    for number in range(MAX_PERSONAL - 1):
        User.objects.get(username="clerk").routines.create(name=str(number), prompt="P", is_personal=True)
    assert "You have 20 routines." in schedule(name="More").text
    assert Routine.objects.count() == MAX_PERSONAL


def test_an_administrator_can_only_pause_or_delete_a_users_own(site):
    schedule()
    routine, admin = Routine.objects.get(), visitor("admin")
    page = f"/admin/routines/routine/{routine.pk}/change/"
    assert all("Confidential" not in admin.get(each).text for each in (page, "/admin/routines/routine/"))
    assert admin.post(page, {"approvers": Group.objects.first().pk}).status_code == 403
    assert [act("admin", routine, each) for each in ("run", "pause", "resume")] == [403, 302, 403]
    assert (Timer.objects.get().due_at, act("colleague", routine, "delete")) == (None, 404)
    act("clerk", routine, "resume")
    assert Timer.objects.get().due_at
    act("clerk", routine, "delete")
    assert not Routine.objects.exists()


def test_what_an_administrator_runs_as_a_user_is_recorded_and_shown_to_them(site, node, model):
    model.script(answer())
    values = {"name": "morning", "prompt": "Look around.", "user": User.objects.get(username="clerk").pk}
    open_form(visitor("admin"), "/admin/routines/routine/add/", "prompt").send(values)
    act("admin", routine := Routine.objects.get(), "run")
    node.settle()
    entries = Entry.objects.filter(action__startswith="routine.", owner=routine.user_id).order_by("number")
    assert list(entries.values_list("action", "actor")) == [("routine.created", "admin"), ("routine.started", "admin")]
    shown, run = visitor("clerk").get("/settings/routines").text, Run.objects.get().pk
    assert all(words in shown for words in ("Look around.", f"/c/{run}", "<td>admin</td>"))
    assert visitor("admin").get(f"/api/conversations/{run}").status_code == 404
    assert [act("clerk", routine, each) for each in ("pause", "delete")] == [403, 403]


def test_a_stop_is_shown_to_all_whom_it_concerns_and_an_approver_can_resume(site):
    site.apply('[routines.morning]\nuser = "signer"\nprompt = "Look."\napprovers = "support"\nschedule = "0 8 * * *"')
    timers.stop(Timer.objects.get(), OWN_FAULT)
    shown = ["1 stopped" in visitor(name).get("/").text for name in ("signer", "clerk", "reviewer")]
    assert (shown, "has been stopped" in visitor("admin").get("/admin/").text) == ([True, True, False], True)
    assert [act("clerk", Routine.objects.get(), each) for each in ("run", "resume")] == [403, 302]
    assert Timer.objects.get(stopped_at=None).due_at


def test_only_its_maker_can_resume_a_routine_without_its_assistant(site):
    site.apply("""
        assistants.Desk = {}
        routines.morning = { user = "signer", prompt = "Look.", approvers = "support", assistant = "Desk" }
    """)
    schedule(assistant=Assistant.objects.get().pk)
    Assistant.objects.get().delete()
    morning, own = Routine.objects.order_by("is_personal")
    assert [act(name, morning, "resume") for name in ("clerk", "signer")] == [403, 403]
    page = visitor("signer").get("/settings/routines").text
    assert ('value="resume"' in page, "Only an administrator" in page) == (False, True)
    assert Timer.objects.exclude(stopped_at=None).count() == 2
    act("admin", morning, "resume")
    act("clerk", own, "resume")
    assert Timer.objects.filter(stopped_at=None).count() == 2


def test_runs_are_listed_in_the_routines_zone_like_its_next_times(site, node, model):
    model.script(answer())
    schedule()
    act("clerk", routine := Routine.objects.get(), "run")
    node.settle()
    Run.objects.update(started_at=datetime(2020, 1, 1, 22, 30, tzinfo=UTC))
    for name, path in (("clerk", "/settings/routines"), ("admin", f"/admin/routines/routine/{routine.pk}/change/")):
        assert "2020-01-02 07:30" in visitor(name).get(path).text
