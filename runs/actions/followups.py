"""What an agent suggests doing next, as the spec of a run of its own."""

import msgspec
import yaml

from runs.models import Run
from runs.report.markdown import fenced, flat, indented

# The rest of a spec's options say how the project is run. These speak of one task alone.
OF_ONE_TASK = ("kind", "scope", "may_change_tests")


def spec_for(run: Run, followup: str) -> str:
    """The agent's words are one line inside a sentence of ours, so they can set no option and add no check."""
    options = run.frozen["options"]
    usual = msgspec.json.decode(msgspec.json.encode(type(run.task.options)())) | run.project.options
    kept = {key: value for key, value in options.items() if key not in OF_ONE_TASK and value != usual.get(key)}
    front = yaml.safe_dump(kept | {"base": run.branch}, sort_keys=False, allow_unicode=True)
    checks = "".join(f"- {indented(fenced(check, 'sh')).lstrip()}\n" for check in run.task.checks)
    return (
        f"---\n{front}---\n# Follow-up: {flat(followup)}\n\n"
        f"The agent of run {run.pk} suggested this. That run's work is already in the repo.\n\n"
        f"## Done means\n\n{checks}- This is done: {flat(followup)}\n"
    )
