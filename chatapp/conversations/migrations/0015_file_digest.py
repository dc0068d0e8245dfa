from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("conversations", "0014_turn_named_tool_id")]
    operations = [migrations.AddField("file", "digest", models.CharField(blank=True, max_length=64))]
