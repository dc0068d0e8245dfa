import subprocess
from datetime import timedelta

import pytest
from django.conf import settings
from django.contrib.admin.models import LogEntry
from django.db import connection
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.audit.models import Entry
from chatapp.audit.versions import new_version
from chatapp.calls.models import Approval
from chatapp.conversations.models import Conversation, File, LastUse, SearchEntry, Version
from chatapp.review import access
from chatapp.review.privacy import erasure, retention
from chatapp.review.verification import integrity
from tests.support.pages import visitor
from tests.support.reviewing import press
from tests.support.seeding import seed_conversation
from tests.support.streams import answer, calls


def on_disk(word):
    """In another process: closing the file in this one would drop its connection's locks."""
    files = settings.DATA_DIR.glob("countersign.sqlite3*")
    return subprocess.run(["grep", "-q", word, *files]).returncode == 0


def mention(client, model, word):
    """A conversation that has the word everywhere that one can."""
    model.script(calls(("refund", {"order_id": word, "amount": 1})), answer(word))
    file = client.request("POST", "/files", files={"file": (f"{word}.txt", word.encode())}).json()
    chat = client.chat().send(word, files=[file["id"]]).rest()
    client.decide(chat.calls[0], reason=word)
    return chat.rest()


@pytest.fixture
def in_a_month(monkeypatch):
    return lambda: monkeypatch.setattr(timezone, "now", lambda real=timezone.now: real() + timedelta(days=32))


def test_retention_purges_all_that_is_old_and_not_held_and_the_record_verifies(clerk, site, model, in_a_month):
    User.objects.filter(username="clerk").update(instructions="xylophone")
    new_version()
    old = mention(clerk, model, "xylophone")
    User.objects.update(instructions="")
    new_version()
    seed_conversation(clerk.chat().id, 1100)
    held, theirs = mention(clerk, model, "held"), mention(site.client("colleague"), model, "theirs")
    model.script(calls(("refund", {"order_id": "A1", "amount": 1})))
    waiting, reviewer = clerk.ask(), visitor("reviewer")
    reviewer.post(f"/review/{old.id}", {"act": "note", "text": "xylophone"})
    reviewer.post(f"/review/{held.id}", {"act": "hold", "text": "A dispute"})
    reviewer.post("/review/holds", {"act": "hold", "user": "Colleague", "text": "An inquiry"})
    assert "conversations 0" in site.apply("[settings]\nretention_days = 30")
    retention.enforce()
    assert (Conversation.objects.count(), on_disk("xylophone")) == (5, connection.vendor == "sqlite")

    site.apply("[settings]\nretention_days = false")
    in_a_month()
    retention.enforce()
    page = visitor("admin").post("/admin/retention/", {"days": 30})
    assert (Conversation.objects.count(), "purged for good" in page.text) == (5, True)
    going = retention.preview(retention.older_than(30))
    assert (going.conversations, going.messages, going.calls, going.files) == (2, 1103, 1, 1)
    assert going.exempt == {retention.Exemption.HELD: 2, retention.Exemption.LIVE: 1}
    press(visitor("admin"), page, "Purge after 30 days")
    retention.enforce()

    assert set(map(str, Conversation.objects.values_list("pk", flat=True))) == {held.id, theirs.id, waiting.id}
    assert (File.objects.count(), Version.objects.count(), on_disk("xylophone")) == (2, 2, False)
    assert not SearchEntry.objects.filter(conversation=old.id).exists()
    erased = Entry.objects.exclude(erased_by=None)
    assert {"call.decided", "provider.created"} <= {each.action for each in erased}
    assert not erased.filter(owner=User.objects.get(username="colleague").pk).exists()
    assert old.id in Entry.objects.get(number=erased.filter(conversation=old.id)[0].erased_by).content
    list(integrity.verify())


def test_a_call_stays_while_a_total_counts_it(clerk, site, model, in_a_month):
    site.rule("total('amount', '31d') > 30", "deny")
    mention(clerk, model, "counted")
    Conversation.objects.update(updated_at="2020-01-01T00:00Z")
    LastUse.objects.update(at="2020-01-01T00:00Z")
    assert retention.preview(retention.older_than(1)).conversations == 0
    in_a_month()
    assert retention.preview(retention.older_than(1)).conversations == 1


def test_erasing_a_user_leaves_their_signatures_and_nothing_else(clerk, site, model):
    site.apply('[users.zebedee]\nname = "Quixote"\ngroups = ["support", "finance"]')
    leaver, user = site.client("zebedee"), User.objects.get(username="zebedee")
    mention(leaver, model, "marzipan")
    site.rule("args.amount > 500")
    model.script(
        calls(("refund", {"order_id": "A1", "amount": 900})),
        answer(),
        calls(("refund", {"order_id": "A", "amount": 1})),
    )
    signed = clerk.ask().approve()
    leaver.decide(signed.calls[0])
    signed.rest()
    leaver.ask()

    admin, reviewer = visitor("admin"), visitor("reviewer")
    offered = admin.post("/admin/erasure/", {"user": "zebedee"})
    holds = reviewer.post("/review/holds", {"act": "hold", "user": "zebedee", "text": "An inquiry"}, follow=True)
    assert ("on hold" in press(admin, offered, "Erase zebedee").text, user.conversation_set.count()) == (True, 2)
    press(reviewer, press(reviewer, holds, "Release"), "Release the hold")
    assert "has been erased" in press(admin, admin.post("/admin/erasure/", {"user": "zebedee"}), "Erase zebedee").text
    assert (on_disk("marzipan"), on_disk("Quixote"), leaver.request("GET", "/conversations").status_code) == (
        False,
        False,
        401,
    )
    assert Approval.objects.get(stage="countersign").user.username == f"erased-{user.pk}"
    assert [each.action for each in Entry.objects.filter(actor="zebedee")] == ["call.decided"]
    list(integrity.verify())


def test_retention_leaves_no_arguments_in_a_lapsed_standing_approval(clerk, site, model, in_a_month):
    model.script(calls(("refund", {"order_id": "gooseberry", "amount": 1})), answer())
    chat = clerk.ask().approve().rest()
    call = Conversation.objects.get(pk=chat.id).calls.get()
    call.user.standingapproval_set.create(tool=call.tool, arguments=call.arguments, expires_at=timezone.now())
    site.apply("[settings]\nretention_days = 30")
    in_a_month()
    retention.enforce()
    assert not on_disk("gooseberry")


def test_an_export_whose_entry_was_purged_is_no_nameless_reader(clerk, model, in_a_month):
    chat = mention(clerk, model, "kept")
    assert clerk.request("GET", "/me/data.jsonl").is_success
    in_a_month()
    Conversation.objects.update(updated_at=timezone.now())
    retention.purge_some(retention.older_than(30))
    assert not access.reads_of(Conversation.objects.get(pk=chat.id)).exists()


def test_erasing_a_user_takes_only_their_own_history_from_the_admin(site):
    admin, user = User.objects.get(username="admin"), User.objects.create(username="al")
    for name in ("al", "al #3", "finance approvals", "alice"):
        LogEntry.objects.create(user=admin, object_repr=name, action_flag=1)
    erasure.erase_user(user)
    assert set(LogEntry.objects.values_list("object_repr", flat=True)) == {"finance approvals", "alice"}
