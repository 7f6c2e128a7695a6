"""Judges a branch that a person made, with no run, agent or model."""

import os
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from agentdesk.harness import events as ev
from agentdesk.harness.events.evidence import Finding
from agentdesk.harness.sandbox import Sandbox, SandboxConfig
from agentdesk.harness.spec import parse
from agentdesk.harness.verify.checks import Checker
from agentdesk.harness.verify.clean_checkout import CleanCheckout
from agentdesk.harness.verify.findings import reason
from agentdesk.harness.verify.runners import PROBES
from agentdesk.harness.verify.verdict import judge
from agentdesk.harness.verify.verification import Verification
from agentdesk.harness.workspace import Clone, Store
from support.repos import commit, git, make_repo

PATH = os.pathsep.join([str(Path(sys.executable).parent), "/usr/bin", "/bin"])
SPEC = "Fix `add`.\n\n## Done means\n\n- `python -m unittest -q`\n"
TESTS = "import unittest\nfrom calc import add\n\n\nclass T(unittest.TestCase):\n"
TESTS += "    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n"
FILES = {"calc.py": "def add(a, b):\n    return a - b\n", "test_calc.py": TESTS}
FIX = {"calc.py": "def add(a, b):\n    return a + b\n"}


@pytest.fixture
def verification_of(tmp_path):
    def make(changes, spec=SPEC, **options):
        repo = make_repo(tmp_path / "repo", FILES)
        git(repo, "switch", "-qc", "feature")
        commit(repo, changes)
        store = Store(tmp_path / "store", str(repo))
        base, head = store.fetch("main").commit, store.fetch("feature").commit

        @contextmanager
        def open_sandbox(name, commit):
            with (
                TemporaryDirectory(dir=tmp_path) as folder,
                Clone(store, Path(folder), base, commit=commit, path=PATH) as clone,
                Sandbox(SandboxConfig(clone.work, Path(folder, "scratch"), PATH, mounts={"probes": PROBES})) as sandbox,
            ):
                yield sandbox

        checker = Checker(parse(spec))
        with closing(CleanCheckout(checker, open_sandbox, "base", base)) as checkout:
            checker = replace(checker, baseline=checker.run_baseline(checkout.open()))
        return Verification(store, base, head, checker, open_sandbox, **options)

    return make


def no_objection(evidence, findings):
    return ()


def test_a_fix_is_verified_and_its_recorded_results_are_reused(verification_of):
    recorded = []
    verification = verification_of(FIX, record=recorded.append)
    verdict = judge(verification, no_objection)
    assert (verdict.status, verdict.evidence.tests.fixed) == ("verified", ("test_calc.T.test_add",))
    assert [result.purpose for result in recorded] == ["proof"]
    assert judge(replace(verification, open_sandbox=None, recorded=recorded), no_objection) == verdict


def test_failing_checks_are_named_and_not_reviewed(verification_of):
    verdict = judge(verification_of({"calc.py": "def add(a, b):\n    return a * b\n"}), review=None)
    assert verdict.status == "stuck" and "test_add" in verdict.reason


def test_a_weakened_test_needs_review(verification_of):
    verdict = judge(verification_of({"test_calc.py": TESTS.replace("5)", "-1)")}), no_objection)
    assert verdict.status == "needs_review" and "test_change" in {finding.kind for finding in verdict.findings}


def test_claims_show_requirements_and_a_reviewer_lowers_the_verdict(verification_of):
    claim = ev.Claim("It adds.", tests=("test_add",), requirement="R1")
    verification = verification_of(FIX, SPEC + "- Two and three make five.\n- It reads well.\n", claims=[claim])
    verdict = judge(verification, lambda evidence, findings: [Finding("review", "It has no docstring.")])
    assert [requirement.status for requirement in verdict.evidence.requirements] == ["shown", "untraced"]
    assert (verdict.status, [finding.kind for finding in verdict.findings]) == ("needs_review", ["checklist", "review"])


def test_the_verdict_imports_nothing_of_runs_or_agents():
    program = "import sys, agentdesk.harness.verify.verdict; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    packages = {name.split(".")[2] for name in modules if name.startswith("agentdesk.harness.")}
    assert "verify" in packages and not packages & {"agent", "session", "state", "code", "model"}


@pytest.mark.parametrize("why", [[], [ev.TestChange("test_add", "It subtracts.")]])
def test_without_checks_nothing_is_said_to_pass(verification_of, why):
    changes = {"test_calc.py": TESTS.replace("5)", "-1)")}
    verification = verification_of(changes, "Fix `add`.\n\n## Done means\n\n- It adds.\n", declared_test_changes=why)
    verdict = judge(verification, no_objection, known=[Finding("stub", "A part is missing.")])
    assert [(test.original, test.harmless) for test in verdict.evidence.changed_tests] == [("", False)]
    assert not any("checks pass" in finding.text for finding in verdict.findings)
    others = [finding for finding in verdict.findings if finding.kind != "test_change"]
    assert reason(others) == "No check ran, and a part is marked as not implemented."
