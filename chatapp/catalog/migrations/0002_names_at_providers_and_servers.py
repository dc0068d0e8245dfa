from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("catalog", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="model",
            name="name_at_provider",
            field=models.CharField(
                blank=True,
                help_text="Only where it differs, as it does for one model at two providers.",
                max_length=200,
                verbose_name="name at the provider",
            ),
        ),
        migrations.AddField(
            model_name="reading",
            name="accepted_server",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="reading",
            name="server",
            field=models.TextField(blank=True),
        ),
    ]
