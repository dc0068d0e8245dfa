"""The inbox's lists, a call's context and comments, and the notices about it."""

from email import message_from_bytes, policy

import pytest
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.audit.models import Entry
from chatapp.audit.versions import new_version
from chatapp.calls.models import Notification, ToolCall
from chatapp.review.verification import integrity
from tests.chatapp.test_governance import mailbox  # noqa: F401
from tests.support.client import next_frame
from tests.support.peers import json_response
from tests.support.server import until
from tests.support.signing import Shop, decide_all, refunds
from tests.support.streams import answer


@pytest.fixture
def signer(site, server):
    site.rule("args.amount > 500")
    yield site.client("signer")
    assert list(integrity.verify())


@pytest.fixture
def ask(clerk, model):
    def ask(*amounts, client=clerk):
        model.queue.clear()
        model.script(refunds(*amounts), answer())
        decide_all(client, (chat := client.ask()).calls).raise_for_status()
        return chat

    return ask


def amounts(client, query=""):
    """Through every page."""
    page = client.ok("GET", f"/approvals?{query}")
    found = [item["call"]["arguments"]["amount"] for item in page["items"]]
    while page["next"]:
        page = client.ok("GET", f"/approvals?{query}&cursor={page['next']}")
        found += [item["call"]["arguments"]["amount"] for item in page["items"]]
    assert page["count"] == len(found)
    return found


def test_it_lists_all_the_oldest_first_in_pages_and_filters(site, signer, ask, clerk):
    first = list(range(601, 751))
    ask(*first), ask(900, client=site.client("colleague"))
    assert len(signer.ok("GET", "/approvals")["items"]) == 151
    assert amounts(signer, "limit=40") == [*first, 900]
    assert [amounts(signer, each) for each in ("user=Colleague", "q=a149", "tool=other")] == [[900], [750], []]
    assert signer.ok("GET", "/approvals?q=nothing")["users"] == ["clerk", "colleague"]
    assert (amounts(clerk, "own=true"), amounts(clerk), amounts(signer, "own=true")) == (first, [], [])
    for cursor in ("nonsense", f"9999-12-31T23:59:59-23:00_{'0' * 32}"):
        assert signer.request("GET", f"/approvals?cursor={cursor}").status_code == 422
    for other in ("own", "failed"):
        assert "Give only one" in signer.request("GET", f"/approvals?decided=true&{other}=true").json()["detail"]


def test_a_search_finds_an_amount_as_the_card_shows_it(signer, ask):
    ask(1250.5, 11250.5, 1250.55, 1250)
    found = [amounts(signer, f"q={each}") for each in ("1,250.50", "1.250,50", "1250.50", "1,250.00", "1e3")]
    assert found == [[1250.5], [1250.5], [1250.5], [1250], []]


def test_the_history_has_the_latest_decision_first_with_its_outcome_and_no_result(signer, ask, clerk):
    one, two, three = (chat := ask(601, 602, 603)).calls
    signer.decide(two, "deny"), signer.decide(three), signer.decide(one)
    chat.rest()
    assert [amounts(signer, f"decided=true&{each}") for each in ("limit=1", "status=denied")] == [
        [601, 603, 602],
        [602],
    ]
    assert {item["call"]["result"] for item in signer.ok("GET", "/approvals?decided=true")["items"]} == {None}
    assert sorted(amounts(clerk, "decided=true")) == [601, 602, 603]
    clerk.ok("DELETE", chat.path)
    assert amounts(clerk, "decided=true") == clerk.ok("GET", f"/tool-calls?id={one['id']}")["items"] == []


def test_a_signer_sees_two_messages_the_note_and_only_the_chosen_files(site, signer, clerk, model):
    shown, hidden, unsent = (
        clerk.request("POST", "/files", files={"file": (f"{name}.txt", name.encode())}).json()["id"] for name in "abc"
    )
    model.script(answer(), answer(), refunds(900))
    chat = clerk.chat().send("Private.", files=[shown, hidden]).rest().send("It broke.").rest().send("x" * 3000).rest()
    path = f"/tool-calls/{chat.calls[0]['id']}"
    assert [file["name"] for file in clerk.ok("GET", f"{path}/context")["files"]] == ["a.txt", "b.txt"]
    assert signer.request("GET", f"{path}/context").status_code == 404
    assert clerk.decide(chat.calls[0], files=[unsent]).status_code == 422
    clerk.decide(chat.calls[0], reason="See the photo.", files=[shown]).raise_for_status()
    [item] = signer.ok("GET", "/approvals")["items"]
    assert (len(item["message"]), item["cut"], item["call"]["decisions"][0]["reason"]) == (2000, True, "See the photo.")
    context = {"message": "x" * 3000, "earlier_message": "It broke.", "files": [{"id": shown, "name": "a.txt"}]}
    assert signer.ok("GET", f"{path}/context") == context | {"code": None, "inputs": [], "notes": []}
    assert [signer.request("GET", f"{path}/files/{each}").status_code for each in (shown, hidden)] == [200, 404]
    assert site.client("colleague").request("GET", f"{path}/files/{shown}").status_code == 404


