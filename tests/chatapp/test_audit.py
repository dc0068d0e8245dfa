import io
import json
from uuid import uuid4

import pytest
from django.core.management import CommandError, call_command
from django.db import connection, transaction

from agents.wording import Phrase
from chatapp.accounts.models import Group, User
from chatapp.audit import checkpoints
from chatapp.audit.chain import erase, pack, record
from chatapp.audit.models import Entry, Head
from chatapp.calls.models import Approval, Batch, ToolCall
from chatapp.conversations.models import Conversation, Message
from chatapp.permissions.models import Rule
from evidence.entries import digest_of, leaf_of
from evidence.tree import Tree
from tests.support.site import REFUND
from tests.support.streams import answer, calls


def verify(*options):
    call_command("audit", "verify", *options, stdout=(output := io.StringIO()))
    return output.getvalue()


@pytest.fixture
def last(database):
    """The number of the last of five new entries. Whatever the test does to the record is undone."""
    with transaction.atomic():
        for number in range(5):
            record("someone", "test.happened", "thing", number=number)
        assert "is intact" in verify()
        yield Head.objects.get().number
        transaction.set_rollback(True)


def sql(statement, *values):
    with connection.cursor() as cursor:
        cursor.execute(statement, values)


@pytest.mark.parametrize(
    "column", ["action", "actor", "subject", "content", "salt", "digest", "nodes", "at", "conversation"]
)
def test_an_edit_is_named(last, column):
    sql(f"UPDATE audit_entry SET {column} = '2001-01-01 00:00:00' WHERE number = %s", last - 2)
    with pytest.raises(CommandError, match=f"Entry {last - 2} was altered"):
        verify()


def test_an_entry_that_cannot_be_read_is_named(last):
    impossible = "2001-13-01 00:00:00" if connection.vendor == "sqlite" else "infinity"
    sql("UPDATE audit_entry SET at = %s WHERE number = %s", impossible, last - 2)
    with pytest.raises(CommandError, match=f"Entry {last - 2} was altered"):
        verify()


def test_a_key_that_cannot_be_read_is_a_finding(last):
    Head.objects.update(wrapped_key="another")
    with pytest.raises(CommandError, match=r"not intact.*key"):
        verify()


@pytest.mark.parametrize("back", [2, 0])
def test_a_deletion_is_named_also_at_the_end(last, back):
    Entry.objects.filter(number=last - back).delete()
    with pytest.raises(CommandError, match=f"Entry {last - back} is missing"):
        verify()


def test_a_swap_is_named(last):
    for old, new in [(last - 2, last + 1), (last - 1, last - 2), (last + 1, last - 1)]:
        sql("UPDATE audit_entry SET number = %s WHERE number = %s", new, old)
    with pytest.raises(CommandError, match=f"Entry {last - 2} was altered"):
        verify()


def test_a_forged_entry_is_named(last):
    entry = Entry.objects.get(number=last)
    entry.number += 1
    entry.save()
    with pytest.raises(CommandError, match=f"Entry {last + 1} was altered"):
        verify()


def test_a_cut_tail_shows_even_if_the_head_is_moved_back_and_the_record_goes_on(last):
    Entry.objects.filter(number=last).delete()
    Head.objects.update(number=last - 1, frontier=rehash())
    record("someone", "test.happened", "later")
    with pytest.raises(CommandError, match="end was altered"):
        verify()
    with pytest.raises(checkpoints.Unsealed):
        checkpoints.current()


def rehash():
    """Makes all stored hashes agree with the entries, which takes no key. Gives the frontier."""
    tree = Tree()
    for entry in Entry.objects.order_by("number"):
        entry.digest = digest_of(entry)
        entry.nodes = pack(tree.append(leaf_of(entry)))
        entry.save()
    return pack(tree.frontier)


def test_an_edit_shows_even_if_every_hash_is_made_to_agree(last):
    Entry.objects.filter(number=1).update(actor="another")
    frontier = rehash()
    with pytest.raises(CommandError, match=r"One of the entries 1 to \d+ was altered"):
        verify()
    Head.objects.update(frontier=frontier)
    with pytest.raises(CommandError, match="end was altered"):
        verify()


def test_an_added_entry_shows_even_if_its_hashes_are_right(last):
    entry = Entry.objects.get(number=last)
    entry.number += 1
    entry.save()
    frontier = rehash()
    with pytest.raises(CommandError, match=f"Entry {last + 1} was altered"):
        verify()
    Head.objects.update(number=last + 1, frontier=frontier)
    with pytest.raises(CommandError, match="end was altered"):
        verify()


@pytest.mark.parametrize("frontier", ["", "no hex"])
def test_a_spoilt_head_stops_no_change_and_is_never_signed(last, frontier):
    Head.objects.update(frontier=frontier)
    assert [record("someone", "test.happened", "later") for _ in range(2)] == [last + 1, last + 2]
    with pytest.raises(CommandError, match=f"end was altered, at or before entry {last + 1}"):
        verify()
    with pytest.raises(checkpoints.Unsealed):
        checkpoints.current()


