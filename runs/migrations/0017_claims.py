from django.db import migrations, models
from django.utils import timezone


class Migration(migrations.Migration):
    dependencies = (("runs", "0016_plain_names"),)

    operations = (
        migrations.AddField("draft", "tries", models.PositiveIntegerField(default=0)),
        migrations.AddField("draft", "free_at", models.DateTimeField(default=timezone.now)),
        migrations.AlterField("notice", "due", models.DateTimeField(default=timezone.now, db_column="due")),
        migrations.RenameField("notice", "due", "free_at"),
    )
