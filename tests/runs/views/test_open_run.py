"""What an open run's page says, for logs that the tests write."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from agentdesk.harness import events as ev
from runs import actions
from runs.models import Run
from runs.report import activity
from runs.views import timeline

COMMAND = ev.ToolCall("c", "bash", "make test", clock=40)
REVIEW = ev.AgentStarted("reviewer", "Commit: abc", agent="reviewer-1")


def asking(role="main", agent="main"):
    return ev.ModelRequest(role, "m", 1, 0, 0, agent=agent)


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([], ("Starting", "")),
        ([COMMAND, ev.RunSuspended("paused", "")], ("Starting", "")),
        ([asking(), COMMAND], ("Running a command", "make test")),
        ([COMMAND, ev.ToolResult("c", "bash", "", ""), asking()], ("Thinking", "")),
        ([ev.ToolCall("f", "finish", "All done")], ("Checking the work", "")),
        ([REVIEW, asking("reviewer", "reviewer-1")], ("Reviewing the work", "")),
        ([COMMAND, asking(agent="b"), ev.Stopped("verified", "", agent="b")], ("Running a command", "make test")),
    ],
)
def test_the_activity_is_the_last_step_of_an_agent_that_still_works(run, log, events, expected):
    log(*events)
    assert (activity.of(run).label, activity.of(run).subject) == expected


def test_a_run_without_a_worker_does_not_look_live(user, run, log):
    log(COMMAND)
    assert "No worker is alive" in user.get(f"/runs/{run.pk}").text
    for seconds, is_live in ((15, True), (-1, False)):
        Run.objects.update(status="running", lease_until=timezone.now() + timedelta(seconds=seconds))
        page = user.get(f"/runs/{run.pk}").text
        assert ("data-since" in page, 'data-status="running"' in page, "No worker" not in page) == (is_live,) * 3
        assert ("No worker" not in user.get("/").text) == is_live


def test_a_pending_return_to_a_checkpoint_shows_with_the_todo_list_of_then(user, run, log):
    lists = [ev.TodoUpdated((ev.Item("Parse", status),)) for status in ("pending", "done")]
    log(lists[0], ev.CheckpointSaved("a" * 40), lists[1], ev.CheckpointSaved("b" * 40))
    assert "1 of 1 done" in user.get(f"/runs/{run.pk}").text
    actions.reply(run, "Again.", commit="aaaa")
    page = user.get(f"/runs/{run.pk}").text
    assert ("Going back to <code>aaaaaaaa" in page, "0 of 1 done" in page, "1 of 1 done" in page) == (True, True, False)


def test_failed_commands_are_marked_and_a_job_that_was_stopped_is_not(run, log):
    ends = [(0, ""), (2, ""), (137, "timeout"), (137, "memory"), (143, "stop")]
    log(*(ev.ToolResult("c", "bash", "make", "", exit_code=code, stopped=why) for code, why in ends))
    assert re.findall(r'failure">(.*?)<', timeline.latest(run).rows) == ["exit 2", "timed out", "killed"]


def test_rows_show_results_and_not_what_was_written_for_the_model(user, run, log):
    log(ev.CheckpointRestored("a" * 40, by_user=False), ev.Message("Call `finish` now."), REVIEW)
    log(ev.Stopped("verified", "", findings=(ev.Finding("review", "It drops the sign."),), agent=REVIEW.agent))
    assert "1 finding: It drops the sign." in timeline.after(run, 3)
    pages = user.get(f"/runs/{run.pk}").text + user.get(f"/runs/{run.pk}/events/3").text
    assert "Loaded the work" in pages and not re.search("Went back|Call `finish`|Commit: abc", pages)


def test_a_match_has_its_time_and_agent_and_leads_to_its_place(user, run, log):
    log(*(ev.ToolResult("c", "bash", f"step-{n}.", "", agent=f"sub-{n % 2}") for n in range(1, 301)))
    page = user.get(f"/runs/{run.pk}", {"q": "step-101."}).text
    assert re.search(r"\d\d:\d\d UTC · sub-1</span><a href=\"/runs/\d+\?at=101#found-101", page)
    place = user.get(f"/runs/{run.pk}?at=101").text
    assert [int(seq) for seq in re.findall(r'id="found-(\d+)"', place)] == list(range(41, 162, 2))
    assert re.findall(r"at=(\d+)#found", place) == ["39", "163"]
    assert user.get(f"/runs/{run.pk}?at=999").status_code == 200
