from runs import actions
from runs.queue import lease
from support.referee import call, calls
from support.scenario import done, fix, give_up, replies, spec


def test_a_question_suspends_the_run_after_its_other_calls_and_the_answer_is_its_result(scenario):
    def script():
        seen = yield calls(call("ask", question="Which colour?", options=["Blue", "Green"]), fix())
        assert "Green" in seen.results[0] and seen.prompt.count("Green, please") == 1
        yield done()

    result = scenario(script())
    assert (result["status"], result["question"]) == ("waiting", "Which colour?")
    assert (scenario.workspace / "answer.txt").read_text() == "42\n" and not lease.due() and not scenario.run.owner
    result = scenario.reply("Green, please")
    assert (result["status"], result["question"]) == ("verified", None)


def test_with_an_assumption_the_run_goes_on_and_a_late_answer_reaches_it(scenario):
    def script():
        yield call("ask", question="Which colour?", assumption="Blue")
        actions.reply(scenario.run, "Green.")
        assert "Green." in (yield fix()).prompt
        yield done()

    result = scenario(script())
    assert result["status"] == "verified" and result["assumptions"][0]["assumption"] == "Blue"


def test_a_message_that_crossed_the_question_is_not_taken_for_its_answer(scenario):
    def script():
        actions.reply(scenario.run, "Use tabs.")
        seen = yield call("ask", question="May I drop the table?")
        assert "before they saw" in seen.result and "Use tabs." in seen.prompt
        yield give_up()

    assert scenario(script())["status"] == "blocked"


def test_two_questions_are_answered_in_turn(scenario):
    def script():
        seen = yield calls(call("ask", question="One?"), call("ask", question="Two?"))
        assert "first" in seen.results[0] and "second" in seen.results[1]
        yield give_up()

    assert [scenario(script())["question"], scenario.reply("first")["question"]] == ["One?", "Two?"]
    assert scenario.reply("second")["status"] == "blocked"


def test_a_waiting_run_can_be_cancelled_and_continued(scenario):
    scenario(replies(call("ask", question="Well?"), fix(), done()))
    actions.cancel(scenario.run)
    assert (scenario.json["status"], scenario.json["question"]) == ("cancelled", None)
    assert scenario.reply("Just do it.")["status"] == "verified"


def test_a_run_starts_from_the_projects_notes(scenario):
    def script():
        seen = yield calls(call("notes", append="And this."), call("notes"))
        assert "Tests need a port." in seen.body["messages"][0]["content"][0]["text"]
        assert seen.results[1] == "Tests need a port.\nAnd this."
        assert (yield call("notes", append="x" * 20_000)).errors == [True]
        yield give_up()

    type(scenario.project()).objects.update(notes="Tests need a port.")
    scenario(script())


def test_the_quick_check_runs_when_an_item_is_done(scenario):
    def todo(status):
        return call("todo", items=[{"text": "Fix", "status": status}])

    def script():
        assert "quick" not in (yield todo("in_progress")).result
        assert "exited with 1" in (yield todo("done")).result
        yield calls(fix(), todo("in_progress"))
        assert "passes" in (yield todo("done")).result
        yield done()

    assert scenario(script(), spec(quick_check="sh check.sh"))["status"] == "verified"
