"""A large attachment is searched and read through two built-in tools, and is sent whole only where they cannot be."""

import json
import re

import pytest
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from chatapp.accounts.models import User
from chatapp.catalog.built_ins import ATTACHMENT_TOOLS
from chatapp.catalog.models import Tool
from chatapp.conversations.models import File, Message
from chatapp.documents.models import Collection, Document, Page, Passage
from chatapp.documents.search.words import rank
from chatapp.permissions.models import Permission
from chatapp.review.privacy import retention
from chatapp.turns.prompting import requests
from tests.support.documents import pdf
from tests.support.indexing import places, use
from tests.support.pages import visitor
from tests.support.peers import Response
from tests.support.site import REFUND
from tests.support.streams import answer, calls

PAGES = [f"Clause {number}. " + "The parties agree. " * 100 for number in range(1, 41)]
PAGES[29] += "The penalty is 900 euros."
CONTRACT = pdf(*PAGES)


@pytest.fixture
def clerk(clerk, site):
    for tool in ATTACHMENT_TOOLS:
        site.permit(tool, "allow")
    return clerk


def attach(client, data=CONTRACT, name="contract.pdf"):
    return client.request("POST", "/files", files={"file": (name, data)}).json()["id"]


def offered(body):
    return [tool["function"]["name"] for tool in body.get("tools", [])]


def test_the_model_gets_the_start_and_searches_and_reads_the_rest(clerk, model):
    chat = clerk.chat(tools=["refund"])
    told = use(chat, model, "search_attachments", [attach(clerk)], query="What is the penalty?")
    first = model.requests[0].body
    assert offered(first) == ["refund", *ATTACHMENT_TOOLS]
    question = first["messages"][-1]["content"]
    assert "Clause 1." in question
    assert f"has {len(File.objects.get().text):,} characters" in question
    assert len(question) < 5000
    assert places(told) == [("contract.pdf", 30)]
    assert chat.statuses == ["succeeded"]
    assert chat.snapshot()["messages"][0]["files"][0]["is_large"]
    assert use(chat, model, "read_attachment", document="contract.pdf", page=40)["text"].count("Clause 40.")
    assert model.last["messages"][: len(first["messages"])] == first["messages"]
    assert model.last["tools"] == first["tools"]

    link = told["passages"][0]["link"]
    assert re.search(r"900 euros.\s*</mark>", visitor("clerk").get(link).text)
    statuses = {name: visitor(name).get(link).status_code for name in ("colleague", "admin", "reviewer")}
    assert statuses == {"colleague": 404, "admin": 404, "reviewer": 200}
    clerk.ok("POST", f"{chat.path}/shares", {"user": "colleague"})
    assert visitor("colleague").get(link).status_code == 200


def test_a_file_that_a_tool_returned_is_searched_too(clerk, site, model, service):
    site.tool("download", "allow", method="GET")
    headers = {"Content-Type": "application/pdf", "Content-Disposition": 'attachment; filename="invoice.pdf"'}
    service.script(Response([pdf("Cover", "The surcharge is 5 euros.")], headers=headers))
    model.script(calls(("download", REFUND)), answer())
    chat = clerk.chat().send("Fetch it.", files=[attach(clerk)]).rest()
    assert places(use(chat, model, "search_attachments", query="surcharge")) == [("invoice.pdf", 2)]


def test_they_need_no_loading_where_tools_are_sent_on_demand(clerk, site, model):
    for number in range(6):
        site.tool(f"other_{number}")
    site.apply("settings.max_tool_tokens = 1000\n[tools.refund]\ndescription = '" + "Refunds. " * 900 + "'")
    assert places(use(clerk.chat(), model, "search_attachments", [attach(clerk)], query="penalty"))
    assert offered(model.last)[1:] == list(ATTACHMENT_TOOLS)


def test_a_small_file_is_sent_whole_with_no_more_tools(clerk, model):
    model.script(answer())
    chat = clerk.chat().send("Read it.", files=[attach(clerk, pdf(PAGES[29]))]).rest()
    assert not chat.snapshot()["messages"][0]["files"][0]["is_large"]
    assert "900 euros" in json.dumps(model.last)
    assert offered(model.last) == ["current_time", "refund"]
    assert [tool["name"] for tool in clerk.ok("GET", "/choices")["tools"]] == ["current_time", "refund"]


