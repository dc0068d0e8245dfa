"""The feed and the push."""

import asyncio
import hashlib
import json
from datetime import timedelta
from functools import cache
from threading import Event

import pytest
from django.core.management import CommandError
from django.db import connection
from django.utils import timezone
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema

from chatapp.accounts.credentials import Credential, issue_token
from chatapp.accounts.models import User
from chatapp.audit import checkpoints
from chatapp.audit.chain import SYSTEM, About, Act, record, record_all
from chatapp.audit.models import Entry, Head
from chatapp.calls.deciding import decisions
from chatapp.calls.models import ToolCall
from chatapp.catalog.models import Settings
from chatapp.catalog.secrets import all_secrets
from chatapp.conversations.actions import create_conversation
from chatapp.review.privacy import erasure
from chatapp.siem import facts, feed, ocsf, pushing
from chatapp.siem.models import Delivery
from chatapp.turns import actions
from evidence.tree import Tree
from tests.support.client import HTTP
from tests.support.forms import open_form
from tests.support.node import event_loop
from tests.support.pages import visitor
from tests.support.peers import DROP, Response, json_response
from tests.support.reviewing import alert, press
from tests.support.server import until
from tests.support.siem import Receiver
from tests.support.streams import answer, calls

FEED, TOKEN = "/api/review/audit/feed", "6f1c2a7e-hec-token-93b4"
WRITTEN = ["xylophone", "marimba", "glockenspiel", "vibraphone", "celesta", "timpani"]


def point(site, receiver, path="/events", form="jsonl"):
    site.apply(f"""
        [settings]
        siem_url = "{receiver.url}{path}"
        siem_format = "{form}"
        siem_headers_env = {{ Authorization = "TEST_SIEM_TOKEN" }}
    """)


@pytest.fixture
def receiver(site, monkeypatch):
    monkeypatch.setenv("TEST_SIEM_TOKEN", f"Splunk {TOKEN}")
    monkeypatch.setattr(pushing, "REST", 0)
    with Receiver() as receiver:
        point(site, receiver)
        yield receiver


@pytest.fixture
def story(site, node, model, service):
    """Each of the words is written by a user, the model or the tool."""
    conversation = create_conversation(clerk := User.objects.get(username="clerk"), {})
    issue_token(clerk, [], name="timpani")
    model.script(calls(("refund", {"order_id": "marimba", "amount": 1}), ("celesta", {})), answer("xylophone"))
    service.script(json_response({"receipt": "glockenspiel"}))
    actions.send(clerk, conversation.id, actions.Question("xylophone"))
    node.settle()
    call = ToolCall.objects.get(status="pending")
    decisions.decide(Credential(clerk), {call.id: decisions.Decision(True, reason="vibraphone")})
    node.settle()
    visitor("reviewer").get("/review/?q=xylophone")
    record("clerk", "gadget.frobbed", "gadget:7 xylophone", About(clerk.pk), note="marimba", level="marimba")
    return conversation


def start_push():
    return asyncio.run_coroutine_threadsafe(pushing.push_due(), event_loop())


def push():
    start_push().result(30)


def time_passes():
    Delivery.objects.update(due_at=timezone.now(), lease_until=timezone.now())


def everything():
    return list(range(1, Head.objects.get().number + 1))


def turn_on():
    reviewer = visitor("reviewer")
    return press(reviewer, reviewer.get("/review/siem"), "Send content too")


def words_in(text):
    return [word for word in WRITTEN if word in text]


def test_the_feed_resumes_and_its_leaves_give_its_checkpoint(story):
    reviewer, items, page = visitor("reviewer"), [], {"next": 0, "more": True}
    while page["more"]:
        page = reviewer.get(f"{FEED}?after={page['next']}&limit=7").json()
        items += page["items"]
    assert [each["number"] for each in items] == everything()
    tree = Tree()
    for item in items:
        tree.append(item["leaf"].encode())
    assert checkpoints.signer().key.checkpoint(page["checkpoint"]).root == tree.root
    idle = reviewer.get(f"{FEED}?after={page['next']}").json()
    assert (idle["items"], idle["next"]) == ([], page["next"])
    for query, status in {
        f"after={page['next'] + 1}": 409,
        "after=-1": 422,
        "after=x": 422,
        "limit=10000": 422,
    }.items():
        assert reviewer.get(f"{FEED}?{query}").status_code == status


