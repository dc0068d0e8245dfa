"""The request behind a response. It is not stored, which would grow with the square of a conversation, but rebuilt."""

import hashlib
import json

from django.db.models import QuerySet

from agents.messages import Prompt, ToolChoice, ToolSpec
from agents.prompting.ask import Ask
from agents.providers.facts import ModelFacts
from agents.providers.models import Model
from chatapp.conversations.branches import path_to
from chatapp.conversations.models import Message, Version
from chatapp.db.queries import prepared_count
from chatapp.turns.prompting.excerpts import Excerpting
from chatapp.turns.prompting.prompts import Asking, load_from, plain, trim_at

MODEL_FIELDS = ("name", "provider", "base_url", "max_output_tokens", "effort", "name_at_provider")


def keep(response: Message, asking: Asking) -> None:
    """Notes on the response all that its branch does not hold."""
    model, prompt = asking.model, asking.prompt
    setup = {
        "model": {name: getattr(model, name) for name in MODEL_FIELDS},
        "facts": model.facts.model_dump(mode="json", exclude_defaults=True),
        "system": prompt.system,
        "choice": vars(prompt.choice),
        "schema": prompt.answer_schema,
    }
    if asking.excerpting:
        setup["excerpting"] = vars(asking.excerpting)
    response.setup_id, response.offer_id = stored(setup, [vars(tool) for tool in prompt.tools])
    response.sent_from = asking.start


def stored(*parts: object) -> list[str]:
    """Stores those of the parts that are new, and gives the digest of each."""
    texts = [json.dumps(part, ensure_ascii=False) for part in parts]
    digests = [hashlib.sha256(text.encode()).hexdigest() for text in texts]
    if count_versions(digests) < len(digests):
        Version.objects.bulk_create(map(Version, digests, texts), ignore_conflicts=True)
    return digests


@prepared_count
def count_versions(digests: list[str]) -> QuerySet[Version, str]:
    return Version.objects.filter(pk__in=digests).values_list("pk", flat=True)


def rebuild(response: Message) -> Ask | None:
    """None where no model was asked, or the server stopped before the response had ended."""
    if not (response.setup and response.offer and response.parent):
        return None
    setup, tools = json.loads(response.setup.text), [ToolSpec(**each) for each in json.loads(response.offer.text)]
    model = Model(**setup["model"], api_key="", facts=ModelFacts(**setup["facts"]))
    branch = load_from(path_to(response.parent), response.sent_from)
    history = plain(branch, Excerpting(**setup["excerpting"]) if "excerpting" in setup else None)
    prompt = Prompt(setup["system"], history, tools, ToolChoice(**setup["choice"]), setup["schema"], response.news)
    trim = trim_at(response.sent_from, [*(each.trim for each in branch), response.trim])
    return Asking(model, prompt, branch[0].depth, response.sent_from, trim=trim).ask()
