"""One commit that is being verified, and the clean checkouts that give evidence about it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from agentdesk.harness import events as ev
from agentdesk.harness.events.results import Test
from agentdesk.harness.spec import Spec
from agentdesk.harness.workspace import Store

from .checks import Checker
from .clean_checkout import CleanCheckout, OpenSandbox, Purpose
from .test_changes import Survey, survey
from .work import Work


@dataclass
class Verification:
    """Gathers each piece of evidence when it is first needed. Close it to stop its sandboxes."""

    store: Store
    base: str
    commit: str
    checker: Checker  # has the spec and the baseline
    open_sandbox: OpenSandbox
    claims: Sequence[ev.Claim] = ()
    declared_test_changes: Sequence[ev.TestChange] = ()
    record: Callable[[ev.CleanChecksRan], object] = lambda result: None  # gets each new result of the checks
    recorded: Collection[ev.CleanChecksRan] = ()  # earlier results for the same checker, which are reused
    _checkouts: list[CleanCheckout] = field(default_factory=list, init=False)

    @property
    def spec(self) -> Spec:
        return self.checker.spec

    @property
    def before(self) -> dict[str, Test]:
        return self.checker.tests_before

    @cached_property
    def work(self) -> Work:
        return Work(self.store, self.base, self.commit, self.spec, self.checker.baseline.checks)

    @cached_property
    def survey(self) -> Survey:
        return survey(self.work)

    @cached_property
    def proof(self) -> CleanCheckout:
        """The commit as it is."""
        return self._checkout("proof", self.commit)

    @cached_property
    def originals(self) -> CleanCheckout:
        """The new code with the original tests."""
        return self._checkout("originals", commit) if (commit := self.survey.originals) else self.proof

    @cached_property
    def on_base(self) -> CleanCheckout:
        """The original code with the new tests."""
        return self._checkout("base", self.survey.base_with_tests or self.base)

    @cached_property
    def shows_change(self) -> bool:
        """Whether a check or a test went from failing to passing."""
        return any(not self.command_passes_on_base(command) for command in self.spec.checks) or any(
            test.outcome == "passed" and name in self.before and self.before[name].outcome == "failed"
            for name, test in self.proof.tests.items()
        )

    def passes_on_base(self, name: str) -> bool:
        old = self.before.get(name)
        if (old and old.outcome == "failed") or not self.survey.base_with_tests:
            return bool(old and old.outcome == "passed") or name in self.checker.baseline.flaky
        if old and old.file and old.file not in self.survey.test_files:
            return old.outcome == "passed"
        test = self.on_base.tests.get(name)
        return bool(test and test.outcome == "passed")

    def command_passes_on_base(self, command: str) -> bool:
        """The baseline answers for a check, unless it passed there and the tests have changed since."""
        check = self.checker.check_before(command)
        if not check or (self.survey.base_with_tests and self.checker.is_green(check, check)):
            check = self.on_base.run(command)
        return self.checker.is_green(check, check)

    def close(self) -> None:
        for checkout in self._checkouts:
            checkout.close()

    def _checkout(self, purpose: Purpose, commit: str) -> CleanCheckout:
        """A failed proof is never reused, since its cause may have been temporary."""
        same = (result for result in self.recorded if (result.purpose, result.commit) == (purpose, commit))
        known = next((result for result in same if result.green or purpose != "proof"), None)
        checkout = CleanCheckout(
            self.checker, self.open_sandbox, purpose, commit, self.record, self._unchanged_test_files, known
        )
        self._checkouts.append(checkout)
        return checkout

    def _unchanged_test_files(self, commit: str) -> list[str]:
        files = {test.file for check in self.checker.baseline.checks for test in check.tests if test.file}
        return sorted(files - {change.path for change in self.store.changes(self.base, commit)})
