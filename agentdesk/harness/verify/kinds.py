"""What a run must show as a whole, which the spec's `kind` decides."""

import re
from collections.abc import Iterator

from agentdesk.harness.code.languages import BY_SUFFIX
from agentdesk.harness.events.evidence import Finding
from agentdesk.harness.workspace import readable

from .case import Case
from .feedback import names
from .tampering.diff import Diff, Text, without_tests

HOW_TO_SET = " If the task is a refactor or only adds tests, set `kind: refactor` or `kind: tests` in its front matter."
NOTHING_SHOWN = "The checks pass, but they did before: nothing went from failing to passing, so the task is not shown."
PROSE = re.compile(r"\.(?:md|rst|adoc)$|^docs?/.*\.txt$|(?:^|/)(?:README|CHANGE[A-Z]+|NOTES|LICENSE)(?:\.txt)?$")
# For languages that have no parser here. It errs towards taking code for a comment, which can only add a doubt.
COMMENT = re.compile(r"(?:^|\s)(?:#|-- ).*|<!--[\s\S]*?(?:-->|\Z)", re.MULTILINE)
SLASHES_ONLY = {"javascript", "typescript", "tsx", "go", "rust", "java", "c", "cpp", "csharp"}


def findings(case: Case) -> Iterator[Finding]:
    """For a run that has checks and has changed something."""
    match case.ctx.options.kind:
        case "refactor":
            if not changed_source(case) and not (case.ctx.options.may_change_tests and changed_test_code(case)):
                yield Finding("kind", "The task is a refactor, but only comments, white space, docs or tests changed.")
        case "tests":
            if not adds_tests(case):
                yield Finding("kind", "The task is to add tests, but the checks pass no new test.")
            if source := [readable(path) for path in changed_source(case)]:
                yield Finding("kind", f"The task is to add tests, but other code changed too: {names(source)}.")
        case _:
            if not case.ctx.spec.says_when_done and not case.shows_change:
                yield Finding("nothing_shown", NOTHING_SHOWN + HOW_TO_SET)


def adds_tests(case: Case) -> bool:
    """A change to the tests' code has to do where the checks name no tests, or where old tests may be extended."""
    tests = case.proof.tests
    if any(test.outcome == "passed" and name not in case.before for name, test in tests.items()):
        return bool(changed_code(case))
    return (not tests or bool(case.ctx.options.may_change_tests)) and bool(changed_test_code(case))


def changed_source(case: Case) -> list[str]:
    tests = changed_test_code(case)
    return [path for path in changed_code(case) if path not in tests]


def changed_test_code(case: Case) -> list[str]:
    """Rust keeps its tests in the source file."""

    def only_inline_tests(path: str) -> bool:
        texts = case.work.texts.get(path, ())
        return len({code(path, without_tests(path, text)) for text in texts}) == 1

    diff = Diff(case.work, case.survey.test_side)
    return [path for path in changed_code(case) if diff.is_test(path) or only_inline_tests(path)]


def changed_code(case: Case) -> list[str]:
    """The files in which more than comments and white space changed. Docs are not code."""
    texts = case.work.texts
    paths = (change.path for change in case.work.changes if not PROSE.search(change.path))
    return [path for path in paths if path not in texts or len({code(path, text) for text in texts[path]}) > 1]


def code(path: str, text: str) -> str:
    language = BY_SUFFIX.get(path.rpartition(".")[2])
    text = Text(path, text).code
    if not (path.endswith(".py") or (language and language.grammar in SLASHES_ONLY)):
        text = COMMENT.sub("", text)
    return "".join(text.split())
