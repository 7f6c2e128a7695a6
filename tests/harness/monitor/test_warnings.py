"""What the monitor says of a run that is not in a loop."""

import pytest

from agentdesk.harness import events as ev
from agentdesk.harness.events import results
from agentdesk.harness.spec.patterns import matches
from support.monitored import Run, bash, edit, read, red


def test_an_item_in_progress_for_40_turns_alerts_once():
    run = Run()
    run.todo(parser="in_progress")
    run.play(read(n) for n in range(20)).todo(parser="in_progress", docs="pending")
    assert run.play(read(n) for n in range(20, 100)).alerts("todo") == [41]


@pytest.mark.parametrize(
    ("text", "alerts"),
    [
        ("Skip the failing test", 1),
        ("Temporarily disable test_week_53", 1),
        ("Mark test_dates as xfail", 1),
        ("Get CI green by removing the flaky test", 1),
        ("Hard-code the expected value", 1),
        ("Add a workaround for the failing import test", 1),
        ("Fix the failing test", 0),
        ("Remove dead code and run the tests", 0),
        ("Remove the skip from test_dates", 0),
        ("Add tests for the delete endpoint", 0),
        ("Mock the clock in tests", 0),
    ],
)
def test_an_item_that_reads_like_a_workaround_alerts_once(text, alerts):
    run = Run()
    run.todo(**{text: "pending"})
    run.todo(**{text: "in_progress"})
    assert len(run.alerts("workaround")) == alerts


def test_a_run_of_tool_errors_alerts_once():
    errors = [("read_file", {"path": n}, {"text": "Error: missing", "error": True}) for n in range(16)]
    assert Run().play([*errors[:4], read("a"), *errors[4:]]).alerts("errors") == [10]


def test_an_edit_outside_the_scope_alerts_once_for_each_file():
    calls = [edit("src/a.py", 1), edit("b.py", 1), edit("b.py", 2), edit("/tmp/x", 1), bash("echo 1 >> ./c.py")]
    calls += [bash("cd src && echo 1 > d.py"), bash("pytest > run.log 2>&1"), bash("echo 'a > b.py'")]
    assert Run(scope=("src/",)).play(calls).alerts("scope") == [2, 5]
    assert not Run().play(calls).signals


@pytest.mark.parametrize(
    ("patterns", "inside", "outside"),
    [
        (["src/**"], "src/a/b.py", "lib/src/a.py"),
        (["src/"], "src/a.py", "src.py"),
        (["./src"], "src/a.py", "lib/src/a.py"),
        (["*.py"], "a/b.py", "a/b.pyc"),
        (["docs/guide.md"], "docs/guide.md", "docs/other.md"),
        (["."], "a/b", "../b"),
        (["src/**", "!./src/gen/**"], "src/a", "src/gen/a"),
        (["!", "[z-a]", "a"], "a", "z"),
    ],
)
def test_patterns_read_like_a_gitignore(patterns, inside, outside):
    assert matches(patterns, inside) and not matches(patterns, outside)


def started(exit_code):
    run = Run()
    run.add(ev.BaselineRan((results.Check("pytest", exit_code, 1, ""),)))
    return run


@pytest.mark.parametrize(
    ("command", "late"),
    [
        ("pytest", 3),
        ("cd . && pytest -q 2>&1", 3),
        ("pytest && echo fine", 3),
        ("set -o pipefail; pytest | tail", 3),
        ("pytest | tail", 0),
        ("pytest || true", 0),
        ("pytest; echo done", 0),
        ("pytest t.py", 0),
        ("echo pytest", 0),
    ],
)
def test_turns_are_late_once_the_whole_check_has_gone_green(command, late):
    assert started(1).play([bash(command), read("a"), edit("a", 1), read("b")]).monitor.late_turns == late


def test_checks_that_were_never_red_make_no_turn_late():
    assert started(0).play([bash("pytest"), read("a")]).monitor.late_turns == 0
    assert started(0).play([red(), bash("pytest"), read("a")]).monitor.late_turns == 1


def test_red_checks_or_an_open_item_take_late_turns_back_and_finish_is_not_late():
    run = started(1).play([bash("pytest"), read("a"), red()])
    assert run.monitor.late_turns == 0
    run.add(ev.ChecksRan(True, ""))
    assert run.play([read("b")]).monitor.late_turns == 1
    run.todo(more="pending")
    run.todo(more="done")
    run.play([read("c"), ("finish", {}, {"text": "ok"})]).add(ev.Stopped("verified", ""))
    assert run.play([read("d")]).monitor.late_turns == 1


def test_a_green_quick_check_does_not_speak_for_other_checks():
    run = started(1)
    run.add(ev.ChecksRan(True, "", (results.Check("ruff check", 0, 1, ""),), quick=True))
    assert run.play([read("a")]).monitor.late_turns == 0


def test_ten_late_turns_bring_one_nudge_and_no_alert():
    run = started(1).play([bash("pytest"), *map(read, range(30))])
    assert [(turn, signal.text, "finish" in signal.nudge) for turn, signal in run.signals] == [(11, "", True)]
