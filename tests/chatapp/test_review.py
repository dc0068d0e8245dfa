"""The lists, their filters and exports, and what reviewers do."""

import csv
import io
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp.accounts.models import Group, User
from chatapp.audit.chain import About, record
from chatapp.audit.models import Entry
from chatapp.conversations.models import Conversation, LastUse, Message, SearchEntry, Version
from chatapp.review import access, actions
from chatapp.review.lists import exports, kinds, query_plans
from chatapp.review.verification import integrity
from chatapp.usage.models import ModelUse, ToolUse
from tests.support.pages import visitor
from tests.support.peers import DROP, Response, json_response
from tests.support.site import REFUND
from tests.support.streams import answer, calls, stream, text


@pytest.fixture
def reviewer(clerk, site):
    return site.client("reviewer")


def test_each_filter_finds_its_rows_by_either_plan_and_a_limited_reviewer_only_theirs(clerk, site, model, monkeypatch):
    site.rule("args.amount > 500")
    site.permit("refund", "ask", group="finance")
    model.script(calls(("refund", {"order_id": "A10", "amount": 900})), answer("已经退款, café"))
    large = clerk.ask("Large").approve()
    site.client("signer").decide(large.calls[0])
    clerk.ok("POST", f"/messages/{large.rest().last['id']}/feedback", {"rating": -1})
    site.add_model("glm-4.7", "zai")
    model.script(calls(("refund", REFUND)), answer())
    denied = site.client("signer").ask("Denied")
    denied.client.decide(denied.calls[0], "deny")
    denied.rest()
    Conversation.objects.filter(pk=denied.id).update(created_at="2020-01-01T10:00Z", updated_at="2020-01-03T10:00Z")
    LastUse.objects.filter(pk=denied.id).update(at="2020-01-03T10:00Z")
    site.client("reviewer").ok("POST", f"/review{denied.path}/mark", {"flagged": True, "reviewed": True})
    site.apply('[users.colleague]\nreviewer = true\nreview_groups = ["finance"]')
    monkeypatch.setattr(kinds, "PAGE", 1)

    only_large = ["q=退款", "q=CAFE", "q=a10", "user=Clerk", "group=support", "model=glm-5.3", "feedback=down"]
    only_large += ["tool=refund&outcome=succeeded", "flag=unreviewed", "since=2020-01-04"]
    only_denied = ['q="a1"', "outcome=denied", "flag=flagged", "flag=reviewed", "since=2020-01-02&until=2020-01-02"]
    of_calls = {"q=900": "clerk", 'q="A1"': "signer", "signer=signer&stage=countersign": "clerk", "q=R-1": None}
    of_calls |= {"stage=countersign": "clerk", "model=glm-4.7": "signer", "group=finance": "signer"}

    def walk(name, column, query="", who="reviewer"):
        browser, found, cursor = visitor(who), [], ""
        while cursor is not None:
            page = browser.get(f"/api/review/{name}?{query}&cursor={cursor}").json()
            found, cursor = found + [row[column] for row in page["items"]], page["next"]
        return found

    for few in (query_plans.FEW, 1):
        monkeypatch.setattr(query_plans, "FEW", few)
        monkeypatch.setattr(query_plans, "FEW_WORDS", few)
        assert walk("conversations", "title", "tool=refund") == ["Large", "Denied"]
        for query in only_large + only_denied:
            assert walk("conversations", "title", query) == ["Large" if query in only_large else "Denied"], query
        for query, user in of_calls.items():
            assert walk("tool-calls", "user", query) == ([user] if user else []), query
        for name in kinds.LISTS:
            assert set(walk(name, "user", who="colleague")) == {"signer"}, name
    site.apply('[users.colleague]\nreview_groups = ["gone"]')
    Group.objects.filter(name="gone").delete()
    assert walk("conversations", "user", who="colleague") == []


@pytest.mark.parametrize(
    "query",
    [
        "usr=clerk",
        "user=nobody",
        "since=31/12/2026",
        "since=2026-02-02&until=2026-02-01",
        "cursor=x",
        "q=%00",
        "cursor=2026-01-01_" + "1" * 32,
    ],
)
def test_a_filter_that_cannot_be_meant_is_refused(site, query):
    assert visitor("reviewer").get(f"/api/review/tool-calls?{query}").status_code == 422


