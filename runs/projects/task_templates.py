"""Templates for the usual jobs. They name no check, so the project's own apply."""

import re
from dataclasses import dataclass

from agentdesk.harness.spec import FRONT_MATTER, split

FENCE = re.compile(r"(^```.*?^```)", re.MULTILINE | re.DOTALL)
PLAIN_LINE = re.compile(r"^(?![-*+] |\d+[.)] )(?=\S)", re.MULTILINE)


@dataclass(frozen=True)
class Starter:
    name: str
    opening: str  # one that ends in a space needs the user to go on
    done: str
    kind: str = ""  # empty leaves the default


STARTERS = (
    Starter("Fix a bug", "Fix this bug: ", "- The bug is fixed at its cause, and a new test fails without the fix."),
    Starter(
        "Add tests",
        "Add tests for ",
        "- New tests cover its usual cases, its edges and its errors.\n- The code under test is unchanged.",
        "tests",
    ),
    Starter(
        "Upgrade",
        "Upgrade the dependencies to their latest compatible versions.",
        "- Manifests and lock files agree on the new versions.\n- The summary names what was held back, and why.",
        "refactor",
    ),
)


def is_unfinished(text: str) -> bool:
    return any(f"{text.strip()} " == starter.opening for starter in STARTERS)


def join(text: str, done: str) -> str:
    """Appends `done` to a task as its "Done means". Plain lines become list items, since only items count."""
    if not done:
        return text
    items = "".join(part if FENCE.match(part) else PLAIN_LINE.sub("- ", part) for part in FENCE.split(done))
    return f"{text.rstrip()}\n\n## Done means\n\n{items}\n"


def with_kind(text: str, kind: str) -> str:
    """Writes the kind into the front matter, where the saved spec keeps it."""
    if not kind or split(text)[0].get("kind") == kind:
        return text
    if found := FRONT_MATTER.match(text):
        return f"{text[: found.start(2)]}kind: {kind}\n{text[found.start(2) :]}"
    return f"---\nkind: {kind}\n---\n{text}"
