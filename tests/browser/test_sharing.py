"""One person shares a conversation, and another follows it."""

from playwright.sync_api import expect

from tests.support.browsing import button
from tests.support.site import REFUND
from tests.support.streams import answer, calls

CONTROLS = "main :is(button, input, textarea, select):visible"
NAMES = "(all) => all.map((each) => each.ariaLabel ?? each.textContent)"


def test_a_colleague_follows_a_shared_conversation_until_it_is_revoked(open_page, server, site, clerk, model, check):
    site.rule("args.amount > 500")
    site.tool("void")
    orders = [("refund", {"order_id": f"B{number}", "amount": 600}) for number in (1, 2)]
    model.script(answer("A zebra"), answer("A horse"), calls(("void", REFUND), *orders))
    chat = clerk.ask("Which parcels were lost?").post("regenerate").rest()
    owner, reader = open_page(server.url, "clerk"), open_page(server.url, "colleague", timezone_id="Asia/Tokyo")
    owner.goto(f"/c/{chat.id}")
    reader.goto("/")
    button(reader, "Shared with you").click()
    expect(reader.get_by_text("Nothing is shared with you.")).to_be_visible()

    button(owner, "Share…").click()
    dialog = owner.get_by_role("dialog")
    expect(dialog).to_contain_text("Its tool results and files go with it")
    expect(dialog).to_contain_text(f"{server.url}/c/{chat.id}")
    expect(dialog.locator("datalist option")).to_have_attribute("value", "colleague")
    dialog.get_by_label("Name", exact=True).fill("coleague")
    owner.keyboard.press("Enter")
    expect(dialog.get_by_role("alert")).to_have_text("No active user has the username “coleague”.")
    for kind, name in (("user", "colleague"), ("group", "finance")):
        dialog.get_by_label("Share with").select_option(kind)
        dialog.get_by_label("Name", exact=True).fill(name)
        owner.keyboard.press("Enter")
        expect(dialog.get_by_role("status")).to_have_text(f"Shared with {name}.")
    expect(owner.locator(".heading .sharing")).to_have_text("Shared")
    check(owner, "share-dialog")

    reader.get_by_role("link", name="Which parcels were lost? clerk").click()
    expect(reader.get_by_text("clerk has shared this with you.")).to_be_visible()
    before = chat.snapshot()
    button(reader, "Previous version").click()
    expect(reader.locator(".prose")).to_have_text(["A zebra"])
    expect(button(reader, "Go on from this branch")).to_be_hidden()
    assert chat.snapshot() == before
    button(reader, "Back to the current branch").click()
    expect(reader.locator(".prose")).to_have_text(["A horse"])

    chat.send("Refund them").rest().approve(1)
    clerk.ok("POST", f"/tool-calls/{chat.calls[1]['id']}/comments", {"text": "It never came."})
    expect(reader.get_by_text("It never came.")).to_be_visible()
    expect(reader.locator(".effect")).to_have_text(["Waiting for clerk to decide"] * 2)
    names = {name for name in reader.locator(CONTROLS).evaluate_all(NAMES) if not name.startswith("Details of")}
    assert names == {"Copy message", "Copy reply", "Previous version", "Next version"}
    state = reader.locator('batch-row[data-status="pending"] .state')
    expect(state).to_have_text("with its user")
    assert state.evaluate("(each) => each.scrollWidth <= each.clientWidth")
    check(reader, "shared-conversation")

    dialog.get_by_role("listitem").filter(has_text="colleague").get_by_role("button", name="Revoke").click()
    expect(reader.get_by_text("The conversation is no longer shared with you.")).to_be_visible()
    expect(reader.get_by_text("Which parcels were lost?")).to_have_count(0)
    expect(reader.get_by_label("Message", exact=True)).to_be_editable()
