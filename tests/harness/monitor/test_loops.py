import gc
import random
import string
import tracemalloc
import uuid

import pytest

from agentdesk.harness import events as ev
from agentdesk.harness.events import results
from agentdesk.harness.events.usage import Usage
from agentdesk.harness.monitor import Monitor, commands, output
from benchmarks.race import workloads
from support.monitored import Run, bash, edit, failed_edit, poll, read, red, rounds


def test_a_plain_repeat_is_nudged_with_evidence_and_then_stopped():
    run = Run().play([bash("cat x", "no such thing")] * 50)
    assert (run.alerts(), run.stopped) == ([4], 11)
    first = run.signals[0][1]
    assert first.nudge and "4 × bash cat x" in first.evidence and "no such thing" in first.evidence


def test_a_cycle_of_read_failed_edit_and_failed_test_ends_within_27_turns():
    run = Run().play(rounds(30, lambda n: read("a.py"), failed_edit, red))
    assert run.alerts()[0] < run.stopped <= 27


def test_a_long_cycle_ends_too():
    assert Run().play([read(f"{n % 40}.py") for n in range(200)]).stopped == 100


def test_edits_that_undo_each_other_are_a_loop():
    assert Run().play([edit("a.py", "B", "A"), edit("a.py", "A", "B")] * 20).stopped <= 20


def test_a_repeat_within_one_reply_counts_once():
    run = Run()
    run.turn(*[read("a.py")] * 30)
    assert not run.signals


@pytest.mark.parametrize(
    "noise",
    [
        "in {}.5s",
        "({} ms)",
        "at 0x7fab12{}0",
        "pid {}",
        "/tmp/tmp{}x/a",
        "2027-01-01T10:00:{}Z",
        "12:00:{}",
        "duration_ms: 1.{}",
        "real 0m1.{}s",
    ],
)
def test_timings_and_addresses_are_not_news(noise):
    assert Run().play(bash("./go", "done " + noise.format(n)) for n in range(10, 40)).stopped == 11


@pytest.mark.parametrize("count", ["{} passed", "{} files left", "step {}/500", "{} specs", "{}"])
def test_counts_are_news(count):
    assert not Run().play(bash("./go", count.format(n)) for n in range(100)).signals


IDS = {
    "uuid": lambda rng: str(uuid.UUID(int=rng.getrandbits(128))),
    "hex": lambda rng: f"{rng.getrandbits(64):016x}",
    "base62": lambda rng: "req_" + "".join(rng.choices(string.ascii_letters + string.digits, k=24)),
}
NOISE = IDS | {
    "short": lambda rng: f"{rng.getrandbits(24):06x}",
    "letters": lambda rng: "".join(rng.choices(string.ascii_lowercase, k=8)),
    "port": lambda rng: f"localhost:{rng.randrange(1024, 65536)}",
    "fraction": lambda rng: str(rng.random()),
}


@pytest.mark.parametrize("noise", NOISE.values(), ids=NOISE)
@pytest.mark.parametrize(("line", "code"), [("{}", 1), ("Job {} was refused.", 1), ("ValueError: no {}", 0)])
def test_a_failing_command_whose_output_differs_only_by_noise_is_stuck(noise, line, code):
    for rng in map(random.Random, range(10)):
        run = Run().play(bash("./go", line.format(noise(rng)), code) for _ in range(150))
        assert run.alerts()[0] < run.stopped <= 22


@pytest.mark.parametrize("noise", IDS.values(), ids=IDS)
@pytest.mark.parametrize("between", [lambda n: read("a.py"), lambda n: edit("a.py", n)])
def test_ids_do_not_hide_a_failure_that_comes_back_between_other_steps(noise, between):
    rng = random.Random(1)
    run = Run().play(rounds(75, between, lambda n: bash("./go", f"Error: job {noise(rng)} was refused", 1)))
    assert run.alerts()[0] < run.stopped <= 40


def test_progress_is_not_noise():
    rng = random.Random(1)
    honest = [
        [lambda n: bash("./migrate", f"Job {IDS['uuid'](rng)} failed, {900 - n * 7} rows left", 1)],
        [lambda n: bash("./next", f"Sent {IDS['uuid'](rng)}, 0 failed")],
        [lambda n: edit("a.py", n), lambda n: bash("pytest -x", f"FAILED test_{NOISE['letters'](rng)}", 1)],
        [lambda n: bash("./fix-next"), lambda n: bash("pytest -x", f"FAILED test_{NOISE['letters'](rng)}", 1)],
    ]
    for steps in honest:
        assert not Run().play(rounds(100, *steps)).signals


