import pytest

from agentdesk.harness.shapes import ASSIGNABLE, SHAPES
from support.referee import call, calls, say
from support.scenario import FILES, done, fix, replies, spec


def roles_of(scenario):
    return [exchange.role for exchange in scenario.api.log]


def turn(seen):
    return len(seen.body["messages"]) // 2


def test_the_plan_waits_for_approval_is_written_again_on_request_and_reaches_the_agent(scenario):
    def planner(role, seen):
        assert "bash" not in {tool["name"] for tool in seen.body["tools"]}
        return say("Plan B: use the edit tool." if "No sed" in seen.prompt else "Plan A: use sed.")

    def script():
        assert "<plan>\nPlan B" in (yield fix()).prompt
        yield done()

    assert "Plan A" in scenario(script(), spec(shape="plan", approve_plan="yes"), aside=planner)["question"]
    assert "Plan B" in scenario.reply("No sed.")["question"] and "main" not in roles_of(scenario)
    assert scenario.reply("Approve")["status"] == "verified"


def test_an_architect_plans_and_advises_and_a_cheaper_editor_writes(scenario):
    def play(role, seen):
        if role == "editor":
            assert seen.body["model"] == "claude-sonnet-5-6"
            return calls(fix(), done()) if "It is 42" in seen.prompt else done()
        return say("It is 42." if "came back" in seen.prompt else "Look closely.")

    result = scenario(replies(), spec(shape="architect"), aside=play)
    assert (result["status"], roles_of(scenario)) == (
        "verified",
        ["planner", "editor", "planner", "editor", "reviewer"],
    )
    assert sum(result["usd_by_role"].values()) == pytest.approx(result["usd"], abs=1e-5)


def test_ralph_starts_afresh_from_the_notes_and_the_failure_for_as_long_as_it_makes_progress(scenario):
    def play(role, seen):
        if role != "main":
            return say("No findings.")
        assert turn(seen) == 0
        n = seen.prompt.count("tried\n")
        assert not n or f"it is {n - 1}" in seen.prompt
        return calls(
            call("notes", append="tried"), call("bash", command=f"echo {42 if n == 7 else n} > answer.txt"), done()
        )

    files = FILES | {"check.sh": "echo it is $(cat answer.txt); grep -qx 42 answer.txt\n"}
    result = scenario(
        replies(),
        spec(shape="ralph"),
        files,
        aside=lambda _, seen: play(role(seen.body), seen),
        role_of=lambda _: "any",
    )
    assert (result["status"], result["turns"]) == ("verified", 8)


def role(body):
    return "main" if "finish" in {tool["name"] for tool in body["tools"]} else "reviewer"


def test_ralph_stops_when_progress_does(scenario):
    result = scenario(replies(), spec(shape="ralph"), aside=lambda *_: done(), role_of=lambda _: "any")
    assert (result["status"], result["turns"]) == ("stuck", 4)


def test_an_orchestrator_merges_its_workers_and_refuses_work_that_serves_nothing_unmet(scenario):
    def assign(**tasks):
        return call("assign", tasks=[{"requirement": name, "task": task} for name, task in tasks.items()])

    claims = [{"text": n, "command": f"test -e {n}.txt", "requirement": r} for r, n in (("R1", "one"), ("R2", "two"))]
    steps = [
        (
            assign(
                R1="echo 42 > answer.txt; touch one.txt", R2="echo 7 > answer.txt; test ! -e one.txt && touch two.txt"
            ),
            "",
        ),
        (assign(R1="touch more.txt"), "conflicts in answer.txt"),
        (calls(assign(R2="test -e one.txt && touch two.txt"), done(claims=claims)), "Unmet: R2, checks"),
    ]

    def play(role, seen):
        if role == "planner":
            step, told = steps[turn(seen)]
            assert told in seen.prompt
            return step
        if role == "editor" and not turn(seen):
            return call("bash", command=seen.prompt.partition("<your_part>")[2].splitlines()[1][4:])
        return say("Done.")

    result = scenario(
        replies(), spec("`sh check.sh`", "One is there.", "Two is there.", shape="orchestrator"), aside=play
    )
    assert (result["status"], scenario.changed()) == ("verified", ["answer.txt", "one.txt", "two.txt"])


def test_a_role_that_only_reads_has_no_tool_that_writes():
    for role in (SHAPES["orchestrator"], ASSIGNABLE["planner"], ASSIGNABLE["reader"], ASSIGNABLE["reviewer"]):
        assert not role.tools.keys() & {"bash", "edit_file", "create_file", "patch"}
