"""Python imports this at start-up. It installs the probe, then hands over to the sitecustomize that it hides."""

import sys

import agentdesk_probe  # type: ignore[import-not-found]

agentdesk_probe.install()

# Importing under the same name, with this folder off the path, leaves the real module in sys.modules. Where there is
# none, `site` takes the ImportError as it always does.
del sys.modules["sitecustomize"]
__import__("sitecustomize")