def test_comments_are_live_on_the_record_and_added_once(site, signer, ask, clerk):
    path = f"/tool-calls/{(call := (chat := ask(900)).calls[0])['id']}/comments"
    with chat.watch() as watcher, signer.socket() as socket:
        socket.send('{"type": "watch_user"}')
        next_frame(socket, "approvals")
        for client, text in ((signer, "Returned?"), (signer, "Returned? "), (clerk, "Yes.")):
            client.ok("POST", path, {"text": text})
        watcher.hear("Yes.")
        assert next_frame(socket, "calls") == {"type": "calls", "ids": [call["id"]]}
        assert watcher.view == chat.snapshot()
    [seen] = signer.ok("GET", f"/tool-calls?id={call['id']}")["items"]
    assert [(each["user"], each["text"]) for each in seen["comments"]] == [("signer", "Returned?"), ("clerk", "Yes.")]
    assert (chat.state, Entry.objects.filter(action="call.commented").count()) == ("waiting", 2)
    refused = [
        (site.client("colleague"), "x"),
        (site.client("signer", "chat"), "x"),
        (signer, " "),
        (signer, "x" * 2001),
    ]
    assert [client.request("POST", path, {"text": text}).status_code for client, text in refused] == [
        404,
        403,
        422,
        422,
    ]
    assert site.client("colleague").ok("GET", f"/tool-calls?id={call['id']}")["items"] == []


def test_a_damaged_call_keeps_its_place_and_the_others_can_be_signed(site, ask):
    site.rule("args.amount > 500")
    signer, [first, second] = site.client("signer"), ask(601, 602).calls
    ToolCall.objects.filter(pk=first["id"]).update(arguments="{")
    pages = [signer.ok("GET", "/approvals?limit=1")]
    pages.append(signer.ok("GET", f"/approvals?limit=1&cursor={pages[0]['next']}"))
    listed = {item["id"]: item["status"] for page in pages for item in page["items"]}
    assert listed == {first["id"]: "unknown", second["id"]: "awaiting_countersign"}
    assert signer.decide(second).is_success


@pytest.fixture
def mails(site, mailbox):  # noqa: F811
    """Sends all that is due on a topic, and gives each new mail's recipient and subject."""
    site.apply('[groups.finance]\nnotify_by_email = true\n[users.clerk]\nemail = "clerk@example.com"')

    def mails(topic):
        unsent = Notification.objects.filter(topic=topic).exclude(due_at=None)
        unsent.filter(attempts=0).update(due_at=timezone.now())
        until(lambda: not unsent.exists())
        sent = [
            (*each.rcpt_tos, message_from_bytes(each.content, policy=policy.default)["Subject"].strip())
            for each in mailbox
        ]
        mailbox.clear()
        return sorted(sent)

    return mails


def test_a_batch_makes_one_notice_and_one_reminder_of_what_still_waits(site, signer, ask, mails):
    site.apply('[users.second]\ngroups = ["finance"]')
    site.rule("args.amount > 500", signatures=2)
    chat = ask(601, 602, 603)
    assert mails("asked") == [("signer@example.com", "clerk asks finance to countersign 3 calls of “Refund”")]
    reminder = Notification.objects.filter(topic="reminder").first()
    assert round((reminder.call.expires_at - reminder.due_at).total_seconds()) == 6 * 3600
    site.client("second").decide(chat.calls[0]), signer.decide(chat.calls[1], "deny")
    assert mails("asked") == []
    words = "Soon to expire: clerk asks finance to countersign 2 calls of “Refund”"
    assert mails("reminder") == [("signer@example.com", words)]
    assert mails("decided") == []  # its user has not asked for it


def test_a_user_who_wants_it_is_told_of_a_comment_and_a_decision_and_a_signer_of_a_failure(site, signer, ask, mails):
    User.objects.filter(username="clerk").update(wants_emails=True)
    new_version()
    Shop(site).replies["refund"] = json_response({}, 500)
    chat = ask(601, 602)
    mails("asked")
    signer.ok("POST", f"/tool-calls/{chat.calls[0]['id']}/comments", {"text": "Why?"})
    assert mails("comment") == [("clerk@example.com", "There is a new comment on “Refund”")]
    decide_all(signer, chat.calls)
    assert chat.rest().statuses == ["unknown"] * 2
    assert mails("decided") == [("clerk@example.com", "There is a decision on your request for 2 calls of “Refund”")]
    words = "Signed, but failed or of unknown outcome: 2 calls of “Refund”, asked for by clerk"
    assert (mails("failed"), mails("reminder")) == ([("signer@example.com", words)], [])
    with signer.socket() as socket:
        socket.send('{"type": "watch_user"}')
        assert (next_frame(socket, "approvals")["failed"], amounts(signer, "failed=true")) == (2, [601, 602])
        signer.ok("POST", "/approvals/seen", {"calls": [chat.calls[0]["id"]]})
        assert (next_frame(socket, "approvals")["failed"], amounts(signer, "failed=true")) == (1, [602])


def test_a_comment_on_all_rows_is_listed_after_its_row_has_left_for_those_whom_it_reached(ask, clerk, signer):
    signed, unsent, _waiting, _last = (calls := ask(900, 20, 800, 700).calls)
    for call, text in ((signed, "@all Wait"), (signed, "Only this one"), (unsent, "@all Never sent to signers")):
        clerk.ok("POST", f"/tool-calls/{call['id']}/comments", {"text": text})
    assert [item["batch_comments"] for item in signer.ok("GET", "/approvals")["items"]] == [[], [], []]
    decide_all(signer, calls[:1]).raise_for_status()
    items = signer.ok("GET", "/approvals")["items"]
    assert sorted([each["text"] for each in item["batch_comments"]] for item in items) == [[], ["@all Wait"]]


def test_a_question_on_all_rows_is_counted_once_until_it_is_answered_though_its_row_has_left(ask, clerk, signer):
    first, _second, last = ask(900, 800, 700).calls
    signer.ok("POST", f"/tool-calls/{first['id']}/comments", {"text": "@all Why?"})
    decide_all(signer, [first]).raise_for_status()
    assert clerk.ok("GET", "/approvals?own=true&questioned=true")["count"] == 1
    clerk.ok("POST", f"/tool-calls/{last['id']}/comments", {"text": "@all They broke."})
    assert clerk.ok("GET", "/approvals?own=true&questioned=true")["count"] == 0
