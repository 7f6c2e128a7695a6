"""Nothing is paid for twice."""

import pytest

from agentdesk.harness.tools.folding import fold
from support.referee import call
from support.scenario import FILES, done, fix, give_up, replies, spec

LONG = FILES | {"long.txt": "".join(f"line {n}\n" for n in range(1, 101))}


@pytest.mark.parametrize(
    "passing",
    [
        "tests/test_a.py::test_{0}[x y] PASSED      [ 10%]",
        "test_{0} (tests.T.test_{0}) ... ok",
        "    ✓ adds {0} (2 ms)",
        "=== RUN   TestA{0}\n--- PASS: TestA{0} (0.00s)",
        "# Subtest: adds {0}\nok {0} - adds {0}\n  ---\n  duration_ms: 0.2\n  ...",
    ],
)
def test_passing_tests_are_folded_to_a_count_and_all_else_stays(passing):
    def lines(first, last):
        return "".join(passing.format(n) + "\n" for n in range(first, last))

    output = f"start\n{lines(0, 50)}FAILED here\n{lines(50, 53)}end"
    count = "[48 more passed; pipe to grep to list them]\n"
    folded = f"start\n{lines(0, 1)}{count}{lines(49, 50)}FAILED here\n{lines(50, 53)}end"
    assert (fold("make test", output), fold("make test | grep .", output)) == (folded, output)


def test_a_second_read_points_at_what_is_unchanged_and_shows_what_is_not(scenario):
    def script():
        assert "line 50" in (yield call("read_file", path="long.txt")).result
        yield call("edit_file", path="long.txt", old_str="line 50\n", new_str="fifty\n")
        result = (yield call("read_file", path="./long.txt")).result
        assert result.splitlines()[1] == "50\tfifty" and "lines 1-49 are unchanged" in result
        yield call("edit_file", path="long.txt", old_str="fifty", new_str="line 50")
        assert "50\tline 50" in (yield call("read_file", path="long.txt")).result
        for n in range(1, 99):
            if (yield call("bash", command=f"seq {n}0000 {n}0400")).compacted:
                break
        assert "line 7\n" in (yield call("read_file", path="long.txt")).result
        yield give_up()

    scenario(script(), files=LONG, window=12_000)


@pytest.mark.parametrize(("cap", "warmed"), [(15, True), (0.5, False)])
def test_the_cache_is_kept_through_a_long_command_if_there_is_money_to_spare(scenario, monkeypatch, cap, warmed):
    monkeypatch.setattr("support.referee.meter.LIFETIME_S", {"5m": 1.5})
    monkeypatch.setattr("agentdesk.harness.agent.cache_warming.AFTER_S", 0.3)
    monkeypatch.setattr("agentdesk.harness.agent.cache_warming.LOOK_EVERY_S", 0.05)
    result = scenario(replies(call("bash", command="sleep 2"), fix(), done()), spec(max_usd=cap))
    assert bool(scenario.events("replied")[1].usage.cache_read) == warmed
    assert result["usd"] == pytest.approx(scenario.api.usd, abs=1e-5)
