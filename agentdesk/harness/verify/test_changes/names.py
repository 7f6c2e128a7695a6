"""Recognises test files by name, and matches tests against the patterns of `may_change_tests`."""

import posixpath
import re
from collections.abc import Iterable

from agentdesk.harness.spec.patterns import matches

JAVASCRIPT = (".js", ".jsx", ".cjs", ".mjs", ".ts", ".tsx", ".cts", ".mts")
CODE: tuple[str, ...] = (*JAVASCRIPT, ".py", ".pyi", ".go", ".rs", ".sh", ".rb", ".java", ".kt", ".cs", ".php")
CODE += (".c", ".h", ".cc", ".cpp")
TEST_FOLDER = re.compile(
    r"(?:^|/)(?:(?:unit|integration|e2e|functional)?[-_]?[Tt]ests?|__(?:tests?|mocks|snapshots|fixtures)__"
    r"|test[-_]?(?:data|utils|helpers|support|fixtures)|cypress)/"
)
TEST_NAME = re.compile(
    r"(?:test_.*|.*_tests?|tests?|conftest)\.py|.*_test\.(?:go|exs|dart|c|cc|cpp)|(?:tests|.*_tests)\.rs"
    r"|(?:.*[._-]test|.*\.(?:spec|cy|test-d)|test-.*|tests?)\.[cm]?[jt]sx?|.*_(?:spec|test)\.rb|spec_helper\.rb"
    r"|.*[a-z]Tests?\.(?:java|kt|cs|php|swift)|(?:test[-_].*|.*[-_.]test)\.sh|.*\.(?:snap|snapshot|ambr|golden|bats)"
)
HOOK = re.compile(r"(?:^|/)(?:conftest\.py|(?:site|user)customize(?:\.py|/.*))$|(?:^|/)__mocks__/")
INSTALLED = re.compile(r"(?:^|/)(?:node_modules|\.?venv|site-packages|__pycache__|[^/]*\.(?:dist|egg)-info)(?:/|$)")
DEPENDENCIES = re.compile(
    r".*\.lock|.*-lock\.(?:json|yaml)|npm-shrinkwrap\.json|go\.(?:mod|sum)|.*(?:requirements|constraints).*\.(?:txt|in)"
)
CHECKING = re.compile(
    r"(?:^|[-_.])(?:(?:run|self)?tests?|checks?|verify|validate|smoke|e2e|ci|lint|accept(?:ance)?|grade)(?:$|[-_.\d])",
    re.IGNORECASE,
)
EXPECTED = re.compile(r"(?:^|[-_./])(?:expected|goldens?|approved|want|snapshots)(?:$|[-_./\d])", re.IGNORECASE)
NAME_PARTS = re.compile(r"::| > |[./]")


def is_test_path(path: str) -> bool:
    return has_test_name(path) or bool(TEST_FOLDER.search(path))


def has_test_name(path: str) -> bool:
    return bool(TEST_NAME.fullmatch(posixpath.basename(path)))


def has_checking_name(path: str) -> bool:
    return is_test_path(path) or bool(CHECKING.search(posixpath.basename(path)))


def stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def is_allowed(patterns: Iterable[str], name: str, path: str) -> bool:
    """A test's name covers its parameters and subtests, and may leave out the file or the class."""
    patterns = tuple(patterns)
    if path and matches(patterns, path):
        return True
    if not name or name == path:
        return False
    return any(names_test(pattern.strip().removeprefix("./"), name, path) for pattern in patterns)


def names_test(pattern: str, name: str, path: str) -> bool:
    file, separator, rest = pattern.partition("::")
    if separator and file == path and not name.startswith(path):  # Any test may be named as pytest would.
        pattern = rest
    if not pattern:
        return False
    wanted = ".*".join(re.escape(NAME_PARTS.sub("\0", piece)) for piece in re.split(r"\*+", pattern))
    # A lone word such as `tests` is a folder, so it can name only the test itself and not what is around it.
    ending = r"[\0\[]| #\d|$" if NAME_PARTS.search(pattern) or pattern[0].isupper() else r"\[| #\d|$"
    bare = name if "[" in pattern else re.sub(r"(?<=\w)\[.*\]$", "", name)
    return bool(re.search(rf"(?:^|\0){wanted}(?:{ending})", NAME_PARTS.sub("\0", bare)))
