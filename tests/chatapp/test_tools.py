"""At most once, within limits, and with no secret or internals in the result."""

import gzip
import json
import threading

import pytest

from tests.support.peers import API_KEY, DROP, Response, json_response
from tests.support.server import free_port, until
from tests.support.site import REFUND
from tests.support.streams import answer, calls


@pytest.fixture
def run(clerk, model):
    def run(name, arguments=REFUND):
        model.script(calls((name, arguments)), answer())
        return clerk.ask().calls[0]

    return run


@pytest.mark.parametrize("method", ["POST", "GET"])
@pytest.mark.parametrize(
    "response",
    [
        lambda: Response([b"Traceback: /srv/shop/app.py"], 500),
        lambda: Response([b"{", DROP]),
        lambda: Response([threading.Event()]),
        lambda: json_response({}, 307, Location="/orders/A1/again"),
    ],
    ids=["fault", "dropped", "slow", "redirect"],
)
def test_a_write_that_is_cut_off_is_unknown_and_a_read_has_failed(run, site, service, model, response, method):
    service.script(reply := response())
    site.tool("act", "allow", method=method, timeout_seconds=1 if isinstance(reply.parts[0], threading.Event) else 60)
    call, status = run("act"), "unknown" if method == "POST" else "failed"
    assert (call["status"], json.loads(model.results()[0])["error"], len(service.requests)) == (status, status, 1)
    assert call["notice"]
    assert "/srv" not in call["result"]


def test_a_write_that_was_never_sent_or_was_refused_has_failed(run, site, service):
    site.tool("nowhere", "allow", url=f"http://127.0.0.1:{free_port()}/")
    assert run("nowhere")["status"] == "failed"
    site.tool("act", "allow")
    service.script(json_response({"error": "Already refunded."}, 422))
    call = run("act")
    assert call["status"] == "failed"
    assert "Already refunded." in call["result"]


@pytest.mark.parametrize("compressed", [False, True])
def test_a_long_result_is_cut_and_the_user_is_told(run, site, service, compressed):
    site.tool("act", "allow", max_result_bytes=1001)
    body = "é".encode() * 5_000_000
    service.script(
        Response([gzip.compress(body)], headers={"Content-Encoding": "gzip"}) if compressed else Response([body])
    )
    call = run("act")
    assert call["notice"] == "The result was longer than 1001 bytes, and was cut off for the model."
    assert (call["status"], call["result"]) == ("succeeded", f"{'é' * 500}\n[{call['notice']}]")
    assert call["whole"]["size"] == len(body)


@pytest.mark.parametrize(
    ("response", "result"),
    [
        (Response([b"a\0b"]), "a\ufffdb"),
        (Response(["blå".encode("latin-1")], headers={"Content-Type": "text/plain; charset=ISO-8859-1"}), "blå"),
        (Response([b"\xef\xbb\xbf{}"]), "{}"),
        (Response([], 201), '{"status": 201}'),
        (Response([b"\x89PNG"], headers={"Content-Type": "image/png"}), "of which you are given no text."),
    ],
)
def test_a_result_reaches_the_model_as_text(run, site, service, model, response, result):
    site.tool("act", "allow")
    service.script(response)
    assert run("act")["status"] == "succeeded"
    assert result in model.results()[0]


@pytest.mark.parametrize("padding", [0, 90, 99])
@pytest.mark.parametrize("status", [200, 403])
def test_a_secret_header_is_sent_and_its_echo_masked_also_across_the_cap(
    run, site, service, monkeypatch, padding, status
):
    monkeypatch.setenv("SHOP_AUTH", "Bearer Zq7-shop-secret")
    site.tool("act", "allow", max_result_bytes=100)
    site.apply('[tools.act]\nsecret_headers_env = { Authorization = "SHOP_AUTH" }')
    service.script(Response([b"x" * padding + b"Zq7-shop-secret " * 40], status))
    call = run("act")
    assert service.requests[0].headers["authorization"] == "Bearer Zq7-shop-secret"
    assert "Z" not in call["result"]


def test_no_cookie_passes_from_one_call_to_the_next(run, site, service):
    site.tool("act", "allow")
    service.script(json_response({}, Set_Cookie="who=first; Path=/"))
    run("act"), run("act")
    assert ["cookie" in seen.headers for seen in service.requests] == [False, False]


def test_independent_calls_run_at_once(clerk, site, model, service):
    site.tool("lookup", "allow", method="GET")
    hold = threading.Event()
    service.script(*[Response([hold, b"{}"])] * 3)
    model.script(calls(*[("lookup", REFUND)] * 3), answer())
    chat = clerk.chat().send()
    until(lambda: len(service.requests) == 3)
    assert chat.statuses == ["running"] * 3
    hold.set()
    assert chat.rest().statuses == ["succeeded"] * 3


