"""What the model is told by a search or a reading, of a toolset's documents or of attachments."""

import json
from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from agents.text import shorten
from agents.tools.base import Failed, Result, Source
from agents.wording import Phrase
from chatapp.db.threads import Pool
from chatapp.documents.links import link_to
from chatapp.documents.models import Document, Page
from chatapp.documents.search.hits import Hit

NAMES_SUGGESTED = 10
MAX_COMPARED = 500  # names; comparing one takes about 0.1 ms

threads = Pool(3)  # a search takes ten times as long as a turn's queries, which must not wait for it


def found(hits: Sequence[Hit], names: Mapping[int, str], toolset_id: int | None, notes: Sequence[str] = ()) -> Result:
    """`names` has what the model calls each document, by its id."""
    passages, sources = [], []
    for hit in hits:
        name, link = names[hit.document.pk], link_to(hit.document, toolset_id, hit.page, hit.number)
        passages.append(
            {"document": name, "page": hit.page, "pages": hit.document.page_count, "link": link, "text": hit.text}
        )
        sources.append(Source(title(name, hit.page, hit.text), link))
    notes = [*notes, *(() if hits else ["No passage has these words. Try others, or another language."])]
    told = {"notes": notes} if notes else {}
    return Result(json.dumps(told | {"passages": passages}, ensure_ascii=False), sources)


def page_of(document: Document, name: str, toolset_id: int | None, number: int) -> Result:
    if not (page := Page.objects.filter(document=document, number=number).first()):
        words = Phrase(
            "“%(name)s” has no page %(page)s. Its last is %(last)s.", name=name, page=number, last=document.page_count
        )
        raise Failed(words)
    link = link_to(document, toolset_id, number)
    told = {"document": name, "page": number, "pages": document.page_count, "link": link, "text": page.text}
    return Result(json.dumps(told, ensure_ascii=False), [Source(title(name, number, page.text), link)])


def title(name: str, page: int, text: str) -> str:
    """A citation's title. It has no words of ours, since it is stored once for readers of any language."""
    return f"{shorten(name, 100)} [{page}] {shorten(' '.join(text[:400].split()), 70)}".strip()


def no_such(name: str, names: Sequence[str]) -> Failed:
    """The error for an unknown document, with the names that the model may have meant."""
    holding = [each for each in names if name.casefold() in each.casefold()][:NAMES_SUGGESTED]
    near = holding or get_close_matches(name[:100], names[:MAX_COMPARED], NAMES_SUGGESTED, cutoff=0)
    detail = f"Some that there are: {json.dumps(near, ensure_ascii=False)}" if near else ""
    return Failed(Phrase("There is no document named “%(name)s”.", name=shorten(name, 200)), detail)
