"""An administrator sets, tries and removes a tool's preview and undo in the console."""

import json

import lxml.html
import pytest

from chatapp.accounts.models import User
from chatapp.audit.models import Entry
from chatapp.calls.models import ToolCall
from chatapp.calls.trying import try_tool
from chatapp.console.links.paths import expressions_in, showable_in
from tests.support.forms import following, forms_in, open_form, words_of
from tests.support.linking import LINKS, ORDER_RECORD, add_tools, takes, tool
from tests.support.pages import visitor
from tests.support.peers import json_response
from tests.support.server import until
from tests.support.site import ORDER, REFUND
from tests.support.streams import answer, calls

TRY = {"try": "1", "argument-order_id": "A7"}


@pytest.fixture
def admin(site):
    add_tools(site)
    return visitor("admin")


def editor(admin, field="preview", other="look_up"):
    return open_form(admin, f"/admin/tools/{tool().pk}/{field}/?tool={tool(other).pk}", "save")


def again(form, reply):
    return next(each for each in forms_in(form.browser, form.page, reply) if each.element.xpath(".//*[@name='save']"))


def found(reply, path):
    return [" ".join(each.split()) for each in lxml.html.fromstring(reply.text).xpath(path)]


def shown(reply):
    labels, values = (found(reply, f"//*[@id='trial']//{tag}/text()") for tag in ("dt", "dd"))
    return dict(zip(labels, values, strict=True))


def test_only_tools_that_read_are_offered_as_a_preview(admin):
    page = f"/admin/tools/{tool().pk}"
    offered = {
        field: found(admin.get(f"{page}/{field}/"), "//*[@name='tool']/option/text()") for field in ("preview", "undo")
    }
    assert "look_up" in offered["preview"]
    assert "void" in set(offered["undo"]) - set(offered["preview"])
    reply = admin.post(f"{page}/preview/?tool={tool('void').pk}", {"save": "1", "from-refund_id": "args.order_id"})
    assert "cannot be used here" in words_of(reply)
    assert tool().preview == {}


def test_arguments_of_the_same_name_are_matched_at_first_and_saving_is_recorded(admin):
    page = following(admin, editor(admin).send(save="1", more="total\r\n customer.name"))
    assert tool().preview == {
        "tool": "look_up",
        "arguments": {"order_id": "args.order_id"},
        "show": ["total", "customer.name"],
    }
    assert "Its preview is look_up. order_id = args.order_id It shows: total, customer.name" in page
    assert Entry.objects.filter(action="tool.changed").latest("number").actor == "admin"


def test_a_stored_link_opens_as_it_is_and_saves_unchanged(admin, site):
    site.apply("""
        [tools.refund]
        preview = { tool = "look_up", arguments = { order_id = "args.order_id.trim()" }, show = ["z", "a"] }
        undo = { tool = "void", arguments = { refund_id = "result.refund.id" } }
    """)
    before = tool()
    for field in ("preview", "undo"):
        following(admin, open_form(admin, f"/admin/tools/{before.pk}/{field}/", "save").send(save="1"))
    assert tool().preview == before.preview
    assert tool().undo == before.undo


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"from-order_id": "cel", "cel-order_id": "args.oder_id"}, "arguments.order_id: "),
        ({"from-order_id": "cel", "cel-order_id": "result.id"}, "“result” is unknown"),
        ({"from-order_id": "cel"}, "Write an expression"),
        ({"from-order_id": ""}, "arguments: look_up also needs “order_id”."),
        ({"show": "a\0"}, "Select a valid choice."),
        ({"more": "a..b"}, "show: Give a list"),
        ({"more": "\n".join(f"f{number}" for number in range(51))}, "Choose at most 50 fields."),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_is_not_tried(admin, changes, words):
    for button in ({"save": "1"}, TRY):
        assert words in words_of(editor(admin).send(changes | button))
    assert tool().preview == {}
    assert not ToolCall.objects.exists()


