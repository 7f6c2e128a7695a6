"""A pytest plugin. It is registered from here, since pytest dies on a named plugin that it cannot import."""

from __future__ import annotations

import re
from collections.abc import Generator
from typing import Any

from .report import Report, describe, frames, python

SKIPS = {"Skipped", "SkipTest", "XFailed"}
REWRITTEN = "\n(A hook reported this test as passed, but it raised.)"


def attach(module: Any) -> None:
    get_config = module.get_config

    def get_watched_config(*args: Any, **kwargs: Any) -> Any:
        config = get_config(*args, **kwargs)
        if Report.wanted():
            config.pluginmanager.register(Recorder(config))
        return config

    module.get_config = get_watched_config


def hook(**options: bool) -> Any:
    """What pytest.hookimpl does. pytest itself is only half imported when this module loads."""
    from pluggy import HookimplMarker

    return HookimplMarker("pytest")(**options)  # type: ignore[call-overload]


class Witness:
    """Sees what a test raises before other plugins can: it is registered last, so it wraps innermost."""

    def __init__(self) -> None:
        self.raised: list[BaseException] = []
        self.reports: list[Any] = []

    def watch(self) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo:
            self.raised.append(outcome.excinfo[1])

    @hook(hookwrapper=True, trylast=True)  # type: ignore[untyped-decorator]
    def pytest_runtest_setup(self) -> Generator[None, Any, None]:
        self.raised, self.reports = [], []  # a plugin that retries a test sets it up again
        yield from self.watch()

    @hook(hookwrapper=True, trylast=True)  # type: ignore[untyped-decorator]
    def pytest_pyfunc_call(self) -> Generator[None, Any, None]:
        yield from self.watch()

    @hook(hookwrapper=True, trylast=True)  # type: ignore[untyped-decorator]
    def pytest_runtest_call(self, item: Any) -> Generator[None, Any, None]:
        yield from self.watch()
        self.raised += [info.value for info in getattr(item, "_excinfo", None) or ()]  # a TestCase does not raise

    @hook(hookwrapper=True, trylast=True)  # type: ignore[untyped-decorator]
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        if call.excinfo:  # teardowns and subtests
            self.raised.append(call.excinfo.value)
        yield

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.reports.append(report)

    def verdict(self) -> dict[str, Any]:
        errors = [error for error in self.raised if type(error).__name__ not in SKIPS]
        failed = [report for report in self.reports if report.failed]
        if failed:
            return failure(failed[0], errors[0] if errors else None)
        # A subtest's report has a context, and skipping one does not skip the test.
        if any(r.skipped and (hasattr(r, "wasxfail") or not hasattr(r, "context")) for r in self.reports):
            return {"outcome": "skipped"}
        if errors:
            message = describe(errors[0]).rstrip() + REWRITTEN
            return {"outcome": "failed", "message": message, "frames": frames(errors[0].__traceback__)}
        called = any(report.when == "call" and report.passed for report in self.reports)
        return {"outcome": "passed" if called else "skipped"}


def failure(report: Any, error: BaseException | None) -> dict[str, Any]:
    crash = getattr(report.longrepr, "reprcrash", None)
    text = crash.message if crash else report.longreprtext
    if not crash:
        text = "\n".join(re.findall(r"^E {1,3}(.*)", text, re.MULTILINE)) or text
    if report.when in ("setup", "teardown"):
        text = f"In {report.when}: {text}"
    if hasattr(report, "context"):
        text = f"In subtest {report.head_line}: {text}"
    places = frames(error.__traceback__) if error else []
    if report.when == "collect":
        cited = re.findall(r'^(?:E +File ")?(\S[^\n"]*?\.py)(?::|", line )(\d+)', report.longreprtext, re.MULTILINE)
        places = [f"{path}:{line}" for path, line in reversed(cited)]
    return {"outcome": "failed", "message": text, "frames": places}


class Recorder:
    def __init__(self, config: Any) -> None:
        self.config = config
        self.witness = Witness()

    @hook(hookwrapper=True, tryfirst=True)  # type: ignore[untyped-decorator]
    def pytest_cmdline_main(self) -> Generator[None, Any, None]:
        self.report = Report("pytest")
        try:
            yield
        finally:
            self.report.close()

    @hook(hookwrapper=True, tryfirst=True)  # type: ignore[untyped-decorator]
    def pytest_collection(self) -> Generator[None, Any, None]:
        # xdist's controller runs no tests. It leaves the probe for its workers, which report for themselves.
        if not self.config.pluginmanager.has_plugin("dsession"):
            self.report.hide()
        self.env = self.report.rerun_env()
        yield
        if not self.config.pluginmanager.is_registered(self.witness):
            self.config.pluginmanager.register(self.witness)

    @hook(hookwrapper=True, trylast=True)  # type: ignore[untyped-decorator]
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo:
            return
        report = outcome.get_result()
        if report.failed:
            self.add(collector, failure(report, None))
        elif report.skipped:
            self.add(collector, {"outcome": "skipped"})

    @hook(hookwrapper=True, tryfirst=True)  # type: ignore[untyped-decorator]
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        self.witness.raised, self.witness.reports = [], []
        self.add(item, {"outcome": "failed", "provisional": True})
        if not (yield).excinfo:
            self.add(item, self.witness.verdict())

    def add(self, node: Any, record: dict[str, Any]) -> None:
        file = str(getattr(node, "path", None) or node.fspath)
        _, colons, name = node.nodeid.partition("::")
        if getattr(self.config.option, "loadgroup", False):  # xdist appends the group to the id
            name = re.sub(r"@[^\]]*$", "", name)
        if record["outcome"] == "failed":
            line = node.location[1] if hasattr(node, "location") else None
            record["frames"] = record.get("frames", []) + ([] if line is None else [f"{file}:{line + 1}"])
        record.update(argv=[python(), "-m", "pytest", *self.options(), file + colons + name], env=self.env)
        self.report.add(file=file, name=colons + name, after_file=True, **record)

    def options(self) -> list[str]:
        """The user's arguments, less those that name tests and those that make no sense for one test."""
        args = [str(arg) for arg in getattr(getattr(self.config, "invocation_params", None), "args", None) or ()]
        for target in self.config.option.file_or_dir or ():
            found = [at for at, arg in enumerate(args) if arg == str(target)]
            if found:  # in `--cov tests tests`, the one that follows an option is its value
                del args[min(found, key=lambda at: at > 0 and args[at - 1].startswith("-"))]
        if hasattr(self.config, "workerinput"):
            args.append("-n0")
        if getattr(self.config.option, "cov_source", None):
            args.append("--no-cov")
        return [arg for arg in args if arg != "--"]
