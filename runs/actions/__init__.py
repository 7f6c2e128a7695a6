"""What a user can do, from the dashboard or the command line alike. Bad input raises Problem."""

import os
import re
from collections.abc import Callable

import msgspec
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from agentdesk.harness.errors import UserError
from agentdesk.harness.workspace import locate
from runs import bus
from runs.execution import preflight
from runs.models import Project, Run, Spec, Status, transitions
from runs.projects import allowlist, secrets
from runs.queue import dispatch, hosts, lease
from runs.report import Report, checkpoints, limits, report
from runs.report.questions import FOR_PROJECT, FOR_RUN, Question

MAX_MESSAGE = 20_000


def find_project(typed: str) -> Project:
    """The project at a path or URL, made if it is new."""
    source = locate(typed)
    name = re.split(r"[/:]", source.rstrip("/").removesuffix("/.git"))[-1].removesuffix(".git")[:200]
    project, _ = Project.objects.get_or_create(
        source=source, defaults={"name": name, "path": os.environ.get("PATH", "")}
    )
    if settings.HOST and not project.is_remote and project.host != settings.HOST:
        raise UserError(f"{source} is a project of host {hosts.name_of(project.host)}. Queue there, or give a git URL.")
    return project


def save_spec(project: Project, text: str, spec: Spec | None = None) -> Spec:
    title = project.read_spec(text).title
    spec = spec or project.specs.filter(text=text).first() or Spec(project=project)
    spec.title, spec.text = title, text
    spec.save(update_fields=["title", "text", "updated"] if spec.pk else None)
    return spec


def draft_run(project: Project, text: str) -> Run:
    task = project.read_spec(text)
    allowlist.of(project, task.options)  # refuses a malformed host or service now and not at night
    return Run(project=project, title=task.title, model=task.options.model, frozen=msgspec.to_builtins(task))


def create_run(project: Project, text: str, spec: Spec | None = None) -> Run:
    run = draft_run(project, text)
    project.store.check_base(run.task.options.base)
    secrets.admit(project, run.task.options)
    run.spec = save_spec(project, text, spec)
    return run


@transaction.atomic
def store(run: Run) -> None:
    run.save()
    preflight.request(run)


def queue(run: Run) -> Run:
    """Puts a run from `create_run` in the queue."""
    store(run)
    announce(run)
    run.refresh_from_db(fields=["wait_reason", "wake_at"])
    return run


def reply(
    run: Run,
    text: str,
    question: str | None = None,
    *,
    commit: str = "",
    seen: int | None = None,
    before_continuing: Callable[[], None] = lambda: None,
    **amounts: float | None,
) -> bool:
    """Answers a question, steers a running run, or continues one that has ended. False if it was dropped as a repeat.

    `question` is the call that asked: by default the open one, and if empty, none. With `commit`, the run first goes
    back to that checkpoint, which withdraws an open question. `seen` is the run's `ending` as the user's page showed
    it. `amounts` are added to the limits of those names.
    """
    if not text.strip() or len(text) > MAX_MESSAGE or "\0" in text:
        raise UserError(f"A reply is text of 1 to {MAX_MESSAGE:,} characters.")
    text, commit, more = text.strip(), commit and checkpoints.find(run, commit), limits.checked(amounts)
    with transaction.atomic():
        run = Run.objects.select_for_update().get(pk=run.pk)
        found = report(run)
        asked = None if commit else find_question(found, question)
        if not commit and is_repeat(run, asked, text, more):
            return False
        refuse_stale(found, asked, seen, changes_run=bool(commit or more))
        if asked and asked.is_about_host:
            grant(run, asked, text)
        fields = {"text": text, "question": asked and asked.asked.call, "commit": commit, **more}
        run.inbox.create(kind="message", fields={name: value for name, value in fields.items() if value})
        if asked:
            asked.answers.append(text)
        if (more or not asked or asked.wakes(run.status)) and run.status not in (Status.RUNNING, Status.QUEUED):
            if not run.is_open:
                limits.require_room(found, more)
                before_continuing()
            requeue(run)
    announce(run)
    return True


def requeue(run: Run) -> None:
    # A finish time that is spent would end it again at once.
    finish_by = run.finish_by if run.is_open and run.finish_by and run.finish_by > timezone.now() else None
    transitions.move(
        Run.objects.filter(pk=run.pk),
        Status.QUEUED,
        reason="",
        wake_at=None,
        ended=None,
        approved=None,
        finish_by=finish_by,
    )


