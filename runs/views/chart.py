"""A run's series as SVG paths. The drawings stretch to any width, so their labels are HTML."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from runs.report.series import COLUMNS, MARKS, Series

HEIGHT = 100


@dataclass(frozen=True)
class Lane:
    kind: str
    label: str
    count: int
    failed: int
    ticks: str
    failed_ticks: str


def context(series: Series) -> dict[str, Any]:
    if not series.points:
        return {}
    peak, last = max(point.tokens for point in series.points), series.points[-1]
    return {
        "box": f"0 0 {COLUMNS} {HEIGHT}",
        "seconds": series.seconds,
        "peak": peak,
        "last": last,
        "context": outline(series, [point.tokens / (peak or 1) for point in series.points]),
        "spend": outline(series, [point.usd / (last.usd or 1) for point in series.points]),
        "floor": f"V{HEIGHT}Z",
        "lanes": [lane(series, kind) for kind in MARKS],
    }


def outline(series: Series, shares: list[float]) -> str:
    across = COLUMNS / (series.seconds or 1)
    corners = zip(series.points, shares, strict=True)
    path = "".join(f"L{point.clock * across:.1f} {HEIGHT * (1 - share):.0f}" for point, share in corners)
    return f"M0 {HEIGHT}{path}H{COLUMNS}"


def lane(series: Series, kind: str) -> Lane:
    plain, failed = (series.marks.get((kind, green), []) for green in (True, False))
    # A failure hangs lower, so that colour is not all that tells them apart.
    paths = ticks(series, plain, "10v50"), ticks(series, failed, "40v50")
    return Lane(kind, MARKS[kind], len(plain) + len(failed), len(failed), *paths)


def ticks(series: Series, clocks: Iterable[float], stroke: str) -> str:
    return "".join(f"M{column} {stroke}" for column in sorted(set(map(series.column, clocks))))
