"""A run, as the harness is handed it."""

import textwrap
from pathlib import Path

from django.conf import settings
from django.db import connections
from django.db.models import F
from django.utils.text import slugify

from agentdesk.harness.desk import Order
from agentdesk.harness.workspace import Store, is_url

from . import mcp, notes, secrets
from .models import Run
from .models.review import Decision

SLUG_WIDTH = 40


def order_for(run: Run) -> Order:
    project = run.project
    slug = "".join(textwrap.wrap(slugify(run.title).replace("-", " "), SLUG_WIDTH)[:1]).replace(" ", "-") or "task"
    passed = secrets.passed(project, run.task.options)
    servers = mcp.for_run(project, passed.mask)
    return Order(
        spec=run.task,
        name=str(run.pk),
        branch=f"agentdesk/{run.pk}-{slug}",
        folder=run.folder,
        project_folder=project.folder,
        store=Store(project.store.folder, project.source, passed.mask),
        path=project.path,
        trusted_base=not (run.start or starts_on_agents_work(run)),
        hosts=tuple(project.hosts),
        hidden=(settings.HOME,) if is_url(project.source) else (settings.HOME, Path(project.source)),
        start=run.start,
        seed=seed_of(run),
        deadline=run.finish_by.timestamp() if run.finish_by else None,
        ceiling=run.ceiling,
        secrets=passed,
        mcp=servers,
        notes=notes.inherited_by(run),
        release=connections.close_all,
    )


def starts_on_agents_work(run: Run) -> bool:
    base = run.task.options.base
    delivered = run.project.runs.exclude(commit=F("base"))
    return "agentdesk" in base or (bool(base) and delivered.filter(commit__startswith=base).exists())


def seed_of(run: Run) -> str:
    handed = Decision.objects.filter(successor=run).first() if run.start else None
    return handed.seed if handed else ""
