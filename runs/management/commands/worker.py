from typing import Any

from runs.management import base


class Command(base.Command):
    help = "Start one more worker, beside `serve` or on the Redis at REDIS_URL."

    def handle(self, *_: Any, **options: Any) -> None:
        from agentdesk.ops import worker

        worker.work()
