"""Runs that build on each other, as the database knows them. Nothing here asks git."""

from django.db.models import Q

from runs.models import Run, transitions
from runs.models.review import Decision

Kind = Decision.Kind
MAX_SHOWN = 6  # runs below the one that is open, and as many above it


def outcome(run: Run) -> str:
    """The kind of the decision that was carried out on the run's latest ending, if any."""
    made = transitions.decision_on(run)
    return made.kind if made and made.stage == Decision.Stage.DONE else ""


def parent(run: Run) -> Run | None:
    """The run on whose work this one began. A run that changed nothing is passed over."""
    earlier = run.after or (run.follows if run.suggestion else None)
    return parent(earlier) if earlier and earlier.base and earlier.commit == earlier.base else earlier


def redone(run: Run) -> Run:
    """The run that now has this one's task: the last to which it was handed back, or else the run itself."""
    made = transitions.decision_on(run)
    return redone(made.successor) if made and made.stands and made.successor else run


def unmerged_parent(run: Run) -> Run | None:
    """The run that this one builds on, or the one that redoes it, unless that work was merged."""
    if not (earlier := parent(run)):
        return None
    if earlier.decisions.filter(kind=Kind.ACCEPT, stage=Decision.Stage.DONE, commit=run.base).exists():
        return None
    return None if outcome(earlier := redone(earlier)) == Kind.ACCEPT else earlier


def waits_for(run: Run) -> list[Run]:
    """The undecided runs that must be merged before this one, in order."""
    earlier = unmerged_parent(run)
    return [*waits_for(earlier), earlier] if earlier and not outcome(earlier) else []


def around(run: Run) -> list[Run]:
    """The run with those that it builds on and those that build on it or redo it, oldest first."""
    below, above = [run], list[Run]()
    while len(below) <= MAX_SHOWN and (earlier := below[-1].after or below[-1].follows):
        below.append(earlier)
    level = [run]
    while level and len(above) < MAX_SHOWN:
        level = list(Run.objects.filter(Q(after__in=level) | Q(follows__in=level)).order_by("pk")[:MAX_SHOWN])
        above += level
    return sorted({*below, *above, *waits_for(run)[-MAX_SHOWN:]}, key=lambda one: one.pk)
