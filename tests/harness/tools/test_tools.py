import time

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentdesk.harness.agent.tool import ToolError
from agentdesk.harness.tools.matching import replace
from support.referee import call, calls
from support.scenario import FILES, give_up


def bash(command, **more):
    return call("bash", command=command, **more)


def test_odd_bytes_reach_the_database_and_the_next_request(scenario):
    def script():
        seen = yield bash(r"printf 'a\0b \xff\xfe c'; touch $'bad\xffname'; ls")
        assert "b" in seen.result and "name" in seen.result
        for pad in range(4):
            seen = yield bash(f"python -c \"print('x' * {pad} + '😀' * 40000)\"")
            assert "😀" in seen.result and len(seen.result) < 18_000
        assert not (yield call("read_file", path=".")).errors[0]
        assert "null" in (yield bash("echo \0")).result
        yield give_up()

    assert scenario(script())["status"] == "blocked"
    assert scenario.changed() == [r'"bad\377name"']


def test_a_write_that_is_cut_off_is_not_made(scenario):
    def script():
        write = call("create_file", path="answer.txt", content="half", overwrite=True)
        seen = yield write.but(stop_reason="max_tokens")
        assert seen.errors == [True] and "output limit" in seen.result
        yield give_up()

    scenario(script())
    assert scenario.changed() == []


def test_a_timeout_returns_the_output_so_far_and_leaves_nothing(scenario):
    def script():
        seen = yield bash("(trap '' TERM; echo early; sleep 987.6) | tee /dev/null", timeout=1)
        assert "early" in seen.result and "Timed out" in seen.result
        assert not [p for p in psutil.Process().children(recursive=True) if "987.6" in p.cmdline()]
        yield give_up()

    scenario(script())


def test_commands_that_would_wait_for_ever_return_at_once(scenario):
    def script():
        started = time.monotonic()
        for command in ("cat", "python -c 'input()'", "git log", "sleep 999 &"):
            assert "Timed out" not in (yield bash(command, timeout=20)).result
        assert time.monotonic() - started < 15
        yield give_up()

    scenario(script())


def test_endless_output_is_bounded_and_the_cut_is_stated(scenario):
    def script():
        seen = yield bash("yes", timeout=0.5)
        assert len(seen.result) < 18_000 and "cut" in seen.result
        yield bash("yes", background=True)
        yield call("job", id=1, action="wait", timeout=0.3)
        assert len((yield call("job", id=1, action="stop")).result) < 18_000
        yield give_up()

    scenario(script())
    assert sum(path.stat().st_size for path in scenario.run.folder.rglob("*") if path.is_file()) < 200e6


def test_what_was_cut_can_be_read_from_a_file(scenario):
    def script():
        seen = yield bash("seq 20000")
        path = next(word for word in seen.result.split() if word.startswith("/tmp/")).rstrip(".,]")
        assert "10000\t10000" in (yield call("read_file", path=path, offset=10000, limit=1)).result
        assert "12345" in (yield call("search", pattern="^12345$", path=path)).result
        yield give_up()

    scenario(script())


def test_a_background_job_can_be_read_waited_on_and_stopped(scenario):
    def script():
        assert "job 1" in (yield bash("echo one; sleep 0.2; exit 3", background=True)).result
        seen = yield call("job", id=1, action="wait")
        assert "one" in seen.result and "exit code 3" in seen.result
        yield bash("sleep 99", background=True)
        assert "still running" in (yield call("job", id=2, action="read")).result
        assert "Stopped" in (yield call("job", id=2, action="stop")).result
        assert "no job 9" in (yield call("job", id=9, action="read")).result
        yield give_up()

    scenario(script())


