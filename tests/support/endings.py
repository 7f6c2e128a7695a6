"""Sample events for finished runs, written through the real event store."""

from agentdesk.harness import events as ev
from agentdesk.harness.events import evidence as found
from agentdesk.harness.events.results import Check, Test
from agentdesk.harness.state.event_store import RunTotals
from runs.execution.event_store import EventStore
from runs.queue import lease

TEST = "tests/test_dates.py::test_week_53"
RED = Check("pytest -q", 1, 2, "1 failed", tests=(Test("test[1]", "failed", message="assert 52 == 53"),))
FILES = (ev.FileChange("dates.py", "modified", 12, 3), ev.FileChange("tests/test_dates.py", "modified", 9, 1))
TODO = ev.TodoUpdated((ev.Item("Parse week dates", "done"), ev.Item("Refuse week 53 of a short year", "in_progress")))
WHY = "2021 has 52 weeks, so the old test expected a date that does not exist."
JUDGED = ev.EvidenceChecked(
    claims=(
        found.ClaimResult(
            "Week 53 is refused.", "confirmed", (found.Citation("test", TEST, True, "", "failed", True),), (), "R1"
        ),
        found.ClaimResult("The guide explains week dates.", "unchecked", files=("docs/guide.md",)),
    ),
    requirements=(
        found.RequirementResult("R1", "Week 53 of a 52-week year is refused.", "shown", (TEST,)),
        found.RequirementResult(
            "R2", "The guide explains week dates to someone who has never met them.", "to_read", (), "Prose."
        ),
    ),
    changed_tests=(
        found.ChangedTest(
            TEST, "edited", "tests/test_dates.py", 8, "assert weeks(2021) == 53", "assert weeks(2021) == 52", WHY
        ),
    ),
    tests=found.SuiteComparison(found.Counts(40, 1), found.Counts(42), fixed=(TEST,), totals={"fixed": 70}),
    notes=("`make lint` names no tests, so only its exit status counts.",),
    followups=(
        "Accept ordinal dates such as 2021-045 as well, which share most of the parser.",
        "Drop the old parser.",
    ),
)
FINDINGS = (
    ev.Finding("test_change", "A summary of test changes."),
    ev.Finding("checklist", "A summary of the checklist."),
    ev.Finding(
        "review", "Years before 1583 are accepted, though the summary says that they are refused.", "dates.py", 4
    ),
    ev.Finding("flaky", "test_clock failed, then passed.", doubt=False),
)


def write(run, *events):
    claimed = lease.claim(run.pk, lease.unowned())
    run.refresh_from_db()
    EventStore(run, claimed).append(events, RunTotals(last_inbox_id=run.inbox.count() and run.inbox.latest("pk").pk))
    run.refresh_from_db()


def ended(
    status="needs_review",
    findings=FINDINGS,
    reason="The checks pass, but a test was changed and there are 2 things to read.",
):
    return ev.RunEnded(status, reason, "`parse` now reads ISO week dates.", findings, "main", files=FILES)
