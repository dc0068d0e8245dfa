"""Toolsets of documents: from a folder or uploads, through search and reading, to the page that a citation opens."""

import io
import os
import re
import tomllib
from decimal import Decimal
from itertools import islice

import pytest
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from django.db.models import Sum
from django.utils import timezone
from PIL import Image
from pypdf import PdfWriter

from chatapp.audit.models import Entry
from chatapp.catalog.models import Tool, Toolset
from chatapp.documents import originals
from chatapp.documents.indexing import pages, schedule
from chatapp.documents.models import Collection, Document, Page, Part, Passage, State
from chatapp.documents.search.hits import search
from chatapp.permissions.models import Spending
from chatapp.rendering.markdown import render
from chatapp.turns.workspace import BranchOfCall
from tests.support.client import HTTP
from tests.support.documents import pdf, png, written
from tests.support.indexing import Embedder, embedding_model, handbook, index, places, use
from tests.support.pages import session_of, visitor
from tests.support.peers import json_response
from tests.support.server import until

POLICY = pdf("Welcome to the company.", "Refunds are paid within 14 days.", "Laptops are replaced after three years.")
LEAVE = "Everyone has 25 days of holiday a year."


def found(query):
    collection = Collection.objects.get(toolset__name="handbook")
    return [(hit.document.name, hit.page) for hit in search(collection.pk, collection.documents.all(), query)]


def admin_page():
    return f"/admin/toolsets/{Toolset.objects.get(name='handbook').pk}/documents/"


def fetch(site, username, path):
    return HTTP.get(
        site.server.url + path, headers={"Cookie": f"countersign_session={session_of(username).session_key}"}
    )


def exported():
    call_command("export", stdout=(output := io.StringIO()))
    return output.getvalue()


def test_a_search_cites_a_passage_that_opens_at_its_page(clerk, site, model):
    handbook(site, {"policy.pdf": POLICY, "hr/leave.md": LEAVE + " <b>Ask</b> first."})
    told = use(chat := clerk.chat(), model, "handbook_search", query="When is a refund paid?")
    assert places(told) == [("policy.pdf", 2)]
    link = told["passages"][0]["link"]
    assert [source["url"] for source in chat.calls[0]["sources"]] == [link]
    assert f'href="{link}"' in render(f"[source]({link})")
    page = fetch(site, "clerk", link).text
    assert re.search("<mark[^>]*>[^<]*Refunds are paid within 14 days.", page)
    assert "Page 2 of 3" in page
    original = re.search(r'href="([^"]*/original)"', page)[1]
    assert fetch(site, "clerk", original).content == POLICY
    assert fetch(site, "clerk", original + "?open").headers["Content-Type"] == "application/pdf"

    read = use(chat, model, "handbook_read", document="hr/leave.md", page=1)
    assert LEAVE in read["text"]
    assert "&lt;b&gt;Ask" in fetch(site, "clerk", read["link"]).text
    as_page = fetch(site, "clerk", re.sub(r"\.\w+/1/0", "/original?open", read["link"]))
    assert as_page.headers["Content-Disposition"].startswith("attachment")
    assert "Its last is 3" in use(chat, model, "handbook_read", document="policy.pdf", page=4)["message"]
    assert "hr/leave.md" in use(chat, model, "handbook_read", document="leave.md")["detail"]
    assert places(use(chat, model, "handbook_search", query="days", document="hr/leave.md")) == [("hr/leave.md", 1)]

    statuses = {name: fetch(site, name, link).status_code for name in ("colleague", "signer", "admin", "reviewer")}
    assert statuses == {"colleague": 200, "signer": 404, "admin": 404, "reviewer": 200}
    assert fetch(site, "signer", original).status_code == 404
    assert list(Entry.objects.filter(action="review.read_document").values_list("actor", flat=True)) == ["reviewer"]

    site.rule('args.document == "hr/leave.md" || args.document == "policy.pdf"', "deny", tool="handbook_read")
    assert fetch(site, "clerk", link).status_code == 200  # which their own search has given them
    unseen = [("clerk", link.replace("/2/1", "/3/1")), ("clerk", original), ("colleague", link)]
    assert [fetch(site, *each).status_code for each in unseen] == [404] * 3


def test_only_a_citation_is_kept_as_a_link_without_a_host():
    for path in ("/admin/", "//example.com/documents/1/a.b/1/1", "/documents/../admin/", "/documents/1/a.b/1/1?x=y"):
        assert "href" not in render(f"[text]({path})")


