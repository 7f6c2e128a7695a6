"""Removing what a sandbox wrote."""

import os
import shutil
from pathlib import Path


def remove(folder: Path) -> None:
    """Also where a tool made its folders read-only, as Go does. It follows no link."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        for parent, names, _ in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                if not path.is_symlink():
                    path.chmod(0o700)
        shutil.rmtree(folder)
