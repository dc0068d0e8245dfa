"""A result is kept whole, and a file that a tool returns is a file."""

import asyncio
import base64
import hashlib
import json
import random
from datetime import timedelta

import pytest
from django.utils import timezone

from agents.tools.base import MAX_KEPT_BYTES, Result
from agents.tools.results import Limits, masked, prepare
from chatapp.accounts.models import User
from chatapp.calls.models import ToolCall
from chatapp.conversations.models import Conversation, File, FilePart
from chatapp.conversations.storage import outputs
from chatapp.review.privacy import erasure, retention
from chatapp.review.verification import integrity
from tests.support.data import code, download
from tests.support.documents import encrypted_pdf, png, xlsx
from tests.support.payments import Desk
from tests.support.peers import API_KEY, Response, json_response
from tests.support.site import REFUND
from tests.support.streams import answer, calls

ROWS = [{"order": f"{number:05}", "amount": number} for number in range(5000)]


@pytest.fixture
def run(site, clerk, model, service):
    site.tool("query", "allow", method="GET")
    site.permit("run_python", "allow")

    def run(response, *more):
        service.script(response)
        model.script(calls(("query", REFUND)), *more, answer())
        return clerk.ask()

    yield run
    assert list(integrity.verify())


def whole(client, call):
    return client.request("GET", f"/tool-calls/{call['id']}/result")


def test_the_model_gets_the_start_and_the_shape_and_code_gets_all(run, clerk, model):
    chat = run(json_response(ROWS), code("table = rows(-1)\nsum(row['amount'] for row in table), table[7]['order']"))
    query, total = chat.calls
    told = model.results()[0]
    assert len(told) < 52_000
    assert f'rows("{query["whole"]["name"]}")' in told
    assert "5,000" in query["remarks"]
    assert total["result"] == "(12497500, '00007')"
    assert whole(clerk, query).json() == ROWS
    assert whole(clerk, total).text == total["result"]
    assert whole(clerk, query).headers["Content-Disposition"].startswith("attachment")


def test_nobody_else_is_given_it(run, site, clerk):
    site.rule("true", tool="query")
    chat, signer = run(json_response(ROWS)).approve().rest(), site.client("signer")
    assert whole(clerk, chat.calls[0]).status_code == 409
    signer.decide(chat.calls[0]).raise_for_status()
    [call] = chat.rest().calls
    assert (whole(clerk, call).status_code, download(clerk, call["whole"]).status_code) == (200, 200)
    for other in (signer, site.client("colleague")):
        assert (whole(other, call).status_code, download(other, call["whole"]).status_code) == (404, 404)
    seen = signer.ok("GET", f"/tool-calls/{call['id']}")
    assert (seen["whole"], seen["remarks"]) == (None, None)


def test_a_secret_is_masked_in_all_of_it(run, clerk):
    [call] = run(json_response([*ROWS, {"order": API_KEY}], Link=f"</next?key={API_KEY}>")).calls
    assert whole(clerk, call).json()[-1] == {"order": "[secret]"}
    assert "[Link: </next?key=[secret]>]" in call["remarks"]


def test_no_part_of_a_secret_survives_a_cut():
    chance = random.Random(4)
    for _ in range(500):
        secret = "".join(chance.choices("XYZ", k=chance.randint(4, 30)))
        text = "".join(chance.choices(["a", "é", "😀", f" {secret} "], k=60))
        limits = Limits(chance.randint(10, 300), [secret], None)
        data, is_whole = masked(Result(text), limits)
        assert text.replace(secret, "[secret]").encode().startswith(data)
        assert is_whole == (len(text.encode()) <= limits.model_bytes)


def test_no_part_of_a_token_that_was_fetched_for_the_call_survives_a_cut():
    token = "XYZ" * 10
    result = Result(f"{'a' * 990}{token}"[:1001], partial=True, secrets=[token])
    prepared = asyncio.run(prepare(result, "lookup", "id", Limits(1000, [], None)))
    assert prepared.text.startswith("a" * 800)
    assert "XYZ" not in prepared.text


