"""A turn's course: failures, Stop, limits and restarts. The scripted model checks each history that it is sent."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import transaction
from django.db.models import Sum

from chatapp.catalog.models import Model
from chatapp.conversations.models import Message, Turn
from chatapp.permissions.models import Spending
from chatapp.turns import recovery
from tests.support.node import end_leases
from tests.support.peers import DROP, Response
from tests.support.server import free_port, until
from tests.support.site import REFUND
from tests.support.streams import answer, calls, finish, fragment, stream, text, thought


def restart_after_a_crash(server):
    server.kill()
    end_leases()  # spares the test the wait for it
    server.start()


def test_each_request_extends_the_last_byte_for_byte(clerk, site, model):
    site.apply('[settings]\nsystem_prompt = "Be brief."\n[models."glm-5.3"]\nmax_output_tokens = 777')
    model.script(calls(("refund", '{ "order_id":"A1",\n"amount":20.0 }')), answer(), answer("Bye."))
    chat = clerk.ask().approve().rest().send("Thanks").rest()
    first, second, third = (seen.raw for seen in model.requests)
    assert second.startswith(first.removesuffix(b"]}"))
    assert third.startswith(second.removesuffix(b"]}"))
    body = model.requests[1].body
    system, _, asked, result = body["messages"]
    assert (system["content"], body["max_tokens"], body["reasoning_effort"]) == ("Be brief.", 777, "low")
    assert (asked["reasoning_content"], asked["content"]) == ("A tool will do it.", "One moment.")
    assert asked["tool_calls"][0]["id"] == result["tool_call_id"] == "id-0"
    assert chat.last["usage"] == {"input": 120, "output": 40, "reasoning": 25, "cached": 0}


def test_a_call_without_an_id_or_a_legal_name_leaves_a_sendable_history(clerk, model):
    model.script(stream(fragment(0, name="no such.tool"), fragment(1, arguments="{}"), finish()), answer())
    chat = clerk.ask()
    assert ([call["name"] for call in chat.calls], chat.last["text"]) == (["no such.tool", ""], "Done.")


def test_a_wrong_key_is_named_and_retry_answers_the_same_message(clerk, site, model, monkeypatch):
    monkeypatch.setenv("WRONG", "not-the-key")
    site.apply('[providers.zai]\napi_key_env = "WRONG"')
    chat = clerk.ask("Hello")
    assert "did not accept the API key" in chat.last["error"]
    site.apply('[providers.zai]\napi_key_env = "TEST_API_KEY"')
    model.script(answer("Hi"))
    assert [message["text"] for message in chat.post("regenerate").rest().snapshot()["messages"]] == ["Hello", "Hi"]


def test_an_unreachable_provider_shows_the_wait_and_then_the_cause(clerk, site):
    site.apply(f'[providers.zai]\nbase_url = "http://127.0.0.1:{free_port()}"')
    with (chat := clerk.chat()).watch() as watcher:
        chat.send()
        watcher.hear("Trying again in 1 s")
    assert chat.rest().last["error"] == "The provider “zai” could not be reached."


def test_a_broken_stream_keeps_its_text_and_runs_none_of_its_calls(clerk, site, model, service):
    site.permit("refund", "allow", group="support")
    model.script(stream(*calls(("refund", REFUND)).parts[:-1], DROP), answer())
    chat = clerk.ask()
    assert (chat.last["text"], chat.calls, service.requests) == ("One moment.", [], [])
    assert "broke before the reply was complete" in chat.last["error"]
    assert chat.send("Again").rest().last["text"] == "Done."


def test_retry_repeats_no_action(clerk, model, service):
    model.script(calls(("refund", REFUND)), stream(text("Ha"), DROP), answer())
    chat = clerk.ask().approve().rest().post("regenerate").rest()
    assert (chat.statuses, chat.last["text"], len(service.requests)) == (["succeeded"], "Done.", 1)
    assert model.requests[1].raw == model.requests[2].raw


@pytest.mark.parametrize(
    ("parts", "key", "words"),
    [
        ([thought("Hm"), finish()], "error", "without an answer"),
        ([thought("Hm"), finish("length")], "error", "used up its output cap"),
        ([text("Once upon"), finish("length")], "notice", "cut off"),
    ],
)
def test_an_empty_or_cut_off_reply_says_so(clerk, model, parts, key, words):
    model.script(stream(*parts))
    assert words in clerk.ask().last[key]


def test_with_no_model_the_message_is_kept_until_there_is_one(clerk, site, model):
    Model.objects.all().delete()
    chat = clerk.ask()
    assert "No model is set up" in chat.last["error"]
    site.apply('[models.later]\nprovider = "zai"')
    model.script(answer())
    assert chat.post("regenerate").rest().last["model"] == "later"


def test_stop_keeps_the_text_so_far(clerk, model):
    model.script(stream(text("So far"), threading.Event()), answer())
    chat = clerk.chat().send()
    until(lambda: chat.last["text"] == "So far")
    assert clerk.request("POST", f"{chat.path}/messages", {"text": "More"}).status_code == 409
    reply = chat.post("stop").rest().last
    assert (reply["status"], reply["text"], reply["error"]) == ("stopped", "So far", None)
    assert chat.send("go on").rest().last["text"] == "Done."


def test_stop_cancels_the_unstarted_ends_a_read_and_lets_a_write_finish(clerk, site, model, service):
    site.tool("read", "allow", method="GET")
    site.tool("write", "allow")
    hold = threading.Event()
    service.script(*[Response([hold, b"true result"])] * 2)
    model.script(calls(("refund", REFUND), ("read", REFUND), ("write", REFUND)), answer())
    chat = clerk.chat().send()
    until(lambda: len(service.requests) == 2)
    chat.post("stop")
    until(lambda: chat.statuses == ["cancelled", "failed", "running"])
    hold.set()
    assert (chat.rest().statuses, len(model.requests)) == (["cancelled", "failed", "succeeded"], 1)
    assert chat.send("go on").rest().last["text"] == "Done."
    assert model.results()[2] == "true result"


def test_a_new_message_cancels_the_calls_that_wait(clerk, model, service):
    model.script(calls(("refund", REFUND)), answer())
    chat = clerk.ask().send("No, leave it.").rest()
    assert (chat.statuses, clerk.decide(chat.calls[0]).status_code, service.requests) == (["cancelled"], 409, [])


def test_the_round_limit_outlives_a_pause_and_the_user_is_told(clerk, site, model):
    site.apply("[settings]\nmax_rounds = 3")
    model.script(calls(("refund", {})), calls(("refund", REFUND)), *[calls(("refund", {}))] * 5)
    chat = clerk.ask().approve().rest()
    assert (len(model.requests), chat.last["error"]) == (3, "The model reached the limit of 3 rounds in one turn.")


def test_calls_past_a_limit_are_blocked_and_the_user_is_told(clerk, site, model, service):
    site.apply("[settings]\nmax_calls_per_response = 2\nmax_calls_per_conversation = 4")
    site.tool("read", "allow", method="GET")
    model.script(calls(*[("read", REFUND)] * 3), answer(), calls(*[("read", REFUND)] * 2), answer())
    chat = clerk.ask().send("More").rest()
    assert (chat.statuses, len(service.requests)) == (["succeeded", "succeeded", "blocked", "succeeded", "blocked"], 3)
    assert "at most 2 tool calls" in chat.calls[2]["notice"]
    assert "limit of 4 tool calls" in chat.calls[4]["notice"]


@pytest.mark.parametrize("limit", ["max_running_turns", "max_messages_per_minute"])
def test_a_user_past_a_rate_is_refused_and_others_are_not(clerk, site, model, limit):
    first, second = clerk.chat(), clerk.chat()
    site.apply(f"[settings]\n{limit} = 1")
    model.script(stream(threading.Event()), stream(threading.Event()))
    first.send()
    assert clerk.request("POST", f"{second.path}/messages", {"text": "Hi"}).status_code == 429
    assert second.snapshot()["messages"] == []
    assert site.client("colleague").chat().send().state == "running"


def test_ten_chats_that_stream_and_write_at_once_lose_no_turn(clerk, site, model, service):
    site.tool("write", "allow")
    words = [text(f"{number} ") for number in range(300)]
    together = threading.Event()
    model.script(*[stream(together, *words, *calls(("write", REFUND)).parts)] * 10, *[answer()] * 10)
    with ThreadPoolExecutor(10) as pool:
        chats = list(pool.map(lambda _: clerk.chat().send(), range(10)))
    until(lambda: len(model.requests) == 10)
    together.set()
    assert [(chat.rest().statuses, chat.last["text"]) for chat in chats] == [(["succeeded"], "Done.")] * 10
    assert len(service.requests) == 10


@pytest.mark.parametrize("seed", range(4))
def test_any_order_of_commands_leaves_a_sendable_history_and_no_unapproved_run(clerk, model, service, seed):
    dice, amounts, approved = random.Random(seed), iter(range(1000)), set()
    for _ in range(60):
        batch = [("refund", {"order_id": "A1", "amount": next(amounts)}) for _ in range(dice.randint(1, 3))]
        model.script(
            dice.choice([calls(*batch), calls(*batch, ("refund", "{")), answer(), stream(thought("Hm"), DROP)])
        )
    chat = clerk.chat()
    for _ in range(30):
        pending = [call for call in chat.calls if call["status"] == "pending"]
        command = dice.choice(["approve", "approve", "deny"] * bool(pending) + ["messages", "stop", "regenerate"])
        if command not in ("approve", "deny"):
            body = {"text": "Go on."} if command == "messages" else {}
            assert clerk.request("POST", f"{chat.path}/{command}", body).status_code in (202, 409)
        elif clerk.decide(call := dice.choice(pending), command).is_success and command == "approve":
            approved.add(call["arguments"]["amount"])
    chat.post("stop").rest().send("Last").rest()
    ran = [seen.body["amount"] for seen in service.requests]
    assert len(ran) == len(set(ran))
    assert set(ran) <= approved
    assert model.requests[-1].body["messages"][-1]["content"] == "Last" or chat.calls


def test_a_crash_keeps_what_waits_and_what_was_saved_and_repeats_nothing(clerk, server, site, model, service):
    site.tool("write", "allow")
    service.script(*[Response([threading.Event()])] * 2)
    model.script(calls(("refund", REFUND)))
    waiting = clerk.ask()
    running = []
    for reply in (calls(("write", REFUND)), calls(("write", REFUND), ("refund", REFUND))):
        model.script(reply)
        running.append(clerk.chat().send())
        until(lambda: len(service.requests) == len(running))
    model.script(stream(text("Half a"), threading.Event()))
    streaming = clerk.chat().send()
    until(lambda: Message.objects.filter(text="Half a").exists())

    restart_after_a_crash(server)

    assert (streaming.rest().last["text"], streaming.state) == ("Half a", "idle")
    assert (
        streaming.last["error"]
        == running[0].rest().last["error"]
        == "The server stopped before this turn had finished."
    )
    assert (running[0].statuses, running[1].rest().statuses) == (["unknown"], ["unknown", "pending"])
    model.script(answer(), answer())
    assert waiting.approve().rest().last["text"] == running[1].approve().rest().last["text"] == "Done."
    assert "may or may not have taken effect" in model.results()[0]
    assert [seen.path for seen in service.requests].count("/orders/A1/write") == 2


def test_a_shutdown_lets_a_write_finish_and_the_next_start_goes_on(clerk, server, model, service):
    service.script(Response([hold := threading.Event(), b"true result"]))
    model.script(calls(("refund", REFUND)), stream(text("Half a"), threading.Event()), answer())
    writing = clerk.ask().approve()
    streaming = clerk.chat().send()
    until(lambda: service.requests and streaming.last["text"] == "Half a")
    logged = server.log.read_text()
    server.process.terminate()
    until(lambda: Message.objects.filter(text="Half a", status="failed").exists())
    hold.set()
    assert server.process.wait(20) == 0
    assert "Traceback" not in server.log.read_text().removeprefix(logged)
    server.start()
    assert (writing.rest().statuses, writing.last["text"], model.results()) == (["succeeded"], "Done.", ["true result"])


def test_a_reply_that_a_crash_cuts_off_is_charged_an_estimate(clerk, model):
    model.script(answer(), stream(text("Half a"), hold := threading.Event()))
    chat = clerk.ask()
    before = Spending.objects.get(user__username="clerk")
    chat.send()
    until(lambda: Message.objects.filter(text="Half a").exists())
    with transaction.atomic():
        end_leases()
        assert recovery.take_over_abandoned(own=())
    hold.set()
    after = Spending.objects.filter(user__username="clerk").aggregate(tokens=Sum("tokens"), dollars=Sum("dollars"))
    assert after["tokens"] - before.tokens > chat.snapshot()["messages"][1]["usage"]["input"]
    assert after["dollars"] > before.dollars


def test_a_runner_whose_turn_was_taken_over_can_no_longer_write(clerk, model, server):
    model.script(stream(hold := threading.Event(), text("Too late."), finish()))
    chat = clerk.chat().send()
    until(lambda: model.requests)
    with transaction.atomic():
        end_leases()
        assert recovery.take_over_abandoned(own=())
    hold.set()
    until(lambda: f"Turn {Turn.objects.get().pk} was taken over" in server.log.read_text())
    assert (chat.state, chat.last["status"], chat.last["text"]) == ("idle", "failed", "")
