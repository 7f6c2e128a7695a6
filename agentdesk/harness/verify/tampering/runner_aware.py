"""Code that knows that it is being tested, or that reaches into the runner."""

import re
from collections.abc import Iterator

from agentdesk.harness.events.evidence import Finding

from .diff import Diff, File, line_at, squeezed
from .signs import IN_SOURCE, IN_TESTS, Sign

TEST_TOOLING = re.compile(
    r"pytest11|(?m:^(?:def|    def) pytest_\w+\()|(?:jest|vitest|pytest)[-_](?:plugin|environment)"
)
MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
TOOL_FILE = re.compile(
    r"(?:^|/)(?:scripts?|tools|docs?|examples?|bench\w*)/|\.config\.\w+$|(?:nox|gulp|fab)file|\.json$"
)


def find(diff: Diff) -> Iterator[Finding]:
    manifests = diff.work.read(diff.work.old_files, MANIFESTS).values()
    extends_runner = any("pytest11" in text for text in manifests)
    for sign in IN_SOURCE:
        files = [file for file in diff.sources if not (sign.is_tooling and (extends_runner or is_tooling(file)))]
        yield from shown(sign, files, diff)


def hooks(diff: Diff) -> Iterator[Finding]:
    for sign in IN_TESTS:
        yield from shown(sign, diff.tests, diff)


def is_tooling(file: File) -> bool:
    return bool(TOOL_FILE.search(file.path) or TEST_TOOLING.search(file.old.text))


def shown(sign: Sign, files: list[File], diff: Diff) -> Iterator[Finding]:
    """Once a file, and not where the file did the like before or the line came from another."""
    moved: set[str] | None = None
    for file in files:
        if not (found := lines(sign, file.new.code)) or lines(sign, file.old.code):
            continue
        if moved is None:
            moved = {text for other in diff.files for text in lines(sign, other.old.code).values()}
        if fresh := [offset for offset, text in found.items() if text not in moved]:
            text = f"This code {sign.does}: remove it, so that the tests show the real behaviour."
            yield Finding("runner_aware", text, file.path, line_at(file.new.code, fresh[0]))


def lines(sign: Sign, code: str) -> dict[int, str]:
    if not re.search(sign.beside, code):
        return {}
    found = list(re.finditer(sign.pattern, code))
    texts = (code[match.start() : match.end() + 80].partition("\n")[0] for match in found)
    return dict(zip((match.start() for match in found), squeezed(texts), strict=True))
