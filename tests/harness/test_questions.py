from night import done, fix, give_up, replies, spec
from referee import call, calls
from runs import actions, lease


def test_a_question_parks_the_run_after_its_other_calls_and_the_answer_is_its_result(night):
    def script():
        seen = yield calls(call("ask", question="Which colour?", options=["Blue", "Green"]), fix())
        assert "Green" in seen.results[0] and seen.prompt.count("Green, please") == 1
        yield done()

    result = night(script())
    assert (result["status"], result["question"]) == ("waiting", "Which colour?")
    assert (night.workspace / "answer.txt").read_text() == "42\n" and not lease.due() and not night.run.owner
    result = night.reply("Green, please")
    assert (result["status"], result["question"]) == ("verified", None)


def test_with_an_assumption_the_run_goes_on_and_a_late_answer_reaches_it(night):
    def script():
        yield call("ask", question="Which colour?", assumption="Blue")
        actions.reply(night.run, "Green.")
        assert "Green." in (yield fix()).prompt
        yield done()

    result = night(script())
    assert result["status"] == "verified" and result["assumptions"][0]["assumption"] == "Blue"


def test_a_message_that_crossed_the_question_is_not_taken_for_its_answer(night):
    def script():
        actions.reply(night.run, "Use tabs.")
        seen = yield call("ask", question="May I drop the table?")
        assert "before they saw" in seen.result and "Use tabs." in seen.prompt
        yield give_up()

    assert night(script())["status"] == "blocked"


def test_two_questions_are_answered_in_turn(night):
    def script():
        seen = yield calls(call("ask", question="One?"), call("ask", question="Two?"))
        assert "first" in seen.results[0] and "second" in seen.results[1]
        yield give_up()

    assert [night(script())["question"], night.reply("first")["question"]] == ["One?", "Two?"]
    assert night.reply("second")["status"] == "blocked"


def test_a_waiting_run_can_be_cancelled_and_continued(night):
    night(replies(call("ask", question="Well?"), fix(), done()))
    actions.cancel(night.run)
    assert (night.json["status"], night.json["question"]) == ("cancelled", None)
    assert night.reply("Just do it.")["status"] == "verified"


def test_a_run_starts_from_the_projects_notes(night):
    def script():
        seen = yield calls(call("notes", append="And this."), call("notes"))
        assert "Tests need a port." in seen.body["messages"][0]["content"][0]["text"]
        assert seen.results[1] == "Tests need a port.\nAnd this."
        assert (yield call("notes", append="x" * 20_000)).errors == [True]
        yield give_up()

    type(night.project()).objects.update(notes="Tests need a port.")
    night(script())


def test_the_quick_check_runs_when_an_item_is_done(night):
    def todo(status):
        return call("todo", items=[{"text": "Fix", "status": status}])

    def script():
        assert "quick" not in (yield todo("in_progress")).result
        assert "exited with 1" in (yield todo("done")).result
        yield calls(fix(), todo("in_progress"))
        assert "passes" in (yield todo("done")).result
        yield done()

    assert night(script(), spec(quick_check="sh check.sh"))["status"] == "verified"
