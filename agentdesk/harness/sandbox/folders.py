"""Measures and removes the folders that a sandbox wrote to."""

import os
import shutil
import subprocess
from pathlib import Path


def size(*folders: Path) -> int:
    """Returns the bytes that the folders use on disk. It follows no link, and counts nested folders once."""
    named = {folder.parent.resolve() / folder.name for folder in folders}
    outermost = [folder for folder in named if named.isdisjoint(folder.parents)]  # the du of macOS would count twice
    listing = subprocess.run(["du", "-skc", "--", *outermost], capture_output=True, check=False).stdout
    return 1024 * int(listing.splitlines()[-1].split()[0]) if listing else 0


def remove(folder: Path) -> None:
    """Removes a folder, even if a tool made parts of it read-only, as Go does. It follows no link."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        for parent, names, _ in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                if not path.is_symlink():
                    path.chmod(0o700)
        shutil.rmtree(folder)
