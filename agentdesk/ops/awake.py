"""Keeping the machine from sleeping while there is work."""

import logging
import subprocess
import sys
import time
from contextlib import suppress
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from runs.models import Run, Status

logger = logging.getLogger(__name__)

TONIGHT = timedelta(hours=18)
RETRY_S = 600
ANSWER_S = 5
INHIBIT = (
    ("caffeinate", "-i", "-s")
    if sys.platform == "darwin"
    else ("systemd-inhibit", "--what=sleep", "--who=agentdesk", "--why=Runs are queued or running")
)


def has_work() -> bool:
    """Whether a run can go on tonight by itself. The machine may sleep while runs wait for a person."""
    soon = Q(wake_at=None, wait_reason="") | Q(status=Status.RUNNING) | Q(wake_at__lte=timezone.now() + TONIGHT)
    return Run.objects.filter(soon, status__in=(Status.RUNNING, Status.QUEUED, Status.PAUSED)).exists()


def obstacle() -> str:
    """Returns why sleep cannot be prevented here, or an empty string."""
    try:
        ran = subprocess.run([*INHIBIT, "true"], input=b"", capture_output=True, timeout=ANSWER_S)
    except (OSError, subprocess.TimeoutExpired):
        return f"{INHIBIT[0]} is missing or does not answer"
    said = " ".join(ran.stderr.decode(errors="replace").split())
    return f"{INHIBIT[0]} failed: {said or ran.returncode}" if ran.returncode else ""


class SleepInhibitor:
    """The inhibitor runs `cat` on a pipe from this process, so it ends even if this process is killed."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self.retry_at = 0.0

    def update(self) -> None:
        if not has_work():
            self.release()
        elif self.process and self.process.poll() is not None:
            self.release()
            self.give_up(f"{INHIBIT[0]} exited")
        elif not self.process and time.monotonic() >= self.retry_at:
            try:
                self.process = subprocess.Popen([*INHIBIT, "cat"], stdin=subprocess.PIPE)
            except OSError as error:
                self.give_up(str(error))

    def give_up(self, why: str) -> None:
        if not self.retry_at:
            logger.warning("Cannot keep the machine awake: %s. See `agentdesk doctor`.", why)
        self.retry_at = time.monotonic() + RETRY_S

    def release(self) -> None:
        if self.process:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.communicate(timeout=ANSWER_S)
            self.process = None
