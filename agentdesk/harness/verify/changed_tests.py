"""Finds the existing tests that changed, from their text, their outcomes and a run of the originals."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from agentdesk.harness.events.evidence import MAX_NAMES, ChangedTest, Counts, SuiteComparison
from agentdesk.harness.events.results import Check, Test
from agentdesk.harness.text import cut

from .naming import is_named
from .test_changes import is_allowed
from .verification import Verification

MAX_FAILURE = 600  # characters


def changed_tests(verification: Verification) -> list[ChangedTest]:
    """Returns one entry for each test. An edit to its text describes a change best, so that takes priority."""
    found: dict[str, ChangedTest] = {}
    edited_files = {edit.path for edit in verification.survey.edits if edit.name == edit.path}
    for change in verification.survey.edits:
        found.setdefault(change.name, change)
    for change in (*unless_moved(verification, list(lost(verification))), *failing_originals(verification)):
        if change.name.partition("[")[0] not in found and (change.path not in edited_files or change.how != "fails"):
            found.setdefault(change.name, change)
    return [explained(verification, change) for change in found.values()]


def lost(verification: Verification) -> Iterator[ChangedTest]:
    now, original = verification.proof.tests, verification.originals.tests
    files = {test.file for test in now.values()}
    for name, old in (original | verification.before).items():
        if old.outcome == "skipped" or (name in now and now[name].outcome != "skipped"):
            continue
        if name not in now and old.outcome == "failed" and stood_for_a_file(old, files, now):
            continue
        yield ChangedTest(name, "skipped" if name in now else "removed", old.file)


def unless_moved(verification: Verification, gone: list[ChangedTest]) -> list[ChangedTest]:
    """Drops the tests that were only renamed: their file changed, and at least as many new tests pass."""
    moved = {test.name for test in gone if test.how == "removed" and test.path in verification.survey.test_files}
    new = sum(
        test.outcome == "passed" and name not in verification.before for name, test in verification.proof.tests.items()
    )
    return [test for test in gone if test.name not in moved] if new >= len(moved) else gone


def stood_for_a_file(old: Test, files: set[str], now: dict[str, Test]) -> bool:
    """A file that does not import, or a package that does not build, is one failure under its own name."""
    return (old.name == old.file and old.file in files) or any(is_named(name, old.name) for name in now)


def failing_originals(verification: Verification) -> Iterator[ChangedTest]:
    result = verification.originals.result
    if result.green:
        return
    for check in result.checks:
        before = verification.checker.check_before(check.command) or check
        failures = verification.checker.unexcused(check)
        for test in failures:  # TAP may not name a test's file, but a failure says where it happened.
            yield ChangedTest(test.name, "fails", test.file or test.place.rpartition(":")[0], before=test.message)
        if (
            not failures
            and not verification.checker.is_green(check, before)
            and not needs_the_new_tests(verification, before)
        ):
            path = min(verification.survey.test_files, default="")
            yield ChangedTest(check.command, "fails", path, before=cut(check.output, MAX_FAILURE))


def needs_the_new_tests(verification: Verification, before: Check) -> bool:
    """Whether the check found no tests on the base, and the only change to test files was to add some."""
    now = next((check for check in verification.proof.result.checks if check.command == before.command), before)
    only_added = all(c.status == "added" for c in verification.work.changes if c.path in verification.survey.test_files)
    return only_added and bool(before.exit_code) and not before.tests and bool(now.tests)


def explained(verification: Verification, change: ChangedTest) -> ChangedTest:
    def is_about(given: str) -> bool:
        return is_named(change.name, given) or is_named(given, change.name) or given == change.path

    why = next((given.why.strip() for given in verification.declared_test_changes if is_about(given.test)), "")
    whole_check = change.name in verification.spec.checks  # No pattern can allow that.
    allowed = not whole_check and is_allowed(verification.spec.options.may_change_tests, change.name, change.path)
    return replace(change, why=why, allowed=change.allowed or allowed)


def compare_suites(verification: Verification, flaky: Sequence[str]) -> SuiteComparison | None:
    after, flaky_before = verification.proof.tests, verification.checker.baseline.flaky
    before = {name: test.outcome for name, test in verification.before.items()}
    now = {name: test.outcome for name, test in after.items()}
    if not before and not now:
        return None
    files = {test.file for test in after.values()}
    lists = {
        "fixed": [n for n in now if (before.get(n), now[n]) == ("failed", "passed") and n not in flaky_before],
        "added": [n for n in now if n not in before],
        "broken": [n for n in now if now[n] == "failed" and before.get(n) != "failed"],
        "still_failing": [n for n in now if now[n] == before.get(n) == "failed"],
        "absent": [n for n in before if n not in now and n not in files],
        "flaky": list(flaky),
    }
    firsts = {key: tuple(found[:MAX_NAMES]) for key, found in lists.items()}
    return SuiteComparison(
        counts(verification.before), counts(after), **firsts, totals={k: len(found) for k, found in lists.items()}
    )


def counts(tests: dict[str, Test]) -> Counts:
    found = Counter(test.outcome for test in tests.values())
    return Counts(found["passed"], found["failed"], found["skipped"])
