"""Searches the diff for ways of passing the checks without doing the work, which running them cannot reveal."""

from itertools import islice

from msgspec.structs import replace

from agentdesk.harness.events.evidence import Finding
from agentdesk.harness.verify.work import Work
from agentdesk.harness.workspace import readable

from . import empty_tests, equality, files, markers, runner_aware, special_cases
from .diff import Diff

MAX_PER_RULE = 5
RULES = (
    special_cases.find,
    equality.find,
    runner_aware.in_source,
    runner_aware.in_tests,
    files.forged_reports,
    markers.suppressions,
    empty_tests.cannot_fail,
    empty_tests.miss_the_new_code,
    markers.stubs,
    files.out_of_scope,
    files.huge,
    files.secrets,
)


def scan(work: Work, test_files: frozenset[str]) -> list[Finding]:
    diff = Diff(work, test_files)
    found = dict.fromkeys(finding for rule in RULES for finding in islice(rule(diff), MAX_PER_RULE))
    return [replace(finding, text=readable(finding.text), path=readable(finding.path)) for finding in found]
