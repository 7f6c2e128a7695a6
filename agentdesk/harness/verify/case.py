"""One `finish`, and the evidence that can be had about it."""

from functools import cached_property

from agentdesk.harness import events as ev
from agentdesk.harness.events.results import Test
from agentdesk.harness.session.run_context import RunContext

from . import checks
from .clean_checkout import CleanCheckout
from .test_changes import Survey, survey
from .work import Work


class Case:
    def __init__(self, ctx: RunContext, finish: ev.Finished, commit: str) -> None:
        self.ctx, self.finish, self.commit = ctx, finish, commit
        self.work = Work(ctx.store, ctx.workspace.base, commit, ctx.spec, checks.baseline(ctx))
        self.before: dict[str, Test] = checks.by_name(self.work.baseline)
        self.trials: list[CleanCheckout] = []

    def close(self) -> None:
        for trial in self.trials:
            trial.close()

    def opening(self, trial: CleanCheckout) -> CleanCheckout:
        self.trials.append(trial)
        return trial

    @cached_property
    def survey(self) -> Survey:
        return survey(self.work)

    @cached_property
    def proof(self) -> CleanCheckout:
        return self.opening(CleanCheckout(self.ctx, "proof", self.commit))

    @cached_property
    def originals(self) -> CleanCheckout:
        """The work under the tests as they were."""
        commit = self.survey.originals
        return self.opening(CleanCheckout(self.ctx, "originals", commit)) if commit else self.proof

    @cached_property
    def on_base(self) -> CleanCheckout:
        """The code as it was, under the tests as they are."""
        return self.opening(CleanCheckout(self.ctx, "base", self.survey.base_with_tests or self.work.base))

    def passes_on_base(self, name: str) -> bool:
        old = self.before.get(name)
        if (old and old.outcome == "failed") or not self.survey.base_with_tests:
            return bool(old and old.outcome == "passed") or name in self.flaky_before
        if old and old.file and old.file not in self.survey.test_side:
            return old.outcome == "passed"
        tried = self.on_base.tests.get(name)
        return bool(tried and tried.outcome == "passed")

    def command_passes_on_base(self, command: str) -> bool:
        before = next((check for check in self.work.baseline if check.command == command), None)
        settled = before and not (self.survey.base_with_tests and checks.is_green(self.ctx, before, before))
        check = before if before and settled else self.on_base.run(command)
        return checks.is_green(self.ctx, check, check)

    @property
    def flaky_before(self) -> tuple[str, ...]:
        assert self.ctx.state.verification.baseline
        return self.ctx.state.verification.baseline.flaky

    @cached_property
    def shows_change(self) -> bool:
        """Something went from failing to passing."""
        return any(not self.command_passes_on_base(command) for command in self.ctx.spec.checks) or any(
            test.outcome == "passed" and name in self.before and self.before[name].outcome == "failed"
            for name, test in self.proof.tests.items()
        )
