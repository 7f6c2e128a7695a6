"""The real settings, on a data folder of the test process's own, with no key or server from the developer's shell."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "AGENTDESK_"))]:
    del os.environ[name]
for name in ("DATABASE_URL", "REDIS_URL"):
    os.environ.pop(name, None)
os.environ["AGENTDESK_HOME"] = tempfile.mkdtemp(prefix="agentdesk-test-")
atexit.register(shutil.rmtree, os.environ["AGENTDESK_HOME"], ignore_errors=True)

from agentdesk.settings import *  # noqa: E402, F403

# A file and not memory, so that threads and their connections behave as they do for users.
DATABASES["default"]["TEST"] = {"NAME": str(DATABASES["default"]["NAME"])}  # noqa: F405
