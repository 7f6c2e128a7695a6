"""Every ending leaves a branch: the work so far, as one commit on the base or on the last ending."""

from msgspec.structs import replace

from . import events as ev
from .branch import Branch
from .desk import Desk
from .errors import Problem
from .verify.doubts import left_out
from .verify.suspicions.files import masks
from .verify.work import Work
from .workspace import readable

JUDGED = ("verified", "needs_review")


def deliver(desk: Desk, stopped: ev.Stopped) -> ev.Ended:
    ended = ev.Ended(stopped.status, stopped.reason, stopped.summary, stopped.findings, letter=cancel(desk, stopped))
    ended = replace(ended, costs={role: round(usd, 6) for role, usd in desk.state.costs.items()})
    if not desk.state.base:
        return ended
    if desk.options.sandbox == "off":
        ended = noting(ended, "no_sandbox", "It ran with `sandbox: off`, with all of your own access to this machine.")
    try:
        branch = Branch(desk)
        commit = pack(desk, stopped, branch)
        if desk.is_ready:
            ended = replace(ended, findings=tuple(dict.fromkeys([*ended.findings, *left_out(desk)])))
        work = Work(desk.store, desk.base, commit, desk.spec, ())
        if ended.status not in JUDGED:
            ended = replace(ended, findings=(*ended.findings, *masks(work)))
        files = tuple(ev.FileChange(readable(c.path), c.status, c.added, c.removed) for c in work.changes)
        ended = replace(ended, commit=commit, files=files)
        ended = replace(ended, branch=branch.deliver(commit))
        for note in branch.notes(commit, ended.branch):
            ended = noting(ended, "branch", note)
        return ended
    except Problem as problem:
        ended = noting(ended, "undelivered", str(problem))
        return replace(ended, status="needs_review", reason=str(problem)) if ended.status == "verified" else ended


def pack(desk: Desk, stopped: ev.Stopped, branch: Branch) -> str:
    worked_here = desk.state.talks[ev.MAIN].opened and desk.is_ready
    checkpoint = stopped.commit or (desk.checkpoint() if worked_here else desk.state.checkpoint) or desk.base
    parent = branch.parent()
    # A decision names a commit, so a new status gets a new commit even if the files are the same.
    is_same_status = not branch.before or branch.before.status == stopped.status
    if not desk.store.changes(parent, checkpoint) and (parent == desk.base or is_same_status):
        return parent
    return desk.store.squash(parent, checkpoint, message(desk, stopped))


def message(desk: Desk, stopped: ev.Stopped) -> str:
    unfinished = "" if stopped.status in JUDGED else f"Unfinished: {stopped.reason}"
    parts = [desk.spec.title, stopped.summary.strip().replace("\0", ""), unfinished]
    return desk.order.secrets.mask.text("\n\n".join(filter(None, parts)), printed=True) + "\n"


def cancel(desk: Desk, stopped: ev.Stopped) -> int:
    """The letter that this ending answers. A message that came after it starts the run again."""
    letters = desk.journal.inbox(desk.state.tally.last_letter) if stopped.status == "cancelled" else []
    last = max((letter.id for letter in letters if letter.kind == "cancel"), default=0)
    for letter in letters:
        if letter.id < last:
            desk.read(letter)
    return last


def noting(ended: ev.Ended, kind: str, text: str) -> ev.Ended:
    return replace(ended, findings=(*ended.findings, ev.Finding(kind, text)))
