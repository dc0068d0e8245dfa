"""Deployments, headers, and what is learned from a model's server, through the whole product."""

import json
import threading

import pytest
from django.core.exceptions import ValidationError

from chatapp.accounts.models import User
from chatapp.audit.models import Entry
from chatapp.catalog.models import Model, Provider
from chatapp.operations import setup
from chatapp.permissions.models import Spending
from tests.support.dialects import says
from tests.support.forms import following, open_form
from tests.support.model_servers import as_litellm, as_ollama
from tests.support.pages import visitor
from tests.support.peers import API_KEY, json_response
from tests.support.server import until
from tests.support.site import REFUND
from tests.support.streams import DONE, answer, calls, event, finish, stream, text

GATE = "gate-7f3a9c1e55d2"
PASSWORD = "a long enough password"
BUDGET = '[[budgets]]\nuser = "clerk"\ndollars = 20'


@pytest.mark.parametrize(
    ("preset", "given", "name", "base_model", "path"),
    [
        ("azure", "", "claude-pro", "gpt-5.5", "/openai/v1/responses"),
        ("azure", "/openai/v1/", "gpt-5-prod", "claude-haiku-4-5", "/anthropic/v1/messages"),
        ("azure", "/openai", "gpt-5-prod", "DeepSeek-V4-Pro", "/openai/v1/chat/completions"),
        ("bedrock", "/v1", "anthropic.claude-haiku-4-5", "", "/anthropic/v1/messages"),
        ("bedrock", "", "openai.gpt-5.5", "", "/openai/v1/responses"),
        ("bedrock", "", "openai.gpt-oss-120b", "", "/v1/chat/completions"),
        ("bedrock", "/openai/v1", "openai.gpt-oss-120b-1:0", "", "/openai/v1/chat/completions"),
        ("bedrock-gateway", "/api/v1", "us.anthropic.claude-haiku-4-5", "", "/api/v1/chat/completions"),
        ("litellm", "", "gpt-6-astra", "", "/v1/chat/completions"),
    ],
)
def test_a_deployment_is_asked_as_its_base_model_is(clerk, site, model, preset, given, name, base_model, path):
    site.add_model(name, preset, base_model=base_model)
    site.apply(f'[providers.{preset}]\nbase_url = "{model.url}{given}"\napi_key_env = "TEST_API_KEY"')
    model.script(says())
    assert (clerk.ask().last["text"], model.requests[0].path, model.last["model"]) == ("Done.", path, name)


def test_a_deployment_at_azure_must_say_which_model_it_is(site):
    with pytest.raises(ValidationError, match="Say which model"):
        Model(name="gpt-5-prod", provider=Provider(preset="azure")).clean()


def test_secret_headers_are_sent_and_shown_nowhere(clerk, site, model, service, monkeypatch):
    monkeypatch.setenv("GATE", f"Token {GATE}")
    site.apply('[providers.zai]\nsecret_headers_env = { X-Gate = "GATE" }')
    site.tool("lookup", "allow", method="GET")
    service.script(json_response({"log": GATE}))
    model.script(calls(("lookup", REFUND)), stream(text(GATE[:9]), text(GATE[9:]), finish()))
    model.script(json_response({"error": {"message": f"Not {GATE}"}}, 401))
    chat = clerk.ask().send().rest()
    page = visitor("admin").get(f"/admin/catalog/provider/{Provider.objects.get().pk}/change/").text
    assert [seen.headers["x-gate"] for seen in model.requests] == [f"Token {GATE}"] * 3
    assert ("Stored: X-Gate" in page, "Not [secret]" in page) == (True, True)
    assert GATE not in page + json.dumps([chat.snapshot(), model.last, list(Entry.objects.values())], default=str)


def test_headers_are_removed_apart_from_the_key_and_do_not_follow_a_new_address(site):
    def save(**values):
        path = f"/admin/catalog/provider/{Provider.objects.get().pk}/change/"
        assert open_form(visitor("admin"), path, "base_url").send(**values).status_code == 302
        return Provider.objects.values_list("api_key", "secret_headers").get()

    assert save(headers="X-Gate: a") == save() == (API_KEY, "X-Gate: a")
    assert save(remove_headers="on") == (API_KEY, "")
    save(headers="X-Gate: a")
    assert save(base_url="https://elsewhere.example/v1") == ("", "")


def test_a_key_that_a_new_address_clears_is_reported_although_the_headers_were_removed_by_choice(site):
    site.apply('providers.zai.secret_headers_env = { X-Gate = "TEST_API_KEY" }')
    browser, path = visitor("admin"), f"/admin/catalog/provider/{Provider.objects.get().pk}/change/"
    reply = open_form(browser, path, "base_url").send(base_url="http://127.0.0.1:9/v1", remove_headers="on")
    assert "the stored secret was removed" in following(browser, reply)