def test_an_edit_changes_no_other_byte_and_not_the_mode(scenario):
    odd = {
        "cp1252": b"caf\xe9 word\n",
        "bom": b"\xef\xbb\xbfword\n",
        "crlf": b"a\r\nword\r\n",
        "mixed": b"a\r\nword\nb\rc",
        "run.sh": b"#!/bin/sh\necho word\n",
    }

    def script():
        yield bash("chmod 755 run.sh")
        yield calls(*(call("edit_file", path=name, old_str="word", new_str="term") for name in odd))
        yield give_up()

    scenario(script(), files=FILES | odd)
    assert {name: (scenario.workspace / name).read_bytes() for name in odd} == {
        name: data.replace(b"word", b"term") for name, data in odd.items()
    }
    assert (scenario.workspace / "run.sh").stat().st_mode & 0o777 == 0o755


def test_mistakes_are_observations_that_say_what_to_try(scenario):
    source = "def area(r):\n\treturn 3.14 * r * r\n\nx = 1\ny = 2\nx = 1\n"
    cases = [
        (call("read_file", path="shapes/circel.py"), "Nearest: src/shapes/circle.py"),
        (call("read_file", path="answer.txt", offset=9), "only 1 lines"),
        (call("edit_file", path="src/shapes/circle.py", old_str="x = 1", new_str="x = 2"), "lines 4, 6"),
        (call("edit_file", path="src/shapes/circle.py", old_str="return 3.1 * r * r", new_str=""), r"'\treturn 3.14"),
        (call("create_file", path="answer.txt", content="x"), "overwrite=true"),
        (call("create_file", path=".git/config", content="x", overwrite=True), "Read-only"),
        (call("search", pattern="(", path="src"), "search failed"),
        (call("search", pattern="x", path="scr"), "Nearest: src"),
        (call("read", path="answer.txt"), "Did you mean read_file?"),
        (call("bash", cmd="ls"), "bash(command, timeout?, background?)"),
        (call("finish", outcome="maybe", summary="x"), "finish(outcome, summary"),
    ]

    def script():
        for reply, advice in cases:
            seen = yield reply
            assert seen.errors == [True] and advice in seen.result
        yield give_up()

    scenario(script(), files=FILES | {"src/shapes/circle.py": source})
    assert scenario.changed() == []


def test_reads_are_windowed_and_search_sees_new_files(scenario):
    def script():
        yield call("create_file", path="new/long.py", content="".join(f"value_{n}\n" for n in range(1, 2002)))
        seen = yield call("read_file", path="new/long.py")
        assert "300\tvalue_300" in seen.result and "offset=301" in seen.result and "value_301" not in seen.result
        assert (yield call("search", pattern=r"_9\d9$", glob="*.py")).result.startswith("new/long.py:909:value_909")
        assert "more than 100" in (yield call("search", pattern="value")).result
        assert (yield call("search", pattern="value", glob="*.js")).result == "No matches."
        yield give_up()

    scenario(script())


def test_a_module_of_ordinary_length_is_one_read(scenario):
    source = "".join(f"    value_{n} = compute(first_argument, second, {n})\n" for n in range(1, 1501))

    def script():
        seen = yield call("read_file", path="module.py")
        assert [line.partition("\t")[2] for line in seen.result.splitlines()] == source.splitlines()
        yield give_up()

    assert scenario(script(), files=FILES | {"module.py": source})["status"] == "blocked"


def test_new_lines_take_the_files_line_endings():
    assert replace(b"a\r\nb\r\nc\n", "a\nb", "a\nx\ny").data == b"a\r\nx\r\ny\r\nc\n"


def test_overlapping_matches_are_ambiguous():
    with pytest.raises(ToolError, match="2 times"):
        replace(b"x\nx\nx\n", "x\nx", "y")


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.binary(max_size=40), st.binary(max_size=40), st.text("ab \t", max_size=8))
def test_no_byte_outside_the_match_changes(head, tail, new):
    assert replace(head + b"NEEDLE" + tail, "NEEDLE", new).data == head + new.encode() + tail


def test_a_command_that_a_signal_ended_has_an_unknown_outcome(scenario):
    def script():
        seen = yield call("bash", command="kill -TERM $$")
        assert "SIGTERM ended it, so its outcome is unknown" in seen.result
        seen = yield call("bash", command="exit 3")
        assert seen.result == "[exit code 3]"
        yield give_up()

    assert scenario(script())["turns"] == 3
