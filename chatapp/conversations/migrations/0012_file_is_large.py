from typing import Any

from django.db import migrations, models
from django.db.models.functions import Length


def mark_large(apps: Any, schema_editor: Any) -> None:
    files = apps.get_model("conversations", "File").objects
    files.alias(characters=Length("text")).filter(characters__gt=60_000).update(is_large=True)


class Migration(migrations.Migration):
    dependencies = [("conversations", "0011_file_pictures")]
    operations = [
        migrations.AddField(model_name="file", name="is_large", field=models.BooleanField(default=False)),
        migrations.RunPython(mark_large),
    ]
