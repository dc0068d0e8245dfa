"""Makes a new installation straight from the models. Running each migration in turn takes seconds longer."""

from importlib import import_module

from django.apps import apps
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.db.migrations.state import ProjectState

# What migrations give an empty database beyond its tables. A test compares the outcome with theirs.
FIRST_STEPS = {
    "chatapp.operations.migrations.0001_initial": ["index_words", "furnish"],
    "chatapp.audit.migrations.0003_merkle_tree": ["start_record"],
    "chatapp.documents.migrations.0002_passage_index": ["index_passages"],
    "chatapp.documents.migrations.0003_attachment_tools": ["add_tools"],
}


def all_migrations() -> set[tuple[str, str]]:
    return set(MigrationLoader(None).graph.nodes)


def install() -> None:
    """Makes an empty database's tables straight from the models, in one transaction."""
    plain = ProjectState.from_apps(apps).apps  # as in a migration, saving one of these models records nothing
    with connection.schema_editor() as editor:
        for model in plain.get_models():
            if model._meta.managed and not model._meta.proxy:
                editor.create_model(model)
        while editor.deferred_sql:  # PostgreSQL adds no index to a table whose rows have checks due
            editor.execute(editor.deferred_sql.pop(0), None)
        for module, steps in FIRST_STEPS.items():
            for step in steps:
                getattr(import_module(module), step)(plain, editor)
        recorder = MigrationRecorder(connection)
        editor.create_model(recorder.Migration)
        recorder.migration_qs.bulk_create(
            recorder.Migration(app=app, name=name) for app, name in sorted(all_migrations())
        )