def test_each_turn_has_the_context_that_ollama_has_now(clerk, site, model):
    site.add_model("qwen", "ollama", context_tokens=20_000)
    model.script(*[answer()] * 3)
    chat = clerk.chat()
    for context in (32_768, 8192, 8192):
        as_ollama(model, "qwen", context)
        chat.send().rest()
    assert [seen.body["max_tokens"] for seen in model.requests] == [10_000, 4096, 4096]
    assert Entry.objects.filter(action="model.changed", actor="(system)").count() == 2
    site.apply('[models.qwen]\nname_at_provider = "another"')
    assert Model.objects.get(name="qwen").all_facts().context_tokens == 20_000


def test_a_question_that_ollama_would_cut_is_refused(clerk, site, model):
    site.add_model("qwen", "ollama")
    as_ollama(model, "qwen", 4096)
    assert ("This message is too long" in clerk.ask("7" * 5000).last["error"], model.requests) == (True, [])


def test_stop_does_not_wait_for_a_model_to_load(clerk, site, model):
    site.add_model("qwen", "ollama")
    as_ollama(model, "qwen", 4096)
    model.pages["/api/generate"] = stream(threading.Event())
    chat = clerk.chat().send()
    until(lambda: model.held)
    assert chat.post("stop").rest().last["status"] == "stopped"


@pytest.mark.parametrize("has_price", [True, False])
def test_a_budget_in_money_goes_by_the_price_that_litellm_tells(clerk, site, model, has_price):
    site.add_model("house", "litellm")
    site.apply(BUDGET)
    info = {"input_cost_per_token": 1e-06, "output_cost_per_token": 2e-06}
    as_litellm(model, ("house", "openai/any", info if has_price else {}))
    model.script(answer())
    reply = clerk.ask().last
    assert reply["cost"] == 0.0002 if has_price else "has no price" in reply["error"]
    assert len(model.requests) == has_price


def test_a_budget_in_money_takes_openrouters_own_figure_and_a_stopped_reply_is_not_free(clerk, site, model):
    site.add_model("z-ai/glm-5.3", "openrouter")
    site.apply(BUDGET)
    model.script(stream(text("Hi"), event({"usage": {"prompt_tokens": 9, "cost": 0.25}}), DONE))
    model.script(stream(text("So far"), threading.Event()))
    chat = clerk.ask()
    assert chat.last["cost"] == 0.25
    chat.send()
    until(lambda: chat.last["text"] == "So far")
    chat.post("stop").rest()
    assert Spending.objects.get(group=None).dollars > 0.25


@pytest.mark.parametrize("html", [False, True])
def test_watchers_see_text_become_reasoning_as_a_snapshot_does(clerk, model, html):
    thought, told = threading.Event(), threading.Event()
    model.script(stream(text("Maybe 30.\n</th"), thought, text("ink>\n\nIt is"), text(" 14."), told, finish()))
    chat = clerk.chat()
    with chat.watch(html=html) as watcher:
        chat.send()
        watcher.hear("Maybe 30.")
        thought.set()
        watcher.hear("It is 14.")
        for reply in (watcher.view["messages"][-1], chat.last):
            assert (reply["status"], reply["reasoning"], reply["text"]) == ("streaming", "Maybe 30.\n", "It is 14.")
        assert "Maybe" not in "".join(watcher.view["messages"][-1].get(key, "") for key in ("html", "open_html"))
        told.set()
    assert (chat.rest().last["reasoning"], chat.last["text"]) == ("Maybe 30.\n", "It is 14.")


def test_reasoning_with_only_a_closing_tag_is_no_part_of_a_forced_calls_arguments(clerk, model):
    model.script(stream(text("I will refund."), text("</think>"), text(json.dumps(REFUND)), finish()))
    chat = clerk.chat().send(tool_choice={"name": "refund"}).rest()
    assert (chat.statuses, chat.last["reasoning"]) == (["pending"], "I will refund.")


def test_set_up_finds_a_local_servers_only_model_and_its_context(site, model):
    model.keep_alive = False
    User.objects.update(is_admin=False)
    Model.objects.all().delete()
    as_ollama(model, "qwen", 8192)
    only, model.pages["/v1/models"] = model.pages["/v1/models"], json_response({"data": [{"id": "a"}, {"id": "b"}]})
    model.script(answer())
    form = open_form(visitor(), setup.new_link(), "api_key")
    account = {"username": "owner", "password": PASSWORD, "repeat": PASSWORD}
    reply = form.send(account, preset="ollama", base_url=f"{model.url}/v1", api_key=API_KEY, model="")
    assert "Give one of these: a, b" in reply.text
    model.pages["/v1/models"] = only
    assert form.again(reply).send().status_code == 302
    assert (Model.objects.get().name, Model.objects.get().all_facts().context_tokens) == ("qwen:latest", 8192)
