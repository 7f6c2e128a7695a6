from typing import Any

from agentdesk.harness.text import printable
from runs.management.base import RunCommand, find_run
from runs.models import Preferences
from runs.report import checkpoints


class Command(RunCommand):
    help = "List the commits that `reply --from` can send a run back to."

    def handle(self, *_: Any, **options: Any) -> None:
        found = checkpoints.latest(find_run(options["id"]), most=None)
        listed = [{"commit": one.commit, "at": one.at.isoformat(), "after": one.after} for one in found]
        calendar = Preferences.load().calendar
        lines = [f"{one.commit[:10]}  {calendar.words(one.at)}  {one.after}" for one in found]
        self.print_result(listed, printable("\n".join(lines)) or "It has made no checkpoint.")