def test_the_ledger_and_its_exports_have_the_whole_story(clerk, reviewer, site, model, service):
    site.rule("args.amount > 500")
    service.script(
        Response(["=SUM(1;2);@x 退款\u2028".encode()], headers={"Content-Type": "text/plain; charset=utf-8"})
    )
    model.script(calls(("refund", REFUND)), answer())
    chat = clerk.ask()
    clerk.decide(chat.calls[0], arguments=REFUND | {"amount": 600})
    site.client("signer").decide(chat.calls[0], reason="Fine")
    chat.rest()

    [row] = map(json.loads, reviewer.request("GET", "/review/tool-calls.jsonl?q=600").text.splitlines())
    assert list(row) == kinds.LISTS["tool-calls"].columns
    assert (row["arguments"]["amount"], row["original_arguments"], row["verdict"]) == (600, REFUND, "countersign")
    assert [(each["user"], each["group"], each["waited_ms"] > 0) for each in row["decisions"]] == [
        ("clerk", None, True),
        ("signer", "finance", True),
    ]
    raw = reviewer.request("GET", "/review/tool-calls.csv").content
    [line] = csv.DictReader(io.StringIO(raw.decode("utf-8-sig"), newline=""))
    assert (raw[:3], line["result"], line["countersigned_by"]) == (
        b"\xef\xbb\xbf",
        "'=SUM(1;2);'@x 退款\u2028",
        "signer",
    )
    for name, kind in kinds.LISTS.items():
        assert list(json.loads(reviewer.request("GET", f"/review/{name}.jsonl").text.splitlines()[0])) == kind.columns
    noted = Entry.objects.filter(action="review.exported").order_by("number")
    assert (noted.count(), json.loads(noted[0].content)["filters"]) == (7, {"q": "600"})


@given(st.text(alphabet='=+-@;,"\t\r\n a＝'))
def test_no_cell_is_a_formula_whichever_separator_the_spreadsheet_expects(value):
    written = "".join(exports.as_csv(iter([[{"one": "x", "two": value}]]), ["one", "two"]))
    for separator in ",;\t":
        rows = csv.reader(io.StringIO(written, newline=""), delimiter=separator)
        assert not any(re.match(r"\s*[=+\-@＝]", cell) for row in rows for cell in row)


@pytest.mark.parametrize("preset", ["zai", "anthropic", "openai"])
def test_each_request_is_rebuilt_as_it_was_after_everything_has_changed(clerk, reviewer, site, model, preset):
    model.script(calls(("refund", REFUND)), answer("x" * 9000))
    chat = clerk.ask().approve().rest()
    site.apply('[settings]\nsystem_prompt = "Be brief."')
    site.tool("refund", description="Changed.")
    site.add_model("small", preset, context_tokens=2000)
    model.script(*[json_response({"error": {"message": "No."}}, 400)] * 2)
    chat.choose(model="small").send("Again", schema={"type": "object"}).rest().post("regenerate").rest()
    site.tool("refund", description="Changed again.")
    site.add_model("small", preset, max_output_tokens=5)

    responses = Message.objects.filter(role="assistant").order_by("created_at")
    rebuilt = [reviewer.ok("GET", f"/review/messages/{each.id}/request") for each in responses]
    assert rebuilt == [{"verified": True, "body": seen.body} for seen in model.requests]
    assert (len(rebuilt), Version.objects.count(), responses.last().sent_from) == (4, 4, 3)
    Message.objects.filter(depth=0).update(text="Refund 2 on order A1.")
    assert not reviewer.ok("GET", f"/review/messages/{responses[0].id}/request")["verified"]


def test_settling_frees_the_total_is_recorded_and_is_told_to_the_model_once(clerk, reviewer, site, model, service):
    site.rule("total('amount', '24h') > 30", "deny")
    service.script(Response([b"{", DROP]))
    model.script(calls(("refund", REFUND)), answer(), *[calls(("refund", REFUND | {"order_id": "A2"})), answer()] * 2)
    chat = clerk.ask().approve().rest()
    assert chat.send("Another").rest().statuses == ["unknown", "blocked"]
    found = reviewer.ok("GET", "/review/attention")
    assert (found["unknown"]["count"], found["blocked"]["count"]) == (1, 1)

    unknown, blocked = (f"/review/tool-calls/{call['id']}/settlement" for call in chat.calls)
    body, before = {"settlement": "not_done", "note": "Not in the shop's books"}, model.last["messages"]
    site.apply("[users.clerk]\nreviewer = true")
    attempts = [(reviewer, blocked, body), (clerk, unknown, body), (reviewer, unknown, body | {"note": " "})]
    assert [who.request("POST", *rest).status_code for who, *rest in attempts] == [409, 409, 422]
    with chat.watch() as watcher:
        reviewer.ok("POST", unknown, body)
        watcher.hear("found that this call had no effect")

    model.queue.appendleft(answer())
    chat.post("regenerate").rest()
    assert "had no effect" in model.last["messages"][-1]["content"]
    assert chat.send("Once more").rest().approve().rest().statuses[-1] == "succeeded"
    assert model.last["messages"][: len(before)] == before
    model.script(answer())
    chat.send("Thanks").rest()
    assert json.dumps(model.last).count("had no effect: Not in the shop's books") == 1
    reviewer.ok("POST", f"/review{chat.path}/mark", {"reviewed": True})
    assert [each["count"] for each in reviewer.ok("GET", "/review/attention").values()] == [0] * 4
    assert Entry.objects.get(action="call.settled").actor == "reviewer"
    list(integrity.verify())


