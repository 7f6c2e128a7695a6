"""Checks that the change as a whole fits the spec's `kind`: a change in behaviour, a refactor or new tests."""

import re
from collections.abc import Iterator

from agentdesk.harness.events.evidence import Finding
from agentdesk.harness.workspace import readable

from .naming import names
from .tampering.diff import Diff, Text, without_tests
from .verification import Verification

HOW_TO_SET = " If the task is a refactor or only adds tests, set `kind: refactor` or `kind: tests` in its front matter."
NOTHING_SHOWN = "The checks pass, but they did before: nothing went from failing to passing, so the task is not shown."
PROSE = re.compile(r"\.(?:md|rst|adoc)$|^docs?/.*\.txt$|(?:^|/)(?:README|CHANGE[A-Z]+|NOTES|LICENSE)(?:\.txt)?$")
# For languages that have no parser here. It errs towards taking code for a comment, which can only add a doubt.
COMMENT = re.compile(r"(?:^|\s)(?:#|-- ).*|<!--[\s\S]*?(?:-->|\Z)", re.MULTILINE)
# In these languages, `Text.code` has already removed every comment.
FULLY_STRIPPED = re.compile(r"\.(?:py|[cm]?[jt]s|[jt]sx|go|rs|java|cs|[ch](?:pp|xx)?|cc|hh)$")


def findings(verification: Verification) -> Iterator[Finding]:
    """Expects a spec that has checks, and a commit that changes something."""
    match verification.spec.options.kind:
        case "refactor":
            if not changed_source(verification) and not (
                verification.spec.options.may_change_tests and changed_test_code(verification)
            ):
                yield Finding("kind", "The task is a refactor, but only comments, white space, docs or tests changed.")
        case "tests":
            if not adds_tests(verification):
                yield Finding("kind", "The task is to add tests, but the checks pass no new test.")
            if source := [readable(path) for path in changed_source(verification)]:
                yield Finding("kind", f"The task is to add tests, but other code changed too: {names(source)}.")
        case _:
            if not verification.spec.says_when_done and not verification.shows_change:
                yield Finding("nothing_shown", NOTHING_SHOWN + HOW_TO_SET)


def adds_tests(verification: Verification) -> bool:
    """Any change to test code counts if the checks report no test names, or if old tests may be extended."""
    tests = verification.proof.tests
    if any(test.outcome == "passed" and name not in verification.before for name, test in tests.items()):
        return bool(changed_code(verification))
    return (not tests or bool(verification.spec.options.may_change_tests)) and bool(changed_test_code(verification))


def changed_source(verification: Verification) -> list[str]:
    tests = changed_test_code(verification)
    return [path for path in changed_code(verification) if path not in tests]


def changed_test_code(verification: Verification) -> list[str]:
    """Returns the files whose only changed code is tests, which in Rust may be source files."""

    def only_inline_tests(path: str) -> bool:
        texts = verification.work.texts.get(path, ())
        return len({code(path, without_tests(path, text)) for text in texts}) == 1

    diff = Diff(verification.work, verification.survey.test_files)
    return [path for path in changed_code(verification) if diff.is_test(path) or only_inline_tests(path)]


def changed_code(verification: Verification) -> list[str]:
    """The files in which more than comments and white space changed. Docs are not code."""
    texts = verification.work.texts
    paths = (change.path for change in verification.work.changes if not PROSE.search(change.path))
    return [path for path in paths if path not in texts or len({code(path, text) for text in texts[path]}) > 1]


def code(path: str, text: str) -> str:
    text = Text(path, text).code
    if not FULLY_STRIPPED.search(path):
        text = COMMENT.sub("", text)
    return "".join(text.split())
