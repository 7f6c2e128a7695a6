"""Which model server to talk to, and with what key."""

import os

from django.conf import settings
from django.utils.module_loading import import_string

from agentdesk.harness.errors import Problem
from agentdesk.harness.model import Limits, Model, ModelError


def api_key() -> str:
    return os.environ.get("ANTHROPIC_API_KEY", "").strip()


def require_key() -> None:
    """A local server, and the demo, need none."""
    if not (api_key() or settings.MODEL_BASE_URL or settings.DEMO):
        raise Problem("There is no API key. Set ANTHROPIC_API_KEY, or ANTHROPIC_BASE_URL for a local server.")


def limits(model: str) -> Limits | None:
    """Asks the Models API, which tries the key and costs nothing. A local server may not tell."""
    try:
        found: Limits | None = import_string(settings.MODEL_FACTORY)().limits(model)
    except ModelError as error:
        raise Problem(error.message) from error
    if not (found or settings.MODEL_BASE_URL or settings.DEMO):
        raise Problem(f"The API knows no model {model}. Check the spec's `model`, or AGENTDESK_MODEL.")
    return found


def connect() -> Model:
    from agentdesk.harness.model.client import Client  # the SDK takes a second to import

    require_key()
    return Client(api_key(), settings.MODEL_BASE_URL)
