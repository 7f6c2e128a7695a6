"""The repo that the demo works on, and its task."""

import os
import subprocess
from pathlib import Path

from agentdesk.harness.errors import UserError

TITLE = "Split a bill without losing a cent"
CHECK = "python3 -m unittest"
SPEC = f"""\
# {TITLE}

Three friends split 100.00 and each is asked for 33.33, so the restaurant is a cent short. Fix `split` in `bills.py`.

## Done means

- `{CHECK}`
- The shares always add up to the bill.
- No two shares differ by more than a cent.
"""

FILES = {
    ".gitignore": "__pycache__/\n",
    "AGENTS.md": "Money is a whole number of cents. Use only the standard library.\n",
    "bills.py": '''\
"""Sharing a bill between people. Amounts are in cents."""


def with_tip(cents, percent):
    return cents + cents * percent // 100


def split(cents, people):
    """What each person pays."""
    if people < 1:
        raise ValueError("Somebody has to pay.")
    return [cents // people] * people
''',
    "test_bills.py": """\
import unittest

from bills import split, with_tip


class Bills(unittest.TestCase):
    def test_a_tip_is_added(self):
        self.assertEqual(with_tip(2000, 15), 2300)

    def test_somebody_has_to_pay(self):
        with self.assertRaises(ValueError):
            split(100, 0)

    def test_shares_add_up_to_the_bill(self):
        self.assertEqual(sum(split(10000, 3)), 10000)

    def test_shares_are_within_a_cent(self):
        shares = split(1003, 4)
        self.assertLessEqual(max(shares) - min(shares), 1)
""",
}


def make_repo(folder: Path) -> Path:
    folder.mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    env = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}  # none of the user's settings
    git = ["git", "-c", "user.name=agentdesk", "-c", "user.email=agentdesk@localhost"]
    try:
        for arguments in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "Split bills"]):
            subprocess.run([*git, *arguments], cwd=folder, env=env, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise UserError("git could not make the sample repo. `agentdesk doctor` says why.") from error
    return folder
