"""The real settings, on a data folder of the test process's own, with no key or server from the developer's shell."""

import atexit
import os
import shutil
import tempfile
from contextlib import ExitStack

for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "AGENTDESK_"))]:
    del os.environ[name]
for name in ("DATABASE_URL", "REDIS_URL"):
    os.environ.pop(name, None)
os.environ["AGENTDESK_HOME"] = tempfile.mkdtemp(prefix="agentdesk-test-")
atexit.register(shutil.rmtree, os.environ["AGENTDESK_HOME"], ignore_errors=True)

if ON_POSTGRES := os.environ.get("STORE") == "postgres":  # on servers of this process's own
    from support.servers import shared_servers

    atexit.register((servers := ExitStack()).close)
    os.environ.update(servers.enter_context(shared_servers()))

from agentdesk.settings import *  # noqa: E402, F403

if not ON_POSTGRES:  # a file and not memory, so that threads and their connections behave as they do for users
    DATABASES["default"]["TEST"] = {"NAME": str(DATABASES["default"]["NAME"])}  # noqa: F405