def test_an_insertion_is_named(last):
    entry = Entry.objects.get(number=last - 1)
    for number in (last, last - 1):
        sql("UPDATE audit_entry SET number = number + 1 WHERE number = %s", number)
    entry.content = "{}"
    entry.save()
    with pytest.raises(CommandError, match=f"Entry {last - 1} was altered"):
        verify()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_exported_head_catches_a_return_to_an_earlier_copy(last, tmp_path, encoding):
    with transaction.atomic():
        record("someone", "test.happened", "to be hidden")
        call_command("audit", "head", stdout=(head := io.StringIO()))
        (path := tmp_path / "head.json").write_text(head.getvalue(), encoding, newline="\r\n")
        assert "is intact" in verify("--head", path)
        transaction.set_rollback(True)
    assert "is intact" in verify()
    with pytest.raises(CommandError, match=f"Entry {last + 1} is missing"):
        verify("--head", path)
    record("someone", "test.happened", "in its place")
    with pytest.raises(CommandError, match=f"Entry {last + 1} is not the one"):
        verify("--head", path)


def test_only_the_product_can_erase_and_erasing_does_not_hide_an_edit(last):
    act = record("someone", "retention.purged", "")
    erase(Entry.objects.filter(number=last), act)
    assert "is intact" in verify()
    Entry.objects.filter(number=last - 1).update(actor="", subject="", content="", erased_by=act)
    with pytest.raises(CommandError, match=f"Entry {last - 1} was altered"):
        verify()
    Entry.objects.filter(number=last - 2).update(actor="another")
    erase(Entry.objects.filter(number=last - 2), act)
    with pytest.raises(CommandError, match=f"Entry {last - 2} was altered"):
        verify()


def test_a_calls_row_must_agree_with_its_entry(clerk, model):
    model.script(calls(("refund", REFUND)), answer())
    clerk.ask().approve().rest()
    number, call = Entry.objects.get(action="call.succeeded").number, ToolCall.objects.get()
    call.pk, call.position = uuid4(), 1
    for fault, tamper in [
        (f"Entry {number} no longer agrees", lambda: ToolCall.objects.update(arguments="{}")),
        (f"Entry {number} no longer agrees", lambda: ToolCall.objects.update(status="failed")),
        (f"Entry {number} no longer agrees", lambda: Approval.objects.update(user=User.objects.get(username="admin"))),
        (f"Entry {number} no longer agrees", Approval.objects.all().delete),
        (f"Entry {number} no longer agrees", lambda: Approval.objects.update(signed_for="finance")),
        (f"Entry {number} no longer agrees", lambda: ToolCall.objects.update(sources=[{"url": "https://a.example"}])),
        (f"Entry {number} no longer agrees", lambda: Message.objects.update(prefix="of another request")),
        (f"Entry {number} no longer agrees", lambda: sql("UPDATE calls_toolcall SET reason = 'Allowed'")),
        (f"Entry {number} no longer agrees", lambda: ToolCall.objects.update(notice=Phrase("%(absent)s"))),
        (f"call of entry {number} has been deleted", Batch.objects.all().delete),
        (f"Entry {number} no longer agrees", Conversation.objects.all().delete),
        (f"Entry {number} no longer agrees", lambda: Message.objects.update(batch=None)),
        ("no entry for call", call.save),
    ]:
        with transaction.atomic():
            tamper()
            with pytest.raises(CommandError, match=fault):
                verify()
            transaction.set_rollback(True)


def test_a_decision_cannot_be_moved_to_another_group_or_other_arguments(site, clerk, model):
    site.rule("args.amount > 0")
    model.script(calls(("refund", REFUND)), answer())
    chat = clerk.ask().approve()
    assert site.client("signer").decide(chat.calls[0]).is_success
    chat.rest()
    numbers = Entry.objects.filter(action="call.decided").order_by("number").values_list("number", flat=True)
    other = {"group": Group.objects.get(name="support")}
    changes = [other, {"arguments_digest": "0" * 64}, {"definition_digest": "0" * 64}]
    cases = [(at, each) for at in (0, 1) for each in changes]
    for at, change in [*cases, (1, {"group": None})]:
        with transaction.atomic():
            Approval.objects.filter(pk=Approval.objects.all()[at].pk).update(**change)
            with pytest.raises(CommandError, match=f"Entry {numbers[at]} no longer agrees"):
                verify()
            transaction.set_rollback(True)
    Rule.objects.all().delete()
    Group.objects.get(name="finance").delete()
    assert "is intact" in verify()


def test_a_call_is_recorded_from_request_to_outcome(clerk, model):
    model.script(calls(("refund", REFUND)), answer())
    [call] = clerk.ask().approve().rest().calls
    entries = Entry.objects.filter(subject=f"call:{call['id']}").order_by("number")
    steps = ["pending", "decided", "approved", "running", "succeeded"]
    assert [entry.action for entry in entries] == [f"call.{step}" for step in steps]
    asked, decided = (json.loads(entry.content) for entry in entries[:2])
    assert (json.loads(asked["arguments"]), asked["user"], asked["verdict"]) == (REFUND, "clerk", "ask")
    assert (asked["reason"], decided["digest"], decided["credential"][:5]) == (call["reason"], call["digest"], "token")
    assert (entries[1].actor, decided["approved"]) == ("clerk", True)
    assert "is intact" in verify()
