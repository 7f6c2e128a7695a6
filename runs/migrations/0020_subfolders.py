from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("runs", "0019_preflight_inputs"),)

    operations = (
        migrations.AddField("project", "subfolder", models.TextField(default="")),
        migrations.AlterField("project", "source", models.TextField()),
        migrations.AddConstraint(
            "project", models.UniqueConstraint(fields=("source", "subfolder"), name="one_project_per_folder")
        ),
    )
