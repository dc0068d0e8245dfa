"""`run_python` reads its branch's files and results, saves files, and proposes calls."""

import json

import pytest

from chatapp.calls import proposals
from chatapp.calls.models import ToolCall
from chatapp.review import call_details
from chatapp.review.verification import integrity
from tests.support.data import code, download, upload
from tests.support.documents import xlsx
from tests.support.peers import API_KEY, json_response
from tests.support.server import until
from tests.support.signing import decide_all
from tests.support.site import REFUND
from tests.support.streams import answer, calls

SHEET = b"Refunds for March\n\nOrder;Amount\n007;12,50\n008;1200,00\n009;3,10\n"
PROPOSE = """
for row in rows("refunds.csv"):
    propose("refund", {"order_id": row["Order"], "amount": row["Amount"]})
"""


@pytest.fixture
def run(site, clerk, model):
    site.permit("run_python", "allow")

    def run(source, chat=None, **files):
        model.script(code(source), answer())
        ids = [upload(clerk, name.replace("_", "."), data) for name, data in files.items()]
        return (chat or clerk.chat()).send("Do it.", files=ids).rest()

    yield run
    assert list(integrity.verify())


def test_it_reads_an_attachment_and_later_a_file_that_it_saved(run, clerk):
    chat = run('save("out.xlsx", rows("a.xlsx"))\n"Sum" in read("a.xlsx")', a_xlsx=xlsx([["Id", "Sum"], ["01", 2.5]]))
    [first] = chat.calls
    assert (first["result"], download(clerk, first["files"][0]).content[:2]) == ("True", b"PK")
    assert (
        run('rows("out.xlsx"), "2.5" in read("out.xlsx")', chat).calls[-1]["result"]
        == "([{'Id': '01', 'Sum': 2.5}], True)"
    )


def test_it_reaches_nothing_of_another_conversation_or_branch(run, model):
    chat = run("save('mine.txt', 'x')", a_txt=b"private")
    assert run("read('mine.txt') + read('a.txt') + read(0)[:4]", chat).calls[-1]["result"] == "xprivate(The"
    for source in ("read('a.txt')", "read('mine.txt')", "read(-1)"):
        assert run(source).statuses == ["failed"]
    model.script(code("read('mine.txt')"), answer())
    chat.send("Another way.", replaces=chat.snapshot()["messages"][0]["id"]).rest()
    assert chat.statuses == ["failed"]


def test_the_latest_result_is_refused_while_a_call_beside_the_code_may_be_meant(run, site, model):
    site.tool("query", "allow", method="GET")
    chat = run("41")
    model.script(calls(("query", REFUND), ("run_python", {"code": "read(-1)"})), answer())
    assert "Run the code again, by itself." in chat.send().rest().calls[-1]["detail"]


def test_code_that_fails_leaves_no_file_chart_or_call(run, service):
    made = "save('a.txt', 'x')\nchart('bar', [{'a': 'x', 'b': 1}], x='a', y='b')\npropose('refund', {})\n"
    [call] = run(made + "1 / 0").calls
    assert (call["status"], call["files"], call["charts"]) == ("failed", [], [])
    assert "line 4" in call["detail"]
    assert [len(run(made).calls[0][name]) for name in ("files", "charts")] == [1, 1]


def test_a_secret_is_masked_in_a_saved_file(run, clerk):
    [call] = run("save('b.txt', read('a.txt'))", a_txt=API_KEY.encode()).calls
    assert download(clerk, call["files"][0]).text == "[secret]"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("read('b.txt')", 'The latest are: "a.txt"'),
        ("read(None)", "A SOURCE is"),
        ("save('a.exe', 'x')", ".xlsx"),
        ("for n in range(21): _host('save', f'{n}.txt' * 50, b'1')", "at most 200 characters"),
        ("for n in range(1001): propose('refund', {})", "at most 1000 calls"),
        ("propose('refund', {'amount': float('nan')})", "ValueError"),
        ("propose('refund', [1])", "are a dict"),
        ("_host('propose', 'refund', 7)", "TypeError"),
        ("_host('load')", "ValueError"),
        ("unknown()", "NameError"),
    ],
    ids=range(10),
)
def test_a_wrong_request_is_an_exception_that_names_its_cause(run, source, cause):
    [call] = run(source, a_txt=b"text").calls
    assert (call["status"], cause in call["detail"]) == ("failed", True), call["detail"]


