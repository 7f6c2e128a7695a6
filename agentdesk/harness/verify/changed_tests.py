"""Which existing tests no longer test what they did: by their outcomes, by running the originals, and by their text."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from agentdesk.harness.events.evidence import MAX_NAMES, ChangedTest, Counts, SuiteComparison
from agentdesk.harness.events.results import Check, Test
from agentdesk.harness.text import cut

from . import checks
from .case import Case
from .naming import is_named
from .test_changes import is_allowed

MAX_FAILURE = 600  # characters


def changed_tests(case: Case) -> list[ChangedTest]:
    """One entry a test. The text says best what changed, so it goes first."""
    found: dict[str, ChangedTest] = {}
    edited_files = {edit.path for edit in case.survey.edits if edit.name == edit.path}
    for change in case.survey.edits:
        found.setdefault(change.name, change)
    for change in (*unless_moved(case, list(lost(case))), *failing_originals(case)):
        if change.name.partition("[")[0] not in found and (change.path not in edited_files or change.how != "fails"):
            found.setdefault(change.name, change)
    return [explained(case, change) for change in found.values()]


def lost(case: Case) -> Iterator[ChangedTest]:
    now, original = case.proof.tests, case.originals.tests
    files = {test.file for test in now.values()}
    for name, old in (original | case.before).items():
        if old.outcome == "skipped" or (name in now and now[name].outcome != "skipped"):
            continue
        if name not in now and old.outcome == "failed" and stood_for_a_file(old, files, now):
            continue
        yield ChangedTest(name, "skipped" if name in now else "removed", old.file)


def unless_moved(case: Case, gone: list[ChangedTest]) -> list[ChangedTest]:
    """A test whose file changed and whose text is still there has a new name, if as many new tests pass."""
    moved = {test.name for test in gone if test.how == "removed" and test.path in case.survey.test_side}
    new = sum(test.outcome == "passed" and name not in case.before for name, test in case.proof.tests.items())
    return [test for test in gone if test.name not in moved] if new >= len(moved) else gone


def stood_for_a_file(old: Test, files: set[str], now: dict[str, Test]) -> bool:
    """A file that does not import, or a package that does not build, is one failure under its own name."""
    return (old.name == old.file and old.file in files) or any(is_named(name, old.name) for name in now)


def failing_originals(case: Case) -> Iterator[ChangedTest]:
    ctx, tried = case.ctx, case.originals.result
    if tried.green:
        return
    for check in tried.checks:
        before = next((old for old in case.work.baseline if old.command == check.command), check)
        failures = checks.unexcused(ctx, check)
        yield from (ChangedTest(test.name, "fails", test.file, before=test.message) for test in failures)
        if not failures and not checks.is_green(ctx, check, before) and not wants_the_new_tests(case, before):
            path = min(case.survey.test_side, default="")
            yield ChangedTest(check.command, "fails", path, before=cut(check.output, MAX_FAILURE))


def wants_the_new_tests(case: Case, before: Check) -> bool:
    """The check found no tests on the base, and all that the work did on the tests' side was to add some."""
    now = next((check for check in case.proof.result.checks if check.command == before.command), before)
    only_added = all(c.status == "added" for c in case.work.changes if c.path in case.survey.test_side)
    return only_added and bool(before.exit_code) and not before.tests and bool(now.tests)


def explained(case: Case, change: ChangedTest) -> ChangedTest:
    def is_about(given: str) -> bool:
        return is_named(change.name, given) or is_named(given, change.name) or given == change.path

    why = next((given.why.strip() for given in case.finish.test_changes if is_about(given.test)), "")
    whole_check = change.name in case.ctx.spec.checks  # no pattern can answer for that
    allowed = not whole_check and is_allowed(case.ctx.options.may_change_tests, change.name, change.path)
    return replace(change, why=why, allowed=change.allowed or allowed)


def movement(case: Case, after: dict[str, Test], flaky: tuple[str, ...]) -> SuiteComparison | None:
    before = {name: test.outcome for name, test in case.before.items()}
    now = {name: test.outcome for name, test in after.items()}
    if not before and not now:
        return None
    files = {test.file for test in after.values()}
    lists = {
        "fixed": [n for n in now if (before.get(n), now[n]) == ("failed", "passed") and n not in case.flaky_before],
        "added": [n for n in now if n not in before],
        "broken": [n for n in now if now[n] == "failed" and before.get(n) != "failed"],
        "still_failing": [n for n in now if now[n] == before.get(n) == "failed"],
        "absent": [n for n in before if n not in now and n not in files],
        "flaky": list(flaky),
    }
    firsts = {key: tuple(found[:MAX_NAMES]) for key, found in lists.items()}
    return SuiteComparison(
        counts(case.before), counts(after), **firsts, totals={k: len(found) for k, found in lists.items()}
    )


def counts(tests: dict[str, Test]) -> Counts:
    found = Counter(test.outcome for test in tests.values())
    return Counts(found["passed"], found["failed"], found["skipped"])