def test_code_is_refused_a_result_that_was_too_large_to_keep(run):
    query, total = run(Response([b"1\n" * (MAX_KEPT_BYTES // 2 + 1)]), code("len(rows(-1))")).calls
    assert (query["status"], query["whole"], "over 25 MiB" in query["notice"]) == ("succeeded", None, True)
    assert (total["status"], "was not kept whole" in total["detail"]) == ("failed", True)


def test_past_the_days_limit_the_call_succeeds_and_says_that_nothing_was_kept(run):
    [first] = run(json_response(ROWS)).calls
    File.objects.filter(call=first["id"]).update(size=outputs.MAX_BYTES_A_DAY)
    query, total = run(json_response(ROWS), code("len(rows(-1))")).calls
    assert (query["status"], query["whole"], total["status"]) == ("succeeded", None, "failed")
    assert "the limit for a day" in query["notice"]
    assert "rows(" not in query["remarks"]


def test_the_headers_that_lead_on_reach_the_model_and_leave_the_result_json(run, model):
    headers = {"Link": '</orders?page=2>; rel="next"', "X_Total_Count": "412", "Location": "/7", "Set_Cookie": "s=1"}
    [call] = run(json_response([1], **headers)).calls
    assert json.loads(call["result"]) == [1]
    assert model.results() == ['[1]\n[Link: </orders?page=2>; rel="next"]\n[X-Total-Count: 412]\n[Location: /7]']


@pytest.mark.parametrize(
    ("body", "headers", "name"),
    [
        (xlsx([["City", "Sum"], ["Évora", 7]]), {"Content-Disposition": 'attachment; filename="../a.xlsx"'}, "a.xlsx"),
        ("City;Sum\nÉvora;7\n".encode("utf-16"), {"Content-Type": "text/csv"}, "query.csv"),
        ("City,Sum\nÉvora,7\n".encode(), {"Content-Disposition": "attachment; filename*=UTF-8''%C3%A9.csv"}, "é.csv"),
    ],
    ids=["workbook", "undeclared encoding", "download"],
)
def test_a_returned_file_is_a_file(run, clerk, model, body, headers, name):
    query, total = run(Response([body], headers=headers), code(f"rows(-1) + rows({name!r})")).calls
    [file] = query["files"]
    assert (file["name"], download(clerk, file).content, whole(clerk, query).content) == (name, body, body)
    assert "Évora" in model.results()[0]
    assert total["result"] == str([{"City": "Évora", "Sum": 7}] * 2)


def test_a_workbook_with_a_secret_in_it_is_not_kept(run, model):
    [call] = run(Response([xlsx([["Key"], [API_KEY]])], headers={})).calls
    assert (call["files"], "holds a secret" in call["notice"], API_KEY in str(model.last)) == ([], True, False)


def test_a_python_tool_returns_a_file(site, clerk, model):
    site.python_tools(
        '''
        from agents.tools import File

        @tool
        def report() -> File:
            """Makes the report."""
            return File("report.txt", b"All is well.")
        ''',
        report="allow",
    )
    model.script(calls(("py_report", {})), answer())
    [call] = clerk.ask().calls
    assert (call["result"], download(clerk, call["files"][0]).text) == ("All is well.", "All is well.")


def test_the_record_covers_a_file(run, clerk):
    [call] = run(json_response(ROWS)).calls
    stored = ToolCall.objects.get(pk=call["id"])
    assert stored.files[0]["sha256"] == hashlib.sha256(download(clerk, call["whole"]).content).hexdigest()
    before, stored.files = stored.fingerprint(), [stored.files[0] | {"sha256": "0" * 64}]
    assert stored.fingerprint() != before


@pytest.mark.parametrize("how", ["retention", "erasure"])
def test_it_is_exported_and_then_purged_with_its_conversation(run, site, clerk, how):
    run(json_response(ROWS * 10))
    exported = map(json.loads, site.client("reviewer").request("GET", "/review/users/clerk/data.jsonl").iter_lines())
    [file] = [row for row in exported if row["type"] == "file"]
    assert (file["kind"], json.loads(base64.b64decode(file["base64"]))) == ("result", ROWS * 10)
    File.objects.update(created_at=timezone.now() - timedelta(days=30))
    retention.drop_unsent()
    assert FilePart.objects.exists()
    if how == "erasure":
        erasure.erase_user(User.objects.get(username="clerk"))
    else:
        retention.purge_some(
            retention.Selection(**vars(retention.older_than(1)) | {"candidates": Conversation.objects.all()})
        )
    assert (File.objects.count(), FilePart.objects.count()) == (0, 0)


def test_the_model_is_told_what_it_does_not_get_of_a_returned_file(run, model):
    run(Response([encrypted_pdf()], headers={"Content-Type": "application/pdf"}))
    assert "query.pdf is encrypted" in model.results()[0]
    run(Response([png()], headers={"Content-Type": "image/png"}))
    assert "You are not given the pictures" in model.results()[0]


@pytest.mark.parametrize("width", [20, 2100], ids=["long", "too long for an attachment"])
def test_the_model_gets_the_shape_of_a_long_file_as_of_a_long_result(run, model, width):
    body = "id,note\n" + "".join(f"{number},{'x' * width}\n" for number in range(5000))
    run(
        Response(
            [body.encode()], headers={"Content-Type": "text/csv", "Content-Disposition": "attachment; filename=a.csv"}
        )
    )
    assert "A table of 5,000 rows" in model.results()[0]
    assert 'Do not answer for the whole from its start. In run_python, rows("a.csv")' in model.results()[0]


def test_an_account_in_a_returned_file_is_marked_with_its_source(site, clerk, model):
    iban = "DE89370400440532013000"
    site.python_tools(
        f"""
        from agents.tools import File

        @tool
        def invoice() -> list[File]:
            "Gives an invoice."
            return [File("invoice.txt", b"Pay {iban}")]
        """,
        invoice="allow",
    )
    site.tool("pay", url=site.service.url, parameters={"type": "object", "properties": {"iban": {"type": "string"}}})
    model.script(calls(("py_invoice", {})), calls(("pay", {"iban": iban})))
    invoice, pay = clerk.ask().calls
    assert (invoice["result"], iban in invoice["remarks"]) == ("(The tool returned only files.)", True)
    assert [bool(each["source"]) for each in pay["shown"]] == [True]


def test_an_undo_reads_the_whole_of_a_long_result_or_says_that_it_is_too_long(site, clerk, model, service):
    Desk(site)
    replies = []
    for size in (60_000, 2**20):
        service.script(json_response({"lines": "x" * size, "receipt": "R9"}))
        model.script(calls(("pay", {"order_id": "A1", "amount": 5})), answer())
        [call] = clerk.ask().approve().rest().calls
        replies.append(clerk.request("POST", f"/tool-calls/{call['id']}/undo", {}).json())
    assert (replies[0]["arguments"], "too long for its undo" in replies[1]["detail"]) == ({"receipt": "R9"}, True)
