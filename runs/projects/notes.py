"""A project's notes. Runs start from them, and what a run adds reaches them only when the user keeps it."""

from collections import Counter
from dataclasses import dataclass

from django.db import transaction

from agentdesk.harness import events as ev
from agentdesk.harness.errors import UserError
from agentdesk.harness.spec.options import MAX_NOTES
from runs.models import Event, Project, Run


@dataclass(frozen=True)
class Notes:
    """The notes that one run has written."""

    text: str = ""
    additions: str = ""  # that the project lacks, and that the user has not kept before
    seq: int = 0


def of(run: Run) -> Notes:
    rows = run.events.filter(kind="noted")
    if not (last := rows.last()):
        return Notes()
    start = rows.filter(seq__gte=run.notes_kept).first()
    known = noted(start).text if start and (run.notes_kept or noted(start).inherited) else ""
    return Notes(noted(last).text, new_lines(noted(last).text, known, run.project.notes), last.seq)


def inherited_by(run: Run) -> str:
    """Returns a run's starting notes: those of the run that it repeats or follows, and the project's."""
    for earlier in filter(None, (run.repeats, run.after, run.follows)):
        if row := earlier.events.filter(kind="noted").last():
            text = noted(row).text
            both = "\n".join(filter(None, (text, new_lines(run.project.notes, text))))
            return both if len(both) <= MAX_NOTES else text
    return run.project.notes


def noted(row: Event) -> ev.NotesUpdated:
    assert isinstance(row.event, ev.NotesUpdated)
    return row.event


def new_lines(text: str, *others: str) -> str:
    """Returns the lines of `text` that `others` lack.

    Repeats are counted, since a new code block needs its fences even if an old one has the same.
    """
    known: Counter[str] = Counter()
    for other in others:
        known |= Counter(line.strip() for line in other.split("\n"))
    fresh = []
    for line in text.split("\n"):
        known[line.strip()] -= 1
        if line.strip() and known[line.strip()] < 0:
            fresh.append(line.rstrip())
    return "\n".join(fresh)


@transaction.atomic
def keep(run: Run) -> None:
    run = Run.objects.select_for_update().select_related("project").get(pk=run.pk)
    if (found := of(run)).additions:
        store(run.project, run.project.notes, found.additions)
        Run.objects.filter(pk=run.pk).update(notes_kept=found.seq)


@transaction.atomic
def edit(project: Project, typed: str, shown: str) -> None:
    """Saves the user's edit of the notes that were `shown`. Lines that were added since then stay."""
    project = Project.objects.select_for_update().get(pk=project.pk)
    if typed != shown:
        store(project, typed, new_lines(project.notes, shown, typed))


def store(project: Project, *parts: str) -> None:
    text = "\n".join(filter(None, parts)).replace("\0", "")
    if len(text) > MAX_NOTES:
        raise UserError(
            f"The project's notes would be {len(text):,} characters, and the limit is {MAX_NOTES:,}. Shorten them."
        )
    project.notes = text
    project.save(update_fields=["notes"])
