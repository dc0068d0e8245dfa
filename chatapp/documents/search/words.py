"""Ranks passages by BM25 on the database's own index: FTS5 on SQLite, GIN on PostgreSQL.

PostgreSQL has no BM25, and that of FTS5 would count other collections' words. So the index only says which passages
have a token, and a token holds the rest: its collection, its term, and how much that term weighs in the passage.
Both databases thus rank alike, and no passage is read in order to be ranked.
"""

import json
import math
from collections import defaultdict

from django.db import connection, transaction

from chatapp.documents.search.terms import count_terms, query_terms

K1, B = 1.2, 0.75  # the usual values for BM25
USUAL_BYTES = 1000  # of a passage, in place of an average, which would change with each document
WEIGHTS = range(4, 13)  # in twelfths of the most; a term that is once in the longest passage has 4.5

POSTINGS = {
    "sqlite": """
        SELECT value, (SELECT json_group_array(rowid) FROM passage_index WHERE passage_index MATCH '"' || value || '"')
        FROM json_each(%s)""",
    "postgresql": """
        SELECT token, array_to_json(array(
            SELECT id FROM documents_passage
            WHERE array_to_tsvector(string_to_array(tokens, ' ')) @@ quote_literal(token)::tsquery))::text
        FROM json_array_elements_text(%s::json) AS token""",
}


def token(collection_id: int, term: str, weight: int) -> str:
    return f"{collection_id}§{term}§{weight}"


def tokens_of(collection_id: int, text: str, title: str) -> str:
    """What the index holds of a passage. The words of its document's title count as its own."""
    damping = K1 * (1 - B + B * len(text.encode()) / USUAL_BYTES)
    return " ".join(
        token(collection_id, term, max(WEIGHTS[0], round(WEIGHTS[-1] * times / (times + damping))))
        for term, times in count_terms(f"{title}\n{text}").items()
    )


def rank(collection_id: int, passage_count: int, query: str) -> list[int]:
    """The ids of all passages that have any of the query's words, the best first."""
    words = [
        {token(collection_id, term, weight): weight for term in sorted(terms) for weight in WEIGHTS}
        for terms in query_terms(query)
    ]
    found, scores = postings([each for tokens in words for each in tokens]), defaultdict[int, float](float)
    for tokens in words:
        having = sum(len(found[each]) for each in tokens)
        rarity = math.log(1 + (max(passage_count - having, 0) + 0.5) / (having + 0.5))
        for each, weight in tokens.items():
            score = rarity * weight
            for passage_id in found[each]:
                scores[passage_id] += score
    return sorted(sorted(scores), key=scores.__getitem__, reverse=True)  # of equals, the earliest comes first


def postings(tokens: list[str]) -> dict[str, list[int]]:
    """The ids of the passages that have each token."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            rows = cursor.execute(POSTINGS["sqlite"], [json.dumps(tokens)]).fetchall()
        else:
            with transaction.atomic():  # by old statistics, it would read the whole table for each token
                cursor.execute("SET LOCAL enable_seqscan = off; SET LOCAL jit = off")
                rows = cursor.execute(POSTINGS["postgresql"], [json.dumps(tokens)]).fetchall()
    return {each: json.loads(ids) for each, ids in rows}
