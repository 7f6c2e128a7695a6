"""Guesses what a shell command is for. A wrong guess moves a threshold or a counter, and guards nothing."""

import posixpath
import re

MAX_READ = 8000  # characters
WAITS = re.compile(r"(?:^|[;&|(\n]|\bdo )\s{0,8}(?:sleep|wait)\b")
SLEEP = re.compile(r"\bsleep [\d.]++")
CHECKS = re.compile(
    r"test|check|lint|spec\b|bench|fmt|format|compile|\b(?:build|make|tsc|mypy|ruff|black|prettier|vet|clippy|tox)\b"
)
LOOKS = re.compile(r"(?:^|[;&|] ?)(?:git (?:status|diff|grep|log)|grep|rg|diff|ls|find|wc)\b[^;&|]{0,300}$")
MAY_WRITE = re.compile(r">|\b(?:sed|perl|tee|patch|apply|write\w*+)\b")
HEREDOC = re.compile(r"<<-? ?['\"]?(\w++)['\"]?([^\n]*+)(?:\n(?![ \t]*+\1$)[^\n]*+)*+(?:\n[^\n]*+)?", re.MULTILINE)
WORD = re.compile(r"""(?:'[^']*+'|"(?:\\.|[^"\\])*+"|\\.|[^\s;&|<>'"\\])++|>>?&?|[;&|\n]""")
SCRIPT_WRITES = re.compile(r"\.write(?:_text|_bytes|lines)?\(|writeFile|\bgit apply\b|\bpatch (?:-p|<)")
NAMED_FILE = re.compile(r"""(?:['"]|\+\+\+ b/)([\w./-]{1,200}\.[A-Za-z]{1,5})(?=['"\s])""")
IN_PLACE = re.compile(r"-[a-zA-Z]{0,3}i|--in-place")
PLAIN_PATH = re.compile(r"[\w.@+/-]++")
SCRATCH = re.compile(r"^/(?:dev|tmp)/|\.(?:log|out|err|pid)$")
HARMLESS = re.compile(r"(?: (?:-[qvx]+|--(?:quiet|verbose|tb=\w+|no-header)|2>&1|[2&]?> ?[\w./-]+))*+ ?")


def waits(command: str) -> bool:
    return bool(WAITS.search(command[:MAX_READ]))


def is_check(command: str) -> bool:
    return bool(CHECKS.search(command[:MAX_READ]))


def only_looks(command: str) -> bool:
    """These exit with 1 to say "nothing found" or "they differ"."""
    return bool(LOOKS.search(command[-MAX_READ:]))


def hides_status(command: str) -> bool:
    return bool(re.search(r"[;\n]|\|\|" if "pipefail" in command else r"[;\n|]", command.strip()))


def written(command: str) -> tuple[str, ...]:
    """The files that it plainly writes: by redirection, `tee`, `sed -i` or `perl -i`."""
    command = command[:MAX_READ]
    if not MAY_WRITE.search(command):
        return ()
    paths, words = [], list[str]()
    for word in [*WORD.findall(HEREDOC.sub(r"\2", command)), ";"]:
        if word in ";&|\n":
            paths += targets(words)
            words = []
        else:
            words.append(word)
    return tuple(dict.fromkeys(posixpath.normpath(path) for path in paths if not SCRATCH.search(path)))


def targets(words: list[str]) -> list[str]:
    found = [words[at + 1] for at, word in enumerate(words[:-1]) if word in (">", ">>")]
    plain = words[: next((at for at, word in enumerate(words) if word.startswith(">")), None)]
    operands = [word for word in plain[1:] if not word.startswith("-") and word not in ("''", "2")]
    if "tee" in plain[:1]:
        found += operands
    elif plain and plain[0] in ("sed", "perl") and any(map(IN_PLACE.match, plain)):
        found += operands[max(1, plain.count("-e")) :]  # after the scripts
    return [word.strip("'\"") for word in found]


def scripted(command: str) -> tuple[str, ...]:
    """The files that a patch or an inline script may write. If it names none, it stands for a file of its own."""
    command = command[:MAX_READ]
    return tuple(dict.fromkeys(NAMED_FILE.findall(command) or [command])) if SCRIPT_WRITES.search(command) else ()


def after_check(command: str, check: str) -> str | None:
    """What follows the check in the command, or None if the command does not run it."""
    command, check = (re.sub(r"[ \t]+", " ", text.strip()) for text in (command[:MAX_READ], check))
    found = re.search(rf"(?:^|&&|[;\n]) ?(?:time |timeout \w+ )?{re.escape(check)}(?=$|[\s;&|])", command)
    return command[found.end() :] if found else None


def proves(command: str, rest: str) -> bool:
    """Whether the command's exit status of 0 means that the whole check passed, given what follows the check."""
    rest = HARMLESS.sub("", rest, count=1)
    if "pipefail" in command and rest.startswith("|"):
        return not re.search(r"[;\n]|\|\|", rest)
    return not rest or (rest.startswith("&&") and not re.search(r"[;\n]|\|\|", rest))