def test_a_preview_is_tried_before_saving_with_one_read_call_and_offers_its_fields(admin, site, server, service):
    site.permit("look_up", "allow", user="admin")
    service.script(json_response(ORDER_RECORD))
    reply = (form := editor(admin)).send(TRY)
    assert shown(reply) == {"Total": "120", "Refunded": "15", "Customer · Name": "Ada <b>", "Lines · 1": "Sku: MUG-1"}
    assert found(reply, "//*[@name='show']/@value") == [*ORDER_RECORD, "customer.name", "lines.sku"]
    reply = again(form, reply).send(look="1", show=["total", "customer.name"])
    assert shown(reply) == {"Total": "120", "Customer · Name": "Ada <b>"}
    assert [(each.method, each.path) for each in service.requests] == [("GET", "/orders/A7/look_up")]
    assert list(ToolCall.objects.values_list("name", "user__username")) == [("look_up", "admin")]
    assert tool().preview == {}
    following(admin, again(form, reply).send(save="1"))
    assert tool().preview["show"] == ["total", "customer.name"]


def test_a_try_obeys_the_administrators_own_permissions(admin, site, server, service):
    assert "No permission gives this user the tool." in words_of(editor(admin).send(TRY))
    site.permit("look_up", "ask", user="admin")
    reply = (form := editor(admin)).send(TRY)
    assert "The call waits for approval." in words_of(reply)
    assert service.requests == []
    service.script(json_response({"total": 5}))
    call = ToolCall.objects.get(status="pending")
    assert site.client("admin").decide({"id": call.id}).is_success
    until(lambda: ToolCall.objects.filter(status="succeeded").exists())
    reply = again(form, reply).send(look="1")
    assert shown(reply) == {"Total": "5"}
    assert "A real preview never asks" in words_of(reply)


def test_a_try_that_fails_or_lacks_the_fields_or_an_example_says_so(admin, site, server, service):
    site.permit("look_up", "allow", user="admin")
    service.script(json_response({}, 404), json_response({"total": 5}))
    assert "A card would say that it has no preview." in words_of(editor(admin).send(TRY))
    assert "none of the fields to show: sum" in words_of(editor(admin).send(TRY, more="sum"))
    assert "Its argument “order_id” could not be made" in words_of(editor(admin).send({"try": "1"}))
    assert len(service.requests) == 2


def test_a_tool_that_has_come_to_change_data_is_not_run_as_a_preview(admin, site):
    site.permit("void", "allow", user="admin")
    call = try_tool(User.objects.get(username="admin"), "void", '{"refund_id": "R1"}', must_only_read=True)
    assert call.status == "blocked"


def test_someone_elses_call_is_neither_an_example_nor_shown_as_a_try(admin, site, clerk, model, service):
    service.script(json_response({"id": "clerks-refund"}), json_response({"total": "clerks-total"}))
    model.script(calls(("refund", REFUND)), answer())
    clerk.ask().approve().rest()
    theirs = try_tool(User.objects.get(username="clerk"), "look_up", '{"order_id": "A1"}')
    until(lambda: ToolCall.objects.filter(pk=theirs.pk, status="succeeded").exists())
    assert editor(admin, "undo", "void").values["result"] == [""]
    assert "clerks-total" not in editor(admin).send(look="1", call=str(theirs.pk)).text


def test_an_undo_is_tried_on_ones_own_latest_call_and_runs_nothing(admin, site, server, model, service):
    site.permit("refund", "allow", user="admin")
    service.script(json_response({"id": "R-9", "extra": {"line-id": 4}}))
    model.script(calls(("refund", REFUND)), answer())
    chat = site.client("admin").ask()
    form = editor(admin, "undo", "void")
    assert 'result.extra["line-id"]' in form.element.xpath(".//*[@name='from-refund_id']//option/@value")
    assert shown(form.send({"try": "1", "from-refund_id": "result.id"})) == {"Amount": "20", "Refund id": "R-9"}
    invalid = form.send({"try": "1", "from-refund_id": 'result.extra["line-id"]'})
    assert "That call would be invalid." in words_of(invalid)
    assert len(service.requests) == 1
    assert ToolCall.objects.count() == 1
    chat.client.request("DELETE", chat.path)
    assert editor(admin, "undo", "void").values["result"] == [""]


def test_a_typed_result_has_its_fields_listed(admin):
    form = editor(admin, "undo", "void")
    form = again(form, form.send(look="1", result='{"refund": {"id": "R-1"}}'))
    following(admin, form.send({"save": "1", "from-refund_id": "result.refund.id", "from-amount": ""}))
    assert tool().undo == {"tool": "void", "arguments": {"refund_id": "result.refund.id"}}


def test_odd_keys_are_offered_only_as_they_can_be_named():
    assert expressions_in([{"in": 1}]) == ["result[0]", 'result[0]["in"]']
    assert expressions_in("plain text") == ["result"]
    assert list(showable_in([{"a.b": 1, "": 2, "c d": 3}])) == ["c d"]