def test_changed_and_removed_documents_follow_and_their_citations_say_so(clerk, site, model):
    folder = handbook(site, {"leave.md": LEAVE})
    link = use(clerk.chat(), model, "handbook_search", query="holidays")["passages"][0]["link"]
    (folder / "leave.md").write_text("Everyone has 30 days of vacation.")
    index()
    assert (found("holiday"), found("vacation")) == ([], [("leave.md", 1)])
    changed = visitor("clerk").get(link).text
    assert "has changed since it was cited" in changed
    assert "30 days" in changed
    assert "<mark" not in changed

    folder.rename(away := site.folder / "away")
    index()
    assert found("vacation") == [("leave.md", 1)]
    assert "The folder could not be read" in visitor("admin").get(admin_page()).text

    away.rename(folder).joinpath("leave.md").unlink()
    index()
    assert found("vacation") == []
    assert "has been removed since it was cited" in (gone := visitor("clerk").get(link)).text
    assert gone.status_code == 410
    assert [model.objects.count() for model in (Document, Part, Page, Passage)] == [0] * 4


def test_what_cannot_be_read_is_listed_with_its_reason(site):
    folder = handbook(site, {"photo.png": png(), "broken.pdf": POLICY[:200], ".hidden": "Hidden", "a.txt": "Fine"})
    (site.folder / "outside.txt").write_text("Outside")
    (folder / "link.txt").symlink_to(site.folder / "outside.txt")
    os.mkfifo(folder / "pipe")
    with (folder / "huge.txt").open("wb") as huge:
        huge.truncate(2**28)
    index()
    page = visitor("admin").get(admin_page()).text
    assert "Ready: 1. Waiting: 0. Could not be read: 5." in page
    for reason in ("no text to search", "damaged", "outside the folder", "neither an ordinary file", "larger than"):
        assert reason in page
    assert found("hidden outside") == []


def test_a_scanned_page_is_listed_as_not_searched(site):
    Image.new("RGB", (600, 800), "grey").save(scan := io.BytesIO(), "PDF")
    (writer := PdfWriter(io.BytesIO(POLICY))).append(scan)
    handbook(site, {"policy.pdf": written(writer.write)})
    assert "whose content is not searched: 1." in visitor("admin").get(admin_page()).text


def test_the_data_folder_is_never_indexed(site):
    site.apply(f'[toolsets.handbook]\ndocuments = "{settings.DATA_DIR}"')
    index()
    assert Collection.objects.get().scanned_at
    assert not Document.objects.exists()


def test_indexing_that_was_cut_off_is_resumed_and_indexes_no_page_twice(node, site):
    site.apply("[toolsets.handbook]\ndocuments = true")
    texts = [f"Clause number{number} of many." for number in range(100)]
    document = originals.store(Collection.objects.get(), "terms.pdf", pdf(*texts))
    assert schedule.claim() == document.collection_id
    first, second = pages.index_pages(document, texts), pages.index_pages(document, texts)
    assert [*islice(first, 1), *islice(second, 1), *islice(first, 1)] == [0.2, 0.4, 0.6]
    assert found("number7") == []

    schedule.working.clear()  # its node has gone
    assert schedule.claim() is None
    Collection.objects.update(lease_until=timezone.now())
    schedule.work_on(schedule.claim())
    assert Passage.objects.count() == Document.objects.get(state=State.READY).passage_count == 100
    assert found("number7 number99") == [("terms.pdf", 8), ("terms.pdf", 100)]
    assert schedule.claim() is None


def test_indexing_starts_afresh_if_the_file_now_reads_as_other_pages(node, site):
    site.apply("[toolsets.handbook]\ndocuments = true")
    next(pages.index_pages(originals.store(Collection.objects.get(), "policy.pdf", POLICY), ["Earlier"] * 50))
    index()
    assert (found("earlier"), found("refund")) == ([], [("policy.pdf", 2)])


def test_uploads_are_indexed_by_the_server_replaced_and_removed(server, site):
    admin = visitor("admin")
    admin.post("/admin/catalog/toolset/add/?kind=documents", {"name": "handbook", "documents": "/etc"})
    assert tomllib.loads(exported())["toolsets"]["handbook"]["documents"] is True
    admin.post(admin_page(), {"files": [SimpleUploadedFile("leave.md", LEAVE.encode())]})
    until(lambda: found("holiday"))
    first = Document.objects.get().pk
    admin.post(admin_page(), {"files": [SimpleUploadedFile("leave.md", b"No vacation.")]})
    index()
    assert "already been replaced" in admin.post(admin_page(), {"remove": first}, follow=True).text
    assert (found("holiday"), found("vacation")) == ([], [("leave.md", 1)])
    admin.post(admin_page(), {"remove": Document.objects.get(state=State.READY).pk})
    assert found("vacation") == []
    actions = Entry.objects.filter(action__startswith="document.", actor="admin").order_by("number")
    assert [entry.action for entry in actions] == ["document.uploaded", "document.uploaded", "document.removed"]


