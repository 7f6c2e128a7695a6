"""What the script that makes an archive and the tests that open it share."""

from contextlib import contextmanager
from pathlib import Path

import httpx2

MADE_IN = Path("/tmp/agentdesk-released")
SECRET = "pay-7Hq2Lm9Xv4Rt8Kw3"


@contextmanager
def signed_in(server):
    with httpx2.Client(base_url=server.url, follow_redirects=True, trust_env=False, timeout=60) as browser:
        browser.get(server.link).raise_for_status()
        yield browser
