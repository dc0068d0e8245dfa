"""Release 0.1.0 stored a conversation's picked tools as a list of their names."""

import sqlite3
from contextlib import closing

from tests.stored.test_opening import unpack
from tests.support.client import Client
from tests.support.server import Server


def test_tools_picked_in_the_first_release_follow_a_rename(tmp_path):
    def execute(statement, *values):
        with closing(sqlite3.connect(tmp_path / "countersign.sqlite3")) as database, database:
            return database.execute(statement, values).fetchall()

    token = unpack("0.1.0", tmp_path)["replies"][0]["token"]
    ids = [pk for (pk,) in execute("SELECT id FROM conversations_conversation")]
    for pk, names in zip(ids, ['["current_time", "long_gone", "refund"]', "[]", None], strict=True):
        execute("UPDATE conversations_conversation SET tools = ? WHERE id = ?", names, pk)
    with Server(tmp_path) as server:
        execute("UPDATE catalog_tool SET name = 'pay_back' WHERE name = 'refund'")
        clerk = Client(server, token)
        listed = {item["id"].replace("-", ""): item["id"] for item in clerk.ok("GET", "/conversations")["items"]}
        picked = [clerk.ok("GET", f"/conversations/{listed[pk]}")["tools"] for pk in ids]
    assert picked == [["current_time", "pay_back"], [], None]
