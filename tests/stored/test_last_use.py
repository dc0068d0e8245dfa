"""Release 0.1.0 did not note when a conversation was last used, by which retention now goes."""

import sqlite3
from contextlib import closing

import pytest

from tests.stored.test_opening import unpack
from tests.support.server import Server


@pytest.mark.parametrize(
    ("recent", "purged"),
    [([], 2), (["rated_at", "settled_at"], 0), (["finished_at"], 0), (["approval"], 0)],
)
def test_what_happened_late_in_a_conversation_counts_as_use(tmp_path, recent, purged):
    unpack("0.1.0", tmp_path)
    times = {
        "conversation": ["updated_at"],
        "message": ["created_at", "rated_at"],
        "toolcall": ["started_at", "finished_at", "settled_at"],
        "approval": ["created_at"],
    }
    with closing(sqlite3.connect(tmp_path / "countersign.sqlite3")) as database, database:
        database.execute("DELETE FROM review_hold")
        for table, columns in times.items():
            for column in columns:
                age = "-1 day" if {table, column} & set(recent) else "-99 days"
                statement = f"UPDATE conversations_{table} SET {column} = datetime('now', ?) WHERE {column} NOT NULL"
                database.execute(statement, [age])
    (tmp_path / "site.toml").write_text("settings.retention_days = 30")
    assert f"conversations {purged}," in Server(tmp_path).run("apply", tmp_path / "site.toml").stdout
