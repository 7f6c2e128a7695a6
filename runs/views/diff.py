"""What a run changed. The first files come with the page, and the rest when they are opened."""

from dataclasses import dataclass, field

from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from agentdesk.harness.errors import Problem
from agentdesk.harness.workspace import Change
from agentdesk.harness.workspace.store import HASH
from runs.models import Run
from runs.templatetags import hunks

from .live import number
from .run import find

FILES_A_PAGE = 100
FILES_AT_ONCE = 10
LINES_AT_ONCE = 500
MAX_LINES = 20_000  # changed in one file
MAX_BYTES = 2_000_000  # of one file


@dataclass(frozen=True)
class File:
    index: int
    change: Change
    loaded: bool = False
    lines: list[hunks.Line] = field(default_factory=list)
    more: int = 0  # where the lines that are not shown yet begin
    start: int = 0
    sought: int | None = None  # the place among `lines` of the one that a link points to

    @property
    def too_large(self) -> bool:
        return self.change.size > MAX_BYTES or self.change.added + self.change.removed > MAX_LINES


def load(run: Run, commit: str, file: File, start: int = 0, line: int | None = None) -> File:
    if file.change.binary or file.too_large:
        return File(file.index, file.change, loaded=True)
    lines, sought = hunks.parse(run.project.store.diff(run.base, commit, [file.change.path])), None
    if line is not None:
        place = next((place for place, one in enumerate(lines) if one.kind != "removed" and one.number >= line), 0)
        sought = place % LINES_AT_ONCE
        start = place - sought
    end = start + LINES_AT_ONCE
    shown = hunks.highlight(lines[start:end], file.change.path)
    return File(file.index, file.change, True, shown, end if end < len(lines) else 0, start, sought)


def load_first(run: Run, files: list[File]) -> list[File]:
    room = LINES_AT_ONCE
    for place, file in enumerate(files[:FILES_AT_ONCE]):
        if file.change.added + file.change.removed <= room:
            files[place] = load(run, run.commit, file)
            room -= len(files[place].lines)
    return files


def sought_file(request: HttpRequest, run: Run, changes: list[Change]) -> list[File]:
    """The one that a link from the report names, if any, opened at its line."""
    path, line = request.GET.get("path"), number(request.GET.get("line", ""))
    named = (File(index, change) for index, change in enumerate(changes) if change.path == path)
    return [load(run, run.commit, file, line=line) for file in named]


@require_safe
def page(request: HttpRequest, pk: int) -> HttpResponse:
    run = find(pk)
    try:
        changes = run.project.store.changes(run.base, run.commit) if run.commit else []
        if files := sought_file(request, run, changes):
            context = {"run": run, "commit": run.commit, "changes": changes, "files": files, "alone": True}
            return render(request, "runs/diff.html", context)
        chosen = Paginator(changes, FILES_A_PAGE).get_page(request.GET.get("page"))
        files = load_first(run, [File(index, change) for index, change in enumerate(chosen, chosen.start_index() - 1)])
    except Problem as problem:
        return render(request, "runs/diff.html", {"run": run, "problem": problem})
    context = {"run": run, "commit": run.commit, "changes": changes, "files": files, "page": chosen}
    return render(request, "runs/diff.html", context)


@require_safe
def file(request: HttpRequest, pk: int, commit: str, index: int) -> HttpResponse:
    """The address names the commit, since a running run moves on under an open page."""
    run = find(pk)
    try:
        changes = run.project.store.changes(run.base, commit) if HASH.fullmatch(commit) else []
        if index >= len(changes):
            raise Http404
        found = load(run, commit, File(index, changes[index]), number(request.GET.get("from", "")))
    except Problem as problem:
        return render(request, "parts/problem.html", {"problem": problem})
    return render(request, "runs/diff_lines.html", {"run": run, "commit": commit, "file": found})