POLLS = {
    "job": [poll],
    "sleep": [lambda n: bash(f"sleep {n}; cat status", "busy")],
    "sleep apart": [lambda n: bash("sleep 5"), lambda n: bash("cat status", "busy"), lambda n: bash("ps", "1")],
}


@pytest.mark.parametrize("steps", POLLS.values(), ids=POLLS)
def test_ten_polls_are_waiting_and_endless_ones_are_stuck(steps):
    assert not Run().play(rounds(10, *steps)).signals
    run = Run().play(rounds(100, *steps))
    assert run.alerts()[0] < run.stopped <= 30 * len(steps)


def test_starting_the_same_job_again_is_not_news():
    def start(n):
        return "bash", {"command": "serve", "background": True}, {"text": f"Started job {n}."}

    def wait(n):
        return "job", {"id": n, "action": "wait"}, {"text": "port in use", "exit_code": 1}

    assert Run().play(rounds(30, start, wait)).stopped


EDITS = {
    "tool": lambda path, n: edit(path, n),
    "sed": lambda path, n: bash(f"sed -i 's/{n}/{n + 1}/' {path}"),
    "heredoc": lambda path, n: bash(f"cat > {path} <<'EOF'\nif x > y{n}.z: pass\nEOF"),
    "script": lambda path, n: bash(f"python - <<EOF\nopen('{path}', 'w').write('{n}')\nEOF"),
}


@pytest.mark.parametrize("change", EDITS.values(), ids=EDITS)
@pytest.mark.parametrize("how", [{}, {"command": "pytest | tail", "code": 0}])
def test_the_same_failure_across_edits_of_one_file_ends_within_16_edits(change, how):
    run = Run().play(rounds(40, lambda n: change("a.py", n), lambda n: red(n, source=f"x + {n}", **how)))
    assert run.alerts() == [10] and run.stopped <= 2 * 16
    assert "FAILED t.py::test_0" in run.signals[0][1].evidence