def test_a_stale_page_neither_replaces_nor_removes_what_it_has_not_shown(admin, site):
    site.apply(LINKS)
    form, removal = editor(admin), open_form(admin, f"/admin/tools/{tool().pk}/preview/", "remove")
    site.apply(LINKS.replace('"refunded"', '"theirs"'))
    reply = form.send(save="1", more="mine")
    assert "someone has changed this after you opened it" in words_of(reply)
    assert "It shows: total, theirs" in words_of(reply)
    assert "It has changed again." in following(admin, removal.send(remove="1"))
    assert tool().preview["show"] == ["total", "theirs"]
    following(admin, again(form, reply).send(save="1"))
    assert tool().preview["show"] == ["total", "refunded", "mine"]


def test_removing_a_preview_names_the_rules_that_read_it_before_and_after(admin, site):
    site.apply(LINKS)
    site.rule("args.amount > preview.total")
    page = f"/admin/tools/{tool().pk}/preview/"
    assert "The rule “large” reads it." in words_of(admin.get(page))
    assert "large: This rule no longer fits" in following(admin, open_form(admin, page, "remove").send(remove="1"))
    assert tool().preview == {}
    assert tool().undo["tool"] == "void"


def test_the_users_who_would_lack_a_preview_or_an_undo_are_named(admin, site):
    site.apply(LINKS)
    page = f"/admin/tools/{tool().pk}/"
    assert "Users who may run" not in words_of(admin.get(page))
    site.permit("look_up", "ask", user="clerk")
    site.permit("void", "deny", user="colleague")
    assert "not look_up unasked, get no preview: 1 of 2 (clerk)." in words_of(admin.get(page))
    assert "not void, cannot undo their calls: 1 of 2 (colleague)." in words_of(admin.get(page))
    assert "2 of 2 (clerk, colleague)" in words_of(admin.get(f"{page}preview/?tool={tool('current_time').pk}"))


def tool_form(admin, name="refund"):
    return open_form(admin, f"/admin/catalog/tool/{tool(name).pk}/change/", "title")


def test_the_tools_form_takes_a_summary_and_a_limit_and_keeps_the_links(admin, site):
    site.apply(LINKS)
    assert "The tool has no argument “sum”." in words_of(tool_form(admin).send(summary="Refund {sum}"))
    following(admin, tool_form(admin).send(summary="Refund {amount}", max_parallel=2))
    assert tool().summary == "Refund {amount}"
    assert tool().max_parallel == 2
    assert tool().preview["tool"] == "look_up"


def test_the_tools_form_refuses_to_break_a_link_but_is_not_held_up_by_a_broken_one(admin, site):
    site.apply(LINKS)
    reply = tool_form(admin).send(parameters=json.dumps(takes("order")), url=f"{site.service.url}/{{order}}")
    assert "This would break the tool's preview. Change or remove that first. arguments.order_id: " in words_of(reply)
    assert tool().schema == ORDER
    tool("look_up").delete()
    following(admin, tool_form(admin).send({"permission_set-0-level": "deny"}))
    assert tool().permission_set.get().level == "deny"


def test_links_follow_a_rename_also_of_their_own_tool(admin, site):
    site.apply(LINKS.replace('"void", arguments = { refund_id', '"refund", arguments = { amount = "1", order_id'))
    following(admin, tool_form(admin, "look_up").send(name="find"))
    following(admin, tool_form(admin).send(name="pay_back"))
    assert tool("pay_back").preview["tool"] == "find"
    assert tool("pay_back").undo["tool"] == "pay_back"


def test_deleting_a_tool_or_its_toolset_first_names_the_links_to_it(admin, site):
    site.python_tools('@tool\ndef ping() -> str:\n    "Ping."')
    site.apply(LINKS + '[tools.void]\nundo = { tool = "py_ping" }')
    assert "look_up is the preview of refund." in words_of(
        admin.get(f"/admin/catalog/tool/{tool('look_up').pk}/delete/")
    )
    page = admin.get(f"/admin/catalog/toolset/{tool('py_ping').toolset_id}/delete/")
    assert "py_ping is the undo of void." in words_of(page)
    for names, is_named in ((["void"], True), (["void", "refund"], False)):
        chosen = {"action": "delete_selected", "_selected_action": [tool(name).pk for name in names]}
        assert ("void is the undo of refund." in words_of(admin.post("/admin/catalog/tool/", chosen))) == is_named