def test_a_reader_from_before_a_restore_is_sent_back_however_far_the_record_has_grown(site):
    def read(token, after):
        return visitor().get(f"{FEED}?after={after}", headers={"Authorization": f"Bearer {token}"})

    old = issue_token(reviewer := User.objects.get(username="reviewer"), ["review"])
    backed_up = read(old, 0).json()["next"]
    for action in ("backup.restored", "backup.made", "backup.made"):
        record(SYSTEM, action, "backup")
    for after in (backed_up + 1, backed_up + 2, backed_up + 100):
        assert f"Ask again with after={backed_up}." in read(old, after).json()["detail"]
    assert read(issue_token(reviewer, ["review"]), backed_up + 2).status_code == 200
    page = read(old, backed_up).json()
    assert page["items"][0]["action"] == "backup.restored"
    assert read(old, page["next"]).status_code == 200


def test_a_reader_is_recorded_once_a_day_however_often_it_polls(site, monkeypatch):
    reviewer, reads = visitor("reviewer"), Entry.objects.filter(action="review.read_feed", actor="reviewer")
    reviewer.get(FEED)
    count = Entry.objects.count()
    for _ in range(5):
        reviewer.get(FEED)
    assert (Entry.objects.count(), reads.count()) == (count, 1)
    assert "<strong>reviewer</strong>" in turn_on().text
    reviewer.get(FEED)
    monkeypatch.setattr(feed, "NOTED_EVERY", timedelta(0))
    reviewer.get(FEED)
    assert [json.loads(each.content)["content"] for each in reads.order_by("number")] == [False, True, True]


def test_a_limited_reviewer_gets_only_their_users_entries_and_still_reaches_the_end(story, site, monkeypatch):
    site.apply('[users.limited]\nreviewer = true\nreview_groups = ["finance"]')
    monkeypatch.setattr(feed, "MAX_SCANNED", 10)
    turn_on()
    limited, items, page = visitor("limited"), [], {"next": 0, "more": True}
    while page["more"]:
        page = limited.get(f"{FEED}?after={page['next']}").json()
        items += page["items"]
    assert ({each["user"] for each in items}, page["next"]) == ({"signer"}, everything()[-1])
    assert words_in(str(items)) == []


def test_nothing_that_was_written_leaves_until_a_reviewer_turns_that_on(story, site, receiver):
    push()
    page = visitor("reviewer").get(FEED)
    call = ToolCall.objects.get(name="refund")
    guessable = [call.digest, json.loads(Entry.objects.get(action="message.sent").content)["row"]]
    for text in (page.text, str(receiver.taken)):
        assert (words_in(text), [each for each in guessable if each in text]) == ([], [])
    by_action = {each["action"]: each for each in page.json()["items"]}
    assert by_action["call.succeeded"]["facts"] == {"tool": "refund", "verdict": "ask"}
    assert by_action["call.decided"]["facts"].items() >= {"stage": "user", "approved": True}.items()
    assert (by_action["gadget.frobbed"]["subject"], by_action["gadget.frobbed"]["facts"]) == ("gadget:7", {})
    assert by_action["settings.changed"]["facts"]["changed"] == ["siem_url", "siem_headers"]

    point(site, receiver, "/another")
    turn_on()
    push()
    for text in (visitor("reviewer").get(FEED).text, str(receiver.taken)):
        assert words_in(text) == WRITTEN
    assert Entry.objects.get(action="siem.content_enabled").actor == "reviewer"
    ToolCall.objects.filter(pk=call.pk).update(result="forged")
    assert "forged" not in visitor("reviewer").get(FEED).text


JSON = st.recursive(
    st.sampled_from(["Secret words!", None, 1.5]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["to", "Secret words!"]), inner),
    max_leaves=4,
)


@given(st.sampled_from(["new.done", "new.changed", "review.new", "token.changed"]), st.data())
def test_no_free_text_passes_under_any_key_of_a_new_action(action, data):
    keys = st.sampled_from(
        ["Secret words!", "credential", *sorted({key for each in facts.ALLOWED.values() for key in each})]
    )
    content = data.draw(st.dictionaries(keys, JSON))
    assert "Secret" not in str(facts.disclosed_facts(action, content, {}))
    assert "Secret" not in str([facts.subject_of(each) for each in ("Secret", "new:1 Secret", "user:Secret")])