@pytest.mark.parametrize(("kind", "sleep"), [("def", "time.sleep"), ("async def", "await asyncio.sleep")])
def test_a_python_tool_gets_its_user_and_reports_progress(clerk, site, model, tmp_path, kind, sleep):
    source = f'''
        import datetime
        @tool
        {kind} trace(day: datetime.date, context: Context):
            """Traces."""
            context.progress("Depot 1 of 4", 0.25)
            while not Path("{tmp_path}/go").exists():
                {sleep}(0.02)
            return {{"who": context.user.username, "groups": context.user.groups, "next": day + datetime.timedelta(1)}}
    '''
    site.python_tools(source, trace="allow")
    model.script(calls(("py_trace", {"day": "2030-01-31"})), answer())
    with (chat := clerk.chat()).watch() as watcher:
        chat.send()
        watcher.hear("Depot 1 of 4")
    assert chat.calls[0]["progress"] == {"text": "Depot 1 of 4", "fraction": 0.25}
    (tmp_path / "go").touch()
    assert json.loads(chat.rest().calls[0]["result"]) == {"who": "clerk", "groups": ["support"], "next": "2030-02-01"}


@pytest.mark.parametrize(
    ("body", "status", "told"),
    [
        ('raise ToolError("No such order.")', "failed", "No such order."),
        (f'raise KeyError("/srv/internal " + "{API_KEY[:5]}" + "{API_KEY[5:]}")', "unknown", "crashed"),
        ("sys.exit(1)", "unknown", "crashed"),
        ("time.sleep(3)", "unknown", "time limit of 1 s"),
        (f'return "{API_KEY}"', "succeeded", "[secret]"),
    ],
)
def test_how_a_python_tool_ends(run, server, site, body, status, told):
    server.expects_traceback = told == "crashed"
    site.python_tools(f'@tool\ndef act():\n    """Acts."""\n    {body}', act="allow")
    if "time limit" in told:
        site.apply("[tools.py_act]\ntimeout_seconds = 1")
    call = run("py_act", {})
    assert (call["status"], told in call["result"], "/srv" in call["result"]) == (status, True, False)


def test_changed_code_takes_effect_on_a_running_server_when_it_is_applied(run, site):
    for version in ("first", "the second"):
        site.python_tools(f'@tool\ndef act():\n    """Acts."""\n    return "{version}"', act="allow")
        assert run("py_act", {})["result"] == version


def test_code_that_has_changed_since_it_was_applied_does_not_run(run, site, tmp_path):
    site.python_tools('@tool\ndef act():\n    """Acts."""\n    return "as applied"', act="allow")
    [module] = tmp_path.glob("tools_*.py")
    module.write_text(module.read_text().replace("as applied", "unapplied"))
    call = run("py_act", {})
    assert (call["status"], call["notice"]) == (
        "failed",
        "The tool's code has changed, and must be applied again. Nothing was run.",
    )


def test_a_module_may_share_a_standard_name_and_a_tool_may_be_wrapped(run, site, tmp_path):
    wrapper = "def logged(f):\n    return functools.wraps(f)(lambda **kw: f(**kw))\n"
    source = "import functools\nfrom agents.tools import tool\n"
    source += f'{wrapper}@tool\n@logged\nasync def day():\n    "Day."\n    return 7'
    (tmp_path / "calendar.py").write_text(source)
    site.apply('[toolsets.cal]\nmodule = "calendar"\n[[permissions]]\ntool = "cal_day"\nlevel = "allow"')
    assert run("cal_day", {})["result"] == "7"


def test_one_tools_secret_is_masked_in_the_result_of_another(run, site, service, monkeypatch):
    monkeypatch.setenv("SHOP_AUTH", "Bearer Zq7-shop-secret")
    site.apply('[tools.refund]\nsecret_headers_env = { Authorization = "SHOP_AUTH" }')
    site.tool("logs", "allow")
    service.script(Response([b"401 for Zq7-shop-secret"]))
    assert run("logs")["result"] == "401 for [secret]"


def test_a_result_that_shrinks_when_decoded_is_still_known_to_be_cut(run, site, service):
    site.tool("act", "allow", max_result_bytes=1000)
    service.script(Response([("a" * 5000).encode("utf-16")], headers={"Content-Type": "text/plain; charset=utf-16"}))
    assert "was cut off" in run("act")["notice"]
