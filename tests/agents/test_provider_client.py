import datetime
import ipaddress
import ssl
import threading
from dataclasses import replace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from agents import http
from agents.providers import client, discovery, intake
from agents.providers.errors import Cause, ProviderError
from tests.support.asking import ask, model_at, run
from tests.support.peers import API_KEY, DROP, Response, ScriptedModel, json_response
from tests.support.server import free_port
from tests.support.streams import DONE, answer, event, finish, fragment, stream, text


def refusal(status, code, message="No.", **headers):
    return json_response({"error": {"code": code, "message": message}}, status, **headers)


def failure(model, **options):
    with pytest.raises(ProviderError) as caught:
        ask(model, **options)
    return caught.value


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr(client, "BACKOFF_SECONDS", (0, 0))


@pytest.mark.parametrize(
    ("response", "cause", "requests"),
    [
        (refusal(401, "401"), Cause.KEY, 1),
        (refusal(429, "1113"), Cause.BALANCE, 1),
        (refusal(429, "1308"), Cause.QUOTA, 1),
        (refusal(429, "1302"), Cause.BUSY, 3),
        (refusal(429, "1302", Retry_After="3600"), Cause.BUSY, 1),
        (refusal(429, "1302", Retry_After="Fri, 01 Jan 2100 00:00:00 GMT"), Cause.BUSY, 1),
        (refusal(400, "1261"), Cause.TOO_LONG, 1),
        (refusal(402, 402), Cause.BALANCE, 1),
        (refusal(402, 402, Retry_After="0.01"), Cause.BUSY, 3),
        (refusal(429, "slow_down", Retry_After_Ms="90000"), Cause.BUSY, 1),
        (refusal(429, "exceeded_current_quota_error"), Cause.BALANCE, 1),
        (refusal(429, "rate_limit_reached_error", "Organization TPD rate limit"), Cause.QUOTA, 1),
        (refusal(400, "invalid_request_error", "prompt is too long: 9 tokens > 8"), Cause.TOO_LONG, 1),
        (refusal(400, "invalid_request_error", "Your credit balance is too low"), Cause.BALANCE, 1),
        (refusal(429, "credit_balance_exhausted"), Cause.BALANCE, 1),
        (
            json_response({"error": {"type": "insufficient_quota", "code": "project_spend_limit_exceeded"}}, 429),
            Cause.QUOTA,
            1,
        ),
        (refusal(429, "rate_limit_error", "You have reached your API usage limits: your"), Cause.QUOTA, 1),
        (refusal(400, None, "You have reached your specified workspace API usage limits."), Cause.QUOTA, 1),
        (json_response({"error": "This model's maximum prompt length is 8"}, 400), Cause.TOO_LONG, 1),
        (refusal(400, 400, "The input (9 tokens) is longer than the model's context length"), Cause.TOO_LONG, 1),
        (refusal(400, "400", "litellm.ContextWindowExceededError: litellm.BadRequestError"), Cause.TOO_LONG, 1),
        (refusal(400, "400", "/chat/completions: Invalid model name passed in model=a."), Cause.NOT_FOUND, 1),
        (json_response({"error": {"type": "budget_exceeded", "code": "429"}}, 429), Cause.QUOTA, 1),
        (refusal(200, "1113"), Cause.BALANCE, 1),
        (stream(b'{"error": {"code": "1113"}}'), Cause.BALANCE, 1),
        (stream(b": waiting\n\n"), Cause.BROKEN, 1),
        (refusal(400, "1214"), Cause.REFUSED, 1),
        (json_response({"code": 1301, "message": "Flat."}, 400), Cause.FILTERED, 1),
        (json_response([{"error": {"code": 404}}], 404), Cause.NOT_FOUND, 1),
        (Response([b"<html>Gateway time-out"], 504, {}), Cause.FAULT, 3),
        (Response([b"<html>Welcome"], 200, {"Content-Type": "text/html"}), Cause.GARBLED, 1),
        (stream(text("Half")), Cause.BROKEN, 1),
        (stream(text("Half"), DROP), Cause.BROKEN, 1),
        (stream(text("Half"), finish("network_error")), Cause.FAULT, 1),
        (stream(text("Half"), finish("sensitive")), Cause.FILTERED, 1),
        *((stream(text("Half"), finish(reason)), Cause.FAULT, 1) for reason in ("abort", "aborted", "repetition")),
        (stream(text("Half"), finish("content_filter: PROHIBITED_CONTENT")), Cause.FILTERED, 1),
        (stream(finish("function_call_filter: MALFORMED_FUNCTION_CALL")), Cause.FAULT, 3),
        (stream(text("A"), finish().removesuffix(DONE), event({"error": {"code": 400}}), DONE), Cause.REFUSED, 1),
        (stream(b'event: error\ndata: {"message": "Oops"}\n\n'), Cause.FAULT, 3),
        (stream(b"data: {oops\n\n"), Cause.GARBLED, 1),
        (stream(event({"choices": [{"finish_reason": {"a": 1}}]}), b"data: 5\n\n"), Cause.GARBLED, 1),
        (stream(event([1])), Cause.GARBLED, 1),
        (stream(event({"choices": [{"delta": {"content": 5}}]})), Cause.GARBLED, 1),
        (stream(text("x" * (intake.MAX_REPLY_CHARACTERS + 1))), Cause.OVERSIZED, 1),
        (stream(b"data: " + b"x" * client.MAX_EVENT_BYTES), Cause.OVERSIZED, 1),
        (stream(*(fragment(index, name="a") for index in range(intake.MAX_CALLS + 1))), Cause.OVERSIZED, 1),
    ],
)
def test_a_failure_has_its_cause_and_is_retried_only_if_it_can_pass(model, response, cause, requests):
    model.script(*[response] * 3)
    assert (failure(model_at(model.url), retry=True).cause, len(model.requests)) == (cause, requests)


