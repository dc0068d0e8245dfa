"""How a text is cut into pages and passages, and which of those a query finds."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp.documents import cutting
from chatapp.documents.indexing.pages import index_pages
from chatapp.documents.models import Collection, State
from chatapp.documents.search.hits import Place, fused, search

PAGES = [
    "Expenses are reimbursed when the receipts have been approved.",
    "As devoluções são aprovadas pelo gerente, e os itens não são reembolsáveis.",
    "员工每年有十五天带薪年休假\uff0c退款需要经理批准。",
    "Ask IT for a laptop. Order A4711-B is late.",
    "It is what it is, and the rest is silence.",
]


def indexed(pages, name="a.txt"):
    collection = Collection.objects.create()
    document = collection.documents.create(name=name, state=State.WAITING)
    list(index_pages(document, pages))
    return lambda query: [hit.page for hit in search(collection.pk, collection.documents.all(), query)]


def test_a_query_finds_other_forms_of_its_words_in_each_language(site):
    find = indexed(PAGES)
    best = {
        "How do I reimburse an expense?": 1,
        "receipt approval": 1,
        "Quem aprova a devolução?": 2,
        "devolucao": 2,
        "item reembolsavel": 2,
        "退款要谁批准\uff1f": 3,
        "年假": 3,
        "薪": 3,
        "a4711": 4,
        "what is it": 5,
    }
    assert {query: find(query)[0] for query in best} == best
    assert find("Where is the laptop?") == [4]
    assert 5 in find("IT laptop")


@pytest.mark.parametrize(
    "query", ['"', "' OR 1=1 --", "zz* NEAR(yy xx) & !ww:*", "§ 1§laptops§7x", "%s \\", "ß" * 1000]
)
def test_a_query_is_only_words(site, query):
    assert indexed(PAGES[:3])(query) == []


def test_rare_and_repeated_words_and_short_passages_rank_first(site):
    filler = " Nothing more to say." * 40
    pages = ["parcel" + filler, "parcel parcel parcel" + filler, "customs" + filler, "parcel", *["parcel" + filler] * 5]
    find = indexed(pages)
    assert find("parcel customs")[0] == 3
    assert set(find("parcel")[:2]) == {2, 4}


def test_a_collection_neither_finds_nor_counts_the_words_of_another(site):
    find = indexed(["alpha", "beta"], name="travel/policy.pdf")
    indexed(["alpha gamma"] * 20)
    assert (find("alpha beta"), find("gamma")) == ([1, 2], [])
    assert (find("travel"), find("pdf")) == ([1, 2], [])


def test_fusion_prefers_what_both_rankings_have():
    first, both, other = (Place(1, page, 1) for page in range(3))
    assert fused([[first, both], [other, both]]) == [both, first, other]


@given(st.text(st.sampled_from("ab \n.。好é😀"), max_size=400), st.integers(16, 100))
def test_cuts_cover_the_text_within_their_size(text, most):
    pieces = [text[start:end] for start, end in cutting.cut(text, most)]
    assert "".join(pieces) == text
    assert all(0 < len(piece.encode()) <= most for piece in pieces) or not text


def test_pages_keep_the_numbers_of_the_original_and_cuts_fall_between_sentences():
    assert cutting.pages_of("one\f\fthree") == ["one", "", "three"]
    text = "This is one of many sentences. " * 2000
    for pages in (cutting.pages_of(text), cutting.pages_of(f"{text}\fLast. ")):
        assert all(page.endswith(". ") and len(page) <= cutting.PAGE_BYTES for page in pages)
    assert len(cutting.pages_of("\f" * 10**6)) < 200
