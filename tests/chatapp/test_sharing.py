"""Sharing a conversation. test_routes.py tries each address as its reader."""

import io
import json
import sqlite3
import threading
from contextlib import closing
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import translation

from chatapp.accounts.models import Group, User
from chatapp.audit.models import Entry
from chatapp.calls.models import Image
from chatapp.common.errors import Conflict, TooMany
from chatapp.conversations import access, sharing
from chatapp.conversations.display import listing
from chatapp.conversations.models import Conversation, Message, Share
from chatapp.review.privacy import erasure, retention
from tests.support.client import Chat
from tests.support.pages import visitor
from tests.support.peers import json_response
from tests.support.reviewing import backdate
from tests.support.site import REFUND
from tests.support.streams import answer, calls, finish, stream, text


def share(chat, **recipient):
    return chat.client.ok("POST", f"{chat.path}/shares", recipient)


def shares_of(chat):
    return [each["user"] or each["group"] for each in chat.client.ok("GET", f"{chat.path}/shares")["items"]]


def shared_with(client):
    return [(each["id"], each["shared_by"]) for each in client.ok("GET", "/conversations?shared=true")["items"]]


def entries(chat):
    found = Entry.objects.filter(conversation=chat.id, action__startswith="share.", erased_by=None).order_by("number")
    return [(each.action, each.actor) for each in found.exclude(action=access.VISIT)]


def named(username):
    return User.objects.get(username=username)


@pytest.fixture
def colleague(server, site):
    return site.client("colleague")


def test_a_reader_gets_its_results_and_files_and_nothing_else_of_its_users(clerk, colleague, model, service):
    model.script(calls(("refund", REFUND)), answer(), answer())
    service.script(json_response({"refund": "R-77"}))
    sent, unsent, elsewhere = (
        clerk.request("POST", "/files", files={"file": ("a.txt", b"Notes")}).json()["id"] for _ in range(3)
    )
    chat = clerk.chat(tools=["refund"]).send(files=[sent]).rest().approve().rest().choose(pinned=True, archived=True)
    other = clerk.chat().send(files=[elsewhere]).rest()
    clerk.ok("POST", f"/messages/{chat.last['id']}/feedback", {"rating": -1, "comment": "Private"})
    User.objects.filter(username="clerk").update(is_admin=True)
    Message.objects.filter(pk=chat.last["id"]).update(error_detail="Private")
    call = chat.calls[0]["id"]
    image = f"/images/{Image.objects.create(call_id=call, media_type='image/png', data=b'').pk}"
    paths = [chat.path, f"{chat.path}/export.json", f"{chat.path}/export.md", f"/tool-calls/{call}"]
    paths.append(f"/tool-calls/{call}/result")
    assert {colleague.request("GET", path).status_code for path in [*paths, f"/files/{sent}"]} == {404}
    assert visitor("colleague").get(image).status_code == 404

    share(chat, user="Colleague")

    assert json.dumps(chat.snapshot()).count("Private") == 2
    for path in [*paths, f"/tool-calls?id={call}"]:
        assert "R-77" in (reply := colleague.request("GET", path).text)
        assert "Private" not in reply
    seen = colleague.ok("GET", chat.path)
    assert (seen["shared_by"], seen["pinned"], seen["archived"], seen["tools"]) == ("clerk", False, False, [])
    assert seen["messages"][-1]["rating"] == 0
    assert colleague.request("GET", f"/files/{sent}").content == b"Notes"
    assert visitor("colleague").get(image).status_code == 200
    assert {colleague.request("GET", path).status_code for path in (other.path, f"/files/{unsent}")} == {404}
    assert colleague.request("GET", f"/files/{elsewhere}").status_code == 404
    attaching = {"text": "Mine now", "files": [sent]}
    assert colleague.request("POST", f"{colleague.chat().path}/messages", attaching).status_code == 422
    assert shared_with(colleague) == [(chat.id, "clerk")]
    [found] = colleague.ok("GET", "/conversations?q=refund")["items"]
    assert (found["id"], found["shared_by"], found["pinned"], found["archived"]) == (chat.id, "clerk", False, False)
    assert len(colleague.ok("GET", f"/conversations?q=refund&within={chat.id}")["items"]) == found["matches"]
    assert colleague.request("GET", f"/conversations?q=refund&within={other.id}").status_code == 404


def test_a_readers_visits_are_recorded_once_an_hour_and_shown_to_the_user(site, monkeypatch):
    chat = Conversation.objects.create(user=named("clerk"))
    Share.objects.create(conversation=chat, reader=named("colleague"))
    for username in ("clerk", "colleague", "colleague"):
        access.readable_conversation(named(username), chat.id)
    monkeypatch.setattr(access, "VISIT_LENGTH", timedelta())
    access.readable_conversation(named("colleague"), chat.id)
    readers = visitor("clerk").get(f"/api/conversations/{chat.id}/readers").json()["items"]
    assert [(each["user"], each["reads"]) for each in readers] == [("colleague", 2)]


