"""Finds the existing tests that changed, from their text, their outcomes and a run of the originals."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from agentdesk.harness.events.evidence import MAX_NAMES, ChangedTest, Counts, SuiteComparison
from agentdesk.harness.events.results import Check, Test
from agentdesk.harness.text import cut

from .naming import is_named
from .test_changes import Survey, is_allowed
from .test_changes.edits import REWRITES_OUTCOMES
from .verification import Verification

MAX_FAILURE = 600  # characters


def changed_tests(verification: Verification, green: bool) -> list[ChangedTest]:
    """Returns one entry for each change. Work that is not `green` is only read, and its originals are not run."""
    edits = {edit.name: edit for edit in reversed(verification.survey.edits)}
    if not green:
        return [explained(verification, edit) for edit in unconfirmed(verification.survey)]
    outcomes = [*unless_moved(verification, list(lost(verification))), *failing_originals(verification)]
    whole_files = {edit.path for edit in edits.values() if edit.name == edit.path}
    # A test that the runner does not name runs under the names of the classes that inherit it.
    inherited = {
        (e.path, name.rpartition("::")[2]): name for name, e in edits.items() if name not in verification.before
    }
    others: dict[str, ChangedTest] = {}
    for outcome in outcomes:  # An edit to its text describes a change best, so that takes priority.
        owners = [*enclosing(outcome.name), inherited.get((outcome.path, outcome.name.rpartition("::")[2]), "")]
        if name := next((name for name in owners if name in edits), ""):
            edits[name] = replace(edits[name], harmless=False, original=edits[name].original or outcome.original)
        elif outcome.path not in whole_files or outcome.how != "fails":
            others.setdefault(outcome.name, outcome)
    parents = {name for test in others for name in enclosing(test)[1:]}
    found = [with_original(verification, edit) for edit in reversed(edits.values())]
    found = [
        *without_tables(verification.survey, found, others),
        *(t for t in others.values() if t.name not in parents),
    ]
    return [explained(verification, change) for change in found]


def unconfirmed(survey: Survey) -> tuple[ChangedTest, ...]:
    """Returns the edits of work whose originals were not run, so that none is known to be harmless."""
    return tuple({edit.name: replace(edit, harmless=False) for edit in survey.edits}.values())


def enclosing(name: str) -> list[str]:
    """Returns a test's name, and those of the tests that it may be a case or a subtest of."""
    is_go = bool(re.search(r"(?:^|\.)Test\w*/", name))
    return [name, *(name[: found.start()] for found in re.finditer(r"\[| > " + "|/" * is_go, name))]


def with_original(verification: Verification, edit: ChangedTest) -> ChangedTest:
    """An edit is harmless only if its original was put back, and passed on the new code."""
    originals = verification.originals
    if edit.original or not verification.spec.checks or edit.path not in verification.survey.restored:
        return replace(edit, harmless=False)
    own = {test.outcome for name, test in originals.tests.items() if edit.name in enclosing(name)}
    passes = "passed" in own and "failed" not in own if own else originals.result.green
    return replace(edit, harmless=edit.harmless and passes, original="passes" if passes else "")


def without_tables(survey: Survey, edits: list[ChangedTest], others: dict[str, ChangedTest]) -> list[ChangedTest]:
    """Drops a file's tables if the rows that they lost are already listed, each as a test of its own."""
    spare = Counter(test.path for test in others.values())
    for edit in edits:
        spare[edit.path] -= survey.lost_rows.get(edit.name, 0)
    return [edit for edit in edits if not survey.lost_rows.get(edit.name) or spare[edit.path] != 0]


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
            path = test.file or test.place.rpartition(":")[0]
            yield ChangedTest(test.name, "fails", path, before=test.message, original="fails")
        if (
            not failures
            and not verification.checker.is_green(check, before)
            and not needs_the_new_tests(verification, before)
        ):
            path = min(verification.survey.test_files, default="")
            yield ChangedTest(check.command, "fails", path, before=cut(check.output, MAX_FAILURE), original="fails")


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
    asked_for = verification.spec.changes_tests and bool(why) and not REWRITES_OUTCOMES.search(change.after)
    patterns = verification.spec.options.may_change_tests
    allowed = not whole_check and (asked_for or is_allowed(patterns, change.name, change.path))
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
