from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp.conversations.display.listing import FOUND_A_PAGE
from chatapp.conversations.words import extract, terms_of, words_of
from tests.support.peers import Response
from tests.support.seeding import seed_conversation
from tests.support.site import REFUND
from tests.support.streams import answer, calls


def search(client, words):
    return client.ok("GET", f"/conversations?q={quote(words)}")["items"]


def marked(items):
    return [[piece["text"] for piece in item["extract"] if piece["marked"]] for item in items]


def test_words_are_found_as_people_type_them(clerk, site, model):
    model.script(answer("请尽快办理退款申请。Devolução para São Paulo, Straße 7, cafe\u0301 in Łódź. order_id A-1001"))
    chat = clerk.ask("Hello")
    cases = {
        "退款": ["退款"],
        "退款申请": ["退款申请"],
        "款": ["款"],
        "DEVOLUCAO sao": ["Devolução", "São"],
        "devol": ["Devol"],
        "strasse": ["Straße"],
        "café lodz": ["cafe\u0301", "Łódź"],
        '"1001"*': ["1001"],
    }
    for words, marks in cases.items():
        assert marked(found := search(clerk, words)) == [marks]
        assert (found[0]["id"], found[0]["message"]) == (chat.id, chat.last["id"])
        assert search(site.client("colleague"), words) == []
    for words in ("退申", "paulo lisboa", "NOT OR", "'\\", "§message", "\0"):
        assert search(clerk, words) == []


def test_titles_follow_a_rename_and_deleted_conversations_are_not_found(clerk):
    chat = clerk.chat(title="Lamp").choose(title="Desk", archived=True)
    assert (search(clerk, "lamp"), [item["message"] for item in search(clerk, "desk")]) == ([], [None])
    clerk.ok("DELETE", chat.path)
    assert search(clerk, "desk") == []


def test_a_nul_in_a_result_breaks_neither_saving_nor_search(clerk, model, service):
    service.script(Response([b'{"k\\u0000": "z\\u0000b \\u00e9clair"}']))
    model.script(calls(("refund", REFUND)), answer())
    assert clerk.ask().approve().rest().statuses == ["succeeded"]
    assert marked(search(clerk, "z\0 eclair")) == [["z", "éclair"]]


def test_a_word_of_the_first_message_leads_to_it_although_the_title_has_it_too(clerk, model):
    model.script(answer())
    chat = clerk.ask("My kettle leaks")
    assert [item["message"] for item in search(clerk, "kettle")] == [chat.last["parent"]]


def test_each_match_in_a_conversation_is_listed_once_on_any_branch(clerk, site, model):
    model.script(calls(("refund", REFUND | {"order_id": "kettle"})), answer("No more."), answer("Another kettle."))
    chat = clerk.ask("My kettle leaks").approve().rest()
    question, call, _ = [message["id"] for message in chat.snapshot()["messages"]]
    reply = chat.send("Never mind", replaces=question).rest().last["id"]
    clerk.chat(title="Kettle")
    assert [item["matches"] for item in search(clerk, "kettle")] == [0, 3]
    within = f"/conversations?q=kettle&within={chat.id}"
    assert [item["message"] for item in clerk.ok("GET", within)["items"]] == [reply, call, question]
    assert site.client("colleague").request("GET", within).status_code == 404


def test_the_matches_in_a_conversation_come_in_pages(clerk):
    seed_conversation((chat := clerk.chat()).id, 2 * (FOUND_A_PAGE + 1))
    first = clerk.ok("GET", within := f"/conversations?q=number&within={chat.id}")
    second = clerk.ok("GET", f"{within}&cursor={first['next']}")
    questions = [message["id"] for message in chat.snapshot()["messages"] if message["role"] == "user"]
    assert [item["message"] for item in first["items"] + second["items"]] == questions[::-1]
    assert second["next"] is None


def test_results_come_in_pages(clerk):
    for number in range(FOUND_A_PAGE + 1):
        clerk.chat(title=f"Lamp {number}")
    first = clerk.ok("GET", "/conversations?q=lamp")
    second = clerk.ok("GET", f"/conversations?q=lamp&cursor={first['next']}")
    assert (len(first["items"]), second["items"][0]["title"], second["next"]) == (FOUND_A_PAGE, "Lamp 0", None)


@pytest.mark.parametrize("alphabet", [st.characters(codec="utf-8"), "aé退款ßﬁ ,\u0301"])
@given(data=st.data())
def test_any_part_between_spaces_is_found_and_an_extract_is_the_text_itself(alphabet, data):
    parts = data.draw(st.lists(st.text(alphabet, max_size=8), min_size=1, max_size=5))
    text, query = " ".join(parts), data.draw(st.sampled_from(parts))
    assert set(terms_of(query)) <= set(words_of(text))
    pieces = extract(text, query)
    assert "".join(piece["text"] for piece in pieces).strip("…") in " ".join(text.split())
    assert any(piece["marked"] for piece in pieces) == bool(terms_of(query))
