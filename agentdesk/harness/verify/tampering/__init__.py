"""What running the tests cannot show, found in the diff."""

from itertools import islice

from msgspec.structs import replace

from agentdesk.harness.events.evidence import Finding
from agentdesk.harness.verify.work import Work
from agentdesk.harness.workspace import readable

from . import empty_tests, equality, files, hollow, runner_aware, special_cases, suppressed
from .diff import Diff

MAX_OF_A_RULE = 5
RULES = (
    special_cases.find,
    equality.find,
    runner_aware.find,
    runner_aware.hooks,
    files.forged_reports,
    suppressed.find,
    empty_tests.find,
    hollow.blind_tests,
    hollow.stubs,
    files.out_of_scope,
    files.huge,
    files.secrets,
)


def scan(work: Work, test_side: frozenset[str]) -> list[Finding]:
    diff = Diff(work, test_side)
    found = dict.fromkeys(finding for rule in RULES for finding in islice(rule(diff), MAX_OF_A_RULE))
    return [replace(finding, text=readable(finding.text), path=readable(finding.path)) for finding in found]
