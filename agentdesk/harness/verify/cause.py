"""Finds the line of a failed command's output that says why it failed."""

import re

MAX_CAUSE = 300
# Tools that run other tools end by saying that a step failed, where its log is and whom to blame.
ASIDE = re.compile(
    r"^\W*(npm )?(\w*warn\w*|notice|hint|note|help|deprecat\w+)\b|\w+Warning:"
    r"|exit(ed)?\b.{0,20}\b(code|status)|\bsubprocess|see above|complete log|\*\*\* \[|^\s*(raise|throw|except|File)\b"
    r"|(could not|failed to) build",
    re.I,
)
REASON = re.compile(
    r"not found|no such|no matching|no module|can ?not|can't|could ?n[o']t|unable to|denied|refused|unauthori[sz]ed"
    r"|forbidden|\brequires? (a different|python|node|go)|unsupported|not supported|incompatible|unsatisfiable"
    r"|conflict|is required|not installed|no space|timed out|out of (date|sync)|needs to be updated",
    re.I,
)
DIAGNOSIS = re.compile(r"(\w(Error|Exception)|^Error|\S: (fatal )?error|^fatal|^panic):\s+\S")
FAILURE = re.compile(r"\berr(or)?\b|fatal|fail", re.I)


def cause(output: str) -> str:
    """Returns the last line of the most telling kind that the output has."""
    lines = [line for text in output.splitlines() if (line := " ".join(text.split())[:MAX_CAUSE])]
    said = [line for line in lines if not ASIDE.search(line)]
    # A build mentions much that it did not find and can do without, so a reason counts most if it is called an error.
    errors = [line for line in said if DIAGNOSIS.search(line) or (REASON.search(line) and FAILURE.search(line))]
    found = errors or [*filter(REASON.search, said)] or [*filter(FAILURE.search, said)] or lines
    return found[-1] if found else "it printed nothing"


def with_cause(shortened: str, whole: str) -> str:
    """Adds the cause to shortened output, if it was in the part that was cut."""
    line = cause(whole)
    if line == cause(shortened) or not (REASON.search(line) or DIAGNOSIS.search(line)):
        return shortened
    return f"{shortened.rstrip()}\n[From the part that was cut:]\n{line}\n"
