"""Keeps the full-text index, and asks it: FTS5 on SQLite, GIN on PostgreSQL."""

import json
import re
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.db import connection
from django.db.models import Max, Q, QuerySet, prefetch_related_objects
from django.db.models.expressions import RawSQL
from django.dispatch import receiver

from chatapp.calls.models.calls import ANSWERED
from chatapp.calls.transitions import Saved, calls_saved
from chatapp.conversations.branches import FILES
from chatapp.conversations.models import Message, SearchEntry
from chatapp.conversations.words import Piece, extract, terms_of, words_of
from chatapp.db.rows import insert

Kind = SearchEntry.Kind

WORDS_AN_ENTRY = 3000  # PostgreSQL holds at most 1 MB in one vector
MERGED_PAGES = 500
STRUCTURE_RECORD = 10  # the id of the row in which FTS5 lists an index's levels
FTS5_TABLES = ("search_index", "passage_index")  # the second has the words of large attachments
MARKUP = re.compile(r"\*\*|`+|^#+ ", re.MULTILINE)
MATCHES = {
    "sqlite": "SELECT rowid FROM search_index WHERE search_index MATCH %s",
    "postgresql": "SELECT id FROM conversations_searchentry "
    "WHERE array_to_tsvector(string_to_array(words, ' ')) @@ %s::tsquery",
}


def mark(what: object) -> str:
    """A word that no text has. With it, the index itself narrows a search to one user, or to one kind of text."""
    return f"§{what}"


def entries_for(user_id: int, kind: Kind, text: str, **place: UUID | None) -> list[SearchEntry]:
    """The unsaved search entries of a text. `place` has the ids of the text's conversation, message and call."""
    words, marks = words_of(text), [mark(user_id), mark(kind)]
    parts = (words[at : at + WORDS_AN_ENTRY] for at in range(0, len(words), WORDS_AN_ENTRY))
    return [SearchEntry(**place, kind=kind, words=" ".join([*marks, *part])) for part in parts]


@receiver(calls_saved)
def index_calls(saved: Saved, **_: Any) -> None:
    texts = [(call, Kind.ARGUMENTS, call.arguments or call.raw_arguments) for call in saved.with_new_arguments]
    answered = (move.call for move in saved.moves if move.status in ANSWERED)
    entries = []
    for call, kind, text in [*texts, *((call, Kind.RESULT, call.result) for call in answered)]:
        if call.preview_of_id:
            continue  # its subject is found
        place = {"conversation_id": call.conversation_id, "message_id": call.reply_id, "call_id": call.id}
        entries += entries_for(call.user_id, kind, values_in(text), **place)
    insert(entries)


def values_in(text: str) -> str:
    """The values of a JSON text, without keys or escapes. Any other text as it is."""
    try:
        return " · ".join(leaves(json.loads(text, parse_int=str, parse_float=str)))
    except (ValueError, RecursionError):
        return text


def leaves(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from leaves(each)
    elif isinstance(value, str):
        yield value


def expression(terms: dict[str, bool], marks: tuple[object, ...]) -> str:
    """A full-text query for entries that have each term and each mark. Of a set of marks, any one will do."""
    quote, star, both, either = ('"', "*", " AND ", " OR ") if connection.vendor == "sqlite" else ("'", ":*", "&", "|")
    wanted = [f"{quote}{term}{quote}" + star * begins for term, begins in terms.items()]
    for choices in (each if isinstance(each, set) else {each} for each in marks):
        wanted.append(f"({either.join(f'{quote}{mark(choice)}{quote}' for choice in choices)})")
    return both.join(wanted)


def matching(query: str, *marks: object) -> QuerySet[SearchEntry]:
    """The entries with these words and marks, found by the index, at a cost that grows with their number."""
    if not (terms := terms_of(query)):
        return SearchEntry.objects.none()
    statement = MATCHES[connection.vendor]
    if connection.vendor == "postgresql":  # for a common word, it would test each entry and leave the index unused
        statement = f"WITH found AS MATERIALIZED ({statement}) SELECT id FROM found"  # noqa: S608
    return SearchEntry.objects.filter(pk__in=RawSQL(statement, [expression(terms, marks)]))  # noqa: S611


def is_common(query: str, *marks: object, least: int, among_newest: int | None = None) -> bool:
    """Whether at least so many entries match, of all or of the newest.

    Whole words are tried first: the index can stop early for those, and must read all matches of a beginning.
    """
    after = (SearchEntry.objects.aggregate(last=Max("pk", default=0))["last"] - among_newest) if among_newest else 0
    key = "rowid" if connection.vendor == "sqlite" else "id"
    terms, statement = terms_of(query), f"{MATCHES[connection.vendor]} AND {key} > %s LIMIT 1 OFFSET %s"
    with connection.cursor() as cursor:
        for each in (dict.fromkeys(terms, False), terms) if terms else ():
            cursor.execute(statement, [expression(each, marks), after, least - 1])
            if cursor.fetchone():
                return True
    return False


def containing(query: str) -> QuerySet[SearchEntry]:
    """The same as `matching`, without the index: for use on a few conversations."""
    if not (terms := terms_of(query)):
        return SearchEntry.objects.none()
    conditions = (
        Q(words__contains=f" {term}") if begins else Q(words__contains=f" {term} ") | Q(words__endswith=f" {term}")
        for term, begins in terms.items()
    )
    return SearchEntry.objects.filter(*conditions)


def compact() -> None:
    """FTS5 keeps a deleted entry's words until its parts are merged. In steps, so that others can write between."""
    if connection.vendor != "sqlite":
        return
    with connection.cursor() as cursor:
        for index in FTS5_TABLES:
            pages, changes = -MERGED_PAGES, -2  # a negative number begins the merging of everything
            while connection.connection.total_changes - changes > 1:
                changes = connection.connection.total_changes
                cursor.execute(f"INSERT INTO {index}({index}, rank) VALUES ('merge', %s)", [pages])  # noqa: S608
                pages = MERGED_PAGES
            if has_empty_top_level(index):
                cursor.execute(f"INSERT INTO {index}({index}) VALUES ('rebuild')")  # noqa: S608
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def has_empty_top_level(index: str) -> bool:
    """Whether a merged index may still name deleted words, which FTS5 drops only in a merge into its top level.

    It merges into a lower one when the deletions were as large as all the rest, so that little is left to rebuild.
    The structure record ends with the top level: for an empty one, two zeros.
    """
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT block FROM {index}_data WHERE id = %s", [STRUCTURE_RECORD])  # noqa: S608
        return bytes(cursor.fetchone()[0]).endswith(b"\0\0")


def extract_of(entry: SearchEntry, query: str) -> list[Piece]:
    return extract(MARKUP.sub("", indexed_text(entry)), query)


def indexed_text(entry: SearchEntry) -> str:
    if entry.call:
        return values_in(
            entry.call.result if entry.kind == Kind.RESULT else entry.call.arguments or entry.call.raw_arguments
        )
    assert entry.conversation
    return message_text(entry.message) if entry.message else entry.conversation.title


def message_text(message: Message) -> str:
    if not message.has_files:
        return message.text
    prefetch_related_objects([message], FILES)
    return " ".join([message.text, *(file.name for file in message.files.all())])
