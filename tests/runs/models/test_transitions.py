"""A run's state changes only as the table of transitions allows, and only through its module."""

import ast
from pathlib import Path

import pytest
from django.core.management import call_command

import agentdesk
import runs
from agentdesk.harness import events as ev
from runs import actions
from runs.models import Event, Run, Status, transitions
from runs.models.review import Decision
from support import endings
from support.scenario import spec

WRITERS = {"Run", "update", "create", "get_or_create", "update_or_create", "bulk_update", "save"}
STATE = {"status", "approved"}


@pytest.fixture
def run(scenario):
    return actions.queue(actions.create_run(scenario.project(), spec()))


def writes_state(node):
    match node:
        case ast.Attribute(attr=name, ctx=ast.Store()):
            return name in STATE
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)) if name in WRITERS:
            named = {keyword.arg for keyword in node.keywords}
            quoted = {part.value for part in ast.walk(node) if isinstance(part, ast.Constant)}
            return bool(STATE & (named | quoted))
        case ast.Constant(value=str(text)):
            return "UPDATE runs_run" in text and "status" in text
    return False


def writers(source):
    return [node.lineno for node in ast.walk(ast.parse(source)) if writes_state(node)]


@pytest.mark.parametrize(
    "source",
    [
        "rows.update(status='queued')",
        "rows.update(**{'status': 'queued'})",
        "run.status = 'queued'",
        "run.save(update_fields=['approved'])",
        "Run(status='failed')",
        "cursor.execute('UPDATE runs_run SET status = 1')",
    ],
)
def test_the_search_finds_each_way_to_write_a_status(source):
    assert writers(source)


def test_only_one_module_writes_a_status():
    files = [path for package in (runs, agentdesk) for path in Path(package.__file__).parent.rglob("*.py")]
    files = [path for path in files if not {"harness", "migrations"} & set(path.parts)]
    assert [path for path in files if writers(path.read_text())] == [Path(transitions.__file__)]


def test_every_state_is_in_the_table_and_can_be_reached():
    states = {*Status, *Decision.Kind}
    assert set(transitions.TRANSITIONS) == set().union(*transitions.TRANSITIONS.values()) == states


def test_a_run_cannot_end_or_be_decided_before_it_has_run(run):
    with pytest.raises(transitions.IllegalTransition, match="from queued to verified"):
        transitions.move(Run.objects.filter(pk=run.pk), Status.VERIFIED)
    with pytest.raises(transitions.IllegalTransition):
        transitions.decide(run, Decision.Kind.ACCEPT)
    assert (Run.objects.get().status, Decision.objects.count()) == ("queued", 0)


def test_a_discard_can_be_undone_and_a_merge_cannot(run):
    endings.write(run, endings.ended())
    discard = transitions.decide(run, Decision.Kind.DISCARD)
    with pytest.raises(transitions.IllegalTransition):
        transitions.decide(run, Decision.Kind.ACCEPT)
    transitions.undo(discard)
    assert transitions.state_of(run) == Status.NEEDS_REVIEW
    with pytest.raises(transitions.IllegalTransition):
        transitions.undo(transitions.decide(run, Decision.Kind.ACCEPT))
    assert transitions.state_of(run) == Decision.Kind.ACCEPT


def test_a_query_reads_a_field_of_an_event_however_its_json_is_laid_out(run):
    endings.write(run, ev.Message('\0 \\u0000 "question":"q"'), ev.Message("Yes", question="q"))
    Event.objects.create(run=run, seq=3, kind="told", at=run.created, data='{"text": "No", "question" : "q"}')
    assert [row.seq for row in Event.objects.filter(data__json__question="q")] == [2, 3]
    assert [row.seq for row in Event.objects.exclude(data__json__has_key="question")] == [1]


def test_the_migrations_match_the_models(db):
    call_command("makemigrations", "--check", "--dry-run")