def test_proposals_pass_the_gate_and_the_model_gets_one_result(run, site, clerk, model, service):
    site.rule("args.amount > 1000")
    site.tool("forbidden", None)
    more = 'propose("forbidden", {"order_id": "1", "amount": 1})\npropose("refund", {"amount": "x"})'
    model.script(code(PROPOSE + more), answer(), answer())
    chat = clerk.chat()
    with chat.watch() as watcher:
        chat.send(files=[upload(clerk, "refunds.csv", SHEET)]).rest()
        parent, *proposed = chat.calls
        watcher.read_until(lambda: watcher.view == chat.snapshot())
    assert [call["status"] for call in proposed] == ["pending", "pending", "pending", "blocked", "invalid"]
    assert {(call["parent"], call["message"]) for call in proposed} == {(parent["id"], parent["message"])}
    assert (proposed[0]["arguments"], service.requests) == ({"order_id": "007", "amount": 12.5}, [])

    decide_all(clerk, proposed[:2]).raise_for_status()
    clerk.decide(proposed[2], "deny", reason="Paid already.").raise_for_status()
    signer = site.client("signer")
    context = signer.ok("GET", f"/tool-calls/{proposed[1]['id']}/context")
    assert (context["code"], context["inputs"], context["files"]) == (PROPOSE + more, ["refunds.csv"], [])
    own = clerk.ok("GET", f"/tool-calls/{proposed[1]['id']}/context")
    assert (context["notes"], "Refunds for March" in own["notes"][0]) == ([], True)
    assert context["message"].startswith("Refund 20")
    assert signer.request("GET", f"/tool-calls/{parent['id']}").status_code == 404
    signer.decide(proposed[1]).raise_for_status()
    chat.rest()
    [told] = model.results()
    lines = [json.loads(line) for line in told.splitlines() if line.startswith("{")]
    assert [(line["calls"], line["status"]) for line in lines] == [
        ("3", "denied"),
        ("4", "blocked"),
        ("5", "invalid"),
        ("1-2", "succeeded"),
    ]
    assert ("Paid already." in told, len(service.requests)) == (True, 2)


def test_what_the_model_was_told_stays_when_a_proposal_is_signed_later(run, site, clerk, model):
    site.rule("true")
    chat = run(PROPOSE, refunds_csv=SHEET)
    decide_all(clerk, chat.calls[1:]).raise_for_status()
    chat.send("And now?").rest()
    before = model.results()
    decide_all(site.client("signer"), chat.calls[1:]).raise_for_status()
    until(lambda: chat.statuses == ["succeeded"] * 4)
    model.script(answer())
    chat.send("And then?").rest()
    assert model.results() == before
    model.script(answer())
    chat.send("And after that?").rest()
    assert str(model.last).count('have so far ended as: {"succeeded": 3}') == 1
    assert str(model.last).count('"calls": "1-3"') == 2  # while they waited, and once for their end
    [told] = call_details.tellings([call := ToolCall.objects.get(pk=chat.calls[2]["id"])])[call.id]
    assert '{"succeeded": 3}' in told["text"]


def test_a_report_gives_few_results_whole_and_many_within_its_limit_with_the_doubts_first():
    def proposed(number, result, status="succeeded"):
        arguments = json.dumps({"order_id": f"A{number}"})
        return ToolCall(name="order", raw_arguments=arguments, result=result, status=status, outlived=False)

    told = proposals.report([proposed(number, "x" * 3000 + f"end {number}") for number in range(3)])
    assert [f"end {number}" in told and f"A{number}" in told for number in range(3)] == [True] * 3
    assert proposals.CUT not in told

    many = [proposed(number, f"{number} " * 500, "failed") for number in range(998)]
    many += [proposed(number, "Cut off.", "unknown") for number in (998, 999)]
    told = [proposals.report(many)]
    for call in many:
        call.outlived = True
    for each in (*told, proposals.later_report(many)):
        assert (len(each) < 31_000, "A998" in each, "A999" in each, each.endswith(proposals.CUT)) == (True,) * 4


def test_files_of_one_name_are_told_apart_in_the_order_of_their_calls(run, model):
    chat = run("1", a_txt=b"attached")
    slow_first = ["import time\ntime.sleep(0.3)\nsave('a.txt', 'first')", "save('a.txt', 'second')"]
    model.script(calls(*(("run_python", {"code": each}) for each in slow_first)), answer())
    chat.send().rest()
    source = "[read(name) for name in ('a.txt', 'a.txt (earlier 1)', 'a.txt (earlier 2)')]"
    note, value = run(source, chat).calls[-1]["result"].splitlines()
    assert ('The one before is "a.txt (earlier 1)"' in note, value) == (True, "['second', 'first', 'attached']")


def test_an_account_that_code_read_is_marked_as_untrusted_however_it_was_reshaped(run, site):
    site.tool("pay", url=site.service.url, parameters={"type": "object", "properties": {"iban": {"type": "string"}}})
    chat = run("propose('pay', {'iban': read('mail.txt')[::-1]})", mail_txt=b"0003102350440040739 8ED")
    assert [each["source"] for each in chat.calls[1]["shown"]] == ["mail.txt"]


def test_proposals_count_towards_totals_and_the_conversations_limit(run, site, service):
    site.permit("refund", "allow", group="support")
    site.rule("total('amount', '24h') > 25", "deny")
    site.apply("[settings]\nmax_calls_per_conversation = 4")
    service.script(json_response({}), json_response({}))
    chat = run("for n in range(4): propose('refund', {'order_id': str(n), 'amount': 10})")
    assert chat.statuses == ["succeeded", "succeeded", "succeeded", "blocked", "blocked"]
    assert "limit of 4 tool calls" in chat.calls[-1]["notice"]


def test_proposed_code_proposes_nothing(run):
    chat = run("""propose("run_python", {"code": "propose('refund', {})"})""")
    assert (chat.statuses, "None was made." in chat.calls[1]["result"]) == (["succeeded"] * 2, True)
