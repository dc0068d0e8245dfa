"""All rows of the database, to be put back. Through the models, each test's set-up took ten times as long."""

from django.apps import apps
from django.db import connection, transaction

from chatapp.audit import chain
from chatapp.audit.models import Head
from chatapp.audit.versions import new_version
from chatapp.conversations.models import Conversation


class Contents:
    def __init__(self):
        models = [Conversation, *apps.get_models(include_auto_created=True)]  # in the product's order of locks
        tables = [model._meta.db_table for model in models if model._meta.managed and model is not Head]
        self.head, self.rows = Head.objects.values().get(), {}
        with connection.cursor() as cursor:
            for table in [*tables, "cache"]:
                cursor.execute(f"SELECT * FROM {table}")
                self.rows[table] = cursor.fetchall()

    @transaction.atomic
    def put_back(self):
        first, *others = (f"DELETE FROM {table}" for table in self.rows)
        with connection.cursor() as cursor:
            cursor.execute(first)
            chain.lock()  # once the conversations have been
            for statement in ["; ".join(others)] if connection.vendor == "postgresql" else others:
                cursor.execute(statement)
            for table, rows in self.rows.items():
                if rows:
                    cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(rows[0]))})", rows)
        Head.objects.update(**self.head)
        new_version()