def test_three_denials_and_a_thumb_down_need_attention(clerk, reviewer, model):
    model.script(calls(*[("refund", REFUND | {"amount": n}) for n in range(3)]), answer())
    chat = clerk.ask()
    for call, expected in zip(chat.calls, (0, 0, 1), strict=True):
        clerk.decide(call, "deny")
        assert reviewer.ok("GET", "/review/attention")["denials"]["count"] == expected
    reviewer.ok("POST", f"/review{chat.rest().path}/mark", {"reviewed": True})
    clerk.ok("POST", f"/messages/{chat.last['id']}/feedback", {"rating": -1, "comment": "Pushy"})
    found = reviewer.ok("GET", "/review/attention")
    assert (found["denials"]["count"], found["thumbs_down"]["items"][0]["comment"]) == (0, "Pushy")


@pytest.mark.parametrize("monthly", [False, True])
def test_the_sums_equal_the_rows(clerk, site, model, service, monthly):
    site.add_model("glm-5.3", "zai", input_price=1, output_price=10)
    service.script(json_response({}, 404))
    model.script(calls(("refund", REFUND), ("secret words", {})), stream(text("Half"), DROP), answer())
    clerk.ask().approve(0).rest().post("regenerate").rest()
    use = ModelUse.objects.get(monthly=monthly)
    assert (use.requests, use.turns, use.timed, use.unknown_costs) == (3, 2, 2, 1)
    assert (use.input_tokens, use.reasoning_tokens, float(use.cost)) == (240, 50, 0.00104)
    counted = ToolUse.objects.filter(monthly=monthly).order_by("name")
    assert list(counted.values_list("name", "calls", "invalid", "ran", "failed", "approvals")) == [
        ("", 1, 1, 0, 0, 0),
        ("refund", 1, 0, 1, 1, 1),
    ]


def test_an_owner_sees_who_has_read_and_can_take_their_data(clerk, reviewer, site, model):
    model.script(answer())
    file = clerk.request("POST", "/files", files={"file": ("春.txt", b"hello")}).json()
    chat = clerk.chat().send("Hi", files=[file["id"]]).rest()
    assert clerk.ok("GET", f"{chat.path}/readers") == {"items": []}
    reviewer.ok("POST", f"/review{chat.path}/notes", {"text": "Suspicious"})
    for path in (chat.path, f"/files/{file['id']}", "/users/CLERK/data.jsonl"):
        assert reviewer.request("GET", f"/review{path}").is_success
    own = clerk.request("GET", "/me/data.jsonl").text
    assert [(each["user"], each["reads"]) for each in clerk.ok("GET", f"{chat.path}/readers")["items"]] == [
        ("reviewer", 3)
    ]
    rows = [json.loads(line) for line in own.splitlines()]
    assert [row["text"] for row in rows if row["type"] == "message"] == ["Hi", "Done."]
    assert [(row["name"], row["base64"]) for row in rows if row["type"] == "file"] == [("春.txt", "aGVsbG8=")]
    assert "Suspicious" not in own


def test_a_users_export_does_not_tell_why_their_signers_could_not_be_reached(clerk):
    about = About(User.objects.get(username="clerk").pk)
    record("(system)", "call.not_notified", "call:1", about, fault="SMTPRecipientsRefused: boss@example.com")
    assert "boss@example.com" not in clerk.request("GET", "/me/data.jsonl").text


def test_listing_the_holds_is_recorded(site):
    visitor("reviewer").get("/review/holds")
    assert Entry.objects.get(action="review.searched", subject="holds").actor == "reviewer"


def test_exports_and_notes_stop_at_their_limits(clerk, monkeypatch):
    monkeypatch.setattr(access, "JOBS_AN_HOUR", 1)
    monkeypatch.setattr(actions, "MAX_NOTES", 1)
    for name, path in (("reviewer", "/api/review/audit.csv"), ("clerk", "/api/me/data.jsonl")):
        assert [visitor(name).get(path).status_code for _ in range(2)] == [200, 429]
    path, reviewer = f"/api/review{clerk.chat().path}/notes", visitor("reviewer")
    assert [reviewer.post(path, {"text": "Hm"}, "application/json").status_code for _ in range(2)] == [200, 409]


def test_a_days_sums_lead_a_reviewer_to_its_rows(clerk, model):
    model.script(calls(("refund", REFUND)))
    chat, reviewer = clerk.ask(), visitor("reviewer")
    for name in ("model-use", "tool-use"):
        link = re.search(r'scope="row"><a href="([^"]+)', reviewer.get(f"/usage/{name}").text)[1]
        assert chat.id in reviewer.get(link.replace("&amp;", "&")).text


def test_a_list_is_walked_only_for_a_word_that_is_common_and_still_in_use(site, monkeypatch):
    monkeypatch.setattr(query_plans, "FEW_WORDS", 3)
    monkeypatch.setattr(query_plans, "RECENT_TEXTS", 5)
    conversation = Conversation.objects.create(user=User.objects.get(username="clerk"))
    for words in ["§1 fax parcel"] * 5 + ["§1 parcel"] * 4 + ["§1 drone"]:
        SearchEntry.objects.create(conversation=conversation, kind="title", words=words)
    assert [word for word in ("fax", "parcel", "drone") if query_plans.is_worth_walking(word)] == ["parcel"]
