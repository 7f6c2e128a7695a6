import time
from typing import Any

from django.core.management import CommandParser

from runs.management.base import RunCommand, find_run
from runs.models import Event, Status
from runs.report.terminal import event_line

POLL_S = 0.25


class Command(RunCommand):
    help = "Print a run's events."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--follow", "-f", action="store_true", help="go on until the run ends or waits for you")

    def handle(self, *_: Any, **options: Any) -> None:
        seq = 0
        while True:
            run = find_run(options["id"])  # before its events, so that the last of them are not missed
            for row in run.events.filter(seq__gt=seq).iterator():
                seq = row.seq
                if line := as_json(row) if self.as_json else event_line(row.event):
                    self.stdout.write(line)
            self.stdout.flush()
            if not (options["follow"] and run.is_open and run.status != Status.WAITING):
                return
            time.sleep(POLL_S)


def as_json(row: Event) -> str:
    line = row.data.translate({0x85: r"\u0085", 0x2028: r"\u2028", 0x2029: r"\u2029"})  # some readers split on these
    return f'{{"seq":{row.seq},"at":"{row.at.isoformat()}",{line[1:]}'
