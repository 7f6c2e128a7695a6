"""Replays a repo's last commits as correct runs, to count the verdict's false alarms.

Each commit is made again on its parent by a scripted agent, through `agentdesk run`. The repo is only read.
"""

import argparse
import base64
import json
import os
import re
import subprocess
import sys
import tempfile
import textwrap
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from agentdesk.harness.sandbox.mirrors import find_mirrors
from support.app import App
from support.referee import Referee, call
from support.repos import ENV, git, write

TEST_FILE = re.compile(
    r"(^|/)(tests?|__tests__|specs?)/|(^|/)(test_[^/]*|conftest\.py|tests?\.\w+)$|[._-](test|spec|tst)\.\w+$"
)
PIECE = 60_000  # characters of a patch in one command
RUN_LIMIT_S = 3600
DECLARED = "declared test changes alone"


def changed_tests(repo, commit):
    """Test files that lose or change lines. A binary file has no count of lines, and is taken to."""
    stat = git(repo, "diff", "--numstat", "-z", "--no-renames", "--diff-filter=MD", f"{commit}^", commit)
    rows = (row.split("\t", 2) for row in stat.split("\0") if row)
    return [path for _, removed, path in rows if removed != "0" and TEST_FILE.search(path)]


def agent(patch, setup, finish):
    for piece in textwrap.wrap(base64.b64encode(patch).decode(), PIECE):
        yield call("bash", command=f"printf %s {piece} >> ~/change")
    seen = yield call("bash", command="base64 -d < ~/change | git apply --whitespace=nowarn && echo applied-cleanly")
    if "applied-cleanly" not in seen.result:
        yield call("finish", outcome="blocked", summary=f"The patch did not apply: {seen.result}")
    if setup:  # the commit may have changed the dependencies
        yield call("bash", command=setup, timeout=600)
    while True:
        yield finish


def replay(repo, commit, options, folder):
    subject = git(repo, "log", "-1", "--format=%s", commit)
    declared = changed_tests(repo, commit)
    front = {"base": git(repo, "rev-parse", f"{commit}^")} | ({"setup": options.setup} if options.setup else {})
    keys = "".join(f"{key}: {json.dumps(value)}\n" for key, value in front.items())
    spec = folder / "spec.md"
    spec.write_text(f"---\n{keys}---\n# {subject}\n\n## Done means\n\n```\n{options.check}\n```\n")
    patch = subprocess.check_output(["git", "diff", "--binary", f"{commit}^", commit], cwd=repo, env=ENV)
    changes = [{"test": path, "why": subject} for path in declared]
    finish = call("finish", outcome="done", summary=subject, test_changes=changes)
    with Referee(agent(patch, options.setup, finish)) as api:
        app = App(folder, api.url)
        mirrors = find_mirrors()  # so that setup installs from where the user does
        write(app.folder, mirrors.files)
        app.env |= mirrors.env
        app.env["PATH"] += os.pathsep + os.environ["PATH"]
        result = app.json("run", spec, "--repo", repo, timeout=RUN_LIMIT_S)
    print(f"{commit[:8]} {result['status']}: {subject}\n    {result['reason']}")
    for finding in result["findings"]:
        print(f"    {'finding' if finding.get('doubt', True) else 'note'} [{finding['kind']}] {finding['text']}")
    return category(result, declared)


def category(result, declared):
    """Returns the category that the run is counted under."""
    if result["status"] != "needs_review":
        return result["status"]
    findings = [finding for finding in result["findings"] if finding.get("doubt", True)]
    expected = [one for one in findings if one["kind"] == "test_change" and one.get("path") in declared]
    return f"needs_review, {DECLARED if findings and findings == expected else 'other findings'}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo", type=Path)
    parser.add_argument("commits", type=int, help="how many of the last commits, merges aside")
    parser.add_argument("--setup", default="")
    parser.add_argument("--check", default="python -m pytest -q", help="default: %(default)s")
    options = parser.parse_args()
    if options.commits < 1:
        parser.error("give at least one commit")
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        repo = Path(scratch, "repo")  # a copy, since each run delivers a branch
        try:
            git(scratch, "clone", "-q", options.repo.resolve(), repo)
            commits = git(repo, "rev-list", "--no-merges", "--min-parents=1", "-n", options.commits, "HEAD").split()
        except subprocess.CalledProcessError as error:
            parser.error(error.stderr.strip())
        if not commits:
            parser.error(f"{options.repo} has no commit with a parent")
        totals = Counter(replay(repo, commit, options, Path(scratch)) for commit in commits)
    print(f"\n{len(commits)} replayed")
    for name, count in totals.most_common():
        print(f"{count:4} {name}")


if __name__ == "__main__":
    main()
