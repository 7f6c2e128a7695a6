"""Runs and events as lines for a terminal."""

import re

from agentdesk.harness import events as ev

from .models import Run
from .report import Report

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """A model's or a repo's text must not drive the user's terminal."""
    return CONTROL.sub("\ufffd", text)


def run_line(run: Run) -> str:
    return printable(f"{run.pk:>4}  {run.status:<13}  ${run.usd:>6.2f}  {run.project.name}: {run.title}")


def report_text(report: Report) -> str:
    run, ending = report.run, report.ending
    lines = [f"Run {run.pk}: {run.title}", f"{run.get_status_display()}. {run.reason}".strip()]
    if report.base:
        lines += [f"Note: {warning}" for warning in report.base.warnings]
    if ending:
        lines += ["", ending.summary, ""] if ending.summary else []
        lines += [f"- {finding.text}" for finding in ending.findings]
        lines += [f"  {file.path} +{file.added} -{file.removed}" for file in ending.files[:50]]
    if run.branch:
        lines.append(f"Branch: {run.branch}")
    lines.append(f"${run.usd:.2f}, {run.turns} turns, {run.seconds / 60:.1f} minutes")
    return printable("\n".join(lines))


def event_line(event: ev.Event) -> str:
    """Empty for the loop's own bookkeeping."""
    text = words(event).strip()
    return printable(text if event.agent == ev.MAIN else re.sub(r"(?m)^(?=.)", "    ", text))


def words(event: ev.Event) -> str:
    match event:
        case ev.Based():
            return "\n".join([f"Base: {event.name} at {event.commit[:10]}", *event.warnings])
        case ev.SetUp(result):
            return f"Setup failed:\n{result.output}" if result.exit_code else f"Setup took {result.seconds:.0f} s"
        case ev.Baselined(checks):
            return "\n".join(f"On the base, `{c.command}` {'fails' if c.exit_code else 'passes'}" for c in checks)
        case ev.Replied():
            return event.text
        case ev.RequestFailed():
            return f"The request failed: {event.message}"
        case ev.Called():
            return f"> {event.name} {event.title}"
        case ev.Returned(error=True) if event.name != "finish":
            return f"  {event.text.splitlines()[0]}"
        case ev.Told():
            return f"{'You' if event.letter else 'Harness'}: {event.text}"
        case ev.Gated():
            return event.text
        case ev.Parked() | ev.Ended():
            return f"[{event.status}] {event.reason}"
    return ""
