from decimal import Decimal

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ModelUse",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("monthly", models.BooleanField(default=False)),
                ("day", models.DateField()),
                ("name", models.CharField(max_length=200)),
                ("requests", models.PositiveBigIntegerField(default=0)),
                ("turns", models.PositiveBigIntegerField(default=0)),
                ("input_tokens", models.PositiveBigIntegerField(default=0)),
                ("output_tokens", models.PositiveBigIntegerField(default=0)),
                ("reasoning_tokens", models.PositiveBigIntegerField(default=0)),
                ("cached_tokens", models.PositiveBigIntegerField(default=0)),
                ("cost", models.DecimalField(decimal_places=9, default=Decimal("0"), max_digits=24)),
                ("unknown_costs", models.PositiveBigIntegerField(default=0)),
                ("timed", models.PositiveBigIntegerField(default=0)),
                ("first_token_ms", models.PositiveBigIntegerField(default=0)),
                ("duration_ms", models.PositiveBigIntegerField(default=0)),
                ("user", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL)),
            ],
            options={
                "abstract": False,
                "constraints": [
                    models.UniqueConstraint(fields=("monthly", "day", "name", "user"), name="one_row_of_modeluse")
                ],
            },
        ),
        migrations.CreateModel(
            name="ToolUse",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("monthly", models.BooleanField(default=False)),
                ("day", models.DateField()),
                ("name", models.CharField(max_length=200)),
                ("calls", models.PositiveBigIntegerField(default=0)),
                ("denied", models.PositiveBigIntegerField(default=0)),
                ("blocked", models.PositiveBigIntegerField(default=0)),
                ("invalid", models.PositiveBigIntegerField(default=0)),
                ("failed", models.PositiveBigIntegerField(default=0)),
                ("unknown", models.PositiveBigIntegerField(default=0)),
                ("ran", models.PositiveBigIntegerField(default=0)),
                ("run_ms", models.PositiveBigIntegerField(default=0)),
                ("approvals", models.PositiveBigIntegerField(default=0)),
                ("approval_ms", models.PositiveBigIntegerField(default=0)),
                ("signatures", models.PositiveBigIntegerField(default=0)),
                ("signature_ms", models.PositiveBigIntegerField(default=0)),
                ("user", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL)),
            ],
            options={
                "abstract": False,
                "constraints": [
                    models.UniqueConstraint(fields=("monthly", "day", "name", "user"), name="one_row_of_tooluse")
                ],
            },
        ),
    ]