def test_a_folder_is_applied_exported_and_pruned(site):
    with pytest.raises(CommandError, match="There is no folder"):
        site.apply('[toolsets.handbook]\ndocuments = "nowhere"')
    folder = handbook(site, {"leave.md": LEAVE})
    text = exported()
    assert tomllib.loads(text)["toolsets"]["handbook"]["documents"] == str(folder)
    site.apply(text, "--check", "--prune")
    assert all(tool.only_reads for tool in Tool.objects.filter(toolset__name="handbook"))
    visitor("admin").post(admin_page(), {"files": [SimpleUploadedFile("extra.md", b"Extra")]})
    assert Document.objects.count() == 1

    site.apply("", "--prune", "--allow-empty")
    index()
    assert [model.objects.count() for model in (Collection, Document, Passage)] == [0] * 3


def test_embeddings_find_other_words_are_paid_for_and_may_fail(clerk, site, model):
    with Embedder() as embedder:
        more = f'embedding_model = "embedder"\n{embedding_model(embedder.url)}'
        handbook(site, {"policy.pdf": POLICY, "hr.md": LEAVE}, more)
        assert [each["name"] for each in clerk.ok("GET", "/choices")["models"]] == ["glm-5.3"]
        assert found("vacation") == []
        chat = clerk.chat()
        assert places(use(chat, model, "handbook_search", query="vacation"))[0] == ("hr.md", 1)
        *indexing, query = (len(seen.body["input"]) for seen in embedder.requests)
        assert Spending.objects.filter(user=None, group=None).aggregate(Sum("tokens"))["tokens__sum"] == 1000 * sum(
            indexing
        )
        assert Collection.objects.get().embedding_cost == Decimal("0.001") * sum(indexing)
        assert Spending.objects.get(user__username="clerk").tokens == 1000 * query + 2 * 160

        for failure in (
            json_response({"error": {"message": "Down."}}, 503),
            json_response({"data": [{"embedding": []}]}),
        ):
            embedder.script(failure)
            told = use(chat, model, "handbook_search", query="holiday")
            assert places(told) == [("hr.md", 1)]
            assert "by words alone" in told["notes"][0]
            assert chat.calls[-1]["notice"] == "This search went by words alone, because the embedding model failed."
        assert chat.calls[0]["notice"] is None
        use(chat, model, "handbook_read", document="hr.md")
        assert BranchOfCall(chat.calls[-1]["id"]).result_at(-1).notice  # code may read it, since it is whole


def test_a_document_that_the_embedding_model_refuses_holds_up_no_other(node, site):
    with Embedder() as embedder:
        embedder.script(json_response({"error": {"message": "Input is too long."}}, 400))
        more = f'embedding_model = "embedder"\n{embedding_model(embedder.url)}'
        handbook(site, {"a.md": LEAVE, "b.md": LEAVE}, more)
    assert dict(Document.objects.values_list("name", "embedded_count")) == {"a.md": 0, "b.md": 1}


def test_embedding_pauses_for_a_fault_or_a_budget_and_starts_afresh_for_another_model(node, site):
    with Embedder() as embedder:
        embedder.script(json_response({"error": {"message": "No such model."}}, 404))
        handbook(site, {"hr.md": LEAVE}, f'embedding_model = "embedder"\n{embedding_model(embedder.url)}')
        assert "No such model." in visitor("admin").get(admin_page()).text
        assert found("holiday") == [("hr.md", 1)]
        index()
        assert "has embedded: 1 of 1" in (page := visitor("admin").get(admin_page()).text)
        assert "has paused" not in page

        other = f'{embedding_model(embedder.url, "other")}[toolsets.handbook]\nembedding_model = "other"\n'
        site.apply(other + '[[budgets]]\nperiod = "day"\ntokens = 1000')
        index()
        assert "budget is used up" in visitor("admin").get(admin_page()).text
        site.apply('[[budgets]]\nperiod = "day"\ntokens = 5000')
        index()
        assert [seen.body["model"] for seen in embedder.requests] == ["embedder", "embedder", "other"]
        assert Document.objects.get().vector_blocks.count() == 1
