"""Makes the scripted model describe itself as Ollama 0.24 and LiteLLM 1.108 do."""

from tests.support.peers import json_response


def as_ollama(peer, name, context, abilities=("tools",)):
    """Another client has loaded the model with a larger context. A token is a character."""
    loaded = {"name": f"{name}:latest", "context_length": 4 * context}

    def load(seen):
        loaded["context_length"] = context
        return json_response({"done": True, "done_reason": "load"})

    def chat(seen):
        tokens = sum(len(message["content"]) for message in seen.body["messages"])
        if tokens > context and seen.body.get("truncate") is False:
            return json_response({"error": "the input length exceeds the context length"}, 400)
        return json_response({"done": True, "prompt_eval_count": min(tokens, context)})

    shown = {"capabilities": ["completion", *abilities], "model_info": {"llama.context_length": 131_072}}
    peer.pages |= {
        "/v1/models": json_response({"data": [{"id": loaded["name"], "owned_by": "library"}]}),
        "/api/version": json_response({"version": "0.24.0"}),
        "/api/show": json_response(shown),
        "/api/ps": lambda _: json_response({"models": [loaded]}),
        "/api/generate": load,
        "/api/chat": chat,
    }


def as_litellm(peer, *deployments):
    """Each is its public name, its model upstream, and its `model_info`."""
    entries = [
        {"model_name": name, "litellm_params": {"model": upstream}, "model_info": info}
        for name, upstream, info in deployments
    ]
    peer.pages["/v1/model/info"] = json_response({"data": entries})
