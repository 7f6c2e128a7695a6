"""Compares the settings of an evaluation, and writes its predictions files."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agentdesk.harness.workspace import readable
from runs.models import Run, Status
from runs.models.evaluation import Attempt


@dataclass(frozen=True)
class Row:
    setting: str
    tasks: int
    scored: int
    solved: int
    solve_rate: float | None  # of those scored
    false_verified: int
    usd: float
    edit_retries: int
    tool_misses: int
    late_stops: int


def attempts_of(evaluation: str) -> dict[str, list[Attempt]]:
    """The evaluation's attempts, by setting."""
    found = defaultdict(list)
    rows = Attempt.objects.filter(evaluation=evaluation).select_related("run__project").defer("run__frozen")
    for attempt in rows.order_by("pk"):
        found[attempt.setting].append(attempt)
    return dict(found)


def total(setting: str, attempts: Sequence[Attempt]) -> Row:
    scored = [attempt for attempt in attempts if attempt.is_scored]
    solved = sum(bool(attempt.solved) for attempt in scored)
    return Row(
        setting=setting,
        tasks=len(attempts),
        scored=len(scored),
        solved=solved,
        solve_rate=solved / len(scored) if scored else None,
        false_verified=sum(one.run.status == Status.VERIFIED and not one.solved for one in scored),
        usd=round(sum(one.run.usd for one in attempts), 6),
        edit_retries=sum(one.run.edit_retries for one in attempts),
        tool_misses=sum(one.run.tool_misses for one in attempts),
        late_stops=sum(one.run.late_stops for one in attempts),
    )


def table(rows: Sequence[Row]) -> str:
    lines = [["setting", "scored", "solved", "false verified", "cost", "edit retries", "tool misses", "late stops"]]
    for row in rows:
        solved = "-" if row.solve_rate is None else f"{row.solved} ({row.solve_rate:.0%})"
        rest = (row.false_verified, f"${row.usd:.2f}", row.edit_retries, row.tool_misses, row.late_stops)
        lines.append([row.setting, f"{row.scored} of {row.tasks}", solved, *map(str, rest)])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def write_predictions(file: Path, attempts: Sequence[Attempt]) -> None:
    """Writes the ended runs of one setting, since SWE-bench takes one prediction for each task."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with (draft := file.with_suffix(".draft")).open("w") as out:
        for one in attempts:
            if not one.run.is_open:
                names = {"instance_id": one.instance_id, "model_name_or_path": f"{one.run.model}.{one.setting}"}
                print(json.dumps(names | {"model_patch": patch_of(one.run)}), file=out)
    draft.replace(file)


def patch_of(run: Run) -> str:
    if not run.commit:
        return ""
    return readable(run.project.store.git.run("diff-tree", "--patch", "--binary", run.base, run.commit))
