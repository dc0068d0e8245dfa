"""A conversation's model and tools, while an administrator renames, restricts and deletes them."""

import json

import pytest

from chatapp.audit.versions import new_version
from chatapp.catalog.models import Model, Tool
from tests.support.peers import json_response
from tests.support.site import REFUND
from tests.support.streams import answer, calls


def rename(old, new):
    tool = Tool.objects.get(name=old)
    tool.name = new
    tool.save()


def offered(model):
    return [tool["function"]["name"] for tool in model.last.get("tools", [])]


@pytest.mark.parametrize("fields", [{"tools": ["refund"]}, {"assistant": "Desk"}], ids=["picked", "by an assistant"])
def test_a_renamed_tool_stays_picked_and_runs(clerk, site, model, fields):
    site.apply('[assistants.Desk]\ntools = ["refund"]')
    chat = clerk.chat(**fields)
    rename("refund", "pay_back")
    assert chat.snapshot()["tools"] == ["pay_back"]
    model.script(calls(("pay_back", REFUND)), answer())
    assert chat.send().rest().approve().rest().statuses == ["succeeded"]
    assert offered(model) == ["pay_back"]


@pytest.mark.parametrize(
    ("free_the_name", "left"),
    [(lambda: rename("refund", "pay_back"), ["pay_back"]), (lambda: Tool.objects.get(name="refund").delete(), [])],
    ids=["renamed", "deleted"],
)
def test_a_new_tool_with_a_picked_ones_old_name_is_not_picked(clerk, site, model, service, free_the_name, left):
    chat = clerk.chat().choose(tools=["refund"])
    free_the_name()
    site.tool("refund", "allow")
    model.script(calls(("refund", REFUND)), answer())
    assert chat.send().rest().statuses == ["blocked"]
    assert (chat.snapshot()["tools"], offered(model), service.requests) == (left, left, [])


@pytest.mark.parametrize(("command", "body"), [("messages", {"text": "Again"}), ("regenerate", {})])
def test_a_turn_is_refused_unless_it_would_use_the_expected_model(clerk, site, model, command, body):
    def refusal(expected):
        reply = clerk.request("POST", f"{chat.path}/{command}", body | {"model": expected})
        assert (reply.status_code, len(model.requests)) == (409, 1)
        return reply.json()["detail"]

    model.script(answer(), answer("From the other."))
    chat = clerk.ask()
    Model.objects.update(restricted=True)
    new_version()
    assert refusal("glm-5.3") == "No model is set up for you yet. An administrator must add one."
    site.add_model("glm-4.7", "zai")
    assert refusal("glm-5.3") == "You may no longer use glm-5.3. Choose another model."
    Model.objects.get(name="glm-5.3").delete()
    assert refusal("glm-5.3") == "This conversation's model is now glm-4.7. Try again to use it, or choose another."
    assert chat.post(command, **body, model="glm-4.7").rest().last["model"] == "glm-4.7"


def test_retry_demands_the_same_tool_after_it_has_been_renamed(clerk, site, model):
    model.script(json_response({}, 400), answer(json.dumps(REFUND)))
    chat = clerk.chat().send(tool_choice={"name": "refund"}).rest()
    rename("refund", "pay_back")
    site.tool("refund", "allow")
    chat.post("regenerate").rest()
    assert [(call["name"], call["status"]) for call in chat.calls] == [("pay_back", "pending")]
