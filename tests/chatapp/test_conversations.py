"""Branches, the list, titles, feedback and export."""

import json

from chatapp.audit.versions import new_version
from chatapp.catalog.models import Model
from chatapp.conversations.display.listing import PAGE
from chatapp.conversations.display.snapshots import snapshot
from chatapp.conversations.models import Conversation
from tests.support.peers import json_response
from tests.support.server import until
from tests.support.site import REFUND
from tests.support.streams import answer, calls


def texts(chat):
    return [message["text"] for message in chat.snapshot()["messages"]]


def three_turns(clerk, model):
    model.script(answer("1"), answer("2"), answer("3"))
    return clerk.ask("a").send("b").rest().send("c").rest()


def test_regenerating_an_early_reply_and_switching_back_returns_all_turns(clerk, model):
    chat = three_turns(clerk, model)
    first = chat.snapshot()["messages"][1]["id"]
    model.script(answer("1 again"))
    with chat.watch() as watcher:
        chat.post("regenerate", message=first).rest()
        assert texts(chat) == ["a", "1 again"]
        assert chat.last["siblings"] == [first, chat.last["id"]]
        assert [entry["content"] for entry in model.last["messages"][1:]] == ["a"]
        chat.choose(leaf=first)
        assert texts(chat) == ["a", "1", "b", "2", "c", "3"]
        watcher.read_until(lambda: watcher.view["seq"] == chat.snapshot()["seq"])
        assert watcher.view == chat.snapshot()


def test_an_edit_is_a_new_branch_and_only_ones_own_message_can_be_edited(clerk, model):
    chat, other = three_turns(clerk, model), three_turns(clerk, model)
    ids = [message["id"] for message in chat.snapshot()["messages"]]
    for wrong in (ids[1], other.last["parent"]):
        assert clerk.request("POST", f"{chat.path}/messages", {"text": "x", "replaces": wrong}).status_code == 422
    assert clerk.request("PATCH", chat.path, {"leaf": other.last["id"]}).status_code == 422
    model.script(answer("two"), answer("one"))
    assert texts(chat.send("B", replaces=ids[2]).rest()) == ["a", "1", "B", "two"]
    assert texts(chat.send("A", replaces=ids[0]).rest()) == ["A", "one"]
    assert texts(chat.choose(leaf=ids[0])) == ["a", "1", "B", "two"]
    assert texts(chat.choose(leaf=ids[3])) == ["a", "1", "b", "2", "c", "3"]


def test_a_chosen_reply_is_remembered_after_a_visit_to_another_branch(clerk, model):
    model.script(answer("first"), answer("second"), answer("other"))
    chat = clerk.ask("a")
    question, first = chat.last["parent"], chat.last["id"]
    chat.post("regenerate").rest().choose(leaf=first)
    chat.send("b", replaces=question).rest()
    assert texts(chat.choose(leaf=question)) == ["a", "first"]


def test_another_branch_can_be_read_without_switching_to_it(clerk, site, model):
    chat = three_turns(clerk, model)
    first = chat.snapshot()["messages"][1]["id"]
    model.script(answer("1 again"))
    before = chat.post("regenerate", message=first).rest().snapshot()
    other = clerk.ok("GET", f"{chat.path}?branch={first}")
    assert [message["text"] for message in other["messages"]] == ["a", "1", "b", "2", "c", "3"]
    assert other["leaf"] == before["leaf"]
    assert chat.snapshot() == before
    assert clerk.ok("GET", f"{chat.path}?branch={before['messages'][0]['id']}") == before
    assert clerk.request("GET", f"{clerk.chat().path}?branch={first}").status_code == 404


def test_a_branch_repeats_no_write_unasked_and_hides_no_waiting_call(clerk, site, model, service):
    site.permit("refund", "allow", group="support")
    model.script(calls(("refund", REFUND)), answer(), calls(("refund", REFUND)))
    chat = clerk.ask()
    first = chat.snapshot()["messages"][0]["id"]
    chat.send("Again", replaces=first).rest()
    assert (chat.statuses, len(service.requests)) == (["pending"], 1)
    assert clerk.request("PATCH", chat.path, {"leaf": first}).status_code == 409


