"""Works out the order in which the runs in the queue will start."""

import heapq
from collections import defaultdict
from datetime import datetime

from runs.models import Run


def in_order(runs: list[Run], now: datetime) -> dict[Run, datetime]:
    """Maps each run to its earliest start, in the order in which they will start.

    That is by time and then by place in the queue, except that no run comes before the one that it starts after.
    """
    by_pk, chained = {run.pk: run for run in runs}, defaultdict(list)
    for run in runs:
        chained[run.after_id if run.after_id in by_pk and not run.base else None].append(run)
    ready: list[tuple[datetime, int, int]] = []
    starts: dict[Run, datetime] = {}

    def release(first: int | None, moment: datetime) -> None:
        for run in chained[first]:
            heapq.heappush(ready, (max(run.wake_at or moment, moment), run.position, run.pk))

    release(None, now)
    while ready:
        start, _, pk = heapq.heappop(ready)
        starts[by_pk[pk]] = start
        release(pk, start)
    return starts
