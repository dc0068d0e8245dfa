"""A conversation points at its picked tools, in place of listing their names, which can change."""

from django.db import migrations, models

BATCH = 500


def link_tools(apps, schema_editor):
    """A name that no tool has any more is dropped."""
    Conversation = apps.get_model("conversations", "Conversation")
    Link = Conversation.picked_tools.through
    ids = dict(apps.get_model("catalog", "Tool").objects.values_list("name", "pk"))
    picking = Conversation.objects.filter(tools__isnull=False)
    picking.update(all_tools=False)
    for pk, names in picking.values_list("pk", "tools").iterator(BATCH):
        Link.objects.bulk_create(Link(conversation_id=pk, tool_id=ids[name]) for name in ids.keys() & names)
    # PostgreSQL alters no table whose deferred checks are still to come.
    schema_editor.connection.check_constraints([Link._meta.db_table])


class Migration(migrations.Migration):
    dependencies = [("catalog", "0001_initial"), ("conversations", "0004_file_parts")]

    operations = [
        migrations.AddField("conversation", "all_tools", models.BooleanField(default=True)),
        migrations.AddField(
            "conversation", "picked_tools", models.ManyToManyField(related_name="+", to="catalog.tool")
        ),
        migrations.RunPython(link_tools),
        migrations.RemoveField("conversation", "tools"),
    ]
