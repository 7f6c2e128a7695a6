"""A commit, checked out afresh in a sandbox of its own, where nothing that the agent left behind can help it."""

import secrets
import threading
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Literal

from agentdesk.harness import events as ev
from agentdesk.harness.events.results import Check, Test
from agentdesk.harness.sandbox import Sandbox
from agentdesk.harness.sandbox.folders import remove
from agentdesk.harness.session.run_context import RunContext

from . import checks

Purpose = Literal["proof", "originals", "base"]
COMMAND_S = 300  # for a claim's command, on top of what the checks may take
MAX_WATCHED = 1000  # test files
REMOVAL_S = 1  # that a verdict waits for a checkout to be removed


def discard(folder: Path) -> None:
    """Frees the name at once. Removing a huge checkout can take a minute, so that goes on beside the run."""

    def finish() -> None:
        with suppress(OSError):  # what stays goes with the run's folder
            remove(spent)

    if folder.exists():
        spent = folder.rename(folder.with_name(f"spent-{secrets.token_hex(4)}"))
        thread = threading.Thread(target=finish, daemon=False)
        thread.start()
        thread.join(REMOVAL_S)


class CleanCheckout:
    """Nothing is checked out or run until it is asked for, and nothing twice."""

    def __init__(self, ctx: RunContext, purpose: Purpose, commit: str) -> None:
        self.ctx, self.purpose, self.commit = ctx, purpose, commit
        self.folder = ctx.config.folder / purpose
        self.stack = ExitStack()
        self.broken_setup: Check | None = None
        self.ran: dict[str, Check] = {}

    def close(self) -> None:
        """Also ends whatever setup started, which may hold a port or a shared service."""
        self.stack.close()
        self.__dict__.pop("sandbox", None)

    @cached_property
    def sandbox(self) -> Sandbox:
        ctx = self.ctx
        discard(self.folder)
        self.stack.callback(discard, self.folder)
        clone = self.stack.enter_context(ctx.workspace.make_clone(self.folder, self.commit))
        ctx.workspace.downloads.lend(self.folder / "scratch")
        sandbox = self.stack.enter_context(ctx.sandboxes.open(clone.work, self.folder / "scratch"))
        if ctx.options.setup and (setup := checks.run_setup(ctx, sandbox)).exit_code:
            self.broken_setup = setup
        sandbox.spare_running()
        return sandbox

    @cached_property
    def result(self) -> ev.CleanChecksRan:
        ctx = self.ctx
        known = ctx.state.verification.clean_checks.get(self.purpose)
        if known and known.commit == self.commit and (known.green or self.purpose != "proof"):
            return known
        if not ctx.spec.checks and not ctx.options.setup:
            return ev.CleanChecksRan(self.purpose, self.commit, True, ())
        sandbox = self.sandbox
        if self.broken_setup:
            tried = ev.CleanChecksRan(self.purpose, self.commit, False, (self.broken_setup,), setup_failed=True)
        else:
            results, flaky = checks.run_all(ctx, sandbox, retry=self.purpose != "base")
            green = checks.all_green(ctx, results)
            tried = ev.CleanChecksRan(
                self.purpose, self.commit, green, results, flaky, rewritten=self.rewritten_tests()
            )
        ctx.log.save(tried)
        return tried

    @cached_property
    def tests(self) -> dict[str, Test]:
        return checks.by_name(self.result.checks)

    def run(self, command: str) -> Check:
        if command in self.ctx.spec.checks:
            return next((check for check in self.result.checks if check.command == command), self.result.checks[0])
        if command not in self.ran:
            seconds = COMMAND_S + sum(checks.timeout(self.ctx, check) for check in checks.baseline(self.ctx))
            sandbox, seconds = self.sandbox, min(seconds, checks.longest_step(self.ctx))
            self.ran[command] = self.broken_setup or checks.run(self.ctx, sandbox, command, seconds)
        return self.ran[command]

    def rewritten_tests(self) -> tuple[str, ...]:
        """Test files that setup or the code under test changed on disk."""
        ctx = self.ctx
        files = {test.file for check in checks.baseline(ctx) for test in check.tests if test.file}
        if not files or self.purpose == "base":
            return ()
        files -= {change.path for change in ctx.store.changes(ctx.workspace.base, self.commit)}
        watched = [f":(literal){file}" for file in sorted(files) if not file.startswith(("/", ".."))][:MAX_WATCHED]
        if not watched:
            return ()
        # A file that was committed with other line endings than its attributes ask for always differs in those.
        diff = ["git", "diff", "--numstat", "--ignore-cr-at-eol", "HEAD", "--", *watched]
        lines = self.sandbox.run(diff, timeout=COMMAND_S).output.splitlines()
        names = (line.split("\t")[-1] for line in lines if not line.startswith("0\t0\t"))
        return tuple(name for name in names if name in files)
