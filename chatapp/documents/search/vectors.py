"""Ranks passages by the cosine of their embeddings and the query's. Every vector is compared, in memory.

Import it only where it is needed, so that an installation without embeddings never loads numpy.
"""

from dataclasses import dataclass
from threading import Lock
from typing import Any

import numpy as np
from cachetools import LRUCache
from django.db.models import Count, Max

from chatapp.documents.models import State, VectorBlock

CACHE_BYTES = 512 * 2**20  # 330,000 passages at 1,536 dimensions
ROWS_AT_ONCE = 1024  # as floats, which take four times the room


@dataclass(frozen=True)
class Matrix:
    version: tuple[object, ...]
    passage_ids: Any
    rows: Any
    lengths: Any


matrices: LRUCache[int, Matrix] = LRUCache(CACHE_BYTES, getsizeof=lambda matrix: matrix.rows.nbytes + 1)
loading = Lock()


def packed(vectors: list[list[float]]) -> bytes:
    """Each is scaled to fill a byte, which does not change its direction."""
    rows = np.array(vectors)
    largest = np.abs(rows).max(axis=1, keepdims=True)
    return bytes(np.rint(rows * 127 / np.where(largest, largest, 1)).astype(np.int8).tobytes())


def rank(collection_id: int, issuer: str, query: list[float]) -> list[int]:
    """The ids of all passages that this model has embedded, the nearest first."""
    matrix, wanted = matrix_of(collection_id, issuer, len(query)), np.array(query, np.float32)
    if not len(matrix.rows):
        return []
    products = np.concatenate([np.einsum("ij,j->i", rows, wanted) for rows in as_floats(matrix.rows)])
    return list(matrix.passage_ids[np.argsort(-products / matrix.lengths, kind="stable")].tolist())


def as_floats(rows: Any) -> Any:
    return (rows[at : at + ROWS_AT_ONCE].astype(np.float32) for at in range(0, len(rows), ROWS_AT_ONCE))


def matrix_of(collection_id: int, issuer: str, dimensions: int) -> Matrix:
    """It is loaded again whenever its blocks have changed, on whichever node."""
    blocks = VectorBlock.objects.filter(
        document__collection=collection_id, document__state=State.READY, document__embedded_by=issuer
    )
    version = (issuer, dimensions, *blocks.aggregate(Count("pk"), Max("pk")).values())
    with loading:
        if (matrix := matrices.get(collection_id)) and matrix.version == version:
            return matrix
        passage_ids, data = list[int](), bytearray()
        for ids, block in blocks.order_by("pk").values_list("passage_ids", "data").iterator(100):
            if len(block) == len(ids) * dimensions:  # not if another model has since been given this one's name
                passage_ids += ids
                data += block
        rows = np.frombuffer(data, np.int8).reshape(-1, dimensions)
        lengths = np.concatenate([[], *(np.linalg.norm(each, axis=1) for each in as_floats(rows))])
        matrix = Matrix(version, np.array(passage_ids), rows, np.maximum(lengths, 1))
        if rows.nbytes < CACHE_BYTES:
            matrices[collection_id] = matrix
        return matrix
