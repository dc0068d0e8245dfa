"""The default of `max_calls_per_response` is now 256. A limit that an administrator has set stays."""

from typing import Any

from django.db import migrations


def raise_default(apps: Any, schema_editor: Any) -> None:
    changes = apps.get_model("audit", "Entry").objects.filter(action="settings.changed")
    if not changes.filter(content__contains='"max_calls_per_response"').exists():
        settings = apps.get_model("catalog", "Settings").objects
        settings.filter(max_calls_per_response=32).update(max_calls_per_response=256)


class Migration(migrations.Migration):
    dependencies = [
        ("operations", "0002_mend_stored_rows"),
        ("audit", "0002_config_version"),
        ("catalog", "0003_signing"),
    ]
    operations = [migrations.RunPython(raise_default)]
