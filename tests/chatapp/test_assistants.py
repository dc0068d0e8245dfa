from chatapp.config.export import export
from tests.support.pages import visitor
from tests.support.site import REFUND
from tests.support.streams import answer, calls

DESK = """
    [assistants.Desk]
    prompt = "You handle returns."
    model = "dear"
    effort = "high"
    tools = ["refund", "wipe"]
    starters = ["Where is order A1?"]
    groups = ["support"]
"""


def set_up(site):
    site.add_model("dear", "zai", groups=["finance"])
    site.tool("wipe", level=None)
    site.apply(DESK)


def test_an_assistant_sets_a_conversation_up_and_widens_nothing(clerk, site, model, service):
    set_up(site)
    visitor("clerk").post("/settings/", {"preferences": "", "instructions": "Be brief."})
    model.script(calls(("wipe", REFUND)), answer())
    chat = clerk.chat(assistant="Desk").send().rest()
    assert [chat.snapshot()[key] for key in ("assistant", "model", "effort", "tools")] == [
        "Desk",
        "glm-5.3",
        "high",
        ["refund"],
    ]
    assert model.last["messages"][0]["content"].endswith(
        "You handle returns.\n\nThe user's own standing instructions:\nBe brief."
    )
    assert (chat.statuses, service.requests) == (["blocked"], [])
    assert clerk.ok("GET", "/choices")["assistants"][0]["tools"] == ["refund"]


def test_it_is_only_for_its_groups_also_in_a_conversation_that_has_begun(clerk, site, model):
    set_up(site)
    chat, signer = clerk.chat(assistant="Desk"), site.client("signer")
    assert signer.ok("GET", "/choices")["assistants"] == []
    assert signer.request("POST", "/conversations", {"assistant": "Desk"}).status_code == 422
    site.apply("[users.clerk]\ngroups = []")
    assert ("no longer use the assistant" in chat.send().rest().last["error"], model.requests) == (True, [])


def test_its_schema_holds_for_each_answer_and_the_configuration_exports(clerk, site, model):
    site.apply('[assistants.Count]\nschema = {type = "object", required = ["n"]}\n[settings]\ntitle_model = false')
    model.script(answer("Three"), answer('{"n": 3}'))
    assert clerk.chat(assistant="Count").send().rest().last["text"] == '{"n": 3}'
    set_up(site)
    site.apply(exported := export())
    assert (export(), "Where is order A1?" in exported) == (exported, True)
