"""A PostgreSQL and a Redis of the test's own, on sockets in a private folder."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from agentdesk.ops import redis_server

from .app import until

PATH = os.pathsep.join([*map(str, Path("/usr/lib/postgresql").glob("*/bin")), os.environ["PATH"]])
INITDB = shutil.which("initdb", path=PATH)
USER = {"user": "postgres", "group": "postgres", "extra_groups": []} if os.geteuid() == 0 else {}  # it refuses root


@contextmanager
def running(command, stop, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield
        finally:
            process.send_signal(stop)


@contextmanager
def shared_servers():
    """Starts both servers, and yields the environment variables that point to them."""
    with tempfile.TemporaryDirectory(prefix="agentdesk-servers-", dir="/tmp") as name:
        folder, options = Path(name), {"cwd": name, "env": {"PATH": PATH}, **USER}
        if USER:
            shutil.chown(folder, "postgres")
        initdb = ["initdb", "--no-sync", "-A", "trust", "-U", "agentdesk", "-E", "UTF8", "--no-locale", "data"]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **options)
        postgres = ["postgres", "-D", "data", "-k", name, "-h", "", "-F"]
        with (
            running(postgres, signal.SIGQUIT, **options),
            running(redis_server.command(folder / "redis.sock"), signal.SIGTERM),
        ):
            until(lambda: subprocess.run(["pg_isready", "-qh", name], **options).returncode == 0, "PostgreSQL")
            until((folder / "redis.sock").exists, "Redis")
            yield {
                "DATABASE_URL": f"postgres://agentdesk@/postgres?host={name}",
                "REDIS_URL": f"unix://{folder}/redis.sock",
            }