def test_who_may_turn_content_on_and_what_turns_it_off(site, receiver, monkeypatch):
    site.apply('users.admin.reviewer = true\n[users.limited]\nreviewer = true\nreview_groups = ["finance"]')
    reviewer = visitor("reviewer")
    stale = reviewer.get("/review/siem")
    for name in ("admin", "limited"):
        assert "Send content too" not in visitor(name).get("/review/siem").text
        assert press(visitor(name), stale, "Send content too").status_code == 403

    def is_on():
        return reviewer.get(FEED).json()["with_content"]

    point(site, receiver, "/elsewhere")
    assert "address or its headers have changed" in alert(press(reviewer, stale, "Send content too"))
    turn_on()
    point(site, receiver, "/elsewhere", "json")
    assert is_on()
    point(site, receiver, "/events")
    point(site, receiver, "/elsewhere")
    assert not is_on()
    turn_on()
    monkeypatch.setenv("TEST_SIEM_TOKEN", "Splunk of-another-customer")
    point(site, receiver, "/elsewhere")
    assert not is_on()
    press(reviewer, turn_on(), "Stop sending content")
    assert (is_on(), Entry.objects.filter(action="siem.content_disabled").count()) == (False, 3)


@cache
def validator(class_uid, *profiles):
    schema = OcsfJsonSchemaEmbedded(get_ocsf_schema(version=ocsf.VERSION))
    return Draft202012Validator(schema.get_class_schema(schema.lookup_class_name_from_uid(class_uid), list(profiles)))


def test_each_event_fits_the_published_schema_also_once_it_is_erased(story, site, receiver):
    visitor().post("/accounts/login/", {"login": "nobody", "password": "wrong"})
    record_all([Act(SYSTEM, action, "", About(), {}) for action in [*ocsf.ACTIONS, *ocsf.OUTCOMES, "new.created"]])
    turn_on()
    push()
    erasure.erase_user(story.user)
    point(site, receiver, "/another")
    push()
    assert {each["class_uid"] for each in receiver.events} == {3001, 3002, 3004, 6003}
    assert any("erased_by" in each["unmapped"] for each in receiver.events)
    for event in receiver.events:
        validator(event["class_uid"], *event["metadata"].get("profiles", ())).validate(event)
    failed = next(each for each in receiver.events if each["metadata"]["event_code"] == "user.sign_in_failed")
    assert (failed["type_uid"], failed["status"], failed["src_endpoint"]) == (300201, "Failure", {"ip": "127.0.0.1"})
    assert failed["metadata"]["uid"] == hashlib.sha256(b"\0" + failed["unmapped"]["leaf"].encode()).hexdigest()


@pytest.mark.parametrize("action", ["call.not_notified", "routine.not_notified"])
def test_a_notice_that_was_not_taken_is_a_failure(action):
    assert ocsf.base_event(action, timezone.now(), "")["status"] == "Failure"


def test_the_push_ends_with_a_checkpoint_and_then_neither_sends_nor_records(node, receiver):
    push()
    push()
    [request], last = receiver.requests, receiver.events[-1]["unmapped"]
    assert (request.headers["authorization"], request.headers["content-type"]) == (
        f"Splunk {TOKEN}",
        "application/x-ndjson",
    )
    assert (receiver.numbers, (last["size"], last["checkpoint"])) == (everything(), checkpoints.current())


def test_each_format(node, site, receiver):
    point(site, receiver, "/array", "json")
    push()
    assert [each["metadata"].get("sequence") for each in receiver.requests[0].body] == [*everything(), None]
    point(site, receiver, "/services/collector/event", "splunk")
    receiver.script(Response([b"<html>Sign in</html>"]))
    push()
    assert Delivery.objects.get(pk=Settings.objects.get().siem_url).cursor == 0
    time_passes()
    push()
    first = receiver.events[1]
    assert (first["event"]["metadata"]["sequence"], first["time"]) == (1, first["event"]["time"] / 1000)


MISHAPS = {
    "taken": None,
    "busy": json_response({}, 503),
    "too large": json_response({}, 413),
    "moved": json_response({}, 307, Location="/elsewhere"),
    "cut off": Response([b"{", DROP]),
}


@settings(max_examples=10, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.sampled_from([*MISHAPS, "crash"]), st.integers(0, 30)), max_size=8))
def test_whatever_befalls_it_each_entry_arrives_in_order(node, receiver, steps):
    for mishap, count in steps:
        record_all([Act(SYSTEM, "test.happened", "", About(), {})] * count)
        receiver.script(*filter(None, [MISHAPS.get(mishap)]))
        pushing.take_due() if mishap == "crash" else push()
        time_passes()
    receiver.queue.clear()
    push()
    assert (receiver.numbers, {each.path for each in receiver.requests}) == (everything(), {"/events"})


def test_one_node_sends_at_a_time_and_one_that_lost_its_lease_moves_no_cursor(node, receiver):
    receiver.script(Response([hold := Event(), b"{}"]))
    first = start_push()
    until(lambda: receiver.held)
    push()
    assert len(receiver.requests) == 1
    time_passes()
    record(SYSTEM, "test.happened", "")
    push()
    hold.set()
    first.result(30)
    assert (receiver.numbers, Delivery.objects.get().cursor) == (everything(), everything()[-1])


