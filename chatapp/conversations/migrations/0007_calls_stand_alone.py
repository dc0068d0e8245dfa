"""Moves tool calls to the `calls` tables, with a batch for each reply that made some, and the sums to `usage`.

Each row keeps its id, and each batch takes its reply's, so that the record's fingerprints still hold.
"""

import uuid
from importlib import import_module

import django.db.models.deletion
from django.db import migrations, models

OPEN = ["pending", "awaiting_countersign", "approved", "running"]

MAKE_BATCHES = [
    """UPDATE conversations_message SET batch_id = id WHERE id IN (SELECT message_id FROM conversations_toolcall)""",
    """INSERT INTO calls_batch
        (id, user_id, origin, conversation_id, untrusted_source, request_digest, stop_requested, context)
    SELECT m.id, t.user_id, 'chat', m.conversation_id, m.untrusted_source, m.prefix, t.stop_requested, ''
    FROM conversations_message m JOIN conversations_turn t ON t.id = m.turn_id WHERE m.batch_id IS NOT NULL""",
]
# For each model that moves: its new app, and the new columns, each as SQL over the old row.
MOVED = {
    "ToolCall": (
        "calls",
        {
            "batch_id": "message_id",
            "raw_arguments": "written",
            "judged_under": "''",
            "lease_until": "CASE WHEN status = 'running' THEN CURRENT_TIMESTAMP END",
        },
    ),
    "Approval": ("calls", {}),
    "Image": ("calls", {}),
    "Notification": ("calls", {"notice_id": "call_id"}),
    "StandingApproval": ("calls", {}),
    "ModelUse": ("usage", {}),
    "ToolUse": ("usage", {}),
}


def copy_rows(apps, schema_editor):
    for statement in MAKE_BATCHES:
        schema_editor.execute(statement)
    for name, (app, sources) in MOVED.items():
        old, new = f"conversations_{name.lower()}", apps.get_model(app, name)._meta
        columns = [field.column for field in new.concrete_fields]
        values = [sources.get(column, f'"{column}"') for column in columns]
        targets = ", ".join(f'"{column}"' for column in columns)
        schema_editor.execute(f"INSERT INTO {new.db_table} ({targets}) SELECT {', '.join(values)} FROM {old}")  # noqa: S608
        if name != "ToolCall":
            copy_last_id(schema_editor, old, new.db_table)
    schema_editor.execute(
        "INSERT INTO calls_askedgroup (call_id, group_id, awaited) "
        "SELECT toolcall_id, group_id, false FROM conversations_toolcall_asked_groups"
    )


def copy_last_id(schema_editor, old, new):
    """The record names rows by id, so none may be given out twice."""
    if schema_editor.connection.vendor == "sqlite":
        schema_editor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [new])
        schema_editor.execute(
            "INSERT INTO sqlite_sequence SELECT %s, seq FROM sqlite_sequence WHERE name = %s", [new, old]
        )
    else:
        statement = "SELECT setval(pg_get_serial_sequence(%s, 'id'), nextval(pg_get_serial_sequence(%s, 'id')), false)"
        schema_editor.execute(statement, [new, old])


def fill_open_work(apps, schema_editor):
    """What only calls and turns that have not ended need."""
    batches, messages = apps.get_model("calls", "Batch").objects, apps.get_model("conversations", "Message").objects
    calls = apps.get_model("calls", "ToolCall").objects.filter(status__in=OPEN)
    for call_id, awaited in calls.values_list("pk", "awaited"):
        apps.get_model("calls", "AskedGroup").objects.filter(call=call_id, group__name__in=awaited).update(awaited=True)
    for message in messages.filter(pk__in=calls.values("batch")):
        batch = batches.filter(pk=message.pk)
        while message.role != "user" and message.parent:
            message = message.parent
        batch.update(context=" ".join([message.text, *message.files.values_list("name", flat=True)]))
    notifications = apps.get_model("calls", "Notification").objects
    for pk in list(notifications.exclude(due_at=None).values_list("pk", flat=True)):
        notifications.filter(pk=pk).update(notice_id=uuid.uuid4())
    # "Try it" had a turn of its own, in which no model is to be asked.
    apps.get_model("conversations", "Turn").objects.filter(trial=True).update(stop_requested=True)
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.connection.check_constraints()  # a table whose checks are still due cannot be altered


def restore_search_triggers(apps, schema_editor):
    """SQLite has rebuilt the table of words, without them."""
    if schema_editor.connection.vendor == "sqlite":
        for statement in import_module("chatapp.operations.migrations.0001_initial").SEARCH_INDEX["sqlite"][1:]:
            schema_editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [
        ("calls", "0001_initial"),
        ("conversations", "0006_message_chosen_at"),
        ("operations", "0002_mend_stored_rows"),
        ("usage", "0001_initial"),
    ]
    operations = [
        migrations.AddField(
            model_name="message",
            name="batch",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="calls.batch",
            ),
        ),
        migrations.RunPython(copy_rows),
        migrations.RunPython(fill_open_work),
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    model_name="searchentry",
                    name="call",
                    field=models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="calls.toolcall",
                    ),
                )
            ]
        ),
        *(migrations.DeleteModel(name=name) for name in reversed(MOVED)),
        migrations.RemoveField(model_name="turn", name="fence"),
        migrations.RemoveField(model_name="turn", name="trial"),
        migrations.AlterField(model_name="turn", name="lease_until", field=models.DateTimeField(null=True)),
        migrations.AlterField(
            model_name="searchentry",
            name="conversation",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="search_entries",
                to="conversations.conversation",
            ),
        ),
        migrations.RunPython(restore_search_triggers),
        migrations.AddIndex(
            model_name="searchentry",
            index=models.Index(condition=models.Q(("conversation", None)), fields=["call"], name="words_of_lone_calls"),
        ),
    ]