@pytest.mark.parametrize("lack", ["permission", "tools", "room", "picks"])
def test_where_the_tools_cannot_be_offered_the_file_is_sent_whole(clerk, site, model, lack):
    if lack == "permission":
        site.permit("read_attachment", "deny", group="support")
    if facts := {"tools": "tools = false", "room": "max_tools = 3"}.get(lack):
        site.apply(f'[models."glm-5.3"]\nfacts = {{ {facts} }}')
    model.script(answer())
    clerk.chat(**{"tools": []} if lack == "picks" else {}).send("Read it.", files=[attach(clerk)]).rest()
    assert File.objects.get().text in model.last["messages"][-1]["content"]
    assert not set(offered(model.last)) & set(ATTACHMENT_TOOLS)


def test_each_request_is_rebuilt_as_it_was_sent(clerk, site, model):
    model.script(answer(), answer())
    chat = clerk.chat().send("Read it.", files=[attach(clerk)]).rest()
    site.permit("read_attachment", "deny")
    chat.send("Again.").rest()
    sent = [
        next(each for each in seen.body["messages"] if each["role"] == "user")["content"] for seen in model.requests
    ]
    assert ["900 euros" in text for text in sent] == [False, True]
    responses = Message.objects.filter(role="assistant").order_by("depth")
    assert [requests.rebuild(each).request.messages[0].text for each in responses] == sent


def test_the_tools_see_only_the_files_of_their_branch(clerk, model):
    other = clerk.chat()
    use(other, model, "search_attachments", [attach(clerk, pdf(*PAGES, "Elsewhere."))], query="penalty")
    chat = clerk.chat()
    assert places(use(chat, model, "search_attachments", [attach(clerk)], query="penalty elsewhere")) == [
        ("contract.pdf", 30)
    ]
    model.script(
        calls(("search_attachments", {"query": "penalty"}), ("read_attachment", {"document": "contract.pdf"})), answer()
    )
    question = chat.snapshot()["messages"][0]["id"]
    chat.send(
        "This one.",
        replaces=question,
        files=[attach(clerk, pdf(*(page.replace("penalty", "fee") for page in PAGES)), "new.pdf")],
    ).rest()
    searched, read = map(json.loads, model.results())
    assert searched["passages"] == []
    assert "There is no document named" in read["message"]

    told = use(chat, model, "search_attachments", [attach(clerk, pdf("The fee is gone."), "new.pdf")], query="fee")
    assert sorted(places(told)) == [("new.pdf", 1), ("new.pdf (earlier 1)", 30)]


def test_the_index_goes_with_its_conversation(clerk, model):
    link = use(clerk.chat(), model, "search_attachments", [attach(clerk)], query="penalty")["passages"][0]["link"]
    collection = Collection.objects.get().pk
    assert rank(collection, 1, "penalty")
    assert retention.purge_some(retention.belonging_to(User.objects.get(username="clerk")))
    assert [model.objects.count() for model in (Collection, Document, Page, Passage)] == [0] * 4
    assert rank(collection, 1, "penalty") == []
    assert "has been removed" in visitor("clerk").get(link).text


def test_an_upgrade_permits_them_beside_a_tool_of_the_same_name_and_pruning_keeps_that(site):
    Tool.objects.filter(function__in=ATTACHMENT_TOOLS).delete()
    site.tool("read_attachment")
    loader = MigrationLoader(connection)
    loader.get_migration("documents", "0003_attachment_tools").operations[0].code(loader.project_state().apps, None)
    site.apply("", "--prune", "--allow-empty")
    shipped = Permission.objects.filter(tool__function__in=ATTACHMENT_TOOLS, user=None, group=None)
    assert dict(shipped.values_list("tool__name", "level")) == {
        "search_attachments": "allow",
        "builtin_read_attachment": "allow",
    }
