"""The HMAC chain of release 0.1.0 becomes the tree, unless it has a fault."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from chatapp.audit.chain import sign
from chatapp.common.secrets import cipher
from tests.stored.test_opening import unpack
from tests.support.server import Server

MIGRATE_ALL_BUT_THE_RECORD = """
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

executor = MigrationExecutor(connection)
executor.migrate([(app, name) for app, name in executor.loader.graph.leaf_nodes() if app != "audit"])
"""


@pytest.fixture(scope="module")
def with_its_chain(tmp_path_factory):
    """The other migrations take ten seconds, so they run once for all of these tests."""
    unpack("0.1.0-signing", folder := tmp_path_factory.mktemp("release"))
    Server(folder).run("shell", "-c", MIGRATE_ALL_BUT_THE_RECORD).check_returncode()
    return folder


@pytest.fixture
def stored(with_its_chain, tmp_path):
    return Server(shutil.copytree(with_its_chain, tmp_path, dirs_exist_ok=True))


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("UPDATE audit_entry SET action = 'another' WHERE number = 5", "Entry 5 was altered"),
        ("UPDATE audit_entry SET at = '2001-13-01 00:00:00' WHERE number = 5", "Entry 5 was altered"),
        (
            "UPDATE audit_entry SET actor = '', subject = '', content = '', erased_by = 9 WHERE number = 5",
            "Entry 5 was",
        ),
        ("DELETE FROM audit_entry WHERE number = 5", "Entry 5 is missing"),
        (
            "DELETE FROM audit_entry WHERE number > 5;"
            "UPDATE audit_head SET number = 5, mac = (SELECT mac FROM audit_entry WHERE number = 5)",
            "end was altered",
        ),
    ],
)
def test_a_broken_chain_is_upgraded_and_stays_broken(stored, statement, fault):
    with closing(sqlite3.connect(stored.folder / "countersign.sqlite3")) as database:
        database.executescript(statement)
    assert fault in stored.run("audit", "verify").stderr
    with closing(sqlite3.connect(stored.folder / "countersign.sqlite3")) as database:
        assert database.execute("SELECT seal, length(frontier) > 0 FROM audit_head").fetchall() == [("", True)]


def test_its_entries_are_exported_under_a_key_that_outlasts_a_rotation(stored):
    with closing(sqlite3.connect(stored.folder / "countersign.sqlite3")) as database, database:
        [(wrapped, mac)] = database.execute("SELECT wrapped_key, e.mac FROM audit_head, audit_entry e WHERE e.number=2")
        own_key = cipher((stored.folder / "secret_key").read_text().strip()).decrypt(wrapped).decode()
        seal = sign(own_key, "erased", mac, 9)  # as that release erased
        blank = "actor = '', subject = '', content = '', erased_by = 9"
        database.execute(f"UPDATE audit_entry SET {blank}, salt = ? WHERE number = 2", [seal])
    key = stored.run("audit", "key").stdout.strip()
    stored.run("rotatekey").check_returncode()
    stored.run("audit", "export", "export").check_returncode()
    assert "Erased: 1." in stored.run("audit", "verify", "--export", "export", "--key", key).stdout
    head = json.loads((stored.folder / "head.json").read_text())
    (stored.folder / "head.json").write_text(json.dumps(head | {"mac": "0" * 64}))
    assert f"Entry {head['number']} is not the one" in stored.run("audit", "verify", "--head", "head.json").stderr
