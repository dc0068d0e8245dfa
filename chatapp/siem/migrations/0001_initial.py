import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("address", models.CharField(max_length=500, primary_key=True, serialize=False)),
                ("cursor", models.PositiveBigIntegerField(default=0)),
                ("taken_at", models.DateTimeField(null=True)),
                ("size", models.PositiveIntegerField(default=500)),
                ("lease_until", models.DateTimeField(default=django.utils.timezone.now)),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("failing_since", models.DateTimeField(null=True)),
                ("fault", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Disclosure",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("address", models.CharField(blank=True, max_length=500)),
                ("entry", models.PositiveBigIntegerField()),
            ],
        ),
    ]
