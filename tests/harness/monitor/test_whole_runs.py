"""The monitor, in whole runs. test_loops.py has the detector's own cases."""

from support.referee import call
from support.scenario import FILES, done, fix, replies, spec


def test_a_plain_repeat_is_nudged_then_stuck_within_twelve_turns(scenario):
    result = scenario(call("bash", command="cat answer.txt") for _ in range(40))
    assert result["status"] == "stuck" and result["turns"] <= 12 and result["alerts"][0]["kind"] == "loop"
    assert scenario.events("told") and result["branch"]


def test_a_failing_command_that_prints_a_new_uuid_is_alerted_then_stuck(scenario):
    command = "python3 -c 'import uuid; exit(f\"request {uuid.uuid4()} was refused\")'"
    result = scenario(call("bash", command=command) for _ in range(40))
    assert result["status"] == "stuck" and result["turns"] <= 12 and result["alerts"][0]["kind"] == "loop"
    assert "was refused" in scenario.events("returned")[0].text


def test_a_cycle_with_changing_timings_is_stuck_within_27_turns(scenario):
    cycle = (
        call("read_file", path="answer.txt"),
        call("edit_file", path="answer.txt", old_str="40", new_str="42"),
        call("bash", command='echo "1 failed in 0.$RANDOM""s"; false'),
    )
    result = scenario(step for step in cycle * 20)
    assert result["status"] == "stuck" and result["turns"] <= 27


def test_the_same_failure_after_edit_upon_edit_is_stuck_within_16_edits(scenario):
    def script():
        for n in range(100, 130):
            yield call("create_file", path="answer.txt", content=f"{n}\n", overwrite=True)
            yield call("bash", command="sh check.sh || { echo FAILED test_answer; false; }")

    result = scenario(script())
    assert result["status"] == "stuck" and result["turns"] <= 32


def test_polling_a_live_job_ten_times_is_not_a_loop(scenario):
    polls = [call("job", id=1, action="read")] * 10
    result = scenario(replies(call("bash", command="sleep 99", background=True), *polls, fix(), done()))
    assert (result["status"], result["alerts"]) == ("verified", [])


def test_an_edit_outside_the_scope_is_an_alert_at_once(scenario):
    result = scenario(replies(call("create_file", path="./docs/../x.txt", content="x")), spec(scope="answer.txt"))
    assert "x.txt" in next(alert for alert in result["alerts"] if alert["kind"] == "scope")["text"]


def test_the_three_counters_are_kept_apart(scenario):
    long = "".join(f"line {n}\n" for n in range(100))

    def script():
        yield call("edit_file", path="answer.txt", old_str="40", new_str="42")
        yield call("grep", pattern="x")
        yield call("read_file", file="answer.txt")
        yield call("create_file", path="long.txt", content=long + "more\n", overwrite=True)
        yield fix()
        yield call("bash", command="sh check.sh")
        for n in range(11):
            seen = yield call("bash", command=f"echo {n}")
        assert "finish" in seen.prompt.partition("echo 9")[2]
        yield done()

    result = scenario(script(), files=FILES | {"long.txt": long})
    assert result["counters"] == {"edit_retries": 1, "tool_misses": 3, "late_stops": 11}
