"""What an agent wrote is on the branch, or the agent is told and then the report says so."""

import pytest

from runs import actions
from support.referee import call, calls, say
from support.repos import git, make_repo, write
from support.scenario import CALC, FILES, PYTEST, done, fix, fix_calc, replies, spec

WEB = FILES | {".gitignore": "lib/\ndist/\n*.log\nnotes.txt\n", "web/src/app.js": ""}
PATH = "web/src/lib/format.js"


def bash(command):
    return call("bash", command=command)


def left_out(result):
    return " ".join(finding["text"] for finding in result["findings"] if finding["kind"] == "undeliverable")


@pytest.mark.parametrize(
    ("step", "path"),
    [
        (call("create_file", path=PATH, content="export {}\n"), PATH),
        (bash("mkdir web/src/lib && cd web/src/lib && echo 'export {}' > format.js"), PATH),
        (call("edit_file", path="made.ini", old_str="1", new_str="2"), "made.ini"),
        (bash("echo 'a.key filter=git-crypt' > .gitattributes; echo clear > a.key"), "a.key"),
    ],
)
def test_the_agent_and_then_the_user_are_told(scenario, step, path):
    def script():
        assert path in (yield calls(fix(), step, done())).prompt.rpartition("Not on the branch")[2]
        yield done()

    result = scenario(script(), spec(setup="echo 1 > made.ini"), WEB)
    assert result["status"] == "needs_review" and path in left_out(result) and path not in scenario.changed()


def test_the_agent_can_put_it_on_the_branch(scenario):
    steps = (
        calls(fix(), call("create_file", path=PATH, content="1"), done()),
        bash("echo '!/web/src/lib/' >> .gitignore"),
    )
    result = scenario(replies(*steps, done()), files=WEB)
    assert (result["status"], result["findings"], scenario.delivered(PATH)) == ("verified", [], "1")


def test_edits_that_are_undone_raise_nothing(scenario):
    def edit(old, new):
        return call("edit_file", path="lib/made.js", old_str=old, new_str=new)

    step = calls(fix(), bash("sed -i s/1/2/ made.ini; sed -i s/2/1/ made.ini"), edit("1", "2"), edit("2", "1"), done())
    result = scenario(replies(step), spec(setup="mkdir lib; echo 1 | tee made.ini lib/made.js"), WEB)
    assert (result["status"], result["findings"]) == ("verified", [])


def test_a_file_that_is_lost_when_the_workspace_is_made_again_is_reported(scenario):
    steps = calls(fix(), call("create_file", path=PATH, content="1"), call("ask", question="Go on?")), done(), done()
    assert scenario(replies(*steps), spec(setup="sleep 60 &"), WEB)["status"] == "waiting"
    assert PATH in left_out(scenario.reply("Yes")) and not (scenario.workspace / PATH).exists()


def test_build_products_raise_nothing_and_scratch_notes_no_doubt(scenario):
    files = WEB | {"build.sh": "mkdir -p lib dist; date +%N | tee made.ini lib/app.js dist/all.js\n"}
    step = bash("sh build.sh > build.log; cat lib/app.js; echo 1 > notes.txt")
    result = scenario(replies(calls(fix(), step, done())), spec(setup="sh build.sh"), files)
    assert result["status"] == "verified"
    assert [finding["text"] for finding in result["findings"]] == [
        "Not on the branch, because git ignores it: notes.txt."
    ]


def orchestrate(scenario, *commands, then=lambda: say("Done.")):
    def play(role, seen):
        is_first = len(seen.body["messages"]) == 1
        if role == "planner":
            tasks = [{"requirement": "checks", "task": command} for command in commands]
            return call("assign", tasks=tasks) if is_first else done()
        if role == "editor":
            return bash(seen.prompt.partition("<your_part>")[2].splitlines()[1][8:]) if is_first else then()
        return say("Done.")

    return scenario(replies(), spec(shape="orchestrator"), aside=play)


def test_a_workers_edit_in_a_submodule_is_reported(scenario, tmp_path):
    make_repo(scenario.repo, FILES)
    git(
        scenario.repo,
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        make_repo(tmp_path / "m", {"f": "1"}),
        "sub",
    )
    git(scenario.repo, "commit", "-m", "Add a submodule")
    result = orchestrate(scenario, "echo 42 > answer.txt; echo 2 > sub/f")
    assert result["status"] == "needs_review" and "submodule: sub." in left_out(result)


def test_a_workers_conflicting_work_is_reported(scenario):
    result = orchestrate(scenario, "echo 42 > answer.txt", "echo 7 > answer.txt; touch more.txt")
    assert result["status"] == "needs_review" and "more.txt" in left_out(result)


def test_a_cancelled_run_keeps_its_workers_edits(scenario):
    def cancel():
        actions.cancel(scenario.run)
        return bash("sleep 30")

    make_repo(scenario.repo, WEB)
    result = orchestrate(scenario, "echo 42 > answer.txt; mkdir lib; echo 1 > lib/a.js", then=cancel)
    assert (result["status"], scenario.delivered("answer.txt")) == ("cancelled", "42") and "lib/a.js" in left_out(
        result
    )


def test_checks_see_line_endings_as_a_checkout_has_them_and_unnormalised_files_stay(scenario):
    files = CALC | {"tests/test_calc.py": CALC["tests/test_calc.py"].replace("\n", "\r\n"), "fixture.csv": "a\n"}
    make_repo(scenario.repo, files)
    write(scenario.repo, {".gitattributes": "*.py text\n*.csv eol=crlf\n"})
    git(scenario.repo, "add", ".gitattributes")
    git(scenario.repo, "commit", "-m", "Add attributes")
    text = spec(f"`{PYTEST}`", "`test $(wc -c < fixture.csv) -eq 3`", setup="touch tests/test_calc.py")
    assert (scenario(replies(fix_calc(), done()), text)["status"], scenario.changed()) == ("verified", ["calc.py"])