def refuse_stale(found: Report, asked: Question | None, seen: int | None, changes_run: bool) -> None:
    """A reply must not do something other than what the user was shown. Plain words may reach any open run."""
    run, waiting = found.run, found.question
    if asked and asked is not waiting and not asked.can_be_answered_late(run, is_another_open=bool(waiting)):
        why = "That question is no longer open"
    elif seen is not None and seen != run.ending and (changes_run or not run.is_open):
        why = f"Run {run.pk} has {'gone on' if run.is_open else 'ended'} since you began this"
    elif seen is not None and waiting and not asked and not changes_run:
        why = "The agent has asked a question since you began this"
    else:
        return
    raise UserError(f"{why}, so nothing was sent. See how the run stands now, then send it again if you still mean it.")


def grant(run: Run, asked: Question, answer: str) -> None:
    if answer not in asked.choices:
        earlier = f"You answered “{asked.answer}” about {asked.asked.host}. " if asked.answer else ""
        raise UserError(
            earlier + (f"Choose from: {', '.join(asked.choices)}." if asked.choices else "It stays allowed.")
        )
    if answer == FOR_PROJECT:
        allowlist.allow(run.project_id, asked.asked.host)


def allow(run: Run, host: str, for_project: bool) -> str:
    """Answers the run's question about a host, and gives the host as the run named it."""
    questions = {one.asked.host: one for one in report(run).host_questions}
    if not (asked := questions.get(host.strip().lower())):
        refused = f" It was refused {', '.join(questions)}." if questions else ""
        raise UserError(f"Run {run.pk} has not asked for {host!r}.{refused}")
    if asked.answer != FOR_PROJECT:
        reply(run, FOR_PROJECT if for_project else FOR_RUN, asked.asked.call)
    return asked.asked.host


def find_question(found: Report, call: str | None) -> Question | None:
    if call and call not in found.questions:
        raise UserError(f"Run {found.run.pk} has not asked that question. Reload its page.")
    return found.question if call is None else found.questions.get(call)


def is_repeat(run: Run, asked: Question | None, text: str, more: dict[str, float]) -> bool:
    """Of an answer, or of a grant that is still unread. A plain message may be said twice."""
    if asked and not more:
        return asked.answer == text
    last = run.unread.last()
    sent = last.fields if last else {}
    granted = {limit.name: sent[limit.name] for limit in limits.LIMITS if limit.name in sent}
    return bool(more or "question" in sent) and (sent.get("text"), granted) == (text, more)


def cancel(run: Run) -> None:
    with transaction.atomic():
        run = Run.objects.select_for_update().get(pk=run.pk)
        if not run.is_open:
            raise UserError(f"Run {run.pk} has already ended: {run.status}.")
        run.inbox.create(kind="cancel")
    if held := lease.claim(run.pk, lease.unowned()):  # no worker has it, so it is ended here and now
        from runs.execution import jobs

        jobs.work_under(held)
    else:  # if it is parked on another host, that one must wake to end it
        transitions.move(lease.unowned().filter(pk=run.pk).exclude(status=Status.RUNNING), Status.QUEUED, wake_at=None)


def approve(run: Run, seen: int | None = None) -> None:
    """Accepts every doubt of a run that needs review. `seen` is the last event of the report that the user read."""
    with transaction.atomic():
        run = as_seen(run, seen)
        if run.status != Status.NEEDS_REVIEW:
            raise UserError(f"Run {run.pk} is {run.status}. Only a run that needs review can be approved.")
        transitions.approve(Run.objects.filter(pk=run.pk))
    announce(run)


def follow_up(run: Run, index: int, seen: int | None = None) -> Run:
    """Queues one of the agent's follow-ups on top of its work, or gives the run that already takes it up."""
    from .followups import spec_for

    suggestions = report(run).judged.followups
    if index >= len(suggestions) or not run.branch:
        raise UserError(f"Run {run.pk} has no such follow-up, or no branch to start it from. Reload its page.")
    twins = run.followups.filter(suggestion=suggestions[index])
    # Made before the lock is taken, since finding the base may ask a remote.
    new = twins.first() or create_run(run.project, spec_for(run, suggestions[index]))
    with transaction.atomic():
        as_seen(run, seen)
        if twin := twins.first():
            return twin
        new.follows, new.suggestion = run, suggestions[index]
        store(new)
    bus.publish(run.pk)
    announce(new)
    return new


def as_seen(run: Run, seen: int | None) -> Run:
    run = Run.objects.select_for_update().get(pk=run.pk)
    if seen not in (None, run.last_seq):
        raise UserError(f"Run {run.pk} has gone on since this report. Reload its page.")
    return run


def announce(run: Run | None = None) -> None:
    """Without a run, it is the queue that has changed."""
    bus.publish(run.pk if run else 0)
    dispatch.dispatch()
