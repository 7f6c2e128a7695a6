"""Drops the unused `Preflight.host`, and renames a field and a choice in Python only."""

from django.db import migrations, models

STAGES = [("basics", "Basics"), ("rehearsal", "Dry Run"), ("done", "Done")]


class Migration(migrations.Migration):
    dependencies = (("runs", "0017_claims"),)

    operations = (
        migrations.RemoveField("preflight", "host"),
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    "preflight", "stage", models.CharField(max_length=20, choices=STAGES, default="basics")
                ),
                migrations.RenameField("run", "last_letter", "last_inbox_id"),
                migrations.AlterField(
                    "run", "last_inbox_id", models.PositiveBigIntegerField(default=0, db_column="last_letter")
                ),
            ]
        ),
    )
