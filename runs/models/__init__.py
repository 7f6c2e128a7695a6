from .access import Device, Link
from .projects import Project, Spec
from .runs import ENDED, OPEN, Event, Letter, Run, Status

__all__ = ["ENDED", "OPEN", "Device", "Event", "Letter", "Link", "Project", "Run", "Spec", "Status"]
