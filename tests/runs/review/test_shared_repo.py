"""Projects that are folders of one repo."""

import fcntl

import pytest
from django.utils import timezone

from agentdesk.harness.errors import UserError
from agentdesk.harness.workspace import branch_updates
from runs import actions
from runs.actions.projects import remove_project
from runs.execution import run_config
from runs.models import Run
from runs.review import decisions
from support.deciding import cli
from support.repos import make_repo
from support.scenario import FILES, done, fix, replies

COMMIT = "c" * 40


@pytest.fixture
def projects(scenario):
    make_repo(scenario.repo, FILES | {"web/index.html": "Hello\n"})
    return scenario.project(), actions.find_project(f"{scenario.repo}/web")


def verified(project):
    frozen = actions.queueing.draft_run(project, "Fix it.").frozen
    return Run.objects.create(
        project=project, frozen=frozen, status="verified", ended=timezone.now(), base="b" * 40, commit=COMMIT
    )


def test_their_merges_take_turns_and_keep_a_project_from_being_removed(projects):
    first, _ = (decisions.decide(verified(project), "accept", COMMIT) for project in projects)
    assert list(decisions.pending()) == [first]
    with pytest.raises(UserError, match="still being carried out"):
        remove_project(projects[0])


def test_a_merge_holds_the_lock_of_the_other_project(scenario, projects, monkeypatch):
    advance = branch_updates.advance

    def probe(*arguments):
        with projects[1].merge_lock.open() as file, pytest.raises(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return advance(*arguments)

    monkeypatch.setattr(branch_updates, "advance", probe)
    scenario(replies(fix(), done()))
    assert "Merged" in cli("accept", scenario.id)


def test_the_work_of_the_other_projects_agent_is_no_trusted_base(projects):
    verified(projects[0])
    run = actions.queueing.draft_run(projects[1], f"---\nbase: {COMMIT}\n---\nGo on.")
    assert not run_config.config_for(run).trusted_base