def test_a_detour_to_another_address_loses_the_first_nothing(node, site, receiver):
    push()
    with Receiver() as other:
        point(site, other)
        push()
        assert other.numbers == everything()
    point(site, receiver)
    push()
    assert receiver.numbers == everything()


def test_what_is_too_large_is_split_and_at_last_goes_without_its_content(node, receiver):
    turn_on()
    large, huge = (record(SYSTEM, "test.happened", "", text="x" * size) for size in (20_000, 9_000_000))
    record(SYSTEM, "test.happened", "")
    receiver.max_bytes = 8000
    push()
    assert receiver.numbers == everything()
    assert [each["metadata"]["sequence"] for each in receiver.events if "content_too_large" in each["unmapped"]] == [
        large,
        huge,
    ]
    assert max(len(each.raw) for each in receiver.requests) < 2**20
    receiver.max_bytes = 10
    record(SYSTEM, "test.happened", "")
    push()
    assert "HTTP 413" in alert(visitor("reviewer").get("/review/siem"))


def test_it_backs_off_and_its_fault_has_no_secret_and_no_content(node, receiver):
    waits = []
    for _ in range(8):
        receiver.script(lambda seen: json_response({"text": f"Invalid token {TOKEN}"}, 403))
        push()
        push()
        waits.append(((delivery := Delivery.objects.get()).due_at - delivery.lease_until).seconds)
        time_passes()
    assert (len(receiver.requests), waits) == (8, [5, 10, 20, 40, 80, 160, 300, 300])
    for text in (visitor("reviewer").get("/review/siem").text, visitor("admin").get("/admin/").text):
        assert ("Invalid token" in text, TOKEN in text) == (True, False)
    assert (TOKEN in all_secrets(None), TOKEN in str(list(Entry.objects.values_list()))) == (True, False)
    turn_on()
    receiver.script(lambda seen: Response([seen.raw], 400))
    push()
    assert Delivery.objects.get().fault == "HTTP 400"
    time_passes()
    push()
    assert (receiver.numbers, alert(visitor("reviewer").get("/review/siem"))) == (everything(), "")


def test_a_broken_record_still_goes_out_and_an_unreadable_entry_is_named(node, receiver):
    Head.objects.update(seal="")
    push()
    assert (len(receiver.events), visitor("reviewer").get(FEED).json()["checkpoint"]) == (len(receiver.numbers), None)
    assert "gets no checkpoint" in visitor("admin").get("/admin/").text
    with connection.cursor() as cursor:
        impossible = "2001-13-01 00:00:00" if connection.vendor == "sqlite" else "infinity"
        cursor.execute("UPDATE audit_entry SET at = %s WHERE number = %s", [impossible, everything()[-1]])
    Delivery.objects.update(cursor=0)
    push()
    assert "cannot be read" in Delivery.objects.get().fault
    Entry.objects.update(at=timezone.now())


def test_the_address_is_https_and_the_form_keeps_its_secret_only_for_that_address(node, site, receiver):
    for address in ("http://siem.example/events", "https://user:password@siem.example/"):
        with pytest.raises(CommandError, match="https address"):
            site.apply(f'settings.siem_url = "{address}"')
    admin, page = visitor("admin"), f"/admin/catalog/settings/{Settings.objects.get().pk}/change/"
    assert TOKEN not in admin.get(page).text
    open_form(admin, page, "siem_url").send(siem_format="json")
    assert Settings.objects.values_list("siem_format", "siem_headers").get() == (
        "json",
        f"Authorization: Splunk {TOKEN}",
    )
    open_form(admin, page, "siem_url").send(siem_url=f"{receiver.url}/another")
    assert Settings.objects.get().siem_headers == ""


def test_a_server_pushes_by_itself_and_its_metrics_say_how_that_goes(server, receiver):
    def metrics():
        return HTTP.get(f"{server.url}/metrics", headers={"Authorization": "Bearer for-prometheus"}).text

    until(lambda: receiver.numbers == everything() and "countersign_siem_backlog_entries 0.0" in metrics())
    assert "countersign_siem_failing 0.0" in metrics()
    receiver.script(*[json_response({}, 503)] * 10)
    record(SYSTEM, "test.happened", "")
    until(lambda: "countersign_siem_failing 1.0" in metrics())
    assert "countersign_siem_backlog_entries 1.0" in metrics()
