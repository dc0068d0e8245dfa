from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("conversations", "0002_last_use"),
    ]

    operations = [
        migrations.AddField(
            model_name="toolcall",
            name="partial",
            field=models.BooleanField(default=False),
        ),
    ]
