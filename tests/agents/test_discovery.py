"""What servers say of their models, what a request costs, and what keeps Ollama from cutting one."""

from dataclasses import replace

import pytest

from agents.messages import Message, Prompt, ToolCall, Usage
from agents.providers.discovery import describe
from agents.providers.errors import Cause, ProviderError
from agents.providers.facts import PRESETS
from tests.support.asking import ask, model_at, run
from tests.support.model_servers import as_litellm, as_ollama
from tests.support.peers import API_KEY, json_response
from tests.support.streams import answer

SOL = {
    "max_input_tokens": 922_000,
    "supports_vision": True,
    "input_cost_per_token": 2e-06,
    "output_cost_per_token": 1e-05,
    "cache_read_input_token_cost": 1e-07,
    "cache_creation_input_token_cost": 2.5e-06,
    "input_cost_per_token_above_272k_tokens": 4e-06,
    "output_cost_per_token_above_272k_tokens": 1.5e-05,
}
SOL_AT_OPENROUTER = {
    "prompt": "0.000002",
    "completion": "0.00001",
    "input_cache_read": "0.0000001",
    "input_cache_write": "0.0000025",
    "overrides": [{"min_prompt_tokens": 272_000, "prompt": "0.000004", "completion": "0.000015"}, {"utc_start": 1}],
}


def learned(peer, preset, name="m"):
    model = model_at(f"{peer.url}/v1", preset, name)
    description = run(describe(model, PRESETS[preset].tells))
    return replace(model, facts=PRESETS[preset].facts_for(description.base_model, description.facts)), description


def listing(peer, **entry):
    peer.pages["/v1/models"] = json_response({"data": [{"id": "other", "max_model_len": 999}, {"id": "m", **entry}]})


@pytest.mark.parametrize("source", ["preset", "litellm", "openrouter"])
def test_a_long_request_costs_its_tiers_price_for_all_of_its_tokens(model, source):
    as_litellm(model, ("m", "openai/any", SOL))
    listing(model, pricing=SOL_AT_OPENROUTER)
    sol = model_at("", "openai", "gpt-6.1-sol") if source == "preset" else learned(model, source)[0]
    short, long = (Usage(size, 1000, cached=100_000, cache_written=72_000) for size in (272_000, 272_001))
    assert float(sol.cost(short)) == (100_000 * 2 + 100_000 * 0.1 + 72_000 * 2.5 + 1000 * 10) / 1e6
    assert float(sol.cost(long)) == (100_001 * 4 + 100_000 * 0.2 + 72_000 * 5 + 1000 * 15) / 1e6


def test_a_makers_price_is_for_its_own_names_at_its_own_address():
    asked = [
        ("anthropic", "claude-haiku-4-5-20251001"),
        ("zai", "GLM-4.5"),
        ("anthropic", "anthropic.claude-haiku-4-5"),
        ("azure", "gpt-5.5"),
        ("openai", "gpt-5-prod"),
    ]
    assert [bool(PRESETS[preset].facts_for(name).price) for preset, name in asked] == [True, True, False, False, False]
    assert all(preset.facts_for(name).price for preset in PRESETS.values() for name in preset.prices)


@pytest.mark.parametrize(
    ("entry", "facts"),
    [
        ({"max_model_len": 8192}, {"context_tokens": 8192}),
        ({"meta": {"n_ctx": 4096, "n_ctx_train": 65536}}, {"context_tokens": 4096}),
        ({"context_length": 9000, "top_provider": {"context_length": 8000}}, {"context_tokens": 8000}),
        (
            {"architecture": {"input_modalities": ["text", "image"]}, "supported_parameters": ["seed"]},
            {"vision": True, "tools": False},
        ),
        ({"pricing": {"prompt": "-1", "completion": "-1"}}, {}),
        ({"pricing": {"prompt": 0.02, "completion": 0.08}, "max_model_len": 8192}, {"context_tokens": 8192}),
        ({"pricing": {"prompt": "NaN", "completion": []}, "max_model_len": "many", "meta": 5, "context_length": 1}, {}),
    ],
)
def test_a_list_of_models_tells_what_is_sound_in_it(model, entry, facts):
    listing(model, **entry)
    assert learned(model, "vllm")[1].facts == facts


