"""SQLite's full-text index holds no word of a deleted entry once it has been compacted, and still finds the others."""

import random
import string

import pytest
from django.db import connection

from chatapp.conversations import search
from chatapp.conversations.models import SearchEntry


def index_bytes():
    with connection.cursor() as cursor:
        cursor.execute("SELECT block FROM search_index_data")
        return b"".join(block for (block,) in cursor.fetchall())


@pytest.mark.parametrize("seed", range(4))
def test_no_deleted_word_is_left_whatever_the_index_held_before(site, seed):
    chance, kept = random.Random(seed), []
    for _ in range(12):
        for count in chance.choices([2, 5, 300], k=chance.randint(1, 3)):
            kept += (words := ["".join(chance.choices(string.ascii_lowercase, k=20)) for _ in range(count)])
            SearchEntry.objects.bulk_create(SearchEntry(kind="title", words=f" {word}") for word in words)
        chance.shuffle(kept)
        left = chance.choice([1, len(kept) // 2, len(kept) - 1])
        kept, deleted = kept[:left], kept[left:]
        SearchEntry.objects.filter(words__in=[f" {word}" for word in deleted]).delete()
        search.compact()
        stored = index_bytes()
        assert not [word for word in deleted if word[5:].encode() in stored]  # the index shares their beginnings
        assert search.matching(kept[0]).count() == 1
