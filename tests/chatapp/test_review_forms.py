"""A reviewer's forms act on what was seen, say what they did, and keep what was typed."""

import pytest

from chatapp.calls.models import ToolCall
from chatapp.conversations.models import Conversation
from tests.support.pages import visitor
from tests.support.reviewing import alert, find, leave_unknown, press, status, texts
from tests.support.streams import answer


@pytest.fixture
def unknown(clerk, site):
    site.apply("[users.colleague]\nreviewer = true")
    return leave_unknown(clerk, site)


def finding():
    return ToolCall.objects.values_list("settlement", "settlement_note").get()


@pytest.mark.parametrize("path", ["/review/attention", "/review/{}"])
def test_the_second_to_settle_is_refused_shown_the_first_finding_and_can_then_correct_it(unknown, path):
    first, second = visitor("reviewer"), visitor("colleague")
    pages = [each.get(path.format(unknown.id)) for each in (first, second)]
    press(first, pages[0], "It was done", text="In the books")
    refused = press(second, pages[1], "It was not done", text="Not at the bank")
    assert finding() == ("done", "In the books")
    assert refused.status_code == 409
    assert "reviewer has meanwhile found that this call was done: “In the books”" in alert(refused)
    assert "settled as not done" in status(press(second, refused, "It was not done"))
    assert finding() == ("not_done", "Not at the bank")


def test_a_finding_that_one_has_seen_can_be_corrected_in_its_transcript(unknown):
    reviewer = visitor("reviewer")
    page = press(reviewer, reviewer.get(f"/review/{unknown.id}"), "It was done", text="In the books")
    press(reviewer, page, "It was done", text="In the books, twice")
    press(reviewer, page, "It was not done", text="From the earlier page")
    assert finding() == ("done", "In the books, twice")


def test_a_program_may_say_which_finding_it_saw(unknown, site):
    reviewer, path = site.client("reviewer"), f"/review/tool-calls/{unknown.calls[0]['id']}/settlement"
    reviewer.ok("POST", path, {"settlement": "done", "note": "First", "seen": ""})
    refused = reviewer.request("POST", path, {"settlement": "not_done", "note": "Second", "seen": ""})
    assert refused.status_code == 409
    assert "“First”" in refused.json()["detail"]
    [row] = reviewer.ok("GET", "/review/tool-calls")["items"]
    reviewer.ok("POST", path, {"settlement": "not_done", "note": "Second", "seen": row["settlement_digest"]})
    reviewer.ok("POST", path, {"settlement": "done", "note": "Whatever is there"})
    assert finding() == ("done", "Whatever is there")


def test_each_action_says_that_it_took_effect(unknown):
    reviewer = visitor("reviewer")
    page = reviewer.get(f"/review/{unknown.id}")
    for label, words in [
        ("Flag", "The conversation is flagged."),
        ("Remove the flag", "The flag is removed."),
        ("Mark as reviewed", "The conversation is marked as reviewed."),
        ("Mark as not reviewed", "The conversation is marked as not reviewed."),
        ("Save", "Your note is saved."),
        ("Put on hold", "The conversation is on hold."),
        ("It was done", "The call is settled as done."),
    ]:
        assert status(page := press(reviewer, page, label, text="Because")).startswith(words)
    page = press(reviewer, reviewer.get("/review/holds"), "Put on hold", user="CLERK", text="An inquiry")
    assert status(page) == "All data of clerk is on hold."


@pytest.mark.parametrize("label", ["Save", "Put on hold", "It was done"])
def test_a_text_that_is_too_long_comes_back_in_its_form(unknown, label):
    reviewer, long = visitor("reviewer"), "<word> " * 800
    page = reviewer.get(f"/review/{unknown.id}")
    assert find(page, "//*[@name='text'][@maxlength]") == []  # which would cut a pasted text without a word
    refused = press(reviewer, page, label, text=long)
    assert "at most 5000 characters" in alert(refused)
    assert find(refused, "//*[@name='text']")[0].value == long
    assert status(press(reviewer, refused, label, text="Shorter"))


@pytest.mark.parametrize(("path", "label"), [("/review/attention", "It was done"), ("/review/{}", "Save")])
def test_what_was_typed_is_shown_if_its_conversation_has_gone(unknown, path, label):
    reviewer = visitor("reviewer")
    page = reviewer.get(path.format(unknown.id))
    Conversation.objects.all().delete()
    refused = press(reviewer, page, label, text="An hour of work")
    assert refused.status_code == 404
    assert "An hour of work" in refused.text


def test_a_thumb_down_ends_being_reviewed(clerk, site, model):
    model.script(answer())
    chat, reviewer = clerk.ask(), site.client("reviewer")
    reviewer.ok("POST", f"/review{chat.path}/mark", {"reviewed": True})
    assert reviewer.ok("GET", "/review/conversations")["items"][0]["reviewed"]
    clerk.ok("POST", f"/messages/{chat.last['id']}/feedback", {"rating": -1})
    assert not reviewer.ok("GET", "/review/conversations")["items"][0]["reviewed"]
    assert reviewer.ok("GET", "/review/conversations?flag=reviewed")["items"] == []
    assert len(reviewer.ok("GET", "/review/conversations?feedback=down&flag=unreviewed")["items"]) == 1


def test_a_level_is_in_the_readers_language(unknown):
    reviewer, portuguese = visitor("reviewer"), {"Accept-Language": "pt-BR"}
    assert texts(reviewer.get("/review/tool-calls", headers=portuguese), "//*[@class='level ask']") == ["perguntar"]
    facts = texts(reviewer.get(f"/review/{unknown.id}", headers=portuguese), "//dl[contains(@class, 'facts')]")[0]
    assert "perguntar ·" in facts
