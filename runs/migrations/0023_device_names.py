from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("runs", "0022_intake"),)

    operations = (migrations.AddField("device", "given_name", models.CharField(default="", max_length=100)),)
