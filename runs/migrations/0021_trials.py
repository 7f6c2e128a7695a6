import django.utils.timezone
from django.db import migrations, models

STAGES = [("asked", "Asked"), ("taken", "Taken"), ("done", "Done")]


class Migration(migrations.Migration):
    dependencies = (("runs", "0020_subfolders"),)

    operations = (
        migrations.AddField("project", "path_is_edited", models.BooleanField(default=False)),
        migrations.CreateModel(
            "Trial",
            [
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("stage", models.CharField(choices=STAGES, default="asked", max_length=20)),
                ("progress", models.JSONField(default=list)),
                ("found", models.JSONField(default=dict)),
                ("usd", models.FloatField(default=0)),
                ("tries", models.PositiveIntegerField(default=0)),
                ("free_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("project", models.OneToOneField(on_delete=models.CASCADE, related_name="trial", to="runs.project")),
            ],
        ),
    )