def test_llamacpp_tells_the_context_of_one_slot(model):
    props = {"default_generation_settings": {"n_ctx": 4096}, "total_slots": 4, "modalities": {"vision": True}}
    model.pages["/props"] = json_response(props)
    assert learned(model, "llamacpp")[1].facts == {"context_tokens": 4096, "vision": True}


@pytest.mark.parametrize("preset", ["ollama", "openai-compatible"])
def test_ollama_tells_the_context_as_it_is_loaded(model, preset):
    as_ollama(model, "m", 8192, abilities=["vision"])
    facts = learned(model, preset)[0].facts
    assert (facts.context_tokens, facts.vision, facts.tools, facts.length_check) == (8192, True, False, "ollama")


def test_litellm_tells_which_model_a_name_is_only_if_its_deployments_agree(model):
    cheap = {"max_input_tokens": 8000, "supports_vision": False} | dict.fromkeys(list(SOL)[2:4], 1e-07)
    as_litellm(
        model,
        ("claude", "bedrock/us.anthropic.claude-haiku-4-5", {}),
        ("named", "azure/dep-1", {"base_model": "azure/gpt-6.1-sol"}),
        ("unnamed", "azure/gpt-5-pro", {"input_cost_per_token": 0, "output_cost_per_token": 0}),
        ("mixed", "openai/gpt-6.1-sol", SOL),
        ("mixed", "hosted_vllm/small", cheap),
    )
    claude, named, unnamed, mixed = (learned(model, "litellm", n) for n in ("claude", "named", "unnamed", "mixed"))
    assert (claude[0].facts.dialect, named[1].base_model) == ("anthropic", "gpt-6.1-sol")
    assert (unnamed[1].base_model, unnamed[1].facts, mixed[1].base_model) == ("", {}, "")
    assert (mixed[0].facts.context_tokens, mixed[0].facts.vision, mixed[0].facts.price.output) == (8000, False, 10)


def test_an_ollama_behind_litellm_is_not_taken_to_have_its_trained_context(model):
    as_litellm(model, ("m", "ollama_chat/qwen3", {"max_input_tokens": 40_960}))
    facts = learned(model, "litellm")[0].facts
    assert (facts.context_tokens, facts.length_check) == (4096, "estimate")


def test_a_refusal_to_tell_does_not_show_the_key(model):
    model.pages["/props"] = json_response({"error": f"Not for {API_KEY}"}, 403)
    with pytest.raises(ProviderError) as caught:
        learned(model, "llamacpp")
    assert "Not for [secret]" in caught.value.detail


def test_ollama_is_sent_only_what_it_says_will_fit_with_a_cap_that_fits_too(model):
    as_ollama(model, "m", 4096)
    ollama = replace(learned(model, "ollama")[0], max_output_tokens=2048)
    model.script(answer(), answer())

    def prompt(characters):
        call = ToolCall("a", "look", '{"id": 1}', "7" * characters)
        return Prompt("", [Message("user", "Look"), Message("assistant", "", calls=(call,))], [])

    ask(ollama, prompt(100))
    assert (model.last["max_tokens"], model.lookups[-1].path) == (2048, "/api/ps")
    ask(ollama, prompt(3000))
    assert 900 < model.last["max_tokens"] < 1100
    with pytest.raises(ProviderError) as caught:
        ask(ollama, prompt(5000))  # of which our own estimate is a quarter
    assert (caught.value.cause, len(model.requests)) == (Cause.TOO_LONG, 2)


def test_an_ollama_that_tells_nothing_is_taken_to_have_its_smallest_default(model):
    with pytest.raises(ProviderError) as caught:
        ask(model_at(model.url, "ollama"), Prompt("", [Message("user", "word " * 4000)], []))
    assert (caught.value.cause, model.requests, model.lookups) == (Cause.TOO_LONG, [], [])
