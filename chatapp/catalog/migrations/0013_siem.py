import django.core.validators
from django.db import migrations, models

import chatapp.catalog.models.checks
import chatapp.catalog.models.settings
import chatapp.common.secrets


class Migration(migrations.Migration):
    dependencies = [
        ("catalog", "0012_other_clients"),
    ]

    operations = [
        migrations.AddField(
            model_name="settings",
            name="siem_format",
            field=models.CharField(
                choices=[("jsonl", "JSON Lines"), ("json", "A JSON array"), ("splunk", "Splunk HTTP Event Collector")],
                default="jsonl",
                max_length=10,
                verbose_name="format",
            ),
        ),
        migrations.AddField(
            model_name="settings",
            name="siem_headers",
            field=chatapp.common.secrets.SecretField(
                blank=True,
                serialize=False,
                validators=[
                    django.core.validators.MaxLengthValidator(16000),
                    chatapp.catalog.models.checks.valid_headers,
                ],
                verbose_name="secret headers",
            ),
        ),
        migrations.AddField(
            model_name="settings",
            name="siem_url",
            field=models.CharField(
                blank=True,
                help_text="A new address gets the whole audit record. It is shown and recorded, so give no secret here.",
                max_length=500,
                validators=[chatapp.catalog.models.settings.valid_token_url],
                verbose_name="address of the SIEM",
            ),
        ),
    ]
