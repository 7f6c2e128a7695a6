import re
from typing import Any

from django.db import migrations, models


def name_branches(apps: Any, _: Any) -> None:
    """Until now, only a decision's text named the branch of its pull request."""
    for decision in apps.get_model("runs", "Decision").objects.filter(kind="pr", stage="done"):
        if found := re.match(r"From `([^`]+)`", decision.text):
            decision.branch = found[1]
            decision.save(update_fields=["branch"])


class Migration(migrations.Migration):
    dependencies = (("runs", "0014_submissions"),)

    operations = (
        migrations.AddField(model_name="decision", name="branch", field=models.TextField(default="")),
        migrations.RunPython(name_branches, migrations.RunPython.noop),
    )
