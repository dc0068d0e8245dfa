import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="group",
            name="other_names",
            field=models.TextField(
                blank=True,
                help_text="What an identity provider calls it, one on each line. A rename adds the old name here.",
                validators=[django.core.validators.MaxLengthValidator(10000)],
                verbose_name="other names",
            ),
        ),
        migrations.AddField(
            model_name="token",
            name="prefix",
            field=models.CharField(blank=True, max_length=10, verbose_name="begins with"),
        ),
        migrations.AlterField(
            model_name="identityprovider",
            name="groups_claim",
            field=models.CharField(
                blank=True,
                default="groups",
                help_text="It replaces the user's groups at each sign-in that has it. With none, groups are kept here.",
                max_length=200,
                verbose_name="groups claim",
            ),
        ),
    ]