def test_pages_of_the_list_miss_nothing_while_it_changes(clerk):
    user = Conversation.objects.get(pk=clerk.chat(title="Pinned").choose(pinned=True).id).user
    clerk.chat(title="Archived").choose(archived=True)
    rows = Conversation.objects.bulk_create(Conversation(user=user, title=str(n)) for n in range(2 * PAGE))
    Conversation.objects.update(updated_at=rows[0].updated_at)
    titles, cursor = [], ""
    while cursor is not None:
        page = clerk.ok("GET", f"/conversations?cursor={cursor}")
        clerk.ok("DELETE", f"/conversations/{page['items'][0]['id']}")
        titles, cursor = titles + [item["title"] for item in page["items"]], page["next"]
    assert (titles[0], sorted(map(int, titles[1:]))) == ("Pinned", list(range(2 * PAGE)))
    assert [item["title"] for item in clerk.ok("GET", "/conversations?archived=true")["items"]] == ["Archived"]
    assert clerk.request("GET", "/conversations?cursor=x_y_z").status_code == 422


def test_only_its_user_can_undo_a_delete(clerk, site):
    clerk.ok("DELETE", (chat := clerk.chat(title="Kept")).path)
    assert site.client("colleague").request("POST", f"{chat.path}/restore").status_code == 404
    assert chat.post("restore").snapshot()["title"] == "Kept"


def test_deleted_conversations_are_listed_for_their_user_the_last_first(clerk, site):
    chats = [clerk.chat(title=str(number)) for number in range(PAGE + 2)]
    for chat in reversed(chats[1:]):
        clerk.ok("DELETE", chat.path)
    first = clerk.ok("GET", "/conversations?deleted=true")
    assert [item["id"] for item in first["items"]] == [chat.id for chat in chats[1:-1]]
    chats[1].post("restore")
    second = clerk.ok("GET", f"/conversations?deleted=true&cursor={first['next']}")
    assert ([item["id"] for item in second["items"]], second["next"]) == ([chats[-1].id], None)
    assert site.client("colleague").ok("GET", "/conversations?deleted=true")["items"] == []
    assert clerk.request("GET", "/conversations?deleted=true&cursor=x_y").status_code == 422


def test_a_model_writes_the_title_at_the_users_cost_and_its_failure_changes_nothing(clerk, site, model):
    site.apply('[settings]\ntitle_model = "glm-5.3"')

    def reply(title):
        return lambda seen: title if "Write a title" in seen.body["messages"][0]["content"] else answer()

    model.script(*[reply(answer('"Broken lamp"\nBecause.'))] * 2)
    chat = clerk.ask("My lamp came broken")
    until(lambda: chat.snapshot()["title"] == "Broken lamp")
    assert chat.snapshot()["usage"]["input"] == 240
    model.script(*[reply(json_response({}, 400))] * 2)
    chat = clerk.ask("My desk too")
    until(lambda: len(model.requests) == 4)
    assert (chat.snapshot()["title"], chat.last["text"]) == ("My desk too", "Done.")


def test_feedback_is_kept_for_ones_own_replies(clerk, site, model):
    model.script(answer())
    chat, body = clerk.ask(), {"rating": -1, "comment": "Wrong"}
    path = f"/messages/{chat.last['id']}/feedback"
    assert site.client("colleague").request("POST", path, body).status_code == 404
    assert clerk.request("POST", f"/messages/{chat.last['parent']}/feedback", body).status_code == 409
    clerk.ok("POST", path, body)
    assert site.client("reviewer").ok("GET", f"/review{chat.path}")["messages"][-1]["comment"] == "Wrong"


def test_exports_are_whole_and_inert(clerk, site, model):
    model.script(calls(("refund", REFUND)), answer("Old"), answer("![x](http://a.example/p) <img src=x>\n```\nopen"))
    chat = clerk.ask("退款 <b>now</b>").approve().rest().post("regenerate").rest()
    markdown = clerk.request("GET", f"{chat.path}/export.md")
    assert markdown.text.startswith("# 退款 \\<b\\>now")
    assert [part in markdown.text for part in ("Order id: A1", "R-1", "Old", "\n![x]", " <img")] == [1, 1, 0, 0, 0]
    assert markdown.headers["Content-Disposition"].startswith("attachment; filename*=utf-8''%E9%80%80")
    everything = json.loads(clerk.request("GET", f"{chat.path}/export.json").text)
    assert [len(message["siblings"]) for message in everything["messages"]] == [1, 1, 2, 2]
    assert site.client("colleague").request("GET", f"{chat.path}/export.md").status_code == 404


def test_a_snapshot_is_taken_though_the_model_was_deleted_after_the_conversation_was_read(clerk, site, model):
    model.script(answer())
    conversation = Conversation.objects.get(pk=clerk.ask().id)
    assert conversation.model_id
    Model.objects.all().delete()
    new_version()
    assert snapshot(conversation)["model"] is None