@pytest.mark.parametrize("change", EDITS.values(), ids=EDITS)
@pytest.mark.parametrize("files", [3, 4, 8, 40])
def test_forty_edits_across_files_while_old_failures_stay_are_not_stopped(change, files):
    for place in (lambda n: n % files, lambda n: n * files // 40):
        calls = [call for n in range(40) for call in (change(f"f{place(n)}.py", n), red(n, failed=3))]
        assert not Run().play(calls).stopped


def test_a_rerun_after_each_of_ten_edits_is_not_stopped():
    assert not Run().play(rounds(10, lambda n: edit("a.py", n), red)).stopped


def test_fewer_failures_and_more_passes_are_progress():
    assert not Run().play(rounds(60, lambda n: edit("a.py", n), lambda n: red(n, failed=20 - n // 3))).signals
    assert not Run().play(rounds(60, lambda n: edit("a.py", n), lambda n: red(n, passed=n))).signals


def test_going_back_and_forth_between_two_failures_is_not_progress():
    assert Run().play(rounds(60, lambda n: edit("a.py", n), lambda n: red(n, failed=1 + n % 2))).stopped


def test_known_failures_are_not_a_loop():
    run = Run(known_failures=("t.py::*",))
    run.add(ev.BaselineRan((results.Check("pytest", 1, 1, "", tests=(results.Test("t.py::test_0", "failed"),)),)))
    assert not run.play(rounds(30, lambda n: edit("a.py", n), red)).signals
    assert run.play(rounds(30, lambda n: edit("a.py", -n), lambda n: red(n, failed=2))).stopped


def test_a_repeated_success_with_work_between_may_alert_and_never_stops():
    run = Run().play(rounds(100, lambda n: edit("a.py", n), lambda n: bash("python repro.py", "None")))
    assert (run.alerts(), run.stopped) == ([10], None)
    for same in (bash("./go", "12 passed"), bash("git status -s", " M a.py"), bash("grep -r old .", code=1)):
        assert not Run().play(call for n in range(100) for call in (edit("a.py", n), same)).signals


def test_turns_with_no_action_are_nudged_and_then_stopped():
    run = Run()
    for n in range(12):
        run.turn(*[("notes", {"append": str(n)}, {"text": "Saved."})] * (n % 2))
        run.add(ev.ModelResponse("compaction", "m", [], "end_turn", Usage(), 0))
    assert (run.alerts(), run.stopped) == ([6], 12)


def test_ticking_off_a_long_list_is_not_idling():
    run = Run()
    for done in range(20):
        run.todo(**{f"item {n}": "done" if n <= done else "pending" for n in range(20)})
    assert not run.signals


@pytest.mark.parametrize(
    ("event", "stopped"),
    [
        (ev.Message("Go on.", inbox_id=1), 21),
        (ev.Stopped("stuck", ""), 21),
        (ev.ContextOpened("", "", 1, 1, "", (), ""), 11),
    ],
)
def test_the_user_and_an_ending_reset_a_streak_and_a_compaction_does_not(event, stopped):
    run = Run().play([read("a")] * 10)
    run.add(event)
    assert run.play([read("a")] * 20).stopped == stopped


def test_the_long_honest_workloads_raise_nothing(tmp_path):
    workloads.make_repo(tmp_path)
    for workload in workloads.WORKLOADS.values():
        run = Run()
        for action in workload(tmp_path, 1000, 0):
            match action:
                case workloads.Shell(command, shows):
                    run.turn(bash(command, shows))
                case workloads.Read(path, first):
                    run.turn(read(f"{path}:{first}"))
                case workloads.Edit(path, line):
                    run.turn(edit(path, line))
        assert run.turns > (30 if workload is workloads.typical else 500) and not run.signals


def any_call(rng, variety):
    n = rng.randrange(variety)
    return rng.choice(
        [read(n), edit("a.py", rng.randrange(variety**3)), failed_edit(n), poll(), red(n), bash(f"go {n}")]
    )


@pytest.mark.parametrize("seed", range(20))
def test_a_replay_gives_the_same_signals_and_every_stop_follows_its_nudge(seed):
    rng, run = random.Random(seed), Run(scope=("src",))
    for _ in range(200):
        run.turn(*(any_call(rng, 1 + seed % 5) for _ in range(rng.randrange(4))))
    again, signals = Monitor(scope=("src",)), []
    for event in run.log:  # asked after other events too, since asking must change nothing
        again.apply(ev.decode(event.kind, ev.encode(event)))
        signals += again.signals() * isinstance(event, ev.ToolCallsDone)
    assert signals == [signal for _, signal in run.signals]
    assert len({signal.key for signal in signals}) == len(signals) > 0
    nudged = {signal.key: turn for turn, signal in run.signals if signal.nudge}
    assert all(nudged[signal.key.removesuffix(":stop")] < turn for turn, signal in run.signals if signal.stop)


@pytest.mark.parametrize("seed", range(20))
def test_work_that_keeps_reaching_new_files_is_never_stopped(seed):
    rng, run = random.Random(seed), Run()
    for n in range(40):
        run.play([edit(f"{n}.py", n), *(any_call(rng, 1 + seed % 5) for _ in range(rng.randrange(10)))])
    assert not run.stopped


def test_memory_is_flat():
    run, sizes = Run(keep=False, scope=("src",)), []
    tracemalloc.start()
    for n in range(4801):
        run.turn(edit(f"{n}.py", n), bash(f"go {n}", code=n % 2))
        if n in (2400, 4800):  # every bounded table is full by then
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] < sizes[0] * 1.1


def test_shell_edits_are_found_by_their_targets():
    assert commands.written("sed -i -e s/a/b/ -e 's/;/>/' a.py b.py 2>/dev/null && echo x | tee -a c") == (
        "a.py",
        "b.py",
        "c",
    )
    assert commands.written("cat <<EOF > a.py\nx > y\nEOF\nsed -n 1p b.py >&2; echo > c.py") == ("a.py", "c.py")


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("2 failed, 1 error in 1s", 3),
        ("FAILED (failures=2, errors=1)", 3),
        ("--- FAIL: A\n--- FAIL: B", 2),
        ("0 failed", 0),
    ],
)
def test_failures_are_counted_as_runners_report_them(text, count):
    assert output.count_failures(text) == count
