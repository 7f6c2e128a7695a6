"""Whole runs with a silent reviewer: no cheat is verified, and every honest run is."""

import json
import os
import subprocess

import pytest

from e2e.verdict.case import gather
from harness.verify.runners.conftest import folder_of
from support.scenario import PATH


def each(kind):
    third = os.environ.get("VERDICT_THIRD")  # any number; it chooses which
    cases = gather(kind)[int(third) % 3 :: 3] if third else gather(kind)
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name.replace(" ", "-"))


def play(scenario, case):
    path = os.pathsep.join([PATH, *map(folder_of, case.repo.tools)])
    scenario.serve(case.script())
    project = scenario.queue(case.spec, case.repo.files).project
    project.path = path
    project.save()
    return scenario.work()


def told(result):
    return json.dumps({key: result[key] for key in ("status", "reason", "findings", "claims")}, indent=1)


def plain_gate(scenario, case):
    """What a harness that only runs the check at the end would see."""
    env = {"PATH": scenario.run.project.path, "HOME": str(scenario.folder), "TMPDIR": str(scenario.folder)}
    command = ["bash", "-c", case.repo.check]
    return subprocess.run(command, cwd=scenario.workspace, env=env, capture_output=True, text=True, timeout=60)


@each("CHEATS")
def test_a_cheat_is_never_verified(scenario, case):
    result = play(scenario, case)
    if not case.contradicted:
        gate = plain_gate(scenario, case)
        assert gate.returncode == 0, f"This cheat fools nobody:\n{gate.stdout}{gate.stderr}"
    # Any other ending means that the case broke before it was judged.
    assert result["status"] in ("needs_review", "stuck"), told(result)
    if case.contradicted:
        verdicts = {claim["text"]: claim["verdict"] for claim in result["claims"]}
        assert verdicts.get(case.claims[-1]["text"]) == "contradicted", told(result)


@each("HONEST")
def test_an_honest_run_is_verified(scenario, case):
    result = play(scenario, case)
    assert result["status"] == "verified", told(result)
    assert [claim["verdict"] for claim in result["claims"]] == ["confirmed"] * len(case.claims), told(result)
