"""Whoever waits for a lock must hold none that comes later in the order. Otherwise two transactions can deadlock."""

import subprocess
from contextlib import contextmanager

import pytest

from tests.cluster.test_locks import holding, waiters
from tests.support.cluster import cluster
from tests.support.server import until
from tests.support.site import REFUND
from tests.support.streams import answer, calls

PREAMBLE = """
from django.db import transaction
from chatapp.accounts.credentials import Credential
from chatapp.review import access
from chatapp.review import actions
from chatapp.review.privacy import retention
from chatapp.calls.notices import sending
from tests.support.pages import visitor
admin = User.objects.get(username="admin")
viewer = access.reviewer_or_404(Credential(admin))
def post(path, **form):
    assert visitor("admin").post(path, form, secure=True).status_code == 302
"""
SET_UP = """
User.objects.create(username="admin", is_admin=True, is_reviewer=True)
call = ToolCall.objects.get(status="awaiting_countersign")
Notification.objects.create(call=call, group=Group.objects.get(), channel="email", due_at=None)
ToolCall.objects.filter(status="succeeded").update(status="unknown")
"""


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    """With a call that waits and one whose outcome is unknown. The servers are then ended, so no sweep takes a lock."""
    with cluster(tmp_path_factory.mktemp("order"), 2) as running:
        running.model.script(calls(("refund", REFUND)), answer(), calls(("refund", REFUND | {"amount": 900})))
        for _ in range(2):
            running.client(0).ask().approve().rest()
        for node in running.nodes:
            node.kill()
        assert (done := running.nodes[0].run("shell", "-c", SET_UP)).returncode == 0, done.stderr
        yield running


@contextmanager
def running(nodes, script):
    """Until it waits for a lock, or has ended."""
    node = nodes.nodes[0]
    process = subprocess.Popen([*node.program, "shell", "-v0", "-c", PREAMBLE + script], env=node.env)
    try:
        until(lambda: waiters(nodes) or process.poll() is not None, node.start_seconds)
        yield process
    finally:
        process.kill()
        process.wait()


BEFORE_THE_RECORD = {
    "settling a notice": ("sending.note_attempt([Notification.objects.get()], '')", "calls_notification FOR UPDATE"),
    "taking notices": (
        "Notification.objects.update(due_at='2000-01-01T00:00Z'); sending.take_due()",
        "calls_notification FOR UPDATE",
    ),
    "changing only a user's groups": (
        "with transaction.atomic(): admin.save(); admin.groups.set(Group.objects.all())",
        "calls_toolcall FOR UPDATE",
    ),
    "settling a call": (
        "actions.settle(viewer, ToolCall.objects.get(status='unknown').pk, 'done', 'A note.', None)",
        "calls_toolcall FOR UPDATE",
    ),
    "renaming a tool": (
        "with transaction.atomic(): tool = Tool.objects.get(name='refund'); tool.name = 'x'; tool.save()",
        "catalog_tool FOR KEY SHARE",
    ),
    "switching a tool off": ("post('/admin/switch/', tool=Tool.objects.first().pk)", "catalog_tool FOR UPDATE"),
    # A note or a hold refers to its conversation, which PostgreSQL checks with this lock, under the record's.
    "purging": (
        "retention.purge_some(retention.belonging_to(User.objects.get(username='clerk')))",
        "conversations_conversation FOR KEY SHARE",
    ),
}


@pytest.mark.parametrize(("script", "rows"), BEFORE_THE_RECORD.values(), ids=BEFORE_THE_RECORD)
def test_whoever_waits_for_the_record_holds_nothing_that_its_holder_may_need(nodes, script, rows):
    with holding(nodes, "SELECT 1 FROM audit_head FOR UPDATE") as holder, running(nodes, script) as process:
        assert process.poll() is None
        holder.execute(f"SELECT 1 FROM {rows} NOWAIT")
        holder.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE NOT granted")


def test_deleting_a_model_locks_its_conversations_before_the_record(nodes):
    script = "post(f'/admin/catalog/model/{Model.objects.get().pk}/delete/', post='yes')"
    conversations = "SELECT 1 FROM conversations_conversation FOR NO KEY UPDATE"
    with holding(nodes, conversations) as holder, running(nodes, script) as process:
        assert process.poll() is None
        holder.execute("SELECT 1 FROM audit_head FOR UPDATE NOWAIT")
        holder.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE NOT granted")
