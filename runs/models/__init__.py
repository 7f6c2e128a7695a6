from .projects import Project, Spec
from .runs import ENDED, OPEN, Event, Letter, Run, Status

__all__ = ["ENDED", "OPEN", "Event", "Letter", "Project", "Run", "Spec", "Status"]
