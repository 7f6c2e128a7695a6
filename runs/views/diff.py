"""Shows what a run changed. Flagged lines and the first files come with the page, and the rest load when opened."""

from dataclasses import dataclass, field
from typing import Any

from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.html import conditional_escape
from django.utils.safestring import SafeString
from django.views.decorators.http import require_safe

from agentdesk.harness.errors import UserError
from agentdesk.harness.workspace import Change, readable
from runs.models import Run
from runs.report import hunks
from runs.review import reading

from .live import number
from .run import find

FILES_A_PAGE = 100
FILES_AT_ONCE = 10
LINES_AT_ONCE = 500
MAX_FLAGS = 100
EXCERPTS = 8  # flags that are shown with their lines
AROUND = 3  # lines on either side of a flagged one


@dataclass(frozen=True)
class File:
    index: int
    change: Change
    flagged: frozenset[int] = frozenset()  # lines of the new file; 0 stands for the file as a whole
    loaded: bool = False
    lines: list[hunks.Line] = field(default_factory=list)
    more: int = 0  # where the lines that are not shown yet begin
    start: int = 0
    sought: int | None = None  # the place among `lines` of the one that a link points to

    @property
    def too_large(self) -> bool:
        return reading.is_too_large(self.change)

    @property
    def rows(self) -> SafeString:
        """The lines as HTML. A loop in the template would take several times as long over so many lines."""
        rows = []
        for place, line in enumerate(self.lines):
            flagged = line.number and line.kind != "removed" and line.number in self.flagged
            start = f'<div class="{line.kind}{" flagged" if flagged else ""}"' + ' id="line"' * (place == self.sought)
            gutter = f'<button aria-label="Comment on line {line.number}">{line.number}</button>' if line.number else ""
            rows.append(f"{start}>{gutter}<code>{conditional_escape(line.text)}</code></div>")
        return SafeString("".join(rows))


def files_of(run: Run, commit: str, flags: list[reading.Flag]) -> list[File]:
    """Lists the changed files in git's order, which is the order that `index` counts in."""
    flagged: dict[str, set[int]] = {}
    for flag in flags:
        flagged.setdefault(flag.path, set()).add(flag.line)
    changes = enumerate(reading.changes(run, commit))
    return [File(index, change, frozenset(flagged.get(readable(change.path), ()))) for index, change in changes]


def load(run: Run, commit: str, file: File, start: int = 0, line: int | None = None) -> File:
    lines, sought = reading.lines(run, commit, file.change), None
    if line is not None:
        place = reading.place_of(lines, line)
        sought = place % LINES_AT_ONCE
        start = place - sought
    end = start + LINES_AT_ONCE
    shown = reading.highlighted(tuple(lines[start:end]), file.change.path)
    return File(file.index, file.change, file.flagged, True, shown, end if end < len(lines) else 0, start, sought)


def load_first(run: Run, files: list[File]) -> list[File]:
    room = LINES_AT_ONCE
    for place, file in enumerate(files[:FILES_AT_ONCE]):
        if file.change.added + file.change.removed <= room:
            files[place] = load(run, run.commit, file)
            room -= len(files[place].lines)
    return files


def excerpt(run: Run, file: File, line: int) -> File:
    lines = reading.lines(run, run.commit, file.change)
    place = reading.place_of(lines, line)
    near = lines[max(place - AROUND, 0) : place + (AROUND if line else 3 * AROUND) + 1]
    return File(file.index, file.change, file.flagged, True, reading.highlighted(tuple(near), file.change.path))


def contents(request: HttpRequest, run: Run) -> dict[str, Any]:
    flags = reading.flags(run)
    files = files_of(run, run.commit, flags)
    by_path = {readable(file.change.path): file for file in files}
    context = {"changes": [file.change for file in files]}
    if named := by_path.get(request.GET.get("path", "")):  # by a link from the report
        line = number(request.GET.get("line", ""))
        return context | {"files": [load(run, run.commit, named, line=line)], "alone": True}
    chosen = Paginator(sorted(files, key=lambda file: not file.flagged), FILES_A_PAGE).get_page(request.GET.get("page"))
    flags = [flag for flag in flags if flag.path in by_path and chosen.number == 1]
    shown = [
        (flag, excerpt(run, by_path[flag.path], flag.line) if place < EXCERPTS else None)
        for place, flag in enumerate(flags[:MAX_FLAGS])
    ]
    return context | {"files": load_first(run, list(chosen)), "page": chosen, "flags": shown, "flagged": len(flags)}


@require_safe
def page(request: HttpRequest, pk: int) -> HttpResponse:
    run = find(pk)
    try:
        context = contents(request, run)
    except UserError as problem:
        context = {"problem": problem}
    return render(request, "runs/diff.html", {"run": run, "commit": run.commit, **context})


@require_safe
def file(request: HttpRequest, pk: int, commit: str, index: int) -> HttpResponse:
    """Shows one file. The URL names the commit, since a running run may move on while the page is open."""
    run = find(pk)
    try:
        files = files_of(run, commit, reading.flags(run) if commit == run.commit else [])
        if index >= len(files):
            raise Http404
        found = load(run, commit, files[index], number(request.GET.get("from", "")))
    except UserError as problem:
        return render(request, "parts/problem.html", {"problem": problem})
    return render(request, "runs/diff_lines.html", {"run": run, "commit": commit, "file": found})
