"""A pull request through the user's own `gh`, with the report as its text."""

import os
import re
import shutil
import subprocess

from agentdesk.harness.errors import Problem
from agentdesk.harness.workspace import landing, without_credentials
from agentdesk.harness.workspace.git import reason
from runs.models import Project
from runs.models.review import Decision
from runs.report import report
from runs.report.markdown import as_markdown

from . import merging
from .claims import Claim

TIMEOUT_S = 60
MAX_BODY = 65_000  # characters; GitHub takes 65,536
LINK = re.compile(r"^https?://\S+$", re.MULTILINE)


def open_for(held: Claim) -> str:
    run = held.decision.run
    project, onto = run.project, merging.target(run)
    if not run.branch:
        raise Problem(f"Run {run.pk} could not deliver its branch. Its report says why.")
    program(project)  # before anything is pushed
    earlier = run.decisions.filter(kind=Decision.Kind.PULL_REQUEST, stage=Decision.Stage.DONE).order_by("pk").last()
    previous, root = earlier.commit if earlier else "", merging.origin(run).base
    url, head = landing.publish(project.store, held.decision.commit, run.branch, previous, onto, root)
    which = (f"--repo={without_credentials(url)}", f"--head={head}", f"--base={onto}")
    link = gh(project, "list", *which, "--state=open", "--json=url", "--jq=.[].url")
    if not link:
        body = as_markdown(report(run))
        body = body[:MAX_BODY] + "\n\n(The report is cut short.)" * (len(body) > MAX_BODY)
        link = gh(project, "create", *which, f"--title={run.title}", "--body-file=-", stdin=body)
    held.row.update(url=link)
    return f"From `{head}` into `{onto}`."


def program(project: Project) -> str:
    if found := shutil.which("gh", path=os.pathsep.join(filter(None, [project.path, os.environ.get("PATH")]))):
        return found
    raise Problem("A pull request needs GitHub's `gh`. Install it, and run `gh auth login`.")


def gh(project: Project, *arguments: str, stdin: str = "") -> str:
    """Returns the link that it printed, if any."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("ANTHROPIC_", "GIT_"))}
    try:
        ran = subprocess.run(
            [program(project), "pr", *arguments],
            input=stdin.encode(errors="replace"),
            capture_output=True,
            cwd=project.folder,
            env=env | {"GH_PROMPT_DISABLED": "1"},
            timeout=TIMEOUT_S,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise Problem(f"The branch is pushed, but `gh` gave no answer in {TIMEOUT_S} seconds. Try again.") from None
    if ran.returncode:
        raise Problem(f"The branch is pushed, but `gh` refused: {reason(ran.stderr)}. See `gh auth status`.")
    found = LINK.search(ran.stdout.decode(errors="replace"))
    return found[0] if found else ""
