"""Search in documents: how well it ranks the Cranfield collection, and how fast it is on 10,000 pages.

Give a folder with that collection's three files in TREC format, and `quality` or `speed`. For `quality`, a base URL
and a model's name after that add embeddings.
"""

import math
import random
import re
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from benchmarks.installation import installation

# isort: split
from asgiref.sync import async_to_sync
from django.db import connection
from django.db.models import Sum

from agents.providers.embeddings import embed
from agents.providers.models import Model
from chatapp.audit.versions import current_config
from chatapp.catalog import models as catalog
from chatapp.catalog.models import Tool, Toolset
from chatapp.documents.indexing import embedding
from chatapp.documents.models import Collection, Document, State, VectorBlock
from chatapp.documents.search.hits import QueryVector, search
from chatapp.documents.tools import ToolsetTool
from tests.support.documents import pdf
from tests.support.indexing import embedding_model
from tests.support.site import Site

FILES, PAGES_EACH, SENTENCES_A_PAGE = 50, 200, 20
DIMENSIONS = 384
STEPS = 4


def texts(file: Path, tag: str) -> list[str]:
    return [" ".join(text.split()) for text in re.findall(f"<{tag}>(.*?)</{tag}>", file.read_text(), re.S)]


def name_folder(site: Site, files: dict[str, bytes], more: str = "") -> Collection:
    (folder := site.folder / "handbook").mkdir()
    for name, data in files.items():
        (folder / name).write_bytes(data)
    site.apply(f'[toolsets.handbook]\ndocuments = "handbook"\n{more}')
    return Collection.objects.get()


def ndcg(pages: list[int], relevant: set[int]) -> float:
    """At 10, with a gain of 1 for each relevant abstract."""
    discounts = [1 / math.log2(position + 2) for position in range(10)]
    gained = sum(discount for discount, page in zip(discounts, pages, strict=False) if page in relevant)
    return gained / sum(discounts[: len(relevant)])


def quality(site: Site, data: Path, url: str = "", name: str = "") -> None:
    """Each abstract is a page of one PDF. The judgements number the queries by their position."""
    relevant, queries = defaultdict[int, set[int]](set), texts(data / "cran.qry.xml", "title")
    for query, _round, abstract, grade in map(str.split, (data / "cranqrel.trec.txt").read_text().splitlines()):
        if int(grade) > 0:
            relevant[int(query)].add(int(abstract))
    more = url and f'embedding_model = "{name}"\n{embedding_model(url, name)}'
    collection = name_folder(site, {"cranfield.pdf": pdf(*texts(data / "cran.all.1400.xml", "text"))}, more)
    model = embedding.embedding_model(current_config(), Toolset.objects.get(name="handbook"))
    ready = Document.objects.filter(state=State.READY)
    while not ready.exists() or (model and embedding.unembedded(ready, model)):
        time.sleep(0.5)

    def score(with_model: Model | None) -> float:
        scores = []
        for number, query in enumerate(queries, 1):
            reply = with_model and async_to_sync(embed)(with_model, [query], seconds=60)
            vector = with_model and QueryVector(with_model.issuer, reply.vectors[0])
            hits = search(collection.pk, collection.documents.all(), query, vector, limit=30)
            scores.append(ndcg(list(dict.fromkeys(hit.page for hit in hits)), relevant[number]))
        return statistics.mean(scores)

    print(f"{connection.vendor}, nDCG@10 of {len(queries)} queries by words alone: {score(None):.3f}", flush=True)
    if model:
        print(f"With {name}: {score(model):.3f}")


def speed(site: Site, data: Path) -> None:
    """The pages are random sentences of the abstracts, so that each query's words are on thousands of them."""
    chance, sentences = random.Random(1), " ".join(texts(data / "cran.all.1400.xml", "text")).split(" . ")  # noqa: S311
    pages = ([". ".join(chance.sample(sentences, SENTENCES_A_PAGE)) for _ in range(PAGES_EACH)] for _ in range(FILES))
    files = {f"{number}.pdf": pdf(*each) for number, each in enumerate(pages)}
    clerk = site.client("clerk")
    chat = clerk.chat()

    def write() -> None:
        chat.choose(title=str(chance.random()))

    report("A write through the API, at rest", [timed(write) for _ in range(100)])
    collection, waits, begun = name_folder(site, files), [], time.monotonic()
    for goal in range(FILES * PAGES_EACH // STEPS, FILES * PAGES_EACH + 1, FILES * PAGES_EACH // STEPS):
        while Document.objects.aggregate(done=Sum("pages_indexed", default=0))["done"] < goal:
            waits.append(timed(write))
            time.sleep(0.2)
        print(f"{connection.vendor}, {goal} pages indexed after {time.monotonic() - begun:.1f} s", flush=True)
    report("A write through the API, meanwhile", waits)
    while Document.objects.exclude(state=State.READY):
        time.sleep(0.1)

    tool, queries = ToolsetTool(Tool.objects.get(name="handbook_search")), texts(data / "cran.qry.xml", "title")
    print(f"Passages: {collection.documents.aggregate(count=Sum('passage_count'))['count']}")
    report("A search by words", [timed(tool.search, query, None) for query in queries])
    report("The same in one document", [timed(tool.search, query, "7.pdf") for query in queries])
    model, vector = add_random_vectors(chance), [chance.gauss() for _ in range(DIMENSIONS)]
    print(
        f"The first search with vectors, which loads them: {timed(tool.search, queries[0], None, model, vector):.0f} ms"
    )
    report("A search by words and vectors", [timed(tool.search, query, None, model, vector) for query in queries])


def add_random_vectors(chance: random.Random) -> Model:
    """What they hold makes no difference to the time."""
    model = catalog.Model.objects.get().ready()
    for document in Document.objects.all():
        ids = list(document.passages.values_list("pk", flat=True))
        blocks = (ids[at : at + embedding.PASSAGES_AT_ONCE] for at in range(0, len(ids), embedding.PASSAGES_AT_ONCE))
        VectorBlock.objects.bulk_create(
            VectorBlock(document=document, passage_ids=each, data=chance.randbytes(DIMENSIONS * len(each)))
            for each in blocks
        )
    Document.objects.update(embedded_by=model.issuer)
    return model


def timed(work: Callable[..., object], *arguments: object) -> float:
    begun = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - begun) * 1000


def report(what: str, times: list[float]) -> None:
    high = statistics.quantiles(times, n=20)[-1]
    print(f"{what}: median {statistics.median(times):.0f} ms, 95% {high:.0f} ms, most {max(times):.0f} ms", flush=True)


if __name__ == "__main__":
    with installation() as running:
        {"quality": quality, "speed": speed}[sys.argv[2]](running, Path(sys.argv[1]), *sys.argv[3:])
