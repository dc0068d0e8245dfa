"""The local model's place in the catalog, and the warming of its prompt cache. A scripted model stands in for it."""

from urllib.parse import urlsplit

import pytest

from chatapp.catalog.models import Model
from chatapp.operations.local_model.child import NAME, register
from chatapp.operations.local_model.warming import MAX_PREFIX_TOKENS, common_prefixes, warm
from tests.support.peers import API_KEY
from tests.support.streams import answer

DESK = '[assistants.Desk]\nprompt = "Be brief."\ntools = ["refund"]\n'


@pytest.fixture
def start(site, model):
    """What each start does once the model listens. Gives the requests that it sent."""
    Model.objects.all().delete()

    def start():
        register(urlsplit(model.url).port, API_KEY)
        before, prefixes = len(model.requests), common_prefixes(NAME)
        model.script(*(answer() for _ in prefixes))
        warm(prefixes)
        return [seen.body for seen in model.requests[before:]]

    return start


def prefix(body):
    return body | {"messages": body["messages"][:-1], "max_tokens": None}


def test_warming_sends_what_the_first_messages_will_begin_with(start, site, clerk, model):
    site.apply(DESK + '[users.admin]\ngroups = ["support"]')
    warmed = start()
    assert [body["max_tokens"] for body in warmed] == [1, 1]
    sent = []
    for choices in ({"assistant": "Desk"}, {}):
        model.script(answer())
        clerk.chat(**choices).send().rest()
        sent.append(prefix(model.last))
    assert [prefix(body) for body in warmed] == sent
    assert sent[0] != sent[1]


def test_it_does_not_think_until_an_administrator_says_so_and_a_restart_keeps_that(start, site):
    assert start()[0]["chat_template_kwargs"] == {"enable_thinking": False}
    site.apply('[models.local]\nprovider = "local"\neffort = "low"')
    assert start()[0]["chat_template_kwargs"] == {"enable_thinking": True}


def test_a_long_prefix_does_not_hold_up_the_start(start, site):
    site.apply(f'[settings]\nsystem_prompt = "{"word " * MAX_PREFIX_TOKENS}"')
    assert start() == []


def test_nothing_is_sent_for_conversations_that_go_to_another_model(start, site):
    site.add_model("glm-5.3", "zai")
    assert start() == []
    site.apply(DESK + 'model = "local"')
    start()
    assert site.model.last["messages"][0]["content"].endswith("Be brief.")


def test_a_failed_warming_is_logged_and_does_not_stop_the_start(start, model, caplog):
    register(urlsplit(model.url).port, "another key")
    warm(common_prefixes(NAME))
    assert "was not warmed" in caplog.text
