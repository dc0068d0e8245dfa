from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("conversations", "0005_picked_tools")]

    operations = [migrations.AddField("message", "chosen_at", models.DateTimeField(null=True))]
