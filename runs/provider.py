"""Which model server to talk to, and with what key."""

import os

from django.conf import settings

from agentdesk.harness.errors import Problem
from agentdesk.harness.model import Model


def api_key() -> str:
    return os.environ.get("ANTHROPIC_API_KEY", "").strip()


def require_key() -> None:
    """A local server, and the demo, need none."""
    if not (api_key() or settings.MODEL_BASE_URL or settings.DEMO):
        raise Problem("There is no API key. Set ANTHROPIC_API_KEY, or ANTHROPIC_BASE_URL for a local server.")


def connect() -> Model:
    from agentdesk.harness.model.client import Client  # the SDK takes a second to import

    require_key()
    return Client(api_key(), settings.MODEL_BASE_URL)