def test_a_reader_needs_the_scope_chat_and_a_signer_gains_nothing_from_others_shares(clerk, site, model, service):
    site.rule("args.amount > 5")
    model.script(calls(("refund", REFUND)), answer())
    service.script(json_response({"refund": "R-77"}))
    share(chat := clerk.ask().approve(), user="colleague")
    site.client("signer").decide(call := chat.calls[0])
    chat.rest()
    for path in (chat.path, f"/tool-calls/{call['id']}", f"/tool-calls/{call['id']}/result"):
        assert site.client("colleague", "approve").request("GET", path).status_code == 403
        assert "R-77" in site.client("colleague", "chat").request("GET", path).text
        assert "R-77" not in site.client("signer").request("GET", path).text


@pytest.mark.parametrize("language", ["en", "pt-br"])
def test_a_reader_watches_live_in_their_own_language(clerk, colleague, model, language):
    colleague.headers["Accept-Language"] = language
    model.script(json_response({}, 503), calls(("refund", REFUND), ("nothing", {})), answer("All done"))
    share(chat := clerk.chat().choose(pinned=True), group="support")
    with (theirs := Chat(colleague, chat.id)).watch() as watcher:
        chat.send().rest().approve(0).rest()
        clerk.ok("POST", f"/messages/{chat.last['id']}/feedback", {"rating": 1, "comment": "Private"})
        seq = chat.snapshot()["seq"]
        watcher.read_until(lambda: watcher.view["seq"] == seq)
    assert watcher.view == theirs.snapshot()
    assert "Private" not in json.dumps(watcher.events)
    assert (theirs.calls[1]["notice"] == chat.calls[1]["notice"]) == (language == "en")
    with translation.override(language):
        notices = {event.get("notice") for event in watcher.events} - {None}
        assert notices <= {translation.gettext("The reply is delayed.")}


