"""An ended run's report, laid out for its page."""

from typing import Any

from runs.models import Status
from runs.report import Report, limits, sections

ROOM = 6  # rows that fit on a phone's first screen, under the verdict
ROWS = {"changes": 3}  # that one entry takes, if more than one


def context(report: Report) -> dict[str, Any]:
    if not report.ending:
        return {}
    needs = sections.needs(report)
    if report.run.status == Status.BLOCKED and report.ending.summary:  # the reason is in the agent's words
        needs.insert(0, sections.Section("why", "The agent says", [sections.Entry(text=report.ending.summary)]))
    queued = {one.suggestion: one for one in report.run.followups.all()} if report.judged.followups else {}
    return {
        "needs": [one for one in needs if one.key != "followups"],
        "followups": [(index, text, queued.get(text)) for index, text in enumerate(report.judged.followups)],
        "at_once": at_once(needs),
        "grounds": sections.grounds(report, clipped_above=True),
        "approval": sections.approval(report),
        "next_step": sections.next_step(report),
        "can_hand_over": sections.can_hand_over(report),
        "usd_left": limits.usd_left(report),
        "in_diff": {file.path for file in report.ending.files},
    }


def at_once(needs: list[sections.Section]) -> int:
    """Returns how many entries each section shows before the rest are folded away."""

    def rows(each: int) -> int:
        return sum(len(one.entries[:each]) * ROWS.get(one.key, 1) for one in needs)

    return max((each for each in range(1, ROOM + 1) if rows(each) <= ROOM), default=1)