@pytest.mark.parametrize(
    ("response", "limit"),
    [
        (stream(text("x" * 101)), "100 characters"),
        (stream(*(fragment(index, name="a") for index in range(4))), "3 tool calls"),
        (stream(b"data: " + b"x" * 2**20), "256 MiB, and 1 MiB for one event"),
    ],
)
def test_a_response_that_is_cut_off_names_the_limit(model, monkeypatch, response, limit):
    monkeypatch.setattr(intake, "MAX_REPLY_CHARACTERS", 100)
    monkeypatch.setattr(intake, "MAX_CALLS", 3)
    monkeypatch.setattr(client, "MAX_EVENT_BYTES", 2**20)
    model.script(response)
    assert str(failure(model_at(model.url)).sentence("Test")).endswith(f"was cut off. The limit is {limit}.")


def test_a_passing_rate_limit_passes(model):
    model.script(refusal(429, "1302"), answer("Hi"))
    assert ask(model_at(model.url), retry=True).text == "Hi"


def test_a_closed_port_is_unreachable():
    assert failure(model_at(f"http://127.0.0.1:{free_port()}")).cause is Cause.UNREACHABLE


def test_silence_ends_the_wait(model, monkeypatch):
    monkeypatch.setattr(client, "SILENCE_SECONDS", 0.2)
    model.script(stream(text("Half"), threading.Event()))
    error = failure(model_at(model.url))
    assert (error.cause, error.detail) == (Cause.SILENT, "Nothing came for 0.2 s.")


def test_a_connection_that_stays_open_after_done_holds_nothing_up(model):
    model.script(stream(text("Hi"), finish(), hold := threading.Event(), text("Late")))
    assert (ask(model_at(model.url)).text, hold.is_set()) == ("Hi", False)


def test_an_echoed_key_is_masked_in_errors_text_and_arguments(model):
    model.script(json_response({"error": {"message": f"Bad key {API_KEY}"}}, 401))
    assert "Bad key [secret]" in failure(model_at(model.url)).detail
    model.script(stream(text(API_KEY[:7]), text(API_KEY[7:]), fragment(0, "a", name="x", arguments=API_KEY), finish()))
    reply = ask(model_at(model.url))
    assert reply.text == reply.calls[0].arguments == "tes[secret]"


@pytest.fixture
def secure_model(tmp_path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day).add_extension(names, False)
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "tls.pem").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + secret)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "tls.pem")
    with ScriptedModel(context) as model:
        yield model


def test_a_long_stream_arrives_whole_over_tls(secure_model, tmp_path, monkeypatch):
    monkeypatch.setattr(http, "tls", lambda: ssl.create_default_context(cafile=tmp_path / "tls.pem"))
    secure_model.script(stream(*(text(f"{number} ") for number in range(5000)), finish()))
    assert ask(model_at(secure_model.url)).text.split() == [str(number) for number in range(5000)]


def test_the_key_is_not_sent_to_a_server_with_an_unknown_certificate(secure_model):
    error = failure(model_at(secure_model.url))
    assert (error.cause, secure_model.requests) == (Cause.UNREACHABLE, [])
    assert "CERTIFICATE_VERIFY_FAILED" in error.detail


def test_a_connection_that_closes_before_any_reply_is_replaced_at_once(model):
    def hang_up(seen):
        raise ConnectionError

    model.script(hang_up, answer("Hi"))
    assert ask(model_at(model.url)).text == "Hi"


def test_too_large_a_list_of_models_is_refused_for_its_size(model, monkeypatch):
    page = b'{"data": [{"id": "a"}]}'
    monkeypatch.setattr(discovery, "MAX_REPLY_BYTES", len(page))
    model.pages["/models"] = Response([page])
    assert run(discovery.list_models(model_at(model.url))).keys() == {"a"}
    model.pages["/models"] = Response([b" " + page])
    with pytest.raises(ProviderError, match="OVERSIZED"):
        run(discovery.list_models(model_at(model.url)))


@pytest.mark.parametrize(
    "label", ["", "text/plain", "application/json", "Text/Event-Stream", "text/event-stream; charset=ISO-8859-1"]
)
def test_events_are_read_whatever_the_headers_call_them(model, label):
    said = '\ufeffdata: {"choices": [{"delta": {"content": "Olá"}}]}\n\n'.encode()
    model.script(Response([said, finish()], headers={"Content-Type": label} if label else {}))
    assert ask(model_at(model.url)).text == "Olá"


@pytest.mark.parametrize("label", ["application/json", "text/event-stream"])
def test_a_host_that_does_not_stream_is_read_too(model, label):
    made = [{"id": name, "function": {"name": name, "arguments": "{}"}} for name in "ab"]
    whole = {"choices": [{"message": {"content": "Hi", "tool_calls": made}}], "usage": {"prompt_tokens": 7}}
    model.script(json_response(whole, Content_Type=label))
    reply = ask(model_at(model.url))
    assert (reply.text, [call.name for call in reply.calls], reply.usage.input) == ("Hi", ["a", "b"], 7)


def test_an_administrators_header_replaces_the_dialects(model):
    model.script(answer())
    ask(replace(model_at(model.url), api_key="another-key", headers={"authorization": f"Bearer {API_KEY}"}))
    assert model.requests[0].headers["authorization"] == f"Bearer {API_KEY}"
