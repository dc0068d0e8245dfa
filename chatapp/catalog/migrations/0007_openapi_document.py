from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("catalog", "0006_calls_in_a_conversation")]
    operations = [migrations.RenameModel("Document", "OpenApiDocument")]
