"""Listens to the result object of the outermost suite, whichever runner made it: unittest's, Django's or another."""

from __future__ import annotations

import os
import re
import sys
from functools import wraps
from pathlib import Path
from typing import Any

from .report import Report, describe, frames, hide, python

EVENTS = "startTest stopTest addSuccess addError addFailure addSubTest addSkip addExpectedFailure addUnexpectedSuccess"


def attach(loader: Any) -> None:
    for name in ("discover", "loadTestsFromName"):
        setattr(loader.TestLoader, name, unseen(getattr(loader.TestLoader, name)))
    watch(loader.suite)


def unseen(load: Any) -> Any:
    """Hides the probes while test modules are imported, since one may copy the environment then."""

    @wraps(load)
    def hiding(*args: Any, **kwargs: Any) -> Any:
        hidden = hide(os.environ) if Report.wanted() else {}
        visible = {name: os.environ.get(name) for name in hidden}
        try:
            return load(*args, **kwargs)
        finally:  # what the modules set stays
            os.environ.update({name: hidden[name] for name in hidden if os.environ.get(name) == visible[name]})

    return hiding


def watch(module: Any) -> None:
    call = module.BaseTestSuite.__call__

    def watched_call(suite: Any, *args: Any, **kwargs: Any) -> Any:
        result = args[0] if args else kwargs.get("result")
        if not Report.wanted():
            # Django's forked workers report too: without tblib, their failures never reach the parent.
            if Report.owner and Report.owner.runner == "unittest" and type(result).__name__ == "RemoteTestResult":
                Listener(Report.owner).listen_to(result)
            return call(suite, *args, **kwargs)
        report = Report("unittest")
        report.hide()
        Listener(report).listen_to(result)
        try:
            return call(suite, *args, **kwargs)
        finally:
            report.close()
            for event in EVENTS.split():
                getattr(result, "__dict__", {}).pop(event, None)

    module.BaseTestSuite.__call__ = watched_call


def description(test: Any) -> str:
    try:
        return str(test.shortDescription() or "")
    except Exception:  # a test may override it with anything
        return ""


class Listener:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.argv = sys.argv[:]
        self.finished = False

    def listen_to(self, result: Any) -> None:
        if getattr(getattr(result, "startTest", None), "listened", False):
            return
        for event in EVENTS.split():
            if hasattr(result, event) and hasattr(result, "__dict__"):
                setattr(result, event, self.before(getattr(self, event), getattr(result, event)))

    @staticmethod
    def before(listener: Any, method: Any) -> Any:
        def both(*args: Any, **kwargs: Any) -> Any:
            try:  # noqa: SIM105
                listener(*args, **kwargs)
            except Exception:
                pass  # an odd test object costs its record, never the run
            return method(*args, **kwargs)

        both.listened = True  # type: ignore[attr-defined]
        return both

    def startTest(self, test: Any) -> None:
        self.finished = False
        self.add(test, "failed", provisional=True)

    def stopTest(self, test: Any) -> None:
        if not self.finished and sys.exc_info()[0] is None:  # only a skipped subtest was reported
            self.add(test, "passed")

    def addSuccess(self, test: Any) -> None:
        self.add(test, "passed")

    def addSkip(self, test: Any, reason: str) -> None:
        if not hasattr(test, "test_case"):
            self.add(test, "skipped")

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        self.add(test, "skipped")

    def addUnexpectedSuccess(self, test: Any) -> None:
        self.add(test, "failed", message="The test is marked as an expected failure, and passed.")

    def addError(self, test: Any, err: Any, label: str = "") -> None:
        message, places = describe(err[1]), frames(err[2])
        if type(test).__name__ == "_FailedTest":  # the loader keeps only the text of the import's traceback
            places = [f"{path}:{line}" for path, line in re.findall(r'File "(.+)", line (\d+)', message)][::-1]
            message = message.strip().splitlines()[-1]
        self.add(getattr(test, "test_case", test), "failed", message=label + message, frames=places)

    addFailure = addError

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err:
            self.addError(test, err, f"In subtest {subtest.id()[len(test.id()) :].strip()}: ")

    def add(self, test: Any, outcome: str, **record: Any) -> None:
        self.finished = "provisional" not in record
        name = target = test.id()
        module = type(test).__module__
        fixture = re.fullmatch(r"(?:setUp|tearDown)(Class|Module) \((.+)\)", name)
        if fixture:
            target = fixture[2]
            module = target.rpartition(".")[0] if fixture[1] == "Class" else target
        elif module == "unittest.loader":  # a module that failed to import, or skipped itself
            name = target = module = test._testMethodName
        file = getattr(sys.modules.get(module), "__file__", None) or ""
        if module == "__main__":
            name = name.replace("__main__", Path(file).stem, 1)
        elif not file:
            paths = (Path(self.report.cwd, root, module.replace(".", "/") + ".py") for root in sys.path)
            file = next((str(path) for path in paths if path.is_file()), "")
        record.update(self.rerun(target, module, file))
        self.report.add(name=name, file=file, outcome=outcome, description=description(test), **record)

    def rerun(self, target: str, module: str, file: str) -> dict[str, Any]:
        if module == "__main__":
            return {"argv": [python(), file, *target.split(".", 1)[1:]], "env": self.report.rerun_env()}
        runner = ["-m", "unittest"]
        if "django.test.runner" in sys.modules and self.argv[1:2] == ["test"]:
            runner = ["-m", "django", "test"] if self.argv[0].endswith("__main__.py") else self.argv[:2]
        # Discovery puts its start folder on the path; naming a test does not.
        root = re.sub(r"/" + re.escape(module.replace(".", os.sep)) + r"(/__init__)?\.py$", "", file)
        roots = [] if root in (file, self.report.cwd) else [root]
        return {"argv": [python(), *runner, target], "env": self.report.rerun_env(*roots)}