ENDINGS = {
    "revoked": lambda site, chat: chat.client.ok("DELETE", f"{chat.path}/shares/{Share.objects.get().pk}"),
    "deleted": lambda site, chat: chat.client.ok("DELETE", chat.path),
    # These are made in the test's own process, of which the server hears nothing.
    "left": lambda site, chat: site.apply("[users.colleague]\ngroups = []"),
    "group deleted": lambda site, chat: Group.objects.get(name="audit").delete(),
    "reader deactivated": lambda site, chat: site.apply("[users.colleague]\nactive = false"),
    "owner deactivated": lambda site, chat: site.apply("[users.clerk]\nactive = false"),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_not_one_more_word_reaches_a_reader_whose_access_has_ended(clerk, colleague, site, model, ending):
    site.apply('[users.colleague]\ngroups = ["audit"]')
    model.script(stream(text("Before"), hold := threading.Event(), text(" after"), finish()))
    share(chat := clerk.chat(), group="audit")
    with Chat(colleague, chat.id).watch() as watcher:
        chat.send()
        watcher.hear("Before")
        ENDINGS[ending](site, chat)
        hold.set()
        watcher.read_until(lambda: watcher.error)
    assert (watcher.error["status"], " after" in json.dumps(watcher.events)) == (404, False)
    assert colleague.request("GET", chat.path).status_code in (401, 404)


def test_a_silent_conversation_is_taken_from_a_reader_too_but_not_while_another_share_holds(clerk, colleague, site):
    own = share(chat := clerk.chat(), user="colleague")
    share(chat, group="support")
    with Chat(colleague, chat.id).watch() as watcher:
        clerk.ok("DELETE", f"{chat.path}/shares/{own['id']}")
        chat.choose(title="Still here")
        watcher.hear("Still here")
        site.apply("[users.colleague]\ngroups = []")
        watcher.read_until(lambda: watcher.error)
    assert watcher.error["detail"] == "The conversation is no longer shared with you."


def test_sharing_twice_adds_nothing_and_a_restore_brings_no_share_back(clerk, colleague):
    chat = clerk.chat()
    assert not chat.snapshot()["shared"]
    assert share(chat, user="colleague") == share(chat, user="colleague")
    assert (chat.snapshot()["shared"], shares_of(chat)) == (True, ["colleague"])
    assert clerk.request("DELETE", f"{clerk.chat().path}/shares/{Share.objects.get().pk}").status_code == 404
    clerk.ok("DELETE", chat.path)
    chat.post("restore")
    assert (chat.snapshot()["shared"], shared_with(colleague)) == (False, [])
    assert entries(chat) == [("share.created", "clerk"), ("share.deleted", "clerk")]


def test_bad_input_is_refused_with_its_cause(clerk, site):
    site.apply("[users.signer]\nactive = false")
    chat = clerk.chat()
    for body, cause in [
        ({}, "either a user or a group"),
        ({"user": "colleague", "group": "support"}, "either a user or a group"),
        ({"user": "nobody"}, "No active user has the username “nobody”"),
        ({"user": "signer"}, "No active user"),
        ({"user": "clerk"}, "your own"),
        ({"group": "no\0such"}, "no group named"),
        ({"user": "x" * 1500}, "150"),
    ]:
        reply = clerk.request("POST", f"{chat.path}/shares", body)
        assert (reply.status_code, cause in reply.json()["detail"]) == (422, True), reply.text
    assert clerk.request("DELETE", f"{chat.path}/shares/{10**30}").status_code == 404
    assert clerk.request("GET", "/conversations?shared=true&cursor=x").status_code == 422


@pytest.mark.parametrize(("limit", "refusal"), [("MAX_SHARES", Conflict), ("MAX_SHARES_A_MINUTE", TooMany)])
def test_shares_are_limited(site, monkeypatch, limit, refusal):
    monkeypatch.setattr(sharing, limit, 1)
    conversation = Conversation.objects.create(user=named("clerk"))
    sharing.share(named("clerk"), conversation.id, username="signer", group_name=None)
    with pytest.raises(refusal):
        sharing.share(named("clerk"), conversation.id, username="colleague", group_name=None)


def test_the_list_comes_in_pages_with_each_conversation_once_and_none_of_ones_own(site, monkeypatch):
    monkeypatch.setattr(listing, "PAGE", 2)
    ids = [Conversation.objects.create(user=named(name)).id for name in ("clerk", "clerk", "clerk", "colleague")]
    for conversation_id in ids:
        Share.objects.create(conversation_id=conversation_id, group=Group.objects.get(name="support"))
        Share.objects.create(conversation_id=conversation_id, reader=named("colleague"))
    first = listing.shared(named("colleague"), "")
    second = listing.shared(named("colleague"), first["next"])
    assert [each["id"] for each in [*first["items"], *second["items"]]] == list(map(str, ids[2::-1]))
    assert second["next"] is None


def test_only_ones_own_groups_and_their_members_are_suggested(clerk):
    assert [each["user"] or each["group"] for each in clerk.ok("GET", "/colleagues")["items"]] == [
        "colleague",
        "support",
    ]
    assert clerk.ok("GET", "/colleagues?q=sign")["items"] == []


def test_renames_are_followed_and_whoever_takes_the_old_name_gets_nothing(clerk, colleague, site):
    share(chat := clerk.chat(), user="colleague")
    share(chat, group="finance")
    for row, field, name in [
        (named("colleague"), "username", "ana"),
        (Group.objects.get(name="finance"), "name", "cash"),
    ]:
        setattr(row, field, name)
        row.save()
    User.objects.create(username="colleague")
    assert shares_of(chat) == ["ana", "cash"]
    assert shared_with(colleague) == shared_with(site.client("signer")) == [(chat.id, "clerk")]
    assert shared_with(site.client("colleague")) == []
    page = visitor("reviewer").get(f"/review/{chat.id}").content.decode()
    assert "Shared with ana since" in page
    assert "Shared with the group cash since" in page


def test_both_sides_export_a_share_and_erasing_its_reader_ends_it(clerk, colleague):
    share(chat := clerk.chat(title="Secret plans"), user="colleague")
    for client in (clerk, colleague):
        lines = client.request("GET", "/me/data.jsonl").text
        [row] = [row for row in map(json.loads, lines.splitlines()) if row["type"] == "share"]
        assert (row["conversation"], row["shared_by"], row["reader"]) == (chat.id, "clerk", "colleague")
        assert ("Secret plans" in lines) == (client is clerk)
    erasure.erase_user(named("colleague"))
    assert (shares_of(chat), chat.snapshot()["shared"]) == ([], False)
    assert [action for action, _actor in entries(chat)] == ["share.created", "share.deleted"]


@pytest.mark.parametrize("purge", ["retention", "erasure"])
def test_a_share_and_its_entries_go_with_its_conversation(clerk, colleague, site, purge):
    share(chat := clerk.chat(), user="colleague")
    if purge == "erasure":
        erasure.erase_user(named("clerk"))
    else:
        backdate(40)
        site.apply("[settings]\nretention_days = 30")
        retention.enforce()
    assert (Share.objects.count(), entries(chat), shared_with(colleague)) == (0, [], [])


def test_a_backup_has_the_shares(clerk, tmp_path):
    made = share(clerk.chat(), user="colleague")
    call_command("backup", tmp_path / "shares.backup", stdout=io.StringIO())
    with closing(sqlite3.connect(tmp_path / "shares.backup")) as backup:
        rows = backup.execute("SELECT id, reader_id FROM conversations_share").fetchall()
    assert rows == [(made["id"], named("colleague").pk)]
