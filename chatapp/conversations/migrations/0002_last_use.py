"""Notes when each conversation was last used, also for those that are already stored."""

import django.db.models.deletion
from django.db import migrations, models

FILL = """
INSERT INTO conversations_lastuse (conversation_id, at)
SELECT conversation_id, MAX(at) FROM (
    SELECT conversation_id, created_at AS at FROM conversations_message
    UNION ALL SELECT conversation_id, rated_at FROM conversations_message WHERE rated_at IS NOT NULL
    UNION ALL SELECT conversation_id, started_at FROM conversations_toolcall
    UNION ALL SELECT conversation_id, finished_at FROM conversations_toolcall
    UNION ALL SELECT conversation_id, settled_at FROM conversations_toolcall
    UNION ALL SELECT tool_call.conversation_id, approval.created_at
        FROM conversations_approval approval JOIN conversations_toolcall tool_call ON tool_call.id = approval.call_id
) AS uses WHERE at IS NOT NULL GROUP BY conversation_id
"""


class Migration(migrations.Migration):
    dependencies = [("conversations", "0001_initial")]
    operations = [
        migrations.CreateModel(
            name="LastUse",
            fields=[
                (
                    "conversation",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="last_use",
                        serialize=False,
                        to="conversations.conversation",
                    ),
                ),
                ("at", models.DateTimeField()),
            ],
            options={"indexes": [models.Index(fields=["at", "conversation"], name="last_uses_by_time")]},
        ),
        migrations.RunSQL([FILL], migrations.RunSQL.noop),
    ]
