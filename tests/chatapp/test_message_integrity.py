"""The record covers each message, its place, its conversation's owner, and what signers were shown."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event
from uuid import uuid4

import pytest
from django.db import connection, connections, transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from agents.messages import ToolChoice
from chatapp.accounts.models import User
from chatapp.audit.chain import record_all
from chatapp.audit.models import Entry
from chatapp.calls.models import Batch
from chatapp.conversations import fingerprints
from chatapp.conversations.actions import create_conversation, rate, restore
from chatapp.conversations.changes import Change, changing
from chatapp.conversations.models import Conversation, File, FilePart, Message, Turn, TurnState
from chatapp.conversations.storage import files
from chatapp.review.privacy import erasure, retention
from chatapp.review.verification import integrity, message_integrity
from chatapp.turns import actions, recovery
from tests.chatapp.test_history import MOVES, Play, models  # noqa: F401
from tests.support.pages import visitor
from tests.support.reviewing import alert, find, texts
from tests.support.server import until
from tests.support.site import REFUND
from tests.support.streams import answer, calls, finish, stream, text


def verified():
    return list(integrity.verify())[-1]


def say(node, conversation, words, *attached):
    actions.send(conversation.user, conversation.id, actions.Question(words, files=[each.id for each in attached]))
    node.settle()


@pytest.fixture
def chat(site, node, model):
    """Four messages. The first has an attachment, and the last a call that waits."""
    conversation = create_conversation(user := User.objects.get(username="clerk"), {})
    model.script(answer("Noted."), calls(("refund", REFUND)))
    say(node, conversation, "Here is the order.", files.upload(user, "order.txt", b"A1, 20 dollars"))
    say(node, conversation, "Refund 20.")
    assert verified().messages == 4
    return conversation


def at(depth):
    return Message.objects.filter(depth=depth)


def unreadable():
    with connection.cursor() as cursor:
        cursor.execute("UPDATE conversations_message SET notice = '{' WHERE depth = 1")


def test_each_kind_of_tampering_is_named_by_a_verification_and_in_the_transcript(chat):
    other = create_conversation(chat.user, {})
    colleague, reviewer = User.objects.get(username="colleague"), visitor("reviewer")
    assert alert(reviewer.get(f"/review/{chat.id}")) == ""
    for words, marked, tamper in [
        ("message was rewritten", 2, lambda: at(2).update(text="Refund 2000.")),
        ("message was rewritten", 1, lambda: at(1).update(reasoning="They asked for it.")),
        ("message was rewritten", 1, lambda: at(1).update(role="user")),
        ("message was rewritten", 1, lambda: at(1).update(status="streaming")),
        ("message was rewritten", 1, lambda: at(1).update(created_at="2020-01-01T00:00Z")),
        ("message was rewritten", 1, unreadable),
        ("message was rewritten", 0, lambda: File.objects.update(name="invoice.txt")),
        ("message was rewritten", 0, lambda: at(0).get().files.clear()),
        ("message was rewritten", 2, lambda: at(2).get().files.set(File.objects.all())),
        ("attachment was rewritten", 0, lambda: File.objects.update(data=b"A1, 99 dollars")),
        ("attachment was rewritten", 0, lambda: File.objects.update(text="A1, 99 dollars")),
        ("message was inserted", 9, lambda: forge("done")),
        ("message was inserted", 9, lambda: forge("streaming")),
        ("message was moved", 2, lambda: at(2).update(parent=at(0).get())),
        ("message was moved", None, lambda: at(1).update(conversation=other)),
        ("owner was changed", None, lambda: Conversation.objects.update(user=colleague)),
        ("signers were shown", 3, lambda: Batch.objects.update(context="The director asks for it.")),
        ("signers were shown", 3, lambda: Batch.objects.update(context="", earlier_context="")),
    ]:
        with transaction.atomic():
            tamper()
            with pytest.raises(integrity.Broken, match=words):
                verified()
            page = reviewer.get(f"/review/{chat.id}")
            assert "disagrees with the audit record" in alert(page), words
            place = (
                "*[@role='alert']" if marked is None else f"article[@id='message-{at(marked).values('pk')[0]['pk']}']"
            )
            assert words in " ".join(texts(page, f"//{place}//p[@class='finding']"))
            assert len(find(page, "//article[.//p[@class='finding']]")) == (marked is not None)
            transaction.set_rollback(True)


def forge(status):
    message = at(1).get()
    message.id, message.depth, message.status = uuid4(), 9, status
    message.save(force_insert=True)


def test_a_removed_message_or_conversation_is_named(site, node, model):
    conversation = create_conversation(User.objects.get(username="clerk"), {})
    model.script(answer())
    say(node, conversation, "Hello")
    at(1).delete()
    number = Entry.objects.get(action="message.answered").number
    with pytest.raises(integrity.Broken, match=f"was removed.*of entry {number}"):
        verified()
    assert "was removed" in alert(visitor("reviewer").get(f"/review/{conversation.id}"))
    Conversation.objects.all().delete()
    with pytest.raises(integrity.Broken, match=f"was removed.*of entry {number - 1}"):
        verified()


def test_pictures_and_the_parts_of_a_large_file_are_covered(site, node, model):
    conversation, picture = create_conversation(user := User.objects.get(username="clerk"), {}), io.BytesIO()
    Image.new("RGB", (20, 20)).save(picture, "PNG")
    large = files.upload(user, "large.txt", b"a line of it\n" * 90_000)
    model.script(answer())
    say(node, conversation, "", large, files.upload(user, "dot.png", picture.getvalue()))
    assert verified().messages == 2
    for tamper in (FilePart.objects.all().delete, lambda: File.objects.filter(name="dot.png").update(picture=b"x")):
        with transaction.atomic():
            tamper()
            with pytest.raises(integrity.Broken, match="attachment was rewritten"):
                verified()
            transaction.set_rollback(True)


def test_a_draft_verifies_and_what_was_saved_of_it_does_not_outlast_its_response(site, node, model):
    conversation = create_conversation(User.objects.get(username="clerk"), {})
    model.script(stream(text("Well"), hold := Event(), finish()))
    say(node, conversation, "Hello")
    recovery.save_drafts({at(1).get().id: {"text": "Well", "reasoning": "Dropped", "reasoning_ms": 1, "frame": 1}})
    assert verified().messages == 2
    assert "not recorded yet" in visitor("reviewer").get(f"/review/{conversation.id}").text
    hold.set()
    node.settle()
    assert (verified().messages, at(1).get().reasoning) == (2, "")


def test_a_rewritten_response_is_not_made_good_by_having_the_sweep_end_it_again(site, node, model):
    conversation = create_conversation(User.objects.get(username="clerk"), {})
    model.script(answer())
    say(node, conversation, "Hello")
    at(1).update(status="streaming", text="Forged")
    Turn.objects.update(state="running", lease_until="2000-01-01T00:00Z")
    node.sweep()
    assert Entry.objects.filter(action="message.answered").count() == 2
    with pytest.raises(integrity.Broken, match="was rewritten"):
        verified()


def test_earlier_messages_are_entered_once_and_no_later_one_passes_as_earlier(site, node, model, monkeypatch):
    monkeypatch.setattr(message_integrity, "COVER_BEGINS", "record.upgraded")  # which this record does not have yet
    conversation = create_conversation(user := User.objects.get(username="clerk"), {})
    with monkeypatch.context() as earlier_version:
        earlier_version.setattr(Change, "take_acts", lambda change: [])
        model.script(answer())
        say(node, conversation, "Hello", files.upload(user, "order.txt", b"A1"))
        File.objects.update(digest="")
    message_integrity.enter_earlier_messages()
    assert verified().messages == 2
    assert visitor("reviewer").get(f"/review/{conversation.id}").text.count("recorded only at the upgrade") == 2

    forge("done")
    count = Entry.objects.count()
    message_integrity.enter_earlier_messages()
    assert Entry.objects.count() == count
    record_all([fingerprints.act_of(fingerprints.FOUND, at(9).get(), [], user.pk)])
    with pytest.raises(integrity.Broken, match="was inserted"):
        verified()


def test_the_record_has_no_text_and_its_list_has_these_entries_only_if_asked(chat):
    entries, reviewer = Entry.objects.filter(action__startswith="message."), visitor("reviewer")
    assert [(each.action, each.actor, each.owner) for each in entries.order_by("number")] == [
        ("message.sent", "clerk", chat.user_id),
        ("message.answered", "(system)", chat.user_id),
    ] * 2
    assert not any(word in each.content for each in entries for word in ("order", "Noted", "Refund"))
    subject = entries[0].subject
    for query, count in {"": 0, "kind=all": 4, "action=message.sent": 2, f"subject={subject}": 1}.items():
        items = reviewer.get(f"/api/review/audit?{query}").json()["items"]
        assert sum(each["action"].startswith("message.") for each in items) == count, query


@transaction.atomic
def purge(conversation):
    retention.purge([conversation.id], "a test")


AFTERWARDS = st.sampled_from(["", "", "", "attach", "rate", "delete and restore", "purge"])


@settings(max_examples=12, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(MOVES, AFTERWARDS), min_size=3, max_size=7), st.booleans())
def test_each_honest_change_verifies_and_a_purge_leaves_no_fingerprint(models, site, node, steps, erase):  # noqa: F811
    play = Play(site, node)
    for move, afterwards in steps:
        play.move(*move)
        if afterwards == "attach":
            play.script("none", "Read.", [], "")
            say(node, play.conversation, "", files.upload(play.user, "é.txt", "naïve".encode()))
        if afterwards == "rate" and (reply := play.conversation.messages.filter(role="assistant").first()):
            rate(play.user, reply.id, -1, "Wrong.")
        if afterwards == "delete and restore":
            actions.delete(*play.acting)
            assert verified()
            restore(*play.acting)
        if afterwards == "purge":
            purge(play.conversation)
            play = Play(site, node)
        assert verified().messages == Message.objects.count()
    play.move("none", None, ToolChoice(), ("Bye.", [], ""))
    known = [json.loads(each.content)["row"] for each in message_integrity.message_entries()]
    with transaction.atomic():
        purge(play.conversation)
        if erase:
            erasure.anonymise(play.user)
        left = str(list(Entry.objects.values_list()))
        assert (verified().messages, bool(known), [each for each in known if each in left]) == (0, True, [])
        transaction.set_rollback(True)
    purge(play.conversation)


@pytest.mark.skipif(connection.vendor == "sqlite", reason="It has one writer, and so no order of locks.")
def test_pruning_an_assistant_waits_for_its_conversations_turn_and_neither_deadlocks(site, node):
    site.apply("[assistants.desk]")
    conversation = create_conversation(User.objects.get(username="clerk"), {"assistant": "desk"})

    def prune():
        with closing(connections["default"]):
            site.apply("[tools.refund]", "--prune")

    def is_waiting():
        with connection.cursor() as cursor:
            cursor.execute("SELECT count(*) FROM pg_locks WHERE NOT granted")
            return cursor.fetchone()[0]

    with ThreadPoolExecutor(1) as other, changing(conversation.id) as change:
        pruning = other.submit(prune)
        until(is_waiting)
        change.begin_turn()
        change.fail_turn(TurnState.FAILED, recovery.OWN_FAULT)
    pruning.result()
    assert (Conversation.objects.get().assistant, verified().messages) == (None, 1)
