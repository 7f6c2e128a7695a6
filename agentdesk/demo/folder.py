"""The demo's own data folder. This is imported before Django's settings are."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agentdesk.harness.sandbox.folders import remove
from agentdesk.ops.signals import on_stop

MODEL = "scripted-demo"
USER_VARIABLES = ("AGENTDESK_", "ANTHROPIC_", "DATABASE_URL", "REDIS_URL")


@contextmanager
def throwaway() -> Iterator[None]:
    """Points this process, and those that it starts, away from the user's data, servers and key."""
    for name in [name for name in os.environ if name.startswith(USER_VARIABLES)]:
        del os.environ[name]
    with on_stop(sys.exit):
        root = Path(tempfile.mkdtemp(prefix="agentdesk-demo-"))
        os.environ.update(AGENTDESK_HOME=str(root / "data"), AGENTDESK_DEMO="1", AGENTDESK_MODEL=MODEL)
        try:
            yield
        finally:
            with on_stop(lambda: None):  # a second Ctrl-C would leave half of it
                remove(root)
