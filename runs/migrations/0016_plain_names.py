"""Renames a model and two fields in Python only. Their table and columns keep their names."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("runs", "0015_pull_request_branch"),)

    operations = (
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameModel("Letter", "InboxMessage"),
                migrations.AlterModelTable("InboxMessage", "runs_letter"),
                migrations.AlterField(
                    "InboxMessage", "run", models.ForeignKey("runs.run", models.CASCADE, related_name="inbox")
                ),
                migrations.RenameField("Run", "hold", "wait_reason"),
                migrations.AlterField("Run", "wait_reason", models.TextField(default="", db_column="hold")),
                migrations.RenameField("Submission", "status", "status_code"),
                migrations.AlterField(
                    "Submission", "status_code", models.PositiveSmallIntegerField(null=True, db_column="status")
                ),
            ]
        ),
    )
