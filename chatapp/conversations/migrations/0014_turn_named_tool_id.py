from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("conversations", "0013_message_trim")]
    operations = [
        migrations.AddField(model_name="turn", name="named_tool_id", field=models.PositiveBigIntegerField(null=True))
    ]
