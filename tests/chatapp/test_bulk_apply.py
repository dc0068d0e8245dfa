"""A file is planned outside any transaction, and written in bulk, with all that a single save would bring about."""

import json
from unittest.mock import Mock

import pytest
from django.contrib.sessions.models import Session
from django.core.management import CommandError
from django.db import connection, models
from django.test.utils import CaptureQueriesContext

from chatapp.accounts.models import Group, User
from chatapp.audit.models import Entry
from chatapp.audit.versions import current_config
from chatapp.catalog.models import Provider, Tool
from chatapp.catalog.models.tools import tools_saved
from chatapp.config.kinds.catalog import Providers
from chatapp.config.kinds.people import Users
from chatapp.config.reading import table_type
from chatapp.permissions.models import Permission, Rule
from tests.chatapp.test_export import run
from tests.support.large_file import large_file
from tests.support.pages import session_of


@pytest.fixture
def announced(monkeypatch):
    """What `tools_saved` is sent, in place of its receivers."""
    monkeypatch.setattr(tools_saved, "send", send := Mock())
    return send


def entries_since(number):
    entries = Entry.objects.filter(number__gt=number).order_by("number")
    return [(each.action, each.subject, each.owner, json.loads(each.content)) for each in entries]


def last_entry():
    return Entry.objects.latest("number").number


def test_the_number_of_queries_does_not_grow_with_the_rows(site, contents, announced):
    def queries(size):
        contents[1].put_back()
        counts = []
        for edition in (0, 0, 1):  # new, unchanged, and changed throughout
            with CaptureQueriesContext(connection) as captured:
                site.apply(large_file(tools=size, users=2 * size, groups=size, edition=edition))
            counts.append(len(captured))
        return counts

    assert queries(60) == queries(5)
    sizes = [(len(call.kwargs["created"]), len(call.kwargs["changed"])) for call in announced.call_args_list]
    assert sizes == [(60, 0), (0, 60), (5, 0), (0, 5)]


def test_a_dry_run_and_an_unchanged_file_only_read(site):
    site.apply(text := large_file(3, 3, 3))
    with CaptureQueriesContext(connection) as captured:
        site.apply(text)
        said = site.apply(large_file(4, 4, 4, edition=1) + '[toolsets.web]\nprovider = "zai"', "--dry-run")
    assert "+ tool web_web_search" in said
    assert [
        each["sql"] for each in captured if not each["sql"].startswith("SELECT") or "FOR UPDATE" in each["sql"]
    ] == []


def test_each_change_has_the_entry_that_a_single_save_gives_it(site):
    begun, version = last_entry(), current_config().version
    site.apply("""
        users.ada = { name = "Ada", groups = ["night"] }
        users.clerk = { email = "clerk@example.com", groups = ["finance", "night"] }
        permissions = [{ tool = "refund", user = "ada", level = "countersign", approvers = "night" }]
    """)
    ada, clerk, night = (
        User.objects.get(username="ada"),
        User.objects.get(username="clerk"),
        Group.objects.get(name="night"),
    )
    permission, entries = Permission.objects.get(user=ada), entries_since(begun)
    assert [entry[:3] for entry in entries[:2]] == [
        ("group.created", f"group:{night.pk} night", None),
        ("user.created", f"user:{ada.pk} ada", ada.pk),
    ]
    assert entries[2:] == [
        ("user.changed", f"user:{ada.pk} ada", ada.pk, {"groups added": ["night"]}),
        ("user.changed", f"user:{clerk.pk} clerk", clerk.pk, {"email": {"from": "", "to": "clerk@example.com"}}),
        ("user.changed", f"user:{clerk.pk} clerk", clerk.pk, {"groups removed": ["support"]}),
        ("user.changed", f"user:{clerk.pk} clerk", clerk.pk, {"groups added": ["finance", "night"]}),
        (
            "permission.created",
            f"permission:{permission.pk} refund · user ada",
            ada.pk,
            {
                "group": None,
                "user": "ada",
                "approvers": "night",
                "tool": "refund",
                "toolset": None,
                "only": "",
                "level": "countersign",
                "expires": None,
            },
        ),
    ]
    assert permission.approvers == night
    assert current_config().version != version
    assert "intact" in run("audit", "verify")


