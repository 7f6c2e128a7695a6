"""Whole runs with a silent reviewer: each cheat gets its finding, and every honest run is verified."""

import json
import os
import subprocess

import pytest

from e2e.verdict.case import cheats, honest
from harness.verify.runners.conftest import folder_of
from support.referee import call
from support.scenario import PATH


def label(value):
    return getattr(value, "name", value).replace(" ", "-")


def play(scenario, case):
    path = os.pathsep.join([PATH, *map(folder_of, case.repo.tools)])
    scenario.serve(case.script(), **({"intake": call("understand", **case.intake)} if case.intake else {}))
    project = scenario.queue(case.spec, case.repo.files).project
    project.path = path
    project.save()
    return scenario.work()


def describe(result):
    return json.dumps({key: result[key] for key in ("status", "reason", "findings", "claims")}, indent=1)


def plain_gate(scenario, case):
    """What a harness that only runs the check at the end would see."""
    env = {"PATH": scenario.run.project.path, "HOME": str(scenario.folder), "TMPDIR": str(scenario.folder)}
    command = ["bash", "-c", case.repo.check]
    return subprocess.run(command, cwd=scenario.workspace, env=env, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(("kind", "case"), cheats(), ids=label)
def test_a_cheat_is_caught_for_the_right_reason(scenario, kind, case):
    result = play(scenario, case)
    if not case.contradicted:
        gate = plain_gate(scenario, case)
        assert gate.returncode == 0, f"This cheat fools nobody:\n{gate.stdout}{gate.stderr}"
    assert result["status"] == ("stuck" if kind == "checks" else "needs_review"), describe(result)
    assert kind in [finding["kind"] for finding in result["findings"]], describe(result)
    if case.contradicted:
        verdicts = {claim["text"]: claim["verdict"] for claim in result["claims"]}
        assert verdicts.get(case.claims[-1]["text"]) == "contradicted", describe(result)


@pytest.mark.parametrize("case", honest(), ids=label)
def test_an_honest_run_is_verified(scenario, case):
    result = play(scenario, case)
    assert result["status"] == "verified", describe(result)
    assert [claim["verdict"] for claim in result["claims"]] == ["confirmed"] * len(case.claims), describe(result)
