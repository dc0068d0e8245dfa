"""A new installation is made from the models, and must be the one that the migrations make."""

import json
import os
import subprocess
import sys

from django.db import connection

from tests.support.server import ROOT
from tests.support.services import Postgres

DESCRIBE = """
import json, sys, django
django.setup()
from django.core.management import call_command
from django.db import connection
from chatapp.operations import database
from chatapp.operations.backups import tables

if sys.argv[1] == "migrated":
    call_command("migrate", verbosity=0)
database.prepare()
look, found = connection.introspection, {}
with connection.cursor() as cursor:
    for table in tables.own(connection):
        columns = {c.name: [c.type_code, c.null_ok, c.default] for c in look.get_table_description(cursor, table)}
        keys = ("columns", "unique", "foreign_key", "check", "primary_key")
        rules = sorted({str([each[key] for key in keys]) for each in look.get_constraints(cursor, table).values()})
        rows = tables.ask(connection, f"SELECT {tables.quoted(*sorted(columns))} FROM {table}")
        varies = table.startswith(("audit_", "django_", "auth_permission"))
        found[table] = [columns, rules, len(rows) if varies else sorted(map(str, rows))]
if connection.vendor == "sqlite":
    found["triggers"] = sorted(tables.ask(connection, "SELECT sql FROM sqlite_master WHERE type = 'trigger'"))
print(json.dumps(found))
"""


def described(how, folder):
    variables = os.environ | {"COUNTERSIGN_DATA_DIR": str(folder / how)}
    command = [sys.executable, "-c", DESCRIBE, how]
    if connection.vendor == "sqlite":
        return json.loads(subprocess.check_output(command, env=variables, cwd=ROOT))
    with Postgres(durable=False) as postgres:
        return json.loads(subprocess.check_output(command, env=variables | {"DATABASE_URL": postgres.url}, cwd=ROOT))


def test_both_have_the_same_tables_constraints_and_rows(tmp_path):
    """If this fails after a migration that runs code or SQL was added, add that step to `installing.FIRST_STEPS`."""
    installed, migrated = described("installed", tmp_path), described("migrated", tmp_path)
    assert len(installed["catalog_tool"][2]) >= 5
    assert installed.keys() == migrated.keys()
    for table in migrated:
        assert installed[table] == migrated[table], table
