from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("conversations", "0012_file_is_large")]
    operations = [migrations.AddField(model_name="message", name="trim", field=models.JSONField(null=True))]