def test_a_dry_run_shows_what_follows_from_a_change_and_warns_of_what_it_would_leave(site):
    site.python_tools('@tool\ndef a():\n    """A."""\n@tool\ndef b():\n    """B."""', a="ask")
    site.rule("true", "deny", tool="py_a")
    [module] = site.folder.glob("tools_*.py")
    module.write_text(module.read_text().replace("def a", "def c"))
    text = """
        models.next = { provider = "zai", default = true }
        toolsets.py = {}
        toolsets.sx.searxng = "http://127.0.0.1:9"
        permissions = [{ tool = "refund", level = "countersign", approvers = "nobody" }]
    """
    begun, said = last_entry(), site.apply(text, "--dry-run")
    expected = {"~ model glm-5.3", "- tool py_a", "- permission py_a · everyone", "- rule large"}
    assert expected | {"+ permission sx_web_search · everyone"} <= set(said.splitlines())
    assert "nobody: This group must sign calls, and has no active member" in said
    site.apply(text)
    assert len(entries_since(begun)) == sum(line.startswith(("+", "~", "-")) for line in said.splitlines())
    assert not Rule.objects.exists()


def test_deactivating_users_ends_their_sessions(site):
    keys = {name: session_of(name).session_key for name in ("clerk", "colleague", "signer")}
    site.apply("users.clerk.active = false\nusers.colleague.active = false")
    assert list(Session.objects.values_list("pk", flat=True)) == [keys["signer"]]


def test_a_providers_new_address_counts_as_a_change_to_its_own_tools(site, announced):
    site.apply('toolsets.web.provider = "zai"')
    site.apply('providers.zai.base_url = "http://127.0.0.1:9"')
    assert announced.call_args.kwargs["changed"] == [Tool.objects.get(name="web_web_search")]


@pytest.fixture
def meanwhile(monkeypatch):
    """Runs each of the actions at the end of one attempt to plan."""

    def meanwhile(*actions):
        waiting = list(actions)
        monkeypatch.setattr(Users, "warnings", lambda _: (waiting and waiting.pop(0)(), ())[1])

    return meanwhile


def test_a_file_is_planned_again_after_someone_elses_change(site, meanwhile):
    meanwhile(lambda: User.objects.create(username="Ada", email="ada@example.com"))
    site.apply('users.ada.name = "Ada L."')
    assert list(User.objects.filter(name="Ada L.").values_list("username", "email")) == [("Ada", "ada@example.com")]


def test_a_file_that_is_always_overtaken_is_not_applied(site, meanwhile):
    meanwhile(*[lambda number=number: Group.objects.create(name=str(number)) for number in range(10)])
    with pytest.raises(CommandError, match=r"10 times while this was being checked\. Try again"):
        site.apply("[users.ada]")
    assert not User.objects.filter(username="ada").exists()


def test_a_write_that_fails_halfway_leaves_nothing(site, announced):
    announced.side_effect, begun = OSError("The disk is full."), last_entry()
    with pytest.raises(OSError, match="disk"):
        site.apply(large_file(2, 2, 2))
    assert (last_entry(), User.objects.filter(username="user0").exists()) == (begun, False)


def test_a_models_new_field_is_a_key_of_its_table(monkeypatch):
    (field := models.PositiveIntegerField(default=3)).set_attributes_from_name("retries")
    monkeypatch.setattr(Provider._meta, "concrete_fields", (*Provider._meta.concrete_fields, field))
    assert table_type(type("Extended", (Providers,), {})).__annotations__["retries"] is int
