from argparse import SUPPRESS
from typing import Any

from django.core.management import CommandParser

from runs.management import base


class Command(base.Command):
    help = "Start one more worker, beside `serve` or on the Redis at REDIS_URL."
    works_on_runs = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--forked", type=int, default=1, help=SUPPRESS)  # for `serve`

    def handle(self, *_: Any, **options: Any) -> None:
        from agentdesk.ops import pool

        pool.work(options["forked"])
